#include "control/events.h"

#include "base/alloc.h"
#include "control/json_log.h"
#include "state/records.h"
#include "state/rows.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#define MOST_ATTEMPTS 50

/* A sequence would hand out ids before their commits, and a reader could then step over one. */
static sn_status store(sn_state *state, const sn_event *event, const char *message, int64_t now_ms,
                       sn_error *err)
{
    sn_status status = SN_CONFLICT;
    for (int i = 0; i < MOST_ATTEMPTS && status == SN_CONFLICT; i++)
        status = sn_db_execute(
            state->db,
            SN_SQL("INSERT INTO sinter_events VALUES ((SELECT coalesce(max(id), 0) + 1 FROM"
                   " sinter_events), $1, $2, $3, $4, $5, $6, $7, $8)",
                   SN_DB_INT(now_ms), SN_DB_TEXT(event->kind),
                   SN_DB_TEXT(event->warning ? "warning" : "info"), SN_DB_TEXT(event->lakehouse),
                   SN_DB_TEXT(event->table), SN_DB_TEXT(event->task), SN_DB_TEXT(message),
                   SN_DB_INT(event->warning)),
            NULL, err);
    return status;
}

void sn_event_emit(const sn_env *env, sn_state *state, const sn_event *event, const char *fmt, ...)
{
    char text[2048];
    va_list args;
    va_start(args, fmt);
    vsnprintf(text, sizeof text, fmt, args);
    va_end(args);

    sn_error err;
    json_t *message = sn_json_text(text);
    json_t *table = event->table ? sn_json_text(event->table) : NULL;
    json_t *fields = json_pack("{ss ss* so* ss*}", "event", event->kind, "lakehouse",
                               event->lakehouse, "table", table, "task", event->task);
    sn_event valid = *event;
    valid.table = json_string_value(table);
    sn_log_fields(env, event->warning ? SN_LOG_WARNING : SN_LOG_INFO, fields, text);
    if (store(state, &valid, json_string_value(message), sn_clock_now_ms(env->clock), &err) !=
        SN_OK)
        sn_log(env, SN_LOG_WARNING, "cannot store an event: %s", err.message);
    json_decref(fields);
    json_decref(message);
}

sn_status sn_events_list(sn_state *state, const sn_events_filter *filter, json_t *out,
                         sn_error *err)
{
    sn_rows rows = {0};
    if (filter->after)
        sn_rows_where_int(&rows, "id >", filter->after);
    if (filter->before)
        sn_rows_where_int(&rows, "id <", filter->before);
    sn_rows_where(&rows, "kind =", filter->kind);
    sn_rows_where(&rows, "level =", filter->level);
    sn_rows_where(&rows, "lakehouse =", filter->lakehouse);
    sn_rows_where(&rows, "table_name =", filter->table);
    char *sql = sn_strf(
        "SELECT id, at_ms, kind, level, lakehouse, table_name, task_id, message"
        " FROM %s%s ORDER BY id %s LIMIT %" PRId64,
        filter->unsent ? "(SELECT * FROM sinter_events WHERE unsent = 1) e" : "sinter_events",
        sn_text_str(&rows.where), filter->oldest_first ? "ASC" : "DESC", filter->limit);
    sn_status status =
        sn_records_query(state, sn_rows_statement(&rows, sql),
                         "#id @at kind level lakehouse table task message", out, err);
    free(sql);
    sn_rows_clear(&rows);
    return sn_context(err, status, "reading events");
}
