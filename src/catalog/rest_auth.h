/* catalog/rest_auth.h: proves who we are to a REST catalog: basic, bearer, OAuth2 and SigV4. */
#ifndef SN_CATALOG_REST_AUTH_H
#define SN_CATALOG_REST_AUTH_H

#include "net/aws.h"

/* Thread-safe. */
typedef struct sn_rest_auth sn_rest_auth;

/*
 * Makes no request. `base_url` is the catalog's, with no closing slash. `headers`, which the
 * catalog's own token endpoint needs too, `http` and `env` must outlive the handle.
 */
SN_MUST_USE sn_status sn_rest_auth_open(const sn_env *env, sn_http *http, const char *base_url,
                                        const sn_http_headers *headers, const json_t *properties,
                                        sn_rest_auth **out, sn_error *err);
void sn_rest_auth_close(sn_rest_auth *auth);

/* One request's use of the credentials. Initialise the first two members and zero the rest. */
typedef struct sn_rest_identity {
    sn_rest_auth *auth;
    const char *table_token; /* Used instead of the catalog's until it is refused; or NULL. */
    json_t *token;
    sn_aws_call signer;
} sn_rest_identity;

/* Hooks for an sn_http_request whose context is an sn_rest_identity. */
SN_MUST_USE sn_status sn_rest_auth_prepare(void *context, sn_http_request *attempt, sn_error *err);
sn_http_verdict sn_rest_auth_judge(void *context, const sn_http_reply *reply);

/* Blots out the secrets that a request carried, wherever the server has quoted them in `text`. */
void sn_rest_identity_scrub(const sn_rest_identity *identity, char *text);

void sn_rest_identity_clear(sn_rest_identity *identity);

#endif
