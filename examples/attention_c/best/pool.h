/* A thread pool that persists between calls. pool_run(work, arg, threads) calls work(arg) on the
 * caller and on up to threads - 1 helpers. A helper that wakes late is skipped, so any one call
 * of work must be able to finish the whole job. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

enum { MAX_HELPERS = 255 };

static struct {
    pthread_mutex_t owner;  /* held for a whole job: concurrent callers take turns */
    pthread_mutex_t lock;   /* guards work, arg and seats */
    pthread_cond_t wake;
    void (*work)(void *);
    void *arg;
    int seats;              /* helpers that may still join the job */
    int helpers;            /* threads started so far */
    pthread_t thread[MAX_HELPERS];
    atomic_int busy;        /* helpers inside work */
} pool = {.owner = PTHREAD_MUTEX_INITIALIZER, .lock = PTHREAD_MUTEX_INITIALIZER,
          .wake = PTHREAD_COND_INITIALIZER};

static void *pool_helper(void *unused)
{
    for (;;) {
        pthread_mutex_lock(&pool.lock);
        while (pool.seats == 0)
            pthread_cond_wait(&pool.wake, &pool.lock);
        pool.seats--;
        pool.busy++;
        pthread_mutex_unlock(&pool.lock);
        pool.work(pool.arg);
        pool.busy--;
    }
    return unused;
}

/* Linux may wake a helper on the caller's core, where the two take turns for milliseconds. So
 * helpers may run wherever the caller may, except where it is now. The caller is left free. */
static void pool_spread(void)
{
#ifdef __linux__
    static int last_cpu = -1, last_helpers;
    const int cpu = sched_getcpu();
    cpu_set_t others;
    if (cpu < 0 || (cpu == last_cpu && pool.helpers == last_helpers) ||
        sched_getaffinity(0, sizeof others, &others) != 0)
        return;
    last_cpu = cpu;
    last_helpers = pool.helpers;
    if (CPU_COUNT(&others) > 1)
        CPU_CLR(cpu, &others);
    for (int i = 0; i < pool.helpers; i++)
        pthread_setaffinity_np(pool.thread[i], sizeof others, &others);
#endif
}

static void pool_run(void (*work)(void *), void *arg, int threads)
{
    if (threads <= 1) {
        work(arg);
        return;
    }
    pthread_mutex_lock(&pool.owner);
    while (pool.helpers < threads - 1 && pool.helpers < MAX_HELPERS &&
           pthread_create(&pool.thread[pool.helpers], NULL, pool_helper, NULL) == 0)
        pthread_detach(pool.thread[pool.helpers++]);
    pool_spread();

    pthread_mutex_lock(&pool.lock);
    pool.work = work;
    pool.arg = arg;
    pool.seats = threads - 1;
    pthread_mutex_unlock(&pool.lock);
    pthread_cond_broadcast(&pool.wake);

    work(arg);

    pthread_mutex_lock(&pool.lock);
    pool.seats = 0;
    pthread_mutex_unlock(&pool.lock);
    while (pool.busy)  /* each has at most one task left */
        sched_yield();
    pthread_mutex_unlock(&pool.owner);
}
