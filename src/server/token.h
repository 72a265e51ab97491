/* server/token.h: API tokens. The store keeps only a hash of each. */
#ifndef SN_SERVER_TOKEN_H
#define SN_SERVER_TOKEN_H

#include "server/route.h"

typedef struct sn_credential {
    char text[80];
} sn_credential;

/* 256 random bits after the prefix: too many to guess, so a fast hash protects them. */
sn_credential sn_credential_new(const char *prefix);
sn_credential sn_credential_hash(const char *secret);

/* Proves knowledge of `secret` without giving it away, differently for each purpose. */
sn_credential sn_credential_derive(const char *secret, const char *purpose);

/* In constant time. NULL equals nothing. */
bool sn_credential_equal(const char *a, const char *b);

typedef struct sn_token_request {
    const char *name;
    sn_api_role role;
    const char *created_by;
    int64_t now_ms;
    int64_t expires_ms; /* 0 is never. */
} sn_token_request;

/*
 * A token is {"id", "name", "role", "created_at", "created_by", "expires_at", "last_used_at"}. Only
 * a new one, which the caller owns, has "token". SN_CONFLICT if the name is taken.
 */
SN_MUST_USE sn_status sn_tokens_create(sn_state *state, const sn_token_request *request,
                                       json_t **out, sn_error *err);

/* Makes an admin's token if the store has never had any token. Otherwise `*out` is NULL. */
SN_MUST_USE sn_status sn_tokens_create_first(sn_state *state, int64_t now_ms, json_t **out,
                                             sn_error *err);

/* `*out`, which the caller owns, is NULL unless it is valid now. */
SN_MUST_USE sn_status sn_tokens_find(sn_state *state, const char *secret, int64_t now_ms,
                                     json_t **out, sn_error *err);

/* Appends those that are not revoked. */
SN_MUST_USE sn_status sn_tokens_list(sn_state *state, json_t *out, sn_error *err);

/* By id or name. Its browser logins end too. */
SN_MUST_USE sn_status sn_tokens_revoke(sn_state *state, const char *which, int64_t now_ms,
                                       sn_error *err);
SN_MUST_USE sn_status sn_tokens_note_use(sn_state *state, const char *id, int64_t used_ms,
                                         sn_error *err);

#endif
