/* Attention for one strip of queries. attention.c includes this once per instruction set, with:
 *
 *   NAME(x)     x with a suffix for the instruction set
 *   TARGET      the function attribute that enables it
 *   LANES       floats in a vector
 *   VECS        vectors of queries in a strip: 3 or 4
 *   ROWS, WIDE  queries, and vectors of channels, in a register tile of the output
 *   MAX(a, b)   the lane-wise maximum
 *   ZIP(h)      the shuffle indices that interleave two vectors from lane h on
 *
 * For Q K^T each lane holds a query, so the softmax needs no horizontal operation. For P V each
 * lane holds a channel, so no work goes to masked keys or spare lanes. Only Q is transposed.
 *
 * The softmax is lazy. A weight is 2^(logit - base), and any base will do that keeps the weights in
 * range. So the base starts at 0 and weights are made straight from the registers. Only a block
 * whose weights leave the range is redone, against its maximum.
 */
#define vf NAME(vf)
#define vu NAME(vu)
#define State NAME(State)
#define INLINE static inline __attribute__((always_inline)) TARGET
#define OUTLINE static __attribute__((noinline)) TARGET
#define QUERIES (VECS * LANES)
#define PITCH (VECS | 1)          /* of p: if odd, a column of p spreads over all sets of the cache */
#define PREFETCHES (LANES == 16)  /* they made gcc spill on AVX2 */
#define STEP (PREFETCHES ? 4 : 1) /* rounds of FMAs between prefetches */

typedef float vf __attribute__((vector_size(4 * LANES)));
typedef uint32_t vu __attribute__((vector_size(4 * LANES)));

/* A column is LANES queries, and a strip is up to VECS columns side by side. */
typedef struct {
    vf q[D][VECS];              /* the queries, times log2(e) / sqrt(D) */
    vf p[KEYS + SPARE][PITCH];  /* this block's weights, or its logits if `raw` */
    vf o[QUERIES][D / LANES];   /* the output of earlier blocks, not yet divided by sum */
    vf base[VECS];
    vf sum[VECS];               /* of the weights of earlier blocks */
    vf fresh[VECS];             /* of this block's weights */
    vf scale[VECS];             /* 1 / sum, in the last block */
    vf total;                   /* of the outputs: it is finite only if they all are */
    int count, vecs;            /* queries and columns */
    int rebased, raw;
    NextHead *next_head;
} State;

/* 2^x within 1e-5. It is exactly 0 below -64, which keeps denormals away, and at least 2^63
 * above 64. */
INLINE vf NAME(exp2)(vf x)
{
#if LANES == 16
    const vf f = _mm512_reduce_ps(x, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);  /* x - floor(x) */
    const vf y = 1.0000026f + f * (0.69300383f + f * (0.24144275f + f * (0.05201146f + f * 0.01353417f)));
    return _mm512_maskz_scalef_ps(_mm512_cmp_ps_mask(x, _mm512_set1_ps(-64), _CMP_NLT_UQ), y, x);
#else
    const float shift = 0x1.8p23f;  /* adding it leaves round(x) in the low bits */
    const vf minus = MAX((vf){0} - 64.0f, -x);
    const vf rounded = shift - minus;
    const vf f = (shift - rounded) - minus;
    const vf y = 1.0f + f * (0.69312420f + f * (0.24022099f + f * (0.05590643f + f * 0.00958285f)));
    return (vf)(((vu)y + ((vu)rounded << 23)) & ~(vu)(minus > 64.0f));
#endif
}

INLINE int NAME(any)(vu mask)
{
#if LANES == 16
    return _mm512_test_epi32_mask((__m512i)mask, (__m512i)mask) != 0;
#else
    uint32_t any = 0;
    EACH(l, LANES) any |= mask[l];
    return any != 0;
#endif
}

/* Weighs `rows` keys from key j on, for `vecs` columns from column `at` on. Key j is hidden from
 * the first `hidden` queries of that column, and each later key from one more.
 *
 * A tile that `defers` stores its exponents, and the next one `finishes` them between its FMAs.
 * There the operations of exp2 wait for nothing, and most can use units that would be idle. */
