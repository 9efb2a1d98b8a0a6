/* out = softmax(Q K^T / sqrt(d)) V, with an online softmax. Arrays are [heads][n][d], d = 64.
 *
 * kernel.h computes one strip of queries. This file builds it for each instruction set, picks
 * one at run time, and hands out the strips. Do not build with -ffast-math: it breaks exp2.
 */
#define _GNU_SOURCE  /* for thread affinity in pool.h */
#include <math.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "pool.h"

enum {
    D = 64,     /* the head size */
    KEYS = 64,  /* keys in a block */
    SPARE = 32, /* more keys that the last block may take, so that none is very short */
    SHORT = 384,  /* the longest head of which two fit in 1 MB of L2 with room to spare */
    SHARES = 16,  /* the most parts that a job is split into */
};
#define LOGIT_SCALE (1.44269504f / 8.0f)  /* log2(e) / sqrt(D) */
#define LOWEST (-3e38f)                   /* finite, since inf - inf is NaN */
#define HEAVY 0x1p20f                     /* the most that a block's weights may sum to */
#define LIGHT 0x1p-8f                     /* the least that a query's weights may sum to */

#define PRAGMA(text) _Pragma(#text)
#define UNROLL(times) PRAGMA(GCC unroll times)
/* A loop whose count is a constant after inlining, unrolled completely. */
#ifdef __clang__
#define EACH(i, count) PRAGMA(clang loop unroll(full)) for (int i = 0; i < (count); i++)
#else
#define EACH(i, count) UNROLL(16) for (int i = 0; i < (count); i++)
#endif

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (vu){__VA_ARGS__})
#endif
#define ZIP4(h) h, h + LANES, h + 1, h + 1 + LANES
#define ZIP8(h) ZIP4(h), ZIP4(h + 2)
#define ZIP16(h) ZIP8(h), ZIP8(h + 4)

static inline int min(int a, int b) { return a < b ? a : b; }

/* The queries of one head from `first` on, `count` of them. The pointers are to the start of the head. */
typedef struct {
    const float *q, *k, *v;
    float *out;
    int first, count;
} Strip;

/* Consecutive keys and their values. */
typedef struct {
    const float *k, *v;
    int shared;             /* keys that every query of the strip sees */
    int diagonal;           /* keys after those, at the positions of the strip's queries */
    int opens;              /* whether this is the strip's first block */
    float *out;             /* the strip's output if this is its last block, or else NULL */
    const float *ahead[2];  /* prefetched, never read */
} Block;

/* The arrays of the next head, which are prefetched two at a time while this head is computed. */
typedef struct {
    const float *array[4];
    long size;        /* of each, in floats */
    long pair, done;  /* the first array of the two, or 4 at the end, and its floats so far */
} NextHead;

/* Sets `from` to where the next `floats` of two arrays start, unless none are left. */
static inline void take_prefetch(NextHead *head, long floats, const float *from[2])
{
    if (head->pair == 4)
        return;
    from[0] = head->array[head->pair] + head->done;
    from[1] = head->array[head->pair + 1] + head->done;
    if ((head->done += floats) >= head->size) {
        head->done = 0;
        head->pair += 2;
    }
}

typedef struct {
    void (*strip)(const Strip *strip, const Strip *next, NextHead *next_head, int n, int causal);
    int queries;  /* in a strip */
} Kernel;

#ifdef __x86_64__
#include <immintrin.h>

#define NAME(x) x##_avx512
#define TARGET __attribute__((target("avx512f,avx512dq,fma")))
#define LANES 16
#define ZIP ZIP16
#define VECS 4
#define ROWS 4
#define WIDE 4
#define MAX _mm512_max_ps
#include "kernel.h"

#define NAME(x) x##_avx2
#define TARGET __attribute__((target("avx2,fma")))
#define LANES 8
#define ZIP ZIP8
#define VECS 3
#define ROWS 6
#define WIDE 2
#define MAX _mm256_max_ps
#include "kernel.h"
#endif

#define NAME(x) x##_base
#define TARGET
#define LANES 4
#define ZIP ZIP4
#ifdef __aarch64__
#include <arm_neon.h>
#define VECS 4
#define ROWS 4
#define WIDE 4
#define MAX(a, b) ((vf)vmaxq_f32((float32x4_t)(a), (float32x4_t)(b)))
#else
#define VECS 3
#define ROWS 4
#define WIDE 2
#define MAX(a, b) ((vf)(((vu)(a) & (vu)((a) > (b))) | ((vu)(b) & ~(vu)((a) > (b)))))
#endif
#include "kernel.h"

static Kernel best_kernel(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq"))
        return kernel_avx512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return kernel_avx2;
#endif
    return kernel_base;
}

typedef struct {
    Kernel kernel;
    const float *q, *k, *v;
    float *out;
    int n, causal;
    int strips;          /* in a head */
    int shares;
    atomic_int arrived;  /* threads so far */
    struct {
        _Alignas(128) atomic_int next;  /* the first task that no thread has taken */
        int end;
    } share[SHARES];
} Job;

/* Tasks go head by head, so that K and V stay in cache, and last strip first, since under the
 * causal mask it is the longest. The short strip is the one at the start, where the mask leaves
 * it few keys. */
static Strip strip_of(const Job *job, int task)
{
    const size_t head = (size_t)(task / job->strips) * job->n * D;
    const int end = job->n - task % job->strips * job->kernel.queries;
    const int count = min(end, job->kernel.queries);
    return (Strip){job->q + head, job->k + head, job->v + head, job->out + head, end - count, count};
}

/* A thread works through its own share, then helps with the others. So a head is mostly read by
 * one core, which knows what to prefetch. */
static void take_strips(void *arg)
{
    Job *job = arg;
    const int own = job->arrived++;
    for (int i = 0; i < job->shares; i++) {
        const int s = (own + i) % job->shares, end = job->share[s].end;
        NextHead next_head = {.pair = 4};
        for (int task; (task = job->share[s].next++) < end;) {
            const Strip strip = strip_of(job, task), next = strip_of(job, min(task + 1, end - 1));
            if (task % job->strips == 0 && task + job->strips < end && job->n <= SHORT) {
                const Strip later = strip_of(job, task + job->strips);
                next_head = (NextHead){{later.q, later.k, later.v, later.out}, .size = job->n * D};
            }
            job->kernel.strip(&strip, &next, &next_head, job->n, job->causal);
        }
    }
}

void attention(const float *q, const float *k, const float *v, float *out,
               int heads, int n, int d, int causal, int threads)
{
    (void)d;  /* always D */
    const Kernel kernel = best_kernel();
    const int strips = (n + kernel.queries - 1) / kernel.queries, tasks = heads * strips;
    threads = min(threads, tasks);
    Job job = {kernel, q, k, v, out, n, causal, strips, .shares = threads > 1 ? min(threads, SHARES) : 1};
    for (int s = 0; s < job.shares; s++) {
        atomic_init(&job.share[s].next, (int64_t)tasks * s / job.shares);
        job.share[s].end = (int64_t)tasks * (s + 1) / job.shares;
    }
    pool_run(take_strips, &job, threads);
}
