#include "base/parallel.h"

#include "base/alloc.h"

#include <pthread.h>

typedef struct loop {
    const sn_env *env;
    sn_parallel_fn run;
    void *context;
    size_t count;
    atomic_size_t next_item;
    atomic_size_t next_worker;
    atomic_bool failed;
    sn_status status; /* With `err`, written only by the thread that set `failed`. */
    sn_error *err;
} loop;

static void *work(void *argument)
{
    loop *self = argument;
    size_t worker = atomic_fetch_add(&self->next_worker, 1);
    sn_error err;
    while (!atomic_load(&self->failed)) {
        size_t item = atomic_fetch_add(&self->next_item, 1);
        if (item >= self->count)
            break;
        sn_status status = sn_env_poll(self->env, &err);
        if (status == SN_OK)
            status = self->run(self->context, item, worker, &err);
        if (status != SN_OK && !atomic_exchange(&self->failed, true)) {
            self->status = status;
            *self->err = err;
        }
    }
    return NULL;
}

sn_status sn_parallel_for(const sn_env *env, size_t threads, size_t count, sn_parallel_fn run,
                          void *context, sn_error *err)
{
    loop self = {.env = env, .run = run, .context = context, .count = count, .err = err};
    size_t wanted = SN_MIN(threads, count), started = 0;
    pthread_t *ids = sn_calloc(wanted, sizeof *ids);
    /* If the system refuses a thread, the others do its share. */
    while (started + 1 < wanted && pthread_create(&ids[started], NULL, work, &self) == 0)
        started++;
    work(&self);
    for (size_t i = 0; i < started; i++)
        pthread_join(ids[i], NULL);
    free(ids);
    return self.status;
}
