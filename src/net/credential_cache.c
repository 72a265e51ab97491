#include "net/credential_cache.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/units.h"

#include <pthread.h>

#define EARLY_REFRESH_MS (5 * SN_MINUTE_MS)
/* A failure, or the answer to a refusal, stands this long, so that a crowd asks only once. */
#define QUIET_MS 500

struct sn_credential_cache {
    sn_credential_fetch_fn fetch;
    void *context;

    pthread_mutex_t lock; /* Guards the rest, but is not held during a fetch. */
    pthread_cond_t fetched;
    bool fetching;
    json_t *credential;
    int64_t expires_ms;
    int64_t refresh_ms;
    int64_t renewed_ms;
    sn_status status; /* Of the latest fetch. */
    sn_error err;
};

sn_credential_cache *sn_credential_cache_new(sn_credential_fetch_fn fetch, void *context)
{
    sn_credential_cache *self = SN_NEW(sn_credential_cache);
    self->fetch = fetch;
    self->context = context;
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->fetched, NULL);
    return self;
}

void sn_credential_cache_free(sn_credential_cache *cache)
{
    if (!cache)
        return;
    json_decref(cache->credential);
    pthread_cond_destroy(&cache->fetched);
    pthread_mutex_destroy(&cache->lock);
    free(cache);
}

static void store(sn_credential_cache *self, json_t *credential, int64_t expires_ms)
{
    json_decref(self->credential);
    self->credential = credential;
    self->status = SN_OK;
    self->expires_ms = self->refresh_ms = INT64_MAX;
    if (expires_ms > 0) {
        int64_t now_ms = sn_clock_now_ms(NULL);
        int64_t lead_ms = SN_MIN((expires_ms - now_ms) / 2, EARLY_REFRESH_MS);
        self->expires_ms = expires_ms;
        self->refresh_ms = SN_MAX(expires_ms - lead_ms, now_ms + QUIET_MS);
    }
}

void sn_credential_cache_seed(sn_credential_cache *cache, json_t *credential, int64_t expires_ms)
{
    pthread_mutex_lock(&cache->lock);
    store(cache, credential, expires_ms);
    pthread_mutex_unlock(&cache->lock);
}

/* Called with the lock held. */
static void fetch_now(sn_credential_cache *self)
{
    self->fetching = true;
    pthread_mutex_unlock(&self->lock);
    json_t *credential = NULL;
    int64_t expires_ms = 0;
    sn_error err;
    sn_status status = self->fetch(self->context, &credential, &expires_ms, &err);
    pthread_mutex_lock(&self->lock);

    if (status == SN_OK) {
        store(self, credential, expires_ms);
    } else {
        json_decref(credential);
        self->status = status;
        self->err = err;
        self->refresh_ms = sn_clock_now_ms(NULL) + QUIET_MS;
    }
    self->fetching = false;
    pthread_cond_broadcast(&self->fetched);
}

static bool is_valid(const sn_credential_cache *self)
{
    return self->credential && sn_clock_now_ms(NULL) < self->expires_ms;
}

sn_status sn_credential_cache_get(sn_credential_cache *cache, json_t **out, sn_error *err)
{
    pthread_mutex_lock(&cache->lock);
    while (cache->fetching && !is_valid(cache))
        pthread_cond_wait(&cache->fetched, &cache->lock);
    if (!cache->fetching && sn_clock_now_ms(NULL) >= cache->refresh_ms)
        fetch_now(cache);

    /* One that was just issued is used even if it looks expired: our clock may be wrong. */
    sn_status status = is_valid(cache) ? SN_OK : cache->status;
    *out = status == SN_OK ? json_incref(cache->credential) : NULL;
    if (status != SN_OK)
        *err = cache->err;
    pthread_mutex_unlock(&cache->lock);
    return status;
}

bool sn_credential_cache_renew(sn_credential_cache *cache, const json_t *credential)
{
    pthread_mutex_lock(&cache->lock);
    while (cache->fetching)
        pthread_cond_wait(&cache->fetched, &cache->lock);
    if (json_equal(cache->credential, credential) &&
        sn_clock_now_ms(NULL) >= cache->renewed_ms + QUIET_MS) {
        fetch_now(cache);
        cache->renewed_ms = sn_clock_now_ms(NULL);
    }
    bool changed = !json_equal(cache->credential, credential);
    pthread_mutex_unlock(&cache->lock);
    return changed;
}

sn_credential_source sn_credential_source_of(const json_t *properties, const sn_reloader *reloader)
{
    return (sn_credential_source){.properties = json_deep_copy(properties),
                                  .reloader = reloader ? *reloader : (sn_reloader){0}};
}

sn_status sn_credential_source_update(sn_credential_source *source, sn_error *err)
{
    if (source->used && source->reloader.reload) {
        json_t *fresh;
        SN_TRY(source->reloader.reload(source->reloader.context, &fresh, err));
        json_decref(source->properties);
        source->properties = fresh;
    }
    source->used = true;
    return SN_OK;
}
