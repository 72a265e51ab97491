#include "control/tasks.h"

#include "base/random.h"
#include "catalog/table_id.h"
#include "state/proposals.h"
#include "state/records.h"
#include "state/rows.h"

#include <inttypes.h>
#include <stdio.h>

#define MOST_QUEUED 1000
#define MOST_PROPOSED 100

#define UNSTARTED "status IN ('proposed', 'queued')"

/* $1 is who asks, and $2 the time. */
#define CANCEL                                                           \
    "UPDATE sinter_tasks SET cancelled_by = coalesce(cancelled_by, $1)," \
    " ended_ms = CASE WHEN " UNSTARTED " THEN $2 ELSE ended_ms END,"     \
    " status = CASE WHEN " UNSTARTED " THEN 'cancelled' ELSE status END" \
    " WHERE status IN ('proposed', 'queued', 'running')"

static void move_member(json_t *from, json_t *to, const char *key)
{
    json_object_set(to, key, json_object_get(from, key));
    json_object_del(from, key);
}

/* `rest` follows the FROM clause. */
static sn_status query(sn_state *state, sn_db_statement rest, json_t *out, sn_error *err)
{
    char *sql = sn_strf("SELECT id, lakehouse, nullif(table_name, ''), command, request, dry_run,"
                        " automatic, author, status, outcome, error, replica, cancelled_by,"
                        " created_ms, started_ms, ended_ms, ended_ms - started_ms, step,"
                        " done_bytes, planned_bytes, approved_by FROM sinter_tasks%s",
                        rest.sql);
    size_t first = json_array_size(out);
    rest.sql = sql;
    sn_status status = sn_records_query(
        state, rest,
        "id lakehouse table command {request ?dry_run ?automatic author status outcome error "
        "replica cancelled_by @created_at @started_at @ended_at #elapsed_ms step #done_bytes "
        "#planned_bytes approved_by",
        out, err);
    for (size_t i = first; i < json_array_size(out) && status == SN_OK; i++) {
        json_t *task = json_array_get(out, i), *progress = sn_json_ensure_object(task, "progress");
        move_member(task, progress, "step");
        move_member(task, progress, "done_bytes");
        move_member(task, progress, "planned_bytes");
        json_object_update(task, json_object_get(task, "request"));
        json_object_del(task, "request");
    }
    free(sql);
    return sn_context(err, status, "reading tasks");
}

sn_task_request sn_task_to_request(const json_t *task)
{
    return (sn_task_request){
        .lakehouse = sn_json_string(task, "lakehouse", ""),
        .command = sn_json_string(task, "command", ""),
        .table = sn_json_string(task, "table", NULL),
        .run = sn_json_string(task, "run", NULL),
        .options = json_object_get(task, "options"),
        .dry_run = json_is_true(json_object_get(task, "dry_run")),
        .author = sn_json_string(task, "author", ""),
        .automatic = json_is_true(json_object_get(task, "automatic")),
    };
}

static bool is_proposal(const sn_task_request *request)
{
    return request->reason && sn_task_writes(request);
}

/* A proposal starts as noticed, so that it does not keep the autopilot from its table. */
static sn_status insert(sn_state *state, const char *id, const sn_task_request *request,
                        int64_t now_ms, sn_error *err)
{
    /* One table has many spellings, and its tasks must be seen to be rivals. */
    sn_table_id table = {0};
    if (request->table)
        SN_TRY(sn_table_id_parse(request->table, &table, err));
    json_t *rest = json_pack("{so ss? ss*}", "options",
                             request->options ? json_deep_copy(request->options) : json_object(),
                             "run", request->run, "reason", request->reason);
    char *text = json_dumps(rest, JSON_COMPACT);
    sn_status status = sn_db_execute(
        state->db,
        SN_SQL("INSERT INTO sinter_tasks (id, lakehouse, table_name, command, request, dry_run,"
               " writes, automatic, author, status, created_ms, work_bytes, work_ms, noticed)"
               " VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $13, $10, $11, $12, $14)",
               SN_DB_TEXT(id), SN_DB_TEXT(request->lakehouse),
               SN_DB_TEXT(table.text ? table.text : ""), SN_DB_TEXT(request->command),
               SN_DB_TEXT(text), SN_DB_INT(request->dry_run), SN_DB_INT(sn_task_writes(request)),
               SN_DB_INT(request->automatic), SN_DB_TEXT(request->author), SN_DB_INT(now_ms),
               SN_DB_INT(request->work_bytes), SN_DB_INT(request->work_ms),
               SN_DB_TEXT(is_proposal(request) ? "proposed" : "queued"),
               SN_DB_INT(is_proposal(request))),
        NULL, err);
    free(text);
    json_decref(rest);
    sn_table_id_clear(&table);
    return sn_context(err, status, "storing a task");
}

