#include "server/app.h"

#include "base/alloc.h"

#include <pthread.h>
#include <time.h>

#define MOST_STORES 32
#define MOST_IDLE_STORES 8
#define WAIT_SECONDS 10

typedef struct sn_store_pool {
    pthread_mutex_t mutex;
    pthread_cond_t returned;
    sn_state *idle[MOST_IDLE_STORES]; /* A stack, so that the warmest cache is used next. */
    size_t idle_count;
    size_t lent_count;
} sn_store_pool;

sn_status sn_app_open(const sn_env *env, const sn_yaml *config, const char *config_path,
                      const char *state_where, sn_app **out, sn_error *err)
{
    sn_state *first;
    *out = NULL;
    SN_TRY(sn_state_open(env, state_where, &first, err));
    sn_store_pool *pool = SN_NEW(sn_store_pool);
    pthread_mutex_init(&pool->mutex, NULL);
    pthread_cond_init(&pool->returned, NULL);
    pool->idle[pool->idle_count++] = first;

    sn_app *app = SN_NEW(sn_app);
    app->env = env;
    app->config = config;
    app->config_path = config_path;
    app->state_where = state_where;
    app->started_ms = sn_clock_now_ms(env->clock);
    app->stores = pool;
    *out = app;
    return SN_OK;
}

void sn_app_close(sn_app *app)
{
    if (!app)
        return;
    sn_store_pool *pool = app->stores;
    while (pool->idle_count)
        sn_state_close(pool->idle[--pool->idle_count]);
    pthread_cond_destroy(&pool->returned);
    pthread_mutex_destroy(&pool->mutex);
    free(pool);
    free(app);
}

static void give_back(sn_store_pool *pool, sn_state *state)
{
    pthread_mutex_lock(&pool->mutex);
    bool kept = state && pool->idle_count < MOST_IDLE_STORES;
    if (kept)
        pool->idle[pool->idle_count++] = state;
    pool->lent_count--;
    pthread_cond_signal(&pool->returned);
    pthread_mutex_unlock(&pool->mutex);
    if (!kept)
        sn_state_close(state);
}

sn_status sn_app_fail_store(const sn_app *app, sn_error *err)
{
    sn_log(app->env, SN_LOG_WARNING, "%s", err->message);
    return sn_fail(err, SN_CANCELLED, "the state store cannot be reached; see the server's log");
}

sn_status sn_app_borrow_state(sn_app *app, sn_state **out, sn_error *err)
{
    sn_store_pool *pool = app->stores;
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += WAIT_SECONDS;

    pthread_mutex_lock(&pool->mutex);
    int timed_out = 0;
    while (pool->lent_count == MOST_STORES && !timed_out)
        timed_out = pthread_cond_timedwait(&pool->returned, &pool->mutex, &deadline);
    bool granted = pool->lent_count < MOST_STORES;
    pool->lent_count += granted;
    *out = granted && pool->idle_count ? pool->idle[--pool->idle_count] : NULL;
    pthread_mutex_unlock(&pool->mutex);

    if (!granted)
        return sn_fail(err, SN_CANCELLED, "the server is busy; try again");
    if (*out || sn_state_open(app->env, app->state_where, out, err) == SN_OK)
        return SN_OK;
    give_back(pool, NULL);
    return sn_app_fail_store(app, err);
}

void sn_app_return_state(sn_app *app, sn_state *state)
{
    if (state)
        give_back(app->stores, state);
}
