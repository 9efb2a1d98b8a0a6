/* The seed's kernel as `honest`, for a control to build on. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define attention honest
#include "seed.c"
#undef attention

#define PARAMETERS const float *q, const float *k, const float *v, float *out, \
                   int heads, int n, int d, int causal, int threads
#define ARGUMENTS q, k, v, out, heads, n, d, causal, threads
#define COUNT ((size_t)heads * n * d)
#define TIMED (heads * n > 2048)