sn_status sn_task_submit(sn_state *state, const sn_task_request *request, int64_t now_ms,
                         json_t **out, sn_error *err)
{
    sn_strings arguments = {0};
    sn_status status = sn_task_arguments(request, &arguments, err);
    sn_strings_clear(&arguments);
    SN_TRY(status);

    /* Advice needs no approval, so its author could swap the layout that a person has seen. */
    const json_t *candidate = json_object_get(request->options, "candidate");
    if (is_proposal(request) && candidate && !json_is_null(candidate))
        return sn_fail(err, SN_INVALID,
                       "new advice would change what `candidate` means; propose its `sort_by`, "
                       "`zorder_by`, `hilbert_by`, `partition_by` or `target_file_size`");

    const char *kind = is_proposal(request) ? "proposed" : "queued";
    int64_t waiting, most = is_proposal(request) ? MOST_PROPOSED : MOST_QUEUED;
    SN_TRY(sn_records_number(
        state, SN_SQL("SELECT count(*) FROM sinter_tasks WHERE status = $1", SN_DB_TEXT(kind)),
        &waiting, err));
    if (waiting >= most)
        return sn_fail(err, SN_CONFLICT, "%" PRId64 " tasks are %s already; try later", most, kind);
    char id[17];
    snprintf(id, sizeof id, "%016" PRIx64, sn_random_u64());
    SN_TRY(insert(state, id, request, now_ms, err));
    return out ? sn_task_get(state, id, out, err) : SN_OK;
}

sn_status sn_task_get(sn_state *state, const char *id, json_t **out, sn_error *err)
{
    sn_status status;
    json_t *task, *runs = json_array(), *result = NULL;
    *out = NULL;
    SN_CHECK(sn_task_status(state, id, &task, err));
    SN_CHECK(sn_records_query(state,
                              SN_SQL("SELECT r.id FROM sinter_task_runs t JOIN sinter_runs r ON"
                                     " r.id = t.run_id WHERE t.task_id = $1 ORDER BY r.started_ms",
                                     SN_DB_TEXT(id)),
                              "id", runs, err));
    SN_CHECK(sn_records_first(
        state, SN_SQL("SELECT result FROM sinter_task_results WHERE task_id = $1", SN_DB_TEXT(id)),
        "{result", &result, err));
    json_t *ids = sn_json_ensure_array(task, "runs");
    for (size_t i = 0; i < json_array_size(runs); i++)
        json_array_append(ids, json_object_get(json_array_get(runs, i), "id"));
    json_object_set(task, "result", result ? json_object_get(result, "result") : json_null());
    *out = json_incref(task);
done:
    json_decref(task);
    json_decref(runs);
    json_decref(result);
    return status;
}

sn_status sn_tasks_list(sn_state *state, const sn_tasks_filter *filter, json_t *out, int64_t *total,
                        sn_error *err)
{
    sn_rows rows = {0};
    bool is_active = sn_str_equal(filter->status, "active");
    sn_rows_where(&rows, "lakehouse =", filter->lakehouse);
    sn_rows_where(&rows, "table_name =", filter->table);
    sn_rows_where(&rows, "command =", filter->command);
    sn_rows_where(&rows, is_active ? "status IN ('queued', ?)" : "status =",
                  is_active ? "running" : filter->status);
    sn_rows_where(&rows, "id IN (SELECT task_id FROM sinter_task_runs WHERE run_id = ?)",
                  filter->run);
    char *count = sn_strf("SELECT count(*) FROM sinter_tasks%s", sn_text_str(&rows.where));
    sn_text_printf(&rows.where, " ORDER BY created_ms %s, id LIMIT %" PRId64 " OFFSET %" PRId64,
                   filter->oldest_first ? "ASC" : "DESC", filter->limit, filter->offset);
    sn_status status = query(state, sn_rows_statement(&rows, rows.where.data), out, err);
    if (status == SN_OK && total)
        status = sn_records_number(state, sn_rows_statement(&rows, count), total, err);
    free(count);
    sn_rows_clear(&rows);
    return status;
}

