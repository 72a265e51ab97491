#include "state/lock.h"

#include "base/alloc.h"
#include "base/hash.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

struct sn_lock {
    sn_state *state;
    int64_t key;
    int fd;
    sn_lock *next;
};

/* PostgreSQL grants a session a lock that it already has, so we must know our own. */
struct sn_held_locks {
    pthread_mutex_t mutex;
    sn_lock *first;
};

struct sn_held_locks *sn_held_locks_new(void)
{
    struct sn_held_locks *held = SN_NEW(struct sn_held_locks);
    pthread_mutex_init(&held->mutex, NULL);
    return held;
}

void sn_held_locks_free(struct sn_held_locks *held)
{
    SN_ASSERT(!held->first);
    pthread_mutex_destroy(&held->mutex);
    free(held);
}

static sn_status try_file(sn_lock *lock, bool *granted, sn_error *err)
{
    const char *path = lock->state->lock_path;
    struct flock range = {
        .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = lock->key, .l_len = 1};
    lock->fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    *granted = lock->fd >= 0 && fcntl(lock->fd, F_OFD_SETLK, &range) == 0;
    if (*granted || (lock->fd >= 0 && (errno == EAGAIN || errno == EACCES)))
        return SN_OK;
    return sn_fail_errno(err, errno, "cannot lock %s", path);
}

static sn_status take_granted(void *context, const char *const *columns, size_t column_count,
                              sn_error *err)
{
    (void)column_count, (void)err;
    *(bool *)context = columns[0][0] == 't';
    return SN_OK;
}

static sn_status try_lock(sn_lock *lock, bool *granted, sn_error *err)
{
    for (const sn_lock *other = lock->state->held->first; other; other = other->next)
        if (other->key == lock->key)
            return SN_OK;
    if (lock->state->lock_path)
        return try_file(lock, granted, err);
    return sn_db_query(lock->state->db,
                       SN_SQL("SELECT pg_try_advisory_lock($1)", SN_DB_INT(lock->key)),
                       take_granted, granted, err);
}

static void free_lock(sn_lock *lock)
{
    if (lock->fd >= 0)
        close(lock->fd);
    free(lock);
}

sn_status sn_lock_try(sn_state *state, const char *name, sn_lock **out, sn_error *err)
{
    sn_lock *lock = SN_NEW(sn_lock);
    /* XXH64 because other releases must reach the same key; 62 bits so that it is a file offset. */
    *lock = (sn_lock){state, (int64_t)(sn_xxh64(sn_slice_str(name)) >> 2), -1, NULL};
    bool granted = false;

    pthread_mutex_lock(&state->held->mutex);
    sn_status status = try_lock(lock, &granted, err);
    if (granted) {
        lock->next = state->held->first;
        state->held->first = lock;
    }
    pthread_mutex_unlock(&state->held->mutex);

    *out = granted ? lock : NULL;
    if (!granted)
        free_lock(lock);
    return status;
}

void sn_lock_release(sn_lock *lock)
{
    if (!lock)
        return;
    struct sn_held_locks *held = lock->state->held;
    pthread_mutex_lock(&held->mutex);
    sn_lock **link = &held->first;
    while (*link != lock)
        link = &(*link)->next;
    *link = lock->next;
    if (!lock->state->lock_path) {
        /* If this fails the connection is gone, and the lock with it. */
        sn_error err;
        SN_IGNORE(sn_db_query(lock->state->db,
                              SN_SQL("SELECT pg_advisory_unlock($1)", SN_DB_INT(lock->key)), NULL,
                              NULL, &err));
    }
    free_lock(lock);
    pthread_mutex_unlock(&held->mutex);
}
