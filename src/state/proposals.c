#include "state/proposals.h"

#include "state/rows.h"

static sn_status supersede(sn_state *state, const char *source, const char *table,
                           const char *kept_id, sn_error *err)
{
    return sn_db_execute(state->db,
                         SN_SQL("UPDATE sinter_proposals SET status = 'superseded' WHERE"
                                " source = $1 AND table_name = $2 AND status = 'pending'"
                                " AND id <> $3",
                                SN_DB_TEXT(source), SN_DB_TEXT(table), SN_DB_TEXT(kept_id)),
                         NULL, err);
}

sn_status sn_proposals_show(sn_state *state, const char *id, const char *source, const char *table,
                            const json_t *plan, int64_t now_ms, sn_error *err)
{
    char *text = json_dumps(plan, JSON_COMPACT);
    sn_status status = sn_db_execute(
        state->db,
        SN_SQL("INSERT INTO sinter_proposals (id, source, table_name, status, shown_ms, plan)"
               " VALUES ($1, $2, $3, 'pending', $4, $5) ON CONFLICT (id) DO UPDATE SET"
               " status = 'pending', plan = excluded.plan"
               " WHERE sinter_proposals.status IN ('pending', 'superseded')",
               SN_DB_TEXT(id), SN_DB_TEXT(source), SN_DB_TEXT(table), SN_DB_INT(now_ms),
               SN_DB_TEXT(text)),
        NULL, err);
    free(text);
    if (status == SN_OK)
        status = supersede(state, source, table, id, err);
    return sn_context(err, status, "storing a plan");
}

sn_status sn_proposals_withdraw(sn_state *state, const char *source, const char *table,
                                sn_error *err)
{
    return sn_context(err, supersede(state, source, table, "", err), "withdrawing a plan");
}

static sn_status store_group(sn_state *state, const char *set_id, const sn_strings *ids,
                             int64_t now_ms, sn_error *err)
{
    sn_db_value oldest = SN_DB_INT(now_ms - SN_PROPOSAL_LIFE_MS);
    SN_TRY(sn_db_execute(
        state->db, SN_SQL("DELETE FROM sinter_proposals WHERE shown_ms < $1", oldest), NULL, err));
    SN_TRY(sn_db_execute(state->db,
                         SN_SQL("DELETE FROM sinter_proposal_sets WHERE shown_ms < $1", oldest),
                         NULL, err));
    for (size_t i = 0; set_id && i < ids->count; i++)
        SN_TRY(
            sn_db_execute(state->db,
                          SN_SQL("INSERT INTO sinter_proposal_sets (id, proposal_id, shown_ms)"
                                 " VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
                                 SN_DB_TEXT(set_id), SN_DB_TEXT(ids->items[i]), SN_DB_INT(now_ms)),
                          NULL, err));
    return SN_OK;
}

sn_status sn_proposals_group(sn_state *state, const char *set_id, const sn_strings *ids,
                             int64_t now_ms, sn_error *err)
{
    SN_TRY(sn_db_begin(state->db, err));
    sn_status status = sn_db_end(state->db, store_group(state, set_id, ids, now_ms, err), err);
    return sn_context(err, status, "storing a plan");
}

static sn_status take_proposal(void *context, const char *const *columns, size_t column_count,
                               sn_error *err)
{
    (void)column_count;
    int64_t shown_ms, decided_ms = 0;
    json_t *plan;
    SN_TRY(sn_parse_int(columns[4], &shown_ms, err));
    if (columns[5])
        SN_TRY(sn_parse_int(columns[5], &decided_ms, err));
    SN_TRY(sn_json_parse(sn_slice_str(columns[7]), &plan, err));

    static const char *const keys[] = {"id", "source", "table", "status"};
    json_t *proposal = json_object();
    for (size_t i = 0; i < SN_COUNT_OF(keys); i++)
        sn_json_set_text(proposal, keys[i], columns[i]);
    sn_json_set_text(proposal, "shown_at", sn_format_time(shown_ms).text);
    sn_json_set_int(proposal, "shown_ms", shown_ms);
    if (decided_ms) {
        sn_json_set_text(proposal, "decided_at", sn_format_time(decided_ms).text);
        sn_json_set_text(proposal, "decided_by", columns[6]);
    }
    json_object_set_new(proposal, "plan", plan);
    json_array_append_new(context, proposal);
    return SN_OK;
}

sn_status sn_proposals_list(sn_state *state, const sn_proposals_filter *filter, int64_t now_ms,
                            json_t *out, sn_error *err)
{
    sn_rows rows = {0};
    sn_rows_where_int(&rows, "shown_ms >=", now_ms - SN_PROPOSAL_LIFE_MS);
    /* As the second test, its value is $2. */
    sn_rows_where(&rows,
                  "(id = ? OR id IN (SELECT proposal_id FROM sinter_proposal_sets WHERE id = $2))",
                  filter->id);
    sn_rows_where(&rows, "source =", filter->source);
    sn_rows_where(&rows, "table_name =", filter->table);
    sn_rows_where(&rows, "status =", filter->status);
    char *sql =
        sn_strf("SELECT id, source, table_name, status, shown_ms, decided_ms, decided_by,"
                " plan FROM sinter_proposals%s%s ORDER BY shown_ms, table_name",
                sn_text_str(&rows.where),
                filter->current ? " AND status IN ('pending', 'approved', 'rejected')" : "");
    sn_status status =
        sn_db_query(state->db, sn_rows_statement(&rows, sql), take_proposal, out, err);
    free(sql);
    sn_rows_clear(&rows);
    return sn_context(err, status, "reading plans");
}

sn_status sn_proposals_decide(sn_state *state, const char *source, const char *id, bool approved,
                              const char *author, int64_t now_ms, json_t *out, sn_error *err)
{
    sn_status status;
    const char *decision = approved ? "approved" : "rejected";
    json_t *found = json_array();
    size_t earlier_count = json_array_size(out);
    SN_CHECK(sn_proposals_list(state, &(sn_proposals_filter){.id = id, .source = source}, now_ms,
                               found, err));
    for (size_t i = 0; i < json_array_size(found); i++) {
        const char *member = sn_json_string(json_array_get(found, i), "id", "");
        int64_t changed;
        SN_CHECK(sn_db_execute(state->db,
                               SN_SQL("UPDATE sinter_proposals SET status = $1, decided_ms = $2,"
                                      " decided_by = $3 WHERE id = $4 AND status <> 'done'",
                                      SN_DB_TEXT(decision), SN_DB_INT(now_ms), SN_DB_TEXT(author),
                                      SN_DB_TEXT(member)),
                               &changed, err));
        if (changed)
            SN_CHECK(
                sn_proposals_list(state, &(sn_proposals_filter){.id = member}, now_ms, out, err));
    }
    if (json_array_size(found) == 0)
        status = sn_fail(err, SN_NOT_FOUND,
                         "there is no plan '%s', or it is over %s old; `sinter plan` shows the "
                         "current one",
                         id, sn_format_duration(SN_PROPOSAL_LIFE_MS).text);
    else if (json_array_size(out) == earlier_count)
        status = sn_fail(err, SN_CONFLICT, "plan %s was carried out already", id);
    else
        status = sn_db_flush(state->db, err);
done:
    json_decref(found);
    return status;
}

sn_status sn_proposals_finish(sn_state *state, const char *id, sn_error *err)
{
    sn_status status = sn_db_execute(
        state->db,
        SN_SQL("UPDATE sinter_proposals SET status = 'done' WHERE id = $1", SN_DB_TEXT(id)), NULL,
        err);
    return sn_context(err, status, "closing a plan");
}
