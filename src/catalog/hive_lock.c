#include "catalog/hive_lock.h"

#include "base/alloc.h"
#include "base/random.h"
#include "base/units.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define AGENT_PREFIX "sinter "
#define HOST_DIGITS 16

/* We send a heartbeat at most a few calls apart; the metastore's own limit is five minutes. */
#define ABANDONED_AFTER_MS (15 * SN_MINUTE_MS)

/* Values and field numbers from hive_metastore.thrift. */
enum {
    TYPE_EXCLUSIVE = 3,
    LEVEL_TABLE = 2,
    STATE_ACQUIRED = 1,
    STATE_WAITING = 2,
    SHOWN_ID = 1,
    SHOWN_LAST_HEARTBEAT = 8,
    SHOWN_AGENT = 13,
};

/* The same for processes that can see each other's ids. Containers can share a host name. */
static uint64_t process_space(void)
{
    char boot_id[40] = "";
    struct stat space;
    FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
    bool known =
        file && fgets(boot_id, sizeof boot_id, file) && stat("/proc/self/ns/pid", &space) == 0;
    if (file)
        fclose(file);
    return known ? sn_xxh64(sn_slice_str(boot_id)) ^ sn_hash_mix(space.st_ino) : sn_random_u64();
}

static bool holder_has_died(const sn_hive_lock *lock, const char *agent)
{
    size_t length = strlen(AGENT_PREFIX) + HOST_DIGITS;
    if (strncmp(agent, lock->agent, length) != 0)
        return false;
    long pid = strtol(agent + length, NULL, 10);
    return pid > 0 && pid <= INT32_MAX && kill((pid_t)pid, 0) != 0 && errno == ESRCH;
}

/* For the methods whose request is just the lock's id. */
static sn_status call_with_id(const sn_hive_lock *lock, const char *method, int16_t absent_field,
                              int64_t id, int64_t *state, sn_error *err)
{
    sn_hive_call call = {.method = method, .absent_field = absent_field};
    sn_tbin_put_field(&call.arguments, 1, SN_TBIN_STRUCT);
    sn_tbin_put_i64_field(&call.arguments, 1, id);
    sn_tbin_put_end(&call.arguments);
    sn_status status = sn_hive_send(lock->client, &call, err);
    if (state)
        *state = sn_tbin_integer(sn_tbin_field(call.result, 2));
    sn_hive_call_clear(&call);
    return status == SN_NOT_FOUND ? sn_context(err, SN_CONFLICT, "the table's lock timed out")
                                  : status;
}

static void unlock(const sn_hive_lock *lock, int64_t id)
{
    sn_error problem;
    sn_status status = call_with_id(lock, "unlock", 1, id, NULL, &problem);
    if (status != SN_OK && status != SN_CONFLICT)
        sn_log(lock->env, SN_LOG_WARNING, "could not release lock %" PRId64 " on %s.%s: %s", id,
               lock->database, lock->table, problem.message);
}

/* Releases Sinter's locks that nobody holds: those of the dead, and ours if we never got its id. */
static void release_abandoned(const sn_hive_lock *lock)
{
    sn_hive_call call = {.method = "show_locks"};
    sn_tbin_put_field(&call.arguments, 1, SN_TBIN_STRUCT);
    sn_tbin_put_string_field(&call.arguments, 1, lock->database);
    sn_tbin_put_string_field(&call.arguments, 2, lock->table);
    sn_tbin_put_end(&call.arguments);
    sn_error problem;
    if (sn_hive_send(lock->client, &call, &problem) != SN_OK)
        sn_log(lock->env, SN_LOG_DEBUG, "%s", problem.message);
    sn_tbin_value shown = sn_tbin_field(call.result, 1);

    /* The newest heartbeat, usually our own, tells the time by the server's clock. */
    int64_t now_ms = 0;
    for (sn_tbin_walk each = sn_tbin_walk_of(shown); sn_tbin_next(&each);)
        now_ms = SN_MAX(now_ms, sn_tbin_integer(sn_tbin_field(each.value, SHOWN_LAST_HEARTBEAT)));
    for (sn_tbin_walk each = sn_tbin_walk_of(shown); sn_tbin_next(&each);) {
        sn_slice bytes = sn_tbin_string(sn_tbin_field(each.value, SHOWN_AGENT));
        char *agent = sn_strndup(bytes.data, bytes.size);
        int64_t beat_ms = sn_tbin_integer(sn_tbin_field(each.value, SHOWN_LAST_HEARTBEAT));
        bool is_silent = beat_ms > 0 && beat_ms < now_ms - ABANDONED_AFTER_MS;
        if (strcmp(agent, lock->agent) == 0 ? lock->id == 0
                                            : sn_starts_with(agent, AGENT_PREFIX) &&
                                                  (is_silent || holder_has_died(lock, agent)))
            unlock(lock, sn_tbin_integer(sn_tbin_field(each.value, SHOWN_ID)));
        free(agent);
    }
    sn_hive_call_clear(&call);
}

