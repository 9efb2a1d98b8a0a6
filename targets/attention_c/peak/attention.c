/* Measures the FMA peak. It has a kernel's signature, and does as many FLOPs as the shape needs, but
 * as independent FMAs on registers, in the widest vectors that the CPU has. It writes their width in
 * bits to out[0], or 0 if it knows of no FMA on this CPU.
 */

/* There must be at least (FMA units x their latency) chains, and a register for each. The FMA is
 * assembly, so that no compiler can drop it or split it. */
#define PEAK(name, attributes, lanes, chains)                                \
    attributes static void name(const float *in, float *out, double flops)   \
    {                                                                        \
        typedef float vf __attribute__((vector_size(4 * lanes)));            \
        const vf a = *(const vf *)in, b = *(const vf *)(in + lanes);         \
        vf sum[chains];                                                      \
        _Pragma("GCC unroll 24") for (int i = 0; i < chains; i++)            \
            sum[i] = a + (float)i;                                           \
        for (long left = flops / (2 * lanes * chains); left > 0; left--) {   \
            _Pragma("GCC unroll 24") for (int i = 0; i < chains; i++)        \
                FMA(sum[i], a, b);                                           \
        }                                                                    \
        out[0] = 32 * lanes;                                                 \
    }

#if defined(__x86_64__)
#define FMA(sum, a, b) __asm__ volatile("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b))
PEAK(avx512, __attribute__((target("avx512f"))), 16, 24)
PEAK(avx2, __attribute__((target("avx2,fma"))), 8, 12)
#elif defined(__aarch64__)
#define FMA(sum, a, b) __asm__ volatile("fmla %0.4s, %1.4s, %2.4s" : "+w"(sum) : "w"(a), "w"(b))
PEAK(neon, , 4, 24)
#endif

void attention(const float *q, const float *k, const float *v, float *out,
               int heads, int n, int d, int causal, int threads)
{
    const double flops = 4.0 * heads * d * n * (causal ? (n + 1) / 2.0 : n);
    out[0] = 0;
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx512f"))
        avx512(q, out, flops);
    else if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        avx2(q, out, flops);
#elif defined(__aarch64__)
    neon(q, out, flops);
#endif
}