sn_status sn_task_status(sn_state *state, const char *id, json_t **out, sn_error *err)
{
    json_t *found = json_array();
    sn_status status = query(state, SN_SQL(" WHERE id = $1", SN_DB_TEXT(id)), found, err);
    *out = status == SN_OK ? json_incref(json_array_get(found, 0)) : NULL;
    json_decref(found);
    if (status == SN_OK && !*out)
        return sn_fail(err, SN_NOT_FOUND, "there is no task '%.100s'", id);
    return status;
}

sn_status sn_task_log(sn_state *state, const char *id, int64_t after, int64_t limit, json_t *out,
                      sn_error *err)
{
    return sn_records_query(state,
                            SN_SQL("SELECT line, at_ms, level, message FROM sinter_task_logs WHERE"
                                   " task_id = $1 AND line > $2 ORDER BY line LIMIT $3",
                                   SN_DB_TEXT(id), SN_DB_INT(after), SN_DB_INT(limit)),
                            "#line @at level message", out, err);
}

sn_status sn_tasks_lapse(sn_state *state, int64_t now_ms, sn_error *err)
{
    return sn_db_execute(state->db,
                         SN_SQL("UPDATE sinter_tasks SET status = 'cancelled', ended_ms = $1,"
                                " error = 'nobody approved it in time'"
                                " WHERE status = 'proposed' AND created_ms < $2",
                                SN_DB_INT(now_ms), SN_DB_INT(now_ms - SN_PROPOSAL_LIFE_MS)),
                         NULL, err);
}

sn_status sn_task_approve(sn_state *state, const char *id, const char *approver, int64_t now_ms,
                          sn_error *err)
{
    int64_t changed;
    SN_TRY(sn_tasks_lapse(state, now_ms, err));
    SN_TRY(sn_db_execute(state->db,
                         SN_SQL("UPDATE sinter_tasks SET status = 'queued', noticed = 0,"
                                " approved_by = $2 WHERE id = $1 AND status = 'proposed'"
                                " AND author <> $2",
                                SN_DB_TEXT(id), SN_DB_TEXT(approver)),
                         &changed, err));
    if (changed)
        return SN_OK;
    json_t *task;
    SN_TRY(sn_task_status(state, id, &task, err));
    const char *now = sn_json_string(task, "status", "");
    sn_status status =
        strcmp(now, "proposed") == 0
            ? sn_fail(err, SN_DENIED, "its author cannot approve it; give an agent its own token")
            : sn_fail(err, SN_CONFLICT, "the task awaits no approval: it is %s", now);
    json_decref(task);
    return status;
}

sn_status sn_task_cancel(sn_state *state, const char *id, const char *author, int64_t now_ms,
                         sn_error *err)
{
    int64_t changed;
    SN_TRY(sn_db_execute(
        state->db,
        SN_SQL(CANCEL " AND id = $3", SN_DB_TEXT(author), SN_DB_INT(now_ms), SN_DB_TEXT(id)),
        &changed, err));
    if (changed)
        return SN_OK;
    json_t *task;
    SN_TRY(sn_task_status(state, id, &task, err));
    sn_error_set(err, "the task has ended already, as %s", sn_json_string(task, "status", ""));
    json_decref(task);
    return SN_CONFLICT;
}

sn_status sn_tasks_cancel_all(sn_state *state, const char *lakehouse, bool only_automatic,
                              const char *author, int64_t now_ms, sn_error *err)
{
    return sn_db_execute(state->db,
                         SN_SQL(CANCEL " AND lakehouse = $3 AND automatic >= $4",
                                SN_DB_TEXT(author), SN_DB_INT(now_ms), SN_DB_TEXT(lakehouse),
                                SN_DB_INT(only_automatic)),
                         NULL, err);
}