static sn_status request_lock(sn_hive_lock *lock, int64_t *state, sn_error *err)
{
    char host[256] = "unknown";
    gethostname(host, sizeof host - 1);
    sn_hive_call call = {.method = "lock", .at_most_once = true};
    sn_text *out = &call.arguments;
    sn_tbin_put_field(out, 1, SN_TBIN_STRUCT);
    sn_tbin_put_list_field(out, 1, SN_TBIN_STRUCT, 1);
    sn_tbin_put_i32_field(out, 1, TYPE_EXCLUSIVE);
    sn_tbin_put_i32_field(out, 2, LEVEL_TABLE);
    sn_tbin_put_string_field(out, 3, lock->database);
    sn_tbin_put_string_field(out, 4, lock->table);
    sn_tbin_put_end(out);
    sn_tbin_put_string_field(out, 3, "sinter");
    sn_tbin_put_string_field(out, 4, host);
    sn_tbin_put_string_field(out, 5, lock->agent);
    sn_tbin_put_end(out);

    sn_status status = sn_hive_send(lock->client, &call, err);
    lock->id = sn_tbin_integer(sn_tbin_field(call.result, 1));
    *state = sn_tbin_integer(sn_tbin_field(call.result, 2));
    if (status == SN_IO && call.was_sent && call.reply.size == 0)
        status = SN_CONFLICT; /* Only the answer was lost, so the commit is worth another try. */
    else if (status == SN_IO && call.was_sent)
        sn_error_set(err, "%s; check that the metastore has its transaction tables", err->message);
    sn_hive_call_clear(&call);
    return status;
}

sn_status sn_hive_lock_acquire(sn_hive_lock *lock, int64_t timeout_ms, sn_error *err)
{
    snprintf(lock->agent, sizeof lock->agent, AGENT_PREFIX "%0*" PRIx64 " %ld %" PRIx64,
             HOST_DIGITS, process_space(), (long)getpid(), sn_random_u64());
    int64_t deadline_ms = sn_monotonic_ms() + timeout_ms, state;
    SN_TRY(request_lock(lock, &state, err));
    for (int attempt = 0; state == STATE_WAITING; attempt++) {
        if (sn_monotonic_ms() >= deadline_ms)
            return sn_fail(err, SN_IO,
                           "another writer has held the table's lock for %s; see SHOW LOCKS in "
                           "Hive, or raise iceberg.hive.lock-timeout-ms",
                           sn_format_duration(timeout_ms).text);
        release_abandoned(lock);
        SN_TRY(sn_env_sleep(lock->env, sn_backoff_ms(attempt, 50, 2 * SN_SECOND_MS), err));
        SN_TRY(call_with_id(lock, "check_lock", 3, lock->id, &state, err));
    }
    if (state != STATE_ACQUIRED)
        return sn_fail(err, SN_CONFLICT, "the metastore refused the table's lock");
    return SN_OK;
}

sn_status sn_hive_lock_confirm(const sn_hive_lock *lock, sn_error *err)
{
    return call_with_id(lock, "heartbeat", 1, lock->id, NULL, err);
}

void sn_hive_lock_release(sn_hive_lock *lock)
{
    if (lock->id)
        unlock(lock, lock->id);
    else
        release_abandoned(lock);
    lock->id = 0;
}
