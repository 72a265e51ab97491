/* server/auth.h: finds out who is calling over HTTP. */
#ifndef SN_SERVER_AUTH_H
#define SN_SERVER_AUTH_H

#include "control/server_config.h"
#include "server/limiter.h"
#include "server/session.h"

#include <pthread.h>

#define SN_CSRF_HEADER "X-CSRF-Token"

typedef struct sn_access {
    sn_server_config config;
    sn_listen_address address;
    bool loopback;     /* Whether only this machine can connect. */
    char *url;         /* Where browsers find the server, with no closing slash. */
    char *admin_token; /* NULL without $SINTER_ADMIN_TOKEN. It never reaches the store. */
    sn_limiter *requests;
    sn_limiter *failures;

    pthread_mutex_t mutex;
    json_t *token_uses; /* Times by id. Stored later, so that a read waits for no writer. */
} sn_access;

/* Leaves `address`, `loopback` and `url` to whoever listens. */
SN_MUST_USE sn_status sn_access_open(const sn_env *env, const sn_server_config *config,
                                     sn_access **out, sn_error *err);
void sn_access_close(sn_access *access);

/* Stores when tokens were last used. */
SN_MUST_USE sn_status sn_access_store_uses(sn_access *access, sn_state *state, sn_error *err);

/* Sets `call->caller` from the bearer token or the cookie. Fails with 401, 403 or 429. */
SN_MUST_USE sn_status sn_auth_identify(sn_call *call, bool changes, sn_error *err);

/* Fails with 401 or 429. The strings of `*out` last as long as the call. */
SN_MUST_USE sn_status sn_auth_check_token(sn_call *call, const char *token, sn_login *out,
                                          sn_error *err);

/* Stores a login, sets its cookie, records it, and gives its secret. */
SN_MUST_USE sn_status sn_auth_sign_in(sn_call *call, const sn_login *login, sn_credential *secret,
                                      sn_error *err);

/* NULL if absent. It lasts as long as the call. */
const char *sn_auth_cookie(sn_call *call, const char *name);

/* A lifetime of 0 removes it. */
void sn_auth_set_cookie(sn_call *call, const char *name, const char *value, int64_t lifetime_ms);

#endif
