/* server/app.h: what all requests of one process share. Any thread may use it. */
#ifndef SN_SERVER_APP_H
#define SN_SERVER_APP_H

#include "base/alloc.h"
#include "codec/yaml.h"
#include "state/state.h"

typedef struct sn_app {
    const sn_env *env;
    const sn_yaml *config;   /* NULL without --config. */
    const char *config_path; /* Likewise. */
    const char *state_where; /* As for sn_state_open. It may hold a password. */
    int64_t started_ms;
    atomic_bool draining; /* Set once the server has been asked to stop. */

    /* Set by whoever starts them, before requests arrive. NULL where they do not run. */
    struct sn_scheduler *scheduler;
    struct sn_intake *intake;
    struct sn_access *access;
    /* Refuses a task's command line, with SN_INVALID, as the command itself would. */
    sn_status (*check_task)(const sn_strings *arguments, sn_error *err);

    /* Replies sent over HTTP, by the first digit of their status, and the time that they took. */
    atomic_llong replies[6];
    atomic_llong reply_time_us;

    struct sn_store_pool *stores; /* Private. */
} sn_app;

/* Opens the store once, to fail early. All arguments are borrowed until sn_app_close. */
SN_MUST_USE sn_status sn_app_open(const sn_env *env, const sn_yaml *config, const char *config_path,
                                  const char *state_where, sn_app **out, sn_error *err);
void sn_app_close(sn_app *app);

/*
 * A connection to the store for one thread, so that a read never queues behind a write. Waits if
 * too many are out, and then gives SN_CANCELLED. A handler already has one.
 */
SN_MUST_USE sn_status sn_app_borrow_state(sn_app *app, sn_state **out, sn_error *err);
void sn_app_return_state(sn_app *app, sn_state *state); /* Accepts NULL. */

/* Logs the store's failure in `err`, and replaces it by an SN_CANCELLED that anyone may read. */
SN_MUST_USE sn_status sn_app_fail_store(const sn_app *app, sn_error *err);

#endif
