/* Attention for one strip of queries. attention.c includes this once per instruction set, with:
 *
 *   NAME(x)     x with a suffix for the instruction set
 *   TARGET      the function attribute that enables it
 *   LANES       floats in a vector
 *   VECS        vectors of queries in a strip: 3 or 4
 *   MAX(a, b)   the lane-wise maximum
 *
 * Each lane holds one query. So only Q and the output are transposed, K and V are read in place
 * by broadcasts, and the softmax needs no horizontal operation.
 */
#define vf NAME(vf)
#define vu NAME(vu)
#define Column NAME(Column)
#define INLINE static inline __attribute__((always_inline)) TARGET

typedef float vf __attribute__((vector_size(4 * LANES)));
typedef uint32_t vu __attribute__((vector_size(4 * LANES)));

/* The state of LANES queries. A strip is up to VECS columns side by side. */
typedef struct {
    vf q[D];      /* the queries, times log2(e) / sqrt(D) */
    vf o[D];      /* the output, not yet divided by sum */
    vf p[KEYS];   /* this block's logits, then its weights */
    vf max, sum;  /* the running maximum logit and sum of weights */
    vf decay;     /* what this block's new maximum does to earlier weights */
} Column;

/* 2^x for x <= 0, within 1e-5. It is exactly 0 below -64, which keeps denormals away. */
INLINE vf NAME(exp2)(vf x)
{
    const float shift = 0x1.8p23f;  /* adding it leaves round(x) in the low bits */
    const vf rounded = x + shift;
    const vf f = x - (rounded - shift);
    const vf y = 1.0f + f * (0.69312420f + f * (0.24022099f + f * (0.05590643f + f * 0.00958285f)));
    return (vf)(((vu)y + ((vu)rounded << 23)) & ~(vu)(x < -64.0f));
}

/* Logits of `rows` keys from key j on, accumulated in registers. Raises top to their maximum. */
INLINE void NAME(logits)(Column *col, int vecs, const float *k, int j, int rows, int diagonal,
                         vf *top)
{
    vf acc[TILE][VECS] = {0};
    k += j * D;
    UNROLL(4) for (int c = 0; c < D; c++)
        EACH(r, rows) EACH(i, vecs) acc[r][i] += col[i].q[c] * k[r * D + c];

    if (diagonal) {  /* key j + r is hidden from the first j + r queries */
        vf lane = {0};
        EACH(l, LANES) lane[l] = l;
        EACH(r, rows) {
            const vu hidden = (vu)(lane < (float)(j + r));
            acc[r][0] = (vf)(((vu)acc[r][0] & ~hidden) | ((vu)((vf){0} + LOWEST) & hidden));
        }
    }
    EACH(r, rows) EACH(i, vecs) {
        col[i].p[j + r] = acc[r][i];
        top[i] = MAX(top[i], acc[r][i]);
    }
}

/* One step of the online softmax: turns logits into weights, given their new maximum. */
INLINE void NAME(weights)(Column *col, int keys, vf top)
{
    vf sum = {0};
    UNROLL(2) for (int j = 0; j < keys; j++)
        sum += col->p[j] = NAME(exp2)(col->p[j] - top);
    col->decay = NAME(exp2)(col->max - top);
    col->sum = col->sum * col->decay + sum;
    col->max = top;
}

/* o = o decay + P V, for TILE output channels from channel c on. */
INLINE void NAME(values)(Column *col, int vecs, const float *v, int keys, int c)
{
    vf acc[TILE][VECS] = {0};
    EACH(r, TILE) EACH(i, vecs) acc[r][i] = col[i].o[c + r] * col[i].decay;
    v += c;
    UNROLL(4) for (long j = 0; j < keys; j++)
        EACH(r, TILE) EACH(i, vecs) acc[r][i] += col[i].p[j] * v[j * D + r];
    EACH(r, TILE) EACH(i, vecs) col[i].o[c + r] = acc[r][i];
}

INLINE void NAME(block_of)(Column *col, int vecs, const float *k, const float *v, int keys,
                           int diagonal)
{
    vf top[VECS];
    EACH(i, vecs) top[i] = col[i].max;
    int j = 0;
    for (; j + TILE <= keys; j += TILE)
        NAME(logits)(col, vecs, k, j, TILE, diagonal, top);
    for (; j < keys; j++)
        NAME(logits)(col, vecs, k, j, 1, diagonal, top);
    EACH(i, vecs) NAME(weights)(col + i, keys, top[i]);
    for (int c = 0; c < D; c += TILE)
        NAME(values)(col, vecs, v, keys, c);
}

/* Folds up to KEYS keys into `vecs` columns. With `diagonal`, the keys have the positions of the
 * first column's queries. Each width gets its own copy, so that its tile stays in registers. */
static TARGET void NAME(block)(Column *col, int vecs, const float *k, const float *v, int keys,
                               int diagonal)
{
    switch (vecs) {
    case 1: NAME(block_of)(col, 1, k, v, keys, diagonal); break;
    case 2: NAME(block_of)(col, 2, k, v, keys, diagonal); break;
#if VECS > 3
    case 3: NAME(block_of)(col, 3, k, v, keys, diagonal); break;
#endif
    default: NAME(block_of)(col, VECS, k, v, keys, diagonal);
    }
}

/* Starts a column from `rows` queries. Spare lanes repeat the last one. */
INLINE void NAME(load)(Column *col, const float *q, int rows)
{
    for (int l = 0; l < LANES; l++)
        for (int c = 0; c < D; c++)
            col->q[c][l] = q[min(l, rows - 1) * D + c] * LOGIT_SCALE;
    memset(col->o, 0, sizeof col->o);
    col->sum = (vf){0};
    col->max = (vf){0} + LOWEST;
}

INLINE void NAME(store)(const Column *col, float *out, int rows)
{
    const vf scale = 1.0f / col->sum;
    for (int l = 0; l < rows; l++)
        for (int c = 0; c < D; c++)
            out[l * D + c] = col->o[c][l] * scale[l];
}

/* Computes the strip of one head that starts at query `first`. */
static TARGET void NAME(strip)(const float *q, const float *k, const float *v, float *out,
                               int n, int first, int causal)
{
    Column col[VECS];
    const int vecs = min(VECS, (n - first + LANES - 1) / LANES);
    for (int i = 0, at = first; i < vecs; i++, at += LANES)
        NAME(load)(col + i, q + (size_t)at * D, min(LANES, n - at));

    const int seen_by_all = causal ? first : n;
    for (int j = 0; j < seen_by_all; j += KEYS)
        NAME(block)(col, vecs, k + (size_t)j * D, v + (size_t)j * D, min(KEYS, seen_by_all - j), 0);

    for (int i = 0, at = first; i < vecs; i++, at += LANES) {
        const int rows = min(LANES, n - at);
        if (causal)  /* down the diagonal, one column drops out at each step */
            NAME(block)(col + i, vecs - i, k + (size_t)at * D, v + (size_t)at * D, rows, 1);
        NAME(store)(col + i, out + (size_t)at * D, rows);
    }
}

static const Kernel NAME(kernel) = {NAME(strip), VECS * LANES};

#undef vf
#undef vu
#undef Column
#undef INLINE
#undef NAME
#undef TARGET
#undef LANES
#undef VECS
#undef MAX