INLINE void NAME(weigh_tile)(State *s, const Block *b, long at, int vecs, long j, int rows, int hidden,
                             int defers, int finishes)
{
    vf acc[8][VECS];
    EACH(r, rows) EACH(i, vecs) acc[r][i] = (vf){0};
    const float *k = b->k + j * D, *v = b->v + j * D;
    const vf *q = s->q[0] + at;
    vf *p = s->p[j] + at;
    const float *far[2] = {k, k};
    const int wide = PREFETCHES && rows == 4 && vecs == 4;
    if (wide)
        take_prefetch(s->next_head, rows * D, far);
    UNROLL(4 / STEP) for (long c = 0; c < D; c += STEP) {
        if (PREFETCHES) EACH(r, rows / 4) {
            __builtin_prefetch(k + rows * D + c * rows + 16 * r);
            __builtin_prefetch(v + c * rows + 16 * r);
        }
        if (wide)
            EACH(a, 2) __builtin_prefetch(far[a] + c * rows, 0, 2);
        if (finishes && c / STEP < rows * vecs) {
            const size_t key = (size_t)c / STEP % rows, column = (size_t)c / STEP / rows;
            vf *earlier = p - rows * PITCH + key * PITCH + column;
            s->fresh[at + column] += *earlier = NAME(exp2)(*earlier);
        }
        EACH(u, STEP) EACH(r, rows) EACH(i, vecs) acc[r][i] += q[(c + u) * VECS + i] * k[r * D + c + u];
    }

    if (hidden + rows > 1) {
        vf lane = {0};
        EACH(l, LANES) lane[l] = l;
        lane -= (float)hidden;
        EACH(r, rows) {
            const vu mask = (vu)(lane < (float)r);
            acc[r][0] = (vf)(((vu)acc[r][0] & ~mask) | ((vu)((vf){0} - INFINITY) & mask));
        }
    }
    if (s->rebased && !s->raw)
        EACH(r, rows) EACH(i, vecs) acc[r][i] -= s->base[at + i];
    if (s->raw || defers) {
        EACH(r, rows) EACH(i, vecs) p[r * PITCH + i] = acc[r][i];
        return;
    }
    EACH(i, vecs) {
        vf fresh = s->fresh[at + i];
        EACH(r, rows) fresh += p[r * PITCH + i] = NAME(exp2)(acc[r][i]);
        s->fresh[at + i] = fresh;
    }
}

/* A narrow tile takes more keys, since the FMA units need 8 independent sums. */
INLINE void NAME(weigh_tiles)(State *s, const Block *b, int vecs, long from, long to, long diagonal)
{
    const int rows = (LANES == 16 && vecs <= 2) || (LANES == 8 && vecs == 1) ? 8 : 4;
    const long at = s->vecs - vecs;
    long j = from;
    /* With 16 lanes, a tile's loop has a step for each of its weights. */
    const int overlaps = LANES == 16 && !s->raw;
    for (; j + rows <= to; j += rows) {
        const int hidden = j - diagonal, defers = overlaps && j + 2 * rows <= to;
        if (overlaps && j > from)
            NAME(weigh_tile)(s, b, at, vecs, j, rows, hidden, defers, 1);
        else
            NAME(weigh_tile)(s, b, at, vecs, j, rows, hidden, defers, 0);
    }
    if (vecs == VECS && j + 2 <= to) {
        NAME(weigh_tile)(s, b, at, vecs, j, 2, j - diagonal, 0, 0);
        j += 2;
    }
    for (; j < to; j++)
        NAME(weigh_tile)(s, b, at, vecs, j, 1, j - diagonal, 0, 0);
}

/* Weighs a range of keys for the last `vecs` columns. Key `diagonal` has the position of their first
 * query. Each width gets its own copy, so that its tile stays in registers. */
OUTLINE void NAME(weigh_range)(State *s, const Block *b, int vecs, long from, long to, long diagonal)
{
    switch (vecs) {
    case 1: NAME(weigh_tiles)(s, b, 1, from, to, diagonal); break;
    case 2: NAME(weigh_tiles)(s, b, 2, from, to, diagonal); break;
#if VECS > 3
    case 3: NAME(weigh_tiles)(s, b, 3, from, to, diagonal); break;
#endif
    default: NAME(weigh_tiles)(s, b, VECS, from, to, diagonal);
    }
}

/* Fills p and fresh. Down the diagonal, one column drops out after every LANES keys. */
INLINE void NAME(weigh)(State *s, const Block *b, int raw)
{
    s->raw = raw;
    EACH(i, VECS) s->fresh[i] = (vf){0};
    const int keys = b->shared + b->diagonal;
    for (int from = 0, vecs = s->vecs, diagonal = b->shared; from < keys; vecs--, diagonal += LANES) {
        const int to = min(diagonal + LANES, keys);
        NAME(weigh_range)(s, b, vecs, from, to, diagonal);
        from = to;
    }
}

