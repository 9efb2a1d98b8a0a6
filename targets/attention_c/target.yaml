name: attention_c
description: A float32 attention kernel in C, timed against NumPy and BLAS.
seed: seed
knowledge_base: kb
entrypoint: attention.c
requires: {programs: [cc]}
params:
  lengths: 257,512,1000,2047 # each is timed full and causal
  threads: auto # the machine's cores, up to 4
  clock: wall # or cpu, which is steadier on a busy Linux machine but rewards no threads
  rounds: 4 # the most timed calls a shape
evaluate:
  command: >-
    {python} {target}/eval.py --workdir {workdir}
    --lengths={lengths} --threads={threads} --clock={clock} --rounds={rounds}
  timeout: 10m
profile:
  command: "{python} {target}/benchmark.py --workdir {workdir} --lengths={lengths} --seconds=2"
  timeout: 10m
baselines:
  command: >-
    {python} {target}/baselines.py --lengths={lengths} --threads={threads} --clock={clock}
score: {direction: maximize, noisy: true, timed: true}
agent:
  goal: |
    Make attention as fast as you can on this machine's CPU. `attention.c` has

        void attention(const float *q, const float *k, const float *v, float *out,
                       int heads, int n, int d, int causal, int threads)

    and computes softmax(Q K^T / sqrt(d)) V for each head. Arrays are [heads][n][d], contiguous and
    64-byte aligned, and d is 64. With `causal`, query i sees keys 0 to i. Use at most `threads`
    threads. Leave the inputs as they are and write nothing outside `out`.

    The gate is 18 shapes against float64, within 2e-4 of the output's largest value. They include
    primes, off-by-ones, n = 1, large logits and tiny values. Every timed call gets fresh inputs and
    is checked too.

    A metric is your speed over a tiled NumPy/BLAS attention, at one length n with 4096 // n
    heads, full or causal. The score is their geometric mean. By default n is 257, 512, 1000 and 2047,
    and both sides get as many threads as the machine has cores, up to 4. The evaluator's notes say
    what this run uses. The profile gives each shape's share of one core's FMA peak.

    Where you can read the target's folder (in a session, `target/` beside `work/`), `eval.py
    --workdir DIR` also takes `--against torch`, `--threads N` and `--cc clang` for your own trials.
    They do not change how you are scored. The kernel is confined there too, so it can write no log.

    It is built as `cc -O2 FLAGS -c attention.c`, with FLAGS from `cflags.txt` (-O, -m, -f, -D, -U,
    -W, -g, -std and --param), and linked with libm and pthreads only. It must also build with Apple
    clang on arm64: no OpenMP, and keep a portable path beside any x86 intrinsics. Between calls the
    process is stopped, so a thread pool may persist but cannot work ahead.
