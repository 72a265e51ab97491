/* base/env.h: what one job may use, and how it reports. Shared by all of the job's threads. */
#ifndef SN_BASE_ENV_H
#define SN_BASE_ENV_H

#include "base/budget.h"
#include "base/clock.h"

#include <stdbool.h>

typedef enum sn_log_level {
    SN_LOG_DEBUG,
    SN_LOG_INFO,
    SN_LOG_WARNING,
} sn_log_level;

/* Every entry is required and may be called from any thread. */
typedef struct sn_observer {
    void (*log)(struct sn_observer *self, sn_log_level level, const char *message);
    /* Both are increments: more work was finished, or more became known. */
    void (*progress)(struct sn_observer *self, int64_t done_bytes, int64_t planned_bytes);
} sn_observer;

/* `{.threads = 1}` is a valid environment: every pointer may be NULL. */
typedef struct sn_env {
    size_t threads; /* For work that needs a core. Waiting on a network may use more. */
    sn_budget *budget;
    const sn_clock *clock;
    const atomic_bool *cancelled;
    atomic_int *tidying;   /* While above zero, `cancelled` is ignored by all who share this. */
    const char *spill_dir; /* NULL: $TMPDIR, else /tmp. */
    sn_observer *observer;
} sn_env;

/* SN_CANCELLED once the job is to stop. Long loops poll it. */
SN_MUST_USE sn_status sn_env_poll(const sn_env *env, sn_error *err);

/* Wakes early, with SN_CANCELLED, if the job is to stop. */
SN_MUST_USE sn_status sn_env_sleep(const sn_env *env, int64_t duration_ms, sn_error *err);

/* A random wait that doubles with `attempt` (from 0), so that rivals do not retry in step. */
int64_t sn_backoff_ms(int attempt, int64_t first_ms, int64_t longest_ms);

void sn_log(const sn_env *env, sn_log_level level, const char *fmt, ...) SN_PRINTF(3, 4);
void sn_progress(const sn_env *env, int64_t done_bytes, int64_t planned_bytes);

#endif
