#include "state/pins.h"

#include "state/records.h"

sn_status sn_pins_put(sn_state *state, const char *table_key, const char *name, int64_t snapshot_id,
                      const char *reason, int64_t now_ms, sn_error *err)
{
    sn_status status = sn_db_execute(
        state->db,
        SN_SQL("INSERT INTO sinter_pins (table_key, name, snapshot_id, reason, created_ms)"
               " VALUES ($1, $2, $3, $4, $5) ON CONFLICT (table_key, name) DO UPDATE SET"
               " snapshot_id = excluded.snapshot_id, reason = excluded.reason",
               SN_DB_TEXT(table_key), SN_DB_TEXT(name), SN_DB_INT(snapshot_id), SN_DB_TEXT(reason),
               SN_DB_INT(now_ms)),
        NULL, err);
    if (status == SN_OK)
        status = sn_db_flush(state->db, err);
    return sn_context(err, status, "storing a pin");
}

sn_status sn_pins_remove(sn_state *state, const char *table_key, const char *name, sn_error *err)
{
    sn_status status =
        sn_db_execute(state->db,
                      SN_SQL("DELETE FROM sinter_pins WHERE table_key = $1 AND name = $2",
                             SN_DB_TEXT(table_key), SN_DB_TEXT(name)),
                      NULL, err);
    return sn_context(err, status, "removing a pin");
}

sn_status sn_pins_list(sn_state *state, const char *table_key, json_t *out, sn_error *err)
{
    sn_status status =
        sn_records_query(state,
                         SN_SQL("SELECT name, snapshot_id, reason, created_ms FROM sinter_pins"
                                " WHERE table_key = $1 ORDER BY name",
                                SN_DB_TEXT(table_key)),
                         "name #snapshot_id reason @created_at", out, err);
    return sn_context(err, status, "reading pins");
}
