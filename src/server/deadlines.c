#include "server/deadlines.h"

#include "base/alloc.h"
#include "base/units.h"
#include "control/worker.h"

#include <sys/socket.h>

struct sn_deadline {
    int socket;
    size_t place; /* In `open`. */
    atomic_llong due_ms;
};

struct sn_deadlines {
    sn_worker worker;
    pthread_mutex_t mutex;
    SN_VEC(sn_deadline *) open;
};

/* Closing is left to the socket's own thread, which wakes to the end of its input. */
static void hang_up_on_late(sn_worker *worker)
{
    sn_deadlines *self = (sn_deadlines *)worker;
    while (sn_worker_rest(worker, SN_SECOND_MS)) {
        int64_t now_ms = sn_monotonic_ms();
        pthread_mutex_lock(&self->mutex);
        for (size_t i = 0; i < self->open.count; i++)
            if (atomic_load(&self->open.items[i]->due_ms) <= now_ms)
                shutdown(self->open.items[i]->socket, SHUT_RDWR);
        pthread_mutex_unlock(&self->mutex);
    }
}

sn_status sn_deadlines_start(const sn_env *env, sn_deadlines **out, sn_error *err)
{
    sn_deadlines *self = SN_NEW(sn_deadlines);
    pthread_mutex_init(&self->mutex, NULL);
    sn_status status = sn_worker_start(&self->worker, env, hang_up_on_late, err);
    *out = status == SN_OK ? self : NULL;
    if (status != SN_OK) {
        pthread_mutex_destroy(&self->mutex);
        free(self);
    }
    return status;
}

void sn_deadlines_free(sn_deadlines *deadlines)
{
    if (!deadlines)
        return;
    sn_worker_stop(&deadlines->worker);
    sn_worker_join(&deadlines->worker);
    pthread_mutex_destroy(&deadlines->mutex);
    SN_VEC_CLEAR(&deadlines->open);
    free(deadlines);
}

sn_deadline *sn_deadlines_add(sn_deadlines *deadlines, int socket)
{
    sn_deadline *deadline = SN_NEW(sn_deadline);
    deadline->socket = socket;
    sn_deadline_set(deadline, SN_NO_DEADLINE);
    pthread_mutex_lock(&deadlines->mutex);
    deadline->place = deadlines->open.count;
    SN_VEC_PUSH(&deadlines->open, deadline);
    pthread_mutex_unlock(&deadlines->mutex);
    return deadline;
}

void sn_deadlines_remove(sn_deadlines *deadlines, sn_deadline *deadline)
{
    pthread_mutex_lock(&deadlines->mutex);
    sn_deadline *last = deadlines->open.items[--deadlines->open.count];
    last->place = deadline->place;
    deadlines->open.items[last->place] = last;
    pthread_mutex_unlock(&deadlines->mutex);
    free(deadline);
}

void sn_deadline_set(sn_deadline *deadline, int64_t allowed_ms)
{
    int64_t now_ms = sn_monotonic_ms();
    atomic_store(&deadline->due_ms, now_ms + SN_MIN(allowed_ms, INT64_MAX - now_ms));
}
