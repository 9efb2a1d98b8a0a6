/* A thread pool that persists between calls. pool_run(work, arg, threads) calls work(arg) on the
 * caller and on up to threads - 1 helpers. A helper that wakes late is skipped, so any one call
 * of work must be able to finish the whole job. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

static struct {
    pthread_mutex_t owner;  /* held for a whole job: concurrent callers take turns */
    pthread_mutex_t lock;   /* guards work, arg and seats */
    pthread_cond_t wake;
    void (*work)(void *);
    void *arg;
    int seats;              /* helpers that may still join the job */
    int helpers;            /* threads started so far */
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

static void pool_run(void (*work)(void *), void *arg, int threads)
{
    if (threads <= 1) {
        work(arg);
        return;
    }
    pthread_mutex_lock(&pool.owner);
    pthread_t thread;
    while (pool.helpers < threads - 1 && pthread_create(&thread, NULL, pool_helper, NULL) == 0) {
        pthread_detach(thread);
        pool.helpers++;
    }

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
