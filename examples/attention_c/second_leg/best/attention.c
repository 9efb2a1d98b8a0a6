/* out = softmax(Q K^T / sqrt(d)) V, with an online softmax. Arrays are [heads][n][d], d = 64.
 *
 * kernel.h computes one strip of queries. This file builds it for each instruction set, picks
 * one at run time, and hands out the strips. Do not build with -ffast-math: it breaks exp2.
 */
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "pool.h"

enum {
    D = 64,     /* the head size */
    KEYS = 64,  /* keys in a block */
    TILE = 4,   /* keys, or output channels, in a register tile */
};
#define LOGIT_SCALE (1.44269504f / 8.0f)  /* log2(e) / sqrt(D) */
#define LOWEST (-3e38f)                   /* finite, since inf - inf is NaN */

#define PRAGMA(text) _Pragma(#text)
#define UNROLL(times) PRAGMA(GCC unroll times)
/* A loop whose count is a constant after inlining, unrolled completely. */
#ifdef __clang__
#define EACH(i, count) PRAGMA(clang loop unroll(full)) for (int i = 0; i < (count); i++)
#else
#define EACH(i, count) UNROLL(16) for (int i = 0; i < (count); i++)
#endif

static inline int min(int a, int b) { return a < b ? a : b; }

typedef struct {
    void (*strip)(const float *q, const float *k, const float *v, float *out,
                  int n, int first, int causal);
    int queries;  /* in a strip */
} Kernel;

#ifdef __x86_64__
#include <immintrin.h>

#define NAME(x) x##_avx512
#define TARGET __attribute__((target("avx512f,fma")))
#define LANES 16
#define VECS 4
#define MAX _mm512_max_ps
#include "kernel.h"

#define NAME(x) x##_avx2
#define TARGET __attribute__((target("avx2,fma")))
#define LANES 8
#define VECS 3
#define MAX _mm256_max_ps
#include "kernel.h"
#endif

#define NAME(x) x##_base
#define TARGET
#define LANES 4
#ifdef __aarch64__
#include <arm_neon.h>
#define VECS 4
#define MAX(a, b) ((vf)vmaxq_f32((float32x4_t)(a), (float32x4_t)(b)))
#else
#define VECS 3
#define MAX(a, b) ((vf)(((vu)(a) & (vu)((a) > (b))) | ((vu)(b) & ~(vu)((a) > (b)))))
#endif
#include "kernel.h"

static Kernel best_kernel(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f"))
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
    int heads, n, causal;
    int strips;       /* in a head */
    atomic_int next;  /* the first strip that no thread has taken */
} Job;

/* Takes strips until none is left: head by head, so that K and V stay in cache, and last strip
 * first, since under the causal mask it is the longest. */
static void take_strips(void *arg)
{
    Job *job = arg;
    for (int task; (task = job->next++) < job->heads * job->strips;) {
        const size_t head = (size_t)(task / job->strips) * job->n * D;
        const int first = (job->strips - 1 - task % job->strips) * job->kernel.queries;
        job->kernel.strip(job->q + head, job->k + head, job->v + head, job->out + head,
                          job->n, first, job->causal);
    }
}

void attention(const float *q, const float *k, const float *v, float *out,
               int heads, int n, int d, int causal, int threads)
{
    (void)d;  /* always D */
    const Kernel kernel = best_kernel();
    const int strips = (n + kernel.queries - 1) / kernel.queries;
    Job job = {kernel, q, k, v, out, heads, n, causal, strips, 0};
    pool_run(take_strips, &job, min(threads, heads * strips));
}
