/* Calls the candidate on arrays in a shared file, once for each line that the evaluator sends.
 * The reply is the call's CPU time. The candidate could forge it, so no score depends on it. */
#define _POSIX_C_SOURCE 200809L
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

void attention(const float *q, const float *k, const float *v, float *out,
               int heads, int n, int d, int causal, int threads);

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    int file = open(argv[1], O_RDWR), replies = atoi(argv[3]);
    size_t size = (size_t)lseek(file, 0, SEEK_END);
    float *base = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    FILE *requests = fdopen(atoi(argv[2]), "r");
    if (base == MAP_FAILED || !requests)
        return 2;

    long q, k, v, out;
    int heads, n, d, causal, threads;
    while (fscanf(requests, "%ld %ld %ld %ld %d %d %d %d %d",
                  &q, &k, &v, &out, &heads, &n, &d, &causal, &threads) == 9) {
        const double began = cpu_seconds();
        if (heads > 0)
            attention(base + q, base + k, base + v, base + out, heads, n, d, causal, threads);
        if (dprintf(replies, "%.9f\n", cpu_seconds() - began) < 0)
            return 2;
    }
    return 0;
}
