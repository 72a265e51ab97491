/* net/azure.h: where an Azure storage account is, and who we are to it. */
#ifndef SN_NET_AZURE_H
#define SN_NET_AZURE_H

#include "net/credential_cache.h"
#include "net/http.h"

/* Thread-safe. Credentials are found when first needed, and renewed before they expire. */
typedef struct sn_azure sn_azure;

/*
 * `host` is that of a path such as abfss://container@host/, or NULL to use the configured account.
 * Credentials come from the first of: a SAS, a token, the account's key, a client secret, a
 * federated token. `reloader` may be NULL. `http` must outlive the handle. Makes no request.
 */
SN_MUST_USE sn_status sn_azure_open(sn_http *http, const json_t *properties, const char *host,
                                    const sn_reloader *reloader, sn_azure **out, sn_error *err);
void sn_azure_close(sn_azure *azure);

/* The URL of the account's blob service, with no closing slash. */
const char *sn_azure_endpoint(const sn_azure *azure);

/* `*credential`, which starts as NULL and which the caller releases, becomes the one it used. */
SN_MUST_USE sn_status sn_azure_authorise(sn_azure *azure, sn_http_request *attempt,
                                         json_t **credential, sn_error *err);

/* As sn_credential_cache_renew. */
bool sn_azure_renew(sn_azure *azure, const json_t *credential);

#endif
