#include "base/env.h"

#include "base/random.h"

#include <stdarg.h>
#include <stdio.h>
#include <time.h>

#define POLL_INTERVAL_MS 50

sn_status sn_env_poll(const sn_env *env, sn_error *err)
{
    if (env->cancelled && atomic_load_explicit(env->cancelled, memory_order_relaxed) &&
        !(env->tidying && atomic_load(env->tidying) > 0))
        return sn_fail(err, SN_CANCELLED, "interrupted");
    return SN_OK;
}

sn_status sn_env_sleep(const sn_env *env, int64_t duration_ms, sn_error *err)
{
    int64_t deadline_ms = sn_monotonic_ms() + duration_ms;
    for (int64_t left_ms = duration_ms; left_ms > 0; left_ms = deadline_ms - sn_monotonic_ms()) {
        SN_TRY(sn_env_poll(env, err));
        nanosleep(&(struct timespec){.tv_nsec = SN_MIN(left_ms, POLL_INTERVAL_MS) * 1000000}, NULL);
    }
    return sn_env_poll(env, err);
}

int64_t sn_backoff_ms(int attempt, int64_t first_ms, int64_t longest_ms)
{
    int64_t ceiling_ms = first_ms;
    for (int i = 0; i < attempt && ceiling_ms < longest_ms; i++)
        ceiling_ms *= 2;
    ceiling_ms = SN_MIN(ceiling_ms, longest_ms);
    return ceiling_ms / 2 + (int64_t)(sn_random_u64() % (uint64_t)(ceiling_ms / 2 + 1));
}

void sn_log(const sn_env *env, sn_log_level level, const char *fmt, ...)
{
    if (!env->observer)
        return;
    char message[2048];
    va_list args;
    va_start(args, fmt);
    vsnprintf(message, sizeof message, fmt, args);
    va_end(args);
    env->observer->log(env->observer, level, message);
}

void sn_progress(const sn_env *env, int64_t done_bytes, int64_t planned_bytes)
{
    if (env->observer)
        env->observer->progress(env->observer, done_bytes, planned_bytes);
}
