/* net/google.h: who we are to Google Cloud Storage. */
#ifndef SN_NET_GOOGLE_H
#define SN_NET_GOOGLE_H

#include "net/credential_cache.h"
#include "net/http.h"

/* Thread-safe. The token is obtained when first needed, and renewed before it expires. */
typedef struct sn_google sn_google;

/*
 * Uses the first of: the property `gcs.oauth2.token`; nothing, if `gcs.no-auth` is true or
 * $STORAGE_EMULATOR_HOST is set; the file $GOOGLE_APPLICATION_CREDENTIALS; gcloud's default
 * credentials; the metadata server. `reloader` may be NULL. `env` and `http` must outlive it.
 */
sn_google *sn_google_new(const sn_env *env, sn_http *http, const json_t *properties,
                         const sn_reloader *reloader);
void sn_google_free(sn_google *google);

/* `*credential`, which starts as NULL and which the caller releases, becomes the one it used. */
SN_MUST_USE sn_status sn_google_authorise(sn_google *google, sn_http_request *attempt,
                                          json_t **credential, sn_error *err);

/* As sn_credential_cache_renew. */
bool sn_google_renew(sn_google *google, const json_t *credential);

#endif
