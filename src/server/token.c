#include "server/token.h"

#include "base/random.h"
#include "net/crypto.h"
#include "state/records.h"

#define COLUMNS "id, name, role, created_by, created_ms, expires_ms, used_ms"
#define SHAPE "id name role created_by @created_at @expires_at @last_used_at"

static sn_credential spell(const char *prefix, sn_slice bytes)
{
    sn_credential out;
    sn_text hex = {0};
    sn_text_hex(&hex, bytes);
    snprintf(out.text, sizeof out.text, "%s%s", prefix, sn_text_str(&hex));
    sn_text_clear(&hex);
    return out;
}

sn_credential sn_credential_new(const char *prefix)
{
    uint8_t bytes[32];
    sn_random_bytes(bytes, sizeof bytes);
    return spell(prefix, sn_slice_of(bytes, sizeof bytes));
}

sn_credential sn_credential_hash(const char *secret)
{
    sn_digest digest = sn_sha256(sn_slice_str(secret));
    return spell("", sn_digest_slice(&digest));
}

sn_credential sn_credential_derive(const char *secret, const char *purpose)
{
    sn_digest digest = sn_hmac_sha256(sn_slice_str(secret), sn_slice_str(purpose));
    return spell("", sn_digest_slice(&digest));
}

bool sn_credential_equal(const char *a, const char *b)
{
    if (!a || !b)
        return false;
    sn_digest first = sn_sha256(sn_slice_str(a)), second = sn_sha256(sn_slice_str(b));
    unsigned difference = 0;
    for (size_t i = 0; i < first.size; i++)
        difference |= (unsigned)(first.bytes[i] ^ second.bytes[i]);
    return difference == 0;
}

sn_status sn_tokens_find(sn_state *state, const char *secret, int64_t now_ms, json_t **out,
                         sn_error *err)
{
    sn_credential hash = sn_credential_hash(secret);
    sn_status status =
        sn_records_first(state,
                         SN_SQL("SELECT " COLUMNS " FROM sinter_tokens WHERE hash = $1"
                                " AND revoked_ms = 0 AND (expires_ms = 0 OR expires_ms > $2)",
                                SN_DB_TEXT(hash.text), SN_DB_INT(now_ms)),
                         SHAPE, out, err);
    return sn_context(err, status, "reading tokens");
}

sn_status sn_tokens_create(sn_state *state, const sn_token_request *request, json_t **out,
                           sn_error *err)
{
    sn_credential secret = sn_credential_new("sinter_"), hash = sn_credential_hash(secret.text);
    sn_uuid id = sn_uuid_random();
    *out = NULL;
    sn_status status = sn_db_execute(
        state->db,
        SN_SQL("INSERT INTO sinter_tokens (" COLUMNS ", hash, revoked_ms)"
               " VALUES ($1, $2, $3, $4, $5, $6, 0, $7, 0)",
               SN_DB_TEXT(id.text), SN_DB_TEXT(request->name),
               SN_DB_TEXT(sn_role_name(request->role)), SN_DB_TEXT(request->created_by),
               SN_DB_INT(request->now_ms), SN_DB_INT(request->expires_ms), SN_DB_TEXT(hash.text)),
        NULL, err);
    if (status == SN_CONFLICT)
        return sn_fail(err, SN_CONFLICT, "a token is already named '%s'", request->name);
    SN_TRY(sn_context(err, status, "storing a token"));
    SN_TRY(sn_db_flush(state->db, err));
    SN_TRY(sn_tokens_find(state, secret.text, request->now_ms, out, err));
    sn_json_set_text(*out, "token", secret.text);
    return SN_OK;
}

sn_status sn_tokens_create_first(sn_state *state, int64_t now_ms, json_t **out, sn_error *err)
{
    int64_t count;
    *out = NULL;
    SN_TRY(
        sn_records_number(state, SN_SQL_PLAIN("SELECT count(*) FROM sinter_tokens"), &count, err));
    if (count > 0)
        return SN_OK;
    sn_status status = sn_tokens_create(
        state, &(sn_token_request){"first-admin", SN_ROLE_ADMIN, "sinter", now_ms, 0}, out, err);
    return status == SN_CONFLICT ? SN_OK : status; /* Another replica was first. */
}

sn_status sn_tokens_list(sn_state *state, json_t *out, sn_error *err)
{
    return sn_records_query(
        state,
        SN_SQL_PLAIN("SELECT " COLUMNS " FROM sinter_tokens WHERE revoked_ms = 0 ORDER BY name"),
        SHAPE, out, err);
}

sn_status sn_tokens_revoke(sn_state *state, const char *which, int64_t now_ms, sn_error *err)
{
    int64_t count;
    SN_TRY(sn_db_execute(state->db,
                         SN_SQL("UPDATE sinter_tokens SET revoked_ms = $1"
                                " WHERE (id = $2 OR name = $2) AND revoked_ms = 0",
                                SN_DB_INT(now_ms), SN_DB_TEXT(which)),
                         &count, err));
    return count ? sn_db_flush(state->db, err)
                 : sn_fail(err, SN_NOT_FOUND, "there is no such token");
}

sn_status sn_tokens_note_use(sn_state *state, const char *id, int64_t used_ms, sn_error *err)
{
    return sn_db_execute(
        state->db,
        SN_SQL("UPDATE sinter_tokens SET used_ms = $1 WHERE id = $2 AND used_ms < $1",
               SN_DB_INT(used_ms), SN_DB_TEXT(id)),
        NULL, err);
}
