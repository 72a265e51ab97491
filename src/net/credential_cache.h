/* net/credential_cache.h: keeps an expiring credential fresh for many threads. */
#ifndef SN_NET_CREDENTIAL_CACHE_H
#define SN_NET_CREDENTIAL_CACHE_H

#include "base/json.h"

typedef struct sn_credential_cache sn_credential_cache;

/*
 * Obtains a credential, as any JSON object or string. `*expires_ms` starts at 0, for "not known",
 * and is by the system's clock. Only one thread is in here at a time.
 */
typedef sn_status (*sn_credential_fetch_fn)(void *context, json_t **out, int64_t *expires_ms,
                                            sn_error *err);

sn_credential_cache *sn_credential_cache_new(sn_credential_fetch_fn fetch, void *context);
void sn_credential_cache_free(sn_credential_cache *cache);

/* Starts the cache off with a credential that is already at hand. Takes the reference. */
void sn_credential_cache_seed(sn_credential_cache *cache, json_t *credential, int64_t expires_ms);

/*
 * Gives a new reference to the credential, which must not be changed. It is fetched again five
 * minutes before it expires, or halfway through a shorter life. If that fails, the old one serves
 * for as long as it is valid.
 */
SN_MUST_USE sn_status sn_credential_cache_get(sn_credential_cache *cache, json_t **out,
                                              sn_error *err);

/*
 * Reports that a server refused `credential`. However many threads do so, it is fetched anew once.
 * Returns whether a different one is at hand, so that trying again makes sense.
 */
bool sn_credential_cache_renew(sn_credential_cache *cache, const json_t *credential);

/* Fetches properties anew from whoever vends them. The caller owns `*out`. */
typedef struct sn_reloader {
    sn_status (*reload)(void *context, json_t **out, sn_error *err);
    void *context;
} sn_reloader;

/* The properties that a fetch function makes credentials from. Its owner releases `properties`. */
typedef struct sn_credential_source {
    json_t *properties;
    sn_reloader reloader; /* Zero if the properties never change. */
    bool used;
} sn_credential_source;

/* Copies `properties`, which may be NULL, as may `reloader`. */
sn_credential_source sn_credential_source_of(const json_t *properties, const sn_reloader *reloader);

/* A fetch function starts with this. Every call but the first reloads the properties. */
SN_MUST_USE sn_status sn_credential_source_update(sn_credential_source *source, sn_error *err);

#endif
