#include "server/auth.h"

#include "base/text.h"
#include "base/units.h"
#include "net/settings.h"
#include "server/audit.h"

#include <strings.h>

#define BURST_SECONDS 10
#define FAILURES_PER_SECOND 5
#define FAILURES_AT_ONCE 300
#define UNGUESSABLE_BYTES 20

static sn_status read_admin_token(const sn_env *env, char **out, sn_error *err)
{
    const char *text = sn_either(sn_setting_env("SINTER_ADMIN_TOKEN"), "");
    size_t length = strlen(text);
    while (length && strchr(" \t\r\n", text[length - 1])) /* As a mounted secret may end. */
        length--;
    for (size_t i = 0; i < length; i++)
        if ((uint8_t)text[i] <= ' ' || (uint8_t)text[i] > '~')
            return sn_fail(err, SN_INVALID, "SINTER_ADMIN_TOKEN must be ASCII, without spaces");
    if (length && length < UNGUESSABLE_BYTES)
        sn_log(env, SN_LOG_WARNING,
               "SINTER_ADMIN_TOKEN is short; make one with `openssl rand -hex 32`");
    *out = length ? sn_strndup(text, length) : NULL;
    return SN_OK;
}

sn_status sn_access_open(const sn_env *env, const sn_server_config *config, sn_access **out,
                         sn_error *err)
{
    char *admin_token;
    *out = NULL;
    SN_TRY(read_admin_token(env, &admin_token, err));
    sn_access *access = SN_NEW(sn_access);
    access->config = *config;
    access->admin_token = admin_token;
    access->requests =
        sn_limiter_new(config->requests_per_second, config->requests_per_second * BURST_SECONDS);
    access->failures = sn_limiter_new(FAILURES_PER_SECOND, FAILURES_AT_ONCE);
    access->token_uses = json_object();
    pthread_mutex_init(&access->mutex, NULL);
    *out = access;
    return SN_OK;
}

void sn_access_close(sn_access *access)
{
    if (!access)
        return;
    pthread_mutex_destroy(&access->mutex);
    json_decref(access->token_uses);
    sn_limiter_free(access->requests);
    sn_limiter_free(access->failures);
    free(access->admin_token);
    free(access->url);
    free(access);
}

sn_status sn_access_store_uses(sn_access *access, sn_state *state, sn_error *err)
{
    pthread_mutex_lock(&access->mutex);
    json_t *uses = access->token_uses;
    access->token_uses = json_object();
    pthread_mutex_unlock(&access->mutex);
    sn_status status = SN_OK;
    for (void *at = json_object_iter(uses); at && status == SN_OK;
         at = json_object_iter_next(uses, at))
        status = sn_tokens_note_use(state, json_object_iter_key(at),
                                    json_integer_value(json_object_iter_value(at)), err);
    json_decref(uses);
    return status;
}

const char *sn_auth_cookie(sn_call *call, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = sn_call_header(call, "cookie"); at; at = strchr(at, ';')) {
        at += strspn(at, "; ");
        if (strncmp(at, name, length) == 0 && at[length] == '=')
            return sn_arena_strndup(&call->arena, at + length + 1, strcspn(at + length + 1, ";"));
    }
    return NULL;
}

void sn_auth_set_cookie(sn_call *call, const char *name, const char *value, int64_t lifetime_ms)
{
    /* Lax, not Strict, or the return from an identity provider would arrive without it. */
    const sn_access *access = call->app->access;
    sn_call_add_header(call, "Set-Cookie",
                       sn_arena_strf(&call->arena,
                                     "%s=%s; Path=/; Max-Age=%lld; HttpOnly; SameSite=Lax%s", name,
                                     value, (long long)(lifetime_ms / SN_SECOND_MS),
                                     sn_starts_with(access->url, "https:") ? "; Secure" : ""));
}

/* Counts a wrong credential against the client's address. Keeps the message, unless it is 429. */
static sn_status count_failure(sn_call *call, sn_error *err)
{
    if (!sn_limiter_take(call->app->access->failures, call->caller.address, 1))
        return sn_refuse(call, 429, err, "too many wrong credentials came from this address");
    call->status = 401;
    return SN_DENIED;
}

/* Only a token that could be guessed is locked out, so one bad client cannot shut out the rest. */
static bool is_admin_token(sn_call *call, const char *token)
{
    sn_access *access = call->app->access;
    return sn_credential_equal(token, access->admin_token) &&
           (strlen(token) >= UNGUESSABLE_BYTES ||
            sn_limiter_take(access->failures, call->caller.address, 0));
}

typedef sn_status (*finder)(sn_state *, const char *, int64_t, json_t **, sn_error *);

