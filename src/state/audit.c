#include "state/audit.h"

#include "base/alloc.h"
#include "base/machine.h"
#include "base/random.h"
#include "base/text.h"
#include "base/units.h"
#include "net/settings.h"
#include "state/records.h"
#include "state/rows.h"

#include <inttypes.h>
#include <time.h>

#define MOST_DETAILS_BYTES (64 << 10)

/* Sorts by time, so that entries of one millisecond keep their order. */
static sn_audit_id new_id(void)
{
    sn_audit_id id;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    snprintf(id.text, sizeof id.text, "%014" PRIx64 "%08" PRIx32,
             (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000,
             (uint32_t)sn_random_u64());
    return id;
}

/* PostgreSQL refuses text that is not UTF-8, as a message that was cut short may be. */
static sn_db_value valid_text(json_t *keeper, const char *text)
{
    json_t *valid = text ? sn_json_text(text) : NULL;
    json_array_append_new(keeper, valid);
    return SN_DB_TEXT(json_string_value(valid));
}

sn_status sn_audit_add(sn_state *state, const sn_audit_entry *entry, sn_audit_id *id, sn_error *err)
{
    sn_audit_id made = new_id();
    json_t *texts = json_array();
    char *dumped = entry->details ? json_dumps(entry->details, JSON_COMPACT) : NULL;
    const char *details = dumped ? dumped : "{}";
    if (strlen(details) > MOST_DETAILS_BYTES)
        details = "{\"omitted\":\"more than 64 KiB\"}";
    sn_status status = sn_db_execute(
        state->db,
        SN_SQL("INSERT INTO sinter_audit (id, at_ms, actor, role, via, address, action, target,"
               " details, outcome, error) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)",
               SN_DB_TEXT(made.text), SN_DB_INT(entry->at_ms), valid_text(texts, entry->actor),
               SN_DB_TEXT(entry->role), SN_DB_TEXT(entry->via), SN_DB_TEXT(entry->address),
               SN_DB_TEXT(entry->action), valid_text(texts, entry->target ? entry->target : ""),
               SN_DB_TEXT(details), SN_DB_TEXT(entry->outcome), valid_text(texts, entry->error)),
        NULL, err);
    free(dumped);
    json_decref(texts);
    if (id)
        *id = made;
    return sn_context(err, status, "writing the audit trail");
}

sn_status sn_audit_settle(sn_state *state, const sn_audit_id *id, const char *outcome,
                          const char *error, sn_error *err)
{
    json_t *texts = json_array();
    sn_status status =
        sn_db_execute(state->db,
                      SN_SQL("UPDATE sinter_audit SET outcome = $1, error = $2 WHERE id = $3",
                             SN_DB_TEXT(outcome), valid_text(texts, error), SN_DB_TEXT(id->text)),
                      NULL, err);
    json_decref(texts);
    return sn_context(err, status, "writing the audit trail");
}

void sn_audit_command(const sn_env *env, sn_state *state, const char *action, const char *target,
                      json_t *details)
{
    sn_error err;
    sn_audit_entry entry = {.at_ms = sn_clock_now_ms(env->clock),
                            .actor = sn_either(sn_machine_user(), "unknown"),
                            .via = "cli",
                            .action = action,
                            .target = target,
                            .details = details,
                            .outcome = "done"};
    if (sn_audit_add(state, &entry, NULL, &err) != SN_OK)
        sn_log(env, SN_LOG_WARNING, "%s", err.message);
    json_decref(details);
}

static sn_rows rows_of(const sn_audit_filter *filter)
{
    sn_rows rows = {0};
    sn_rows_where(&rows, "actor =", filter->actor);
    sn_rows_where(&rows, "action =", filter->action);
    sn_rows_where(&rows, "outcome =", filter->outcome);
    if (filter->since_ms)
        sn_rows_where_int(&rows, "at_ms >=", filter->since_ms);
    if (filter->until_ms)
        sn_rows_where_int(&rows, "at_ms <", filter->until_ms);
    sn_rows_where_contains(&rows, "actor || ' ' || action || ' ' || target || ' ' || details",
                           filter->text);
    return rows;
}

typedef struct listing {
    sn_audit_visitor visit;
    void *context;
} listing;

static sn_status take_entry(void *context, const char *const *columns, size_t column_count,
                            sn_error *err)
{
    (void)column_count;
    const listing *self = context;
    int64_t at_ms;
    json_t *details;
    SN_TRY(sn_parse_int(columns[1], &at_ms, err));
    SN_TRY(sn_json_parse(sn_slice_str(columns[8]), &details, err));
    json_t *entry =
        json_pack("{ss ss ss ss? ss ss? ss ss so ss ss?}", "id", columns[0], "at",
                  sn_format_time(at_ms).text, "actor", columns[2], "role", columns[3], "via",
                  columns[4], "address", columns[5], "action", columns[6], "target", columns[7],
                  "details", details, "outcome", columns[9], "error", columns[10]);
    sn_status status = entry ? self->visit(self->context, entry, err)
                             : sn_fail(err, SN_CORRUPT, "an entry is not UTF-8");
    json_decref(entry);
    return status;
}

sn_status sn_audit_list(sn_state *state, const sn_audit_filter *filter, sn_audit_visitor visit,
                        void *context, sn_error *err)
{
    sn_rows rows = rows_of(filter);
    const char *direction = filter->oldest_first ? "ASC" : "DESC";
    char *sql = sn_strf("SELECT id, at_ms, actor, role, via, address, action, target, details,"
                        " outcome, error FROM sinter_audit%s"
                        " ORDER BY at_ms %s, id %s LIMIT %" PRId64 " OFFSET %" PRId64,
                        sn_text_str(&rows.where), direction, direction,
                        filter->limit ? filter->limit : INT64_MAX, filter->offset);
    sn_status status = sn_db_query(state->db, sn_rows_statement(&rows, sql), take_entry,
                                   &(listing){visit, context}, err);
    free(sql);
    sn_rows_clear(&rows);
    return sn_context(err, status, "reading the audit trail");
}

sn_status sn_audit_count(sn_state *state, const sn_audit_filter *filter, int64_t *out,
                         sn_error *err)
{
    sn_rows rows = rows_of(filter);
    char *sql = sn_strf("SELECT count(*) FROM sinter_audit%s", sn_text_str(&rows.where));
    sn_status status = sn_records_number(state, sn_rows_statement(&rows, sql), out, err);
    free(sql);
    sn_rows_clear(&rows);
    return sn_context(err, status, "reading the audit trail");
}

sn_status sn_audit_prune(sn_state *state, int64_t before_ms, sn_error *err)
{
    return sn_db_execute(state->db,
                         SN_SQL("DELETE FROM sinter_audit WHERE at_ms < $1", SN_DB_INT(before_ms)),
                         NULL, err);
}