INLINE int NAME(in_range)(const State *s)
{
    vu outside = {0};
    for (int i = 0; i < s->vecs; i++)
        outside |= (vu)(s->fresh[i] > HEAVY) | (vu)(s->sum[i] + s->fresh[i] < LIGHT);
    return !NAME(any)(outside);
}

/* Weighs a block with each base raised to its largest logit, and scales what came before to match. */
OUTLINE void NAME(weigh_and_rebase)(State *s, const Block *b)
{
    NAME(weigh)(s, b, 1);
    s->rebased = 1;
    for (int i = 0; i < s->vecs; i++) {
        const int keys = b->shared + min(b->diagonal, (i + 1) * LANES);
        vf top = b->opens ? (vf){0} + LOWEST : s->base[i];
        for (int j = 0; j < keys; j++)
            top = MAX(top, s->p[j][i]);
        for (int j = 0; j < keys; j++)
            s->fresh[i] += s->p[j][i] = NAME(exp2)(s->p[j][i] - top);
        if (!b->opens) {
            const vf decay = NAME(exp2)(s->base[i] - top) / NAME(exp2)((vf){0});
            s->sum[i] *= decay;
            for (int l = 0; l < min(LANES, s->count - i * LANES); l++)
                for (int c = 0; c < D / LANES; c++)
                    s->o[i * LANES + l][c] *= decay[l];
        }
        s->base[i] = top;
    }
}

/* o += P V, for `rows` queries from `row` on, and `wide` vectors of channels from vector c on. */
INLINE void NAME(value_tile)(State *s, const Block *b, long row, int rows, long c, int wide,
                             const float *ahead[2])
{
    vf acc[ROWS][8];
    if (b->opens)
        EACH(r, rows) EACH(i, wide) acc[r][i] = (vf){0};
    else
        EACH(r, rows) EACH(i, wide) acc[r][i] = s->o[row + r][c + i];

    const float *p = (const float *)s->p + row;
    const vf *v = (const vf *)b->v + c;
    long left = b->shared + (b->diagonal ? row : 0);
#define ADD_KEY(u, from_row)                                                         \
    EACH(r, rows) if (r >= (from_row))                                               \
        EACH(i, wide) acc[r][i] += v[(u) * (D / LANES) + i] * p[(u) * PITCH * LANES + r]
    UNROLL(4 / STEP) for (; left >= STEP; left -= STEP, p += STEP * PITCH * LANES, v += STEP * D / LANES) {
        if (PREFETCHES) EACH(a, 2) {
            __builtin_prefetch(ahead[a]);
            ahead[a] += 16;
        }
        EACH(u, STEP) ADD_KEY(u, 0);
    }
    UNROLL(1) for (; left > 0; left--, p += PITCH * LANES, v += D / LANES)
        ADD_KEY(0, 0);
    if (b->diagonal)
        EACH(u, rows) ADD_KEY(u, u);
#undef ADD_KEY

    if (b->out) {
        vf *out = (vf *)(b->out + row * D) + c, total = {0};
        EACH(r, rows) {
            const float scale = ((const float *)s->scale)[row + r];
            EACH(i, wide) total += out[r * (D / LANES) + i] = acc[r][i] * scale;
        }
        s->total += total;
    } else {
        EACH(r, rows) EACH(i, wide) s->o[row + r][c + i] = acc[r][i];
    }
}

OUTLINE void NAME(add_values)(State *s, const Block *block)
{
    const Block b = *block;
    const float *ahead[2] = {b.ahead[0], b.ahead[1]};
    const int wide = LANES == 16 ? 4 : 8;
    long row = 0;
    for (; row + ROWS <= s->count; row += ROWS)
        UNROLL(1) for (long c = 0; c < D / LANES; c += WIDE)
            NAME(value_tile)(s, &b, row, ROWS, c, WIDE, ahead);
    for (; row < s->count; row++)
        UNROLL(1) for (long c = 0; c < D / LANES; c += wide)
            NAME(value_tile)(s, &b, row, 1, c, wide, ahead);
}

/* Folds a block into the strip. With `eager`, the base is always the largest logit so far. */
INLINE void NAME(block)(State *s, const Block *b, int eager)
{
    if (!eager)
        NAME(weigh)(s, b, 0);
    if (eager || !NAME(in_range)(s))
        NAME(weigh_and_rebase)(s, b);
    for (int i = 0; i < s->vecs; i++) {
        s->sum[i] += s->fresh[i];
        if (b->out)
            s->scale[i] = 1.0f / s->sum[i];
    }
    NAME(add_values)(s, b);
}