/* The caller is still unknown, so the cause of a failure goes only to the log. */
static sn_status look_up(sn_call *call, finder find, const char *secret, json_t **out,
                         sn_error *err)
{
    sn_state *borrowed = NULL;
    if (!call->state)
        SN_TRY(sn_app_borrow_state(call->app, &borrowed, err));
    sn_status status = find(borrowed ? borrowed : call->state, secret, call->now_ms, out, err);
    sn_app_return_state(call->app, borrowed);
    return status == SN_OK ? SN_OK : sn_app_fail_store(call->app, err);
}

sn_status sn_auth_check_token(sn_call *call, const char *token, sn_login *out, sn_error *err)
{
    sn_access *access = call->app->access;
    json_t *found;
    if (is_admin_token(call, token)) {
        *out = (sn_login){SN_FROM_ADMIN_TOKEN, "admin", SN_ROLE_ADMIN, NULL};
        return SN_OK;
    }
    SN_TRY(look_up(call, sn_tokens_find, token, &found, err));
    if (!found) {
        sn_error_set(err, "the token is wrong, expired or revoked");
        return count_failure(call, err);
    }
    *out = (sn_login){
        .origin = SN_FROM_TOKEN,
        .name = sn_arena_strdup(&call->arena, sn_json_string(found, "name", "")),
        .role = sn_role_named(sn_json_string(found, "role", "")),
        .basis = sn_arena_strdup(&call->arena, sn_json_string(found, "id", "")),
    };
    json_decref(found);
    pthread_mutex_lock(&access->mutex);
    sn_json_set_int(access->token_uses, out->basis, call->now_ms);
    pthread_mutex_unlock(&access->mutex);
    return SN_OK;
}

static bool still_holds(const sn_access *access, const json_t *session, const char *secret)
{
    const char *origin = sn_json_string(session, "origin", SN_UNUSED_LINK);
    if (strcmp(origin, SN_FROM_ADMIN_TOKEN) == 0)
        return access->admin_token &&
               sn_credential_equal(sn_json_string(session, "basis", NULL),
                                   sn_credential_derive(secret, access->admin_token).text);
    if (strcmp(origin, SN_FROM_OIDC) == 0)
        return sn_str_equal(sn_json_string(session, "basis", ""), access->config.oidc.issuer);
    return strcmp(origin, SN_UNUSED_LINK) != 0;
}

static sn_status identify_by_cookie(sn_call *call, const char *secret, bool changes, sn_error *err)
{
    json_t *session;
    SN_TRY(look_up(call, sn_sessions_find, secret, &session, err));
    bool valid = still_holds(call->app->access, session, secret);
    const char *name = sn_arena_strdup(&call->arena, sn_json_string(session, "name", ""));
    sn_api_role role = sn_role_named(sn_json_string(session, "role", ""));
    json_decref(session);
    if (!valid)
        return sn_refuse(call, 401, err, "the login has ended; sign in again");
    if (changes && !sn_credential_equal(sn_call_header(call, "x-csrf-token"),
                                        sn_credential_derive(secret, "csrf").text))
        return sn_refuse(call, 403, err,
                         "a browser login must send the `csrf_token` of GET " SN_API
                         "/session in the header " SN_CSRF_HEADER);
    call->caller = (sn_caller){name, role, "session", call->caller.address};
    return SN_OK;
}

sn_status sn_auth_identify(sn_call *call, bool changes, sn_error *err)
{
    static const char scheme[] = "Bearer ";
    const char *header = sn_call_header(call, "authorization");
    if (header && strncasecmp(header, scheme, strlen(scheme)) == 0) {
        sn_login login;
        header += strlen(scheme);
        SN_TRY(sn_auth_check_token(call, header + strspn(header, " "), &login, err));
        call->caller = (sn_caller){login.name, login.role, "token", call->caller.address};
        return SN_OK;
    }
    const char *cookie = sn_auth_cookie(call, SN_SESSION_COOKIE);
    if (cookie)
        return identify_by_cookie(call, cookie, changes, err);
    return sn_refuse(call, 401, err, "send `Authorization: Bearer TOKEN`, or sign in");
}

sn_status sn_auth_sign_in(sn_call *call, const sn_login *login, sn_credential *secret,
                          sn_error *err)
{
    const sn_access *access = call->app->access;
    int64_t lifetime_ms = access->config.session_lifetime_ms;
    sn_login stored = *login;
    sn_credential basis;
    *secret = sn_credential_new("");
    if (strcmp(login->origin, SN_FROM_ADMIN_TOKEN) == 0) {
        basis = sn_credential_derive(secret->text, access->admin_token);
        stored.basis = basis.text;
    }
    SN_TRY(sn_sessions_add(call->state, secret->text, &stored, call->now_ms,
                           call->now_ms + lifetime_ms, err));
    sn_auth_set_cookie(call, SN_SESSION_COOKIE, secret->text, lifetime_ms);
    sn_audit_sign_in(call, &(sn_caller){.name = login->name, .role = login->role}, NULL);
    return SN_OK;
}
