#include "server/session.h"

#include "base/random.h"
#include "state/records.h"

#define COLUMNS "id, name, role, origin, created_ms, expires_ms"
#define SHAPE "id name role origin @created_at @expires_at"
#define VALID                                                                                    \
    " FROM sinter_sessions s WHERE expires_ms > $1 AND (origin <> '" SN_FROM_TOKEN "' OR EXISTS" \
    " (SELECT 1 FROM sinter_tokens t WHERE t.id = s.basis AND t.revoked_ms = 0"                  \
    " AND (t.expires_ms = 0 OR t.expires_ms > $1)))"

sn_status sn_sessions_add(sn_state *state, const char *secret, const sn_login *login,
                          int64_t now_ms, int64_t expires_ms, sn_error *err)
{
    sn_credential hash = sn_credential_hash(secret);
    sn_uuid id = sn_uuid_random();
    sn_status status = sn_db_execute(
        state->db,
        SN_SQL("INSERT INTO sinter_sessions (" COLUMNS ", basis, hash)"
               " VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
               SN_DB_TEXT(id.text), SN_DB_TEXT(login->name), SN_DB_TEXT(sn_role_name(login->role)),
               SN_DB_TEXT(login->origin), SN_DB_INT(now_ms), SN_DB_INT(expires_ms),
               SN_DB_TEXT(login->basis), SN_DB_TEXT(hash.text)),
        NULL, err);
    return sn_context(err, status, "storing a login");
}

sn_status sn_sessions_find(sn_state *state, const char *secret, int64_t now_ms, json_t **out,
                           sn_error *err)
{
    sn_credential hash = sn_credential_hash(secret);
    sn_status status = sn_records_first(state,
                                        SN_SQL("SELECT " COLUMNS ", basis" VALID " AND hash = $2",
                                               SN_DB_INT(now_ms), SN_DB_TEXT(hash.text)),
                                        SHAPE " basis", out, err);
    return sn_context(err, status, "reading logins");
}

sn_status sn_sessions_list(sn_state *state, int64_t now_ms, json_t *out, sn_error *err)
{
    return sn_records_query(
        state, SN_SQL("SELECT " COLUMNS VALID " ORDER BY created_ms DESC", SN_DB_INT(now_ms)),
        SHAPE, out, err);
}

sn_status sn_sessions_end(sn_state *state, const char *id, sn_error *err)
{
    int64_t count;
    SN_TRY(sn_db_execute(state->db,
                         SN_SQL("DELETE FROM sinter_sessions WHERE id = $1", SN_DB_TEXT(id)),
                         &count, err));
    return count ? sn_db_flush(state->db, err)
                 : sn_fail(err, SN_NOT_FOUND, "there is no such login");
}

sn_status sn_sessions_prune(sn_state *state, int64_t now_ms, sn_error *err)
{
    return sn_db_execute(
        state->db, SN_SQL("DELETE FROM sinter_sessions WHERE expires_ms <= $1", SN_DB_INT(now_ms)),
        NULL, err);
}