/* Transposes a square by log2(LANES) perfect shuffles. */
INLINE void NAME(transpose)(vf x[LANES])
{
    EACH(pass, LANES == 16 ? 4 : LANES == 8 ? 3 : 2) {
        vf y[LANES];
        EACH(l, LANES / 2) {
            y[2 * l] = SHUFFLE(x[l], x[l + LANES / 2], ZIP(0));
            y[2 * l + 1] = SHUFFLE(x[l], x[l + LANES / 2], ZIP(LANES / 2));
        }
        EACH(l, LANES) x[l] = y[l];
    }
}

/* Loads a column from `rows` queries. Spare lanes repeat the last one. */
INLINE void NAME(load)(State *s, int column, const float *q, int rows)
{
#if LANES == 16
    if (rows >= LANES) {  /* loads do one of the four passes, and the others need no index vector */
        for (int c = 0; c < D; c += 8) {
            vf x[8], y[8];
            EACH(l, 8) {
                const float *row = q + (l + (l & 4)) * D + c;
                x[l] = LOGIT_SCALE * _mm512_insertf32x8(_mm512_castps256_ps512(_mm256_load_ps(row)),
                                                        _mm256_load_ps(row + 4 * D), 1);
            }
            EACH(l, 4) {
                y[l] = _mm512_shuffle_f32x4(x[l], x[l + 4], 0x88);
                y[l + 4] = _mm512_shuffle_f32x4(x[l], x[l + 4], 0xdd);
            }
            EACH(h, 2) EACH(l, 2) {
                x[4 * h + 2 * l] = _mm512_unpacklo_ps(y[4 * h + l], y[4 * h + l + 2]);
                x[4 * h + 2 * l + 1] = _mm512_unpackhi_ps(y[4 * h + l], y[4 * h + l + 2]);
            }
            EACH(h, 2) EACH(l, 2) {
                s->q[c + 4 * h + 2 * l][column] = _mm512_unpacklo_ps(x[4 * h + l], x[4 * h + l + 2]);
                s->q[c + 4 * h + 2 * l + 1][column] = _mm512_unpackhi_ps(x[4 * h + l], x[4 * h + l + 2]);
            }
        }
        return;
    }
#endif
    for (int c = 0; c < D; c += LANES) {
        vf x[LANES];
        EACH(l, LANES) x[l] = *(const vf *)(q + min(l, rows - 1) * D + c) * LOGIT_SCALE;
        NAME(transpose)(x);
        EACH(l, LANES) s->q[c + l][column] = x[l];
    }
}

/* Computes a strip, and meanwhile prefetches its output and the queries of the next one. */
static TARGET void NAME(strip)(const Strip *strip, const Strip *next, NextHead *next_head, int n, int causal)
{
    State s;
    s.next_head = next_head;
    s.count = strip->count;
    s.vecs = (s.count + LANES - 1) / LANES;
    for (int i = 0; i < s.vecs; i++)
        NAME(load)(&s, i, strip->q + (size_t)(strip->first + i * LANES) * D, s.count - i * LANES);

    float *out = strip->out + (size_t)strip->first * D;
    const float *next_q = next->q + (size_t)next->first * D;
    const int shared = causal ? strip->first : n, diagonal = causal ? s.count : 0;
    /* Lazy weights above 1 can overflow on huge values. The strip is then done again, eagerly. */
    for (int eager = 0; eager < 2; eager++) {
        EACH(i, VECS) s.base[i] = s.sum[i] = (vf){0};
        s.total = (vf){0};
        s.rebased = 0;
        for (int j = 0, last = 0; !last;) {
            last = shared - j + diagonal <= KEYS + SPARE;
            const int keys = last ? shared - j : min(KEYS, shared - j);
            const float *k = strip->k + (size_t)j * D, *v = strip->v + (size_t)j * D;
            const Block b = last ? (Block){k, v, keys, diagonal, j == 0, out, {next_q, next_q + QUERIES / 2 * D}}
                                 : (Block){k, v, keys, 0, j == 0, NULL, {k + keys * D, out}};
            NAME(block)(&s, &b, eager);
            j += keys;
        }
        if (!NAME(any)((vu)(s.total - s.total != 0.0f)))
            break;
    }
}

static const Kernel NAME(kernel) = {NAME(strip), QUERIES};

#undef vf
#undef vu
#undef State
#undef INLINE
#undef OUTLINE
#undef QUERIES
#undef PITCH
#undef PREFETCHES
#undef STEP
#undef NAME
#undef TARGET
#undef LANES
#undef VECS
#undef ROWS
#undef WIDE
#undef MAX
#undef ZIP
