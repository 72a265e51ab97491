#include "control/table_plans.h"

#include "control/events.h"
#include "control/tasks.h"
#include "plan/plan_json.h"
#include "scan/store.h"
#include "state/proposals.h"
#include "state/records.h"

#include <stdio.h>

#define THE_TABLE " WHERE source = $1 AND table_name = $2"

/* A short queue, so that a table that has just degraded does not wait behind the whole lake. */
#define MOST_QUEUED 8
#define MOST_EVENTS_AT_ONCE 20
#define REVIEW_INTERVAL_MS SN_DAY_MS

#define AFTER_WORK_MS (2 * SN_SECOND_MS)
#define AFTER_CANCEL_MS (15 * SN_MINUTE_MS)
#define FIRST_STALL_MS (5 * SN_SECOND_MS)
#define LONGEST_BUSY_MS SN_MINUTE_MS
#define LONGEST_STALL_MS SN_HOUR_MS
#define LONGEST_TURN_MS (15 * SN_MINUTE_MS)

static int64_t now_of(const sn_table_plans *self)
{
    return sn_clock_now_ms(self->env->clock);
}

/* When the table is next expected to have a run, or 0. */
static int64_t next_run_ms(const sn_table_plan *table, const char **operation)
{
    int64_t next_ms = 0;
    for (size_t i = 0; i < SN_OPERATION_COUNT; i++) {
        int64_t at_ms = table->operations[i].next_ms;
        if (!at_ms || (next_ms && at_ms >= next_ms))
            continue;
        next_ms = at_ms;
        *operation = sn_operation_name((sn_operation)i);
    }
    return next_ms;
}

static sn_status put(const sn_table_plans *self, const sn_table_plan *table, const char *plan_id,
                     sn_error *err)
{
    const sn_plan_input *input = table->input;
    const char *operation = NULL;
    int64_t next_ms = next_run_ms(table, &operation), work_bytes = 0, work_ms = 0;
    for (size_t i = 0; i < table->steps.count; i++) {
        work_bytes += sn_planned_step_bytes(&table->steps.items[i]);
        work_ms += table->steps.items[i].estimate.duration_ms;
    }
    sn_text due = {0};
    for (size_t i = 0; i < SN_OPERATION_COUNT; i++)
        if (table->operations[i].state == SN_STATE_DUE)
            sn_text_printf(&due, "%s%s", due.size ? "," : "", sn_operation_name((sn_operation)i));
    bool reviews = sn_table_plan_is_open(table) && input->policy.assigned && input->heat &&
                   input->policy.layout != SN_LAYOUT_OFF;
    char priority[32], grade[] = {table->health.grade, '\0'};
    snprintf(priority, sizeof priority, "%.9g", table->priority);
    json_t *reason = sn_json_text(table->reason);
    sn_status status = sn_db_execute(
        self->state->db,
        SN_SQL(
            "INSERT INTO sinter_table_plans VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10,"
            " $11, $12, $13, $14, $15, $16, 0, 0, 0) ON CONFLICT (source, table_name) DO UPDATE"
            " SET status = $3, reason = $4, mode = $5, due = $6, priority = $7, next_run_ms = $8,"
            " next_operation = $9, plan_id = $10, planned_ms = $11, work_bytes = $12,"
            " work_ms = $13, grade = $14, runnable = $15, reviews = $16",
            SN_DB_TEXT(self->source), SN_DB_TEXT(input->scan->table),
            SN_DB_TEXT(sn_table_status_name(table->status)), SN_DB_TEXT(json_string_value(reason)),
            SN_DB_TEXT(sn_mode_name(input->policy.mode)), SN_DB_TEXT(sn_text_str(&due)),
            SN_DB_TEXT(priority), SN_DB_INT(next_ms), SN_DB_TEXT(operation), SN_DB_TEXT(plan_id),
            SN_DB_INT(now_of(self)), SN_DB_INT(work_bytes), SN_DB_INT(work_ms), SN_DB_TEXT(grade),
            SN_DB_INT(table->status == SN_TABLE_DUE), SN_DB_INT(reviews)),
        NULL, err);
    json_decref(reason);
    sn_text_clear(&due);
    return status;
}

/* Events wait in `news` for the end of the transaction. */
static void add_news(json_t *news, const char *kind, bool warning, const char *table, char *message)
{
    json_array_append_new(news,
                          json_pack("{ss sb so so}", "kind", kind, "warning", warning, "table",
                                    sn_json_text(table), "message", sn_json_text(message)));
    free(message);
}

static void compare(const sn_table_plan *table, const json_t *before, json_t *news)
{
    const char *name = table->input->scan->table;
    bool is_new =
        !sn_str_equal(sn_json_string(before, "status", NULL), sn_table_status_name(table->status));
    char was = *sn_json_string(before, "grade", ""), is = table->health.grade;
    if (is_new && table->status == SN_TABLE_FAILED)
        add_news(news, "table.unreadable", true, name,
                 sn_strf("%s cannot be scanned: %s", name, table->reason));
    if (is_new && table->status == SN_TABLE_NEEDS_APPROVAL)
        add_news(news, "plan.needs-approval", true, name, sn_strf("%s is %s", name, table->reason));
    /* A bad grade needs nobody while the autopilot is about to mend it. */
    if (was && is && was != is)
        add_news(news, is > was ? "table.degraded" : "table.improved",
                 is > was && is >= 'D' && table->status != SN_TABLE_DUE, name,
                 sn_strf("%s went from %c to %c: %s", name, was, is, table->reason));
}

static sn_status store_table(const sn_table_plans *self, const sn_outlook *outlook,
                             const sn_table_plan *table, json_t *news, sn_error *err)
{
    const sn_table_scan *scan = table->input->scan;
    if (scan->status == SN_NOT_FOUND)
        return SN_OK;
    json_t *before;
    SN_TRY(sn_records_first(self->state,
                            SN_SQL("SELECT status, grade FROM sinter_table_plans" THE_TABLE,
                                   SN_DB_TEXT(self->source), SN_DB_TEXT(scan->table)),
                            "status grade", &before, err));
    compare(table, before, news);
    json_decref(before);
    bool has_id = table->status == SN_TABLE_NEEDS_APPROVAL || table->input->approved;
    json_t *shown = has_id ? sn_outlook_table_to_json(outlook, table, false) : NULL;
    sn_status status = put(self, table, sn_json_string(shown, "plan", NULL), err);
    json_decref(shown);
    return status;
}

static void publish(const sn_table_plans *self, const json_t *news)
{
    size_t count = json_array_size(news);
    sn_event rest = {.kind = "table.more", .lakehouse = self->lakehouse};
    for (size_t i = 0; i < count; i++) {
        const json_t *item = json_array_get(news, i);
        sn_event event = {.kind = sn_json_string(item, "kind", ""),
                          .warning = json_is_true(json_object_get(item, "warning")),
                          .lakehouse = self->lakehouse,
                          .table = sn_json_string(item, "table", "")};
        if (i < MOST_EVENTS_AT_ONCE)
            sn_event_emit(self->env, self->state, &event, "%s",
                          sn_json_string(item, "message", ""));
        else
            rest.warning |= event.warning;
    }
    if (count > MOST_EVENTS_AT_ONCE)
        sn_event_emit(self->env, self->state, &rest, "%zu more changes of grade or status",
                      count - MOST_EVENTS_AT_ONCE);
}

sn_status sn_table_plans_store(const sn_table_plans *plans, const sn_outlook *outlook,
                               sn_error *err)
{
    sn_status status = SN_OK;
    SN_TRY(sn_db_begin(plans->state->db, err));
    json_t *news = json_array();
    for (size_t i = 0; i < outlook->plan.count && status == SN_OK; i++)
        status = store_table(plans, outlook, &outlook->plan.tables[i], news, err);
    status = sn_db_end(plans->state->db, status, err);
    if (status == SN_OK)
        publish(plans, news);
    json_decref(news);
    return sn_context(err, status, "storing plans");
}

sn_status sn_table_plans_forget(const sn_table_plans *plans, const sn_strings *tables,
                                sn_error *err)
{
    sn_status status = SN_OK;
    sn_state *state = plans->state;
    if (tables->count == 0)
        return SN_OK;
    SN_TRY(sn_scan_store_forget((sn_scan_store){state, plans->source}, tables, now_of(plans), err));
    SN_TRY(sn_db_begin(state->db, err));
    for (size_t i = 0; i < tables->count; i++) {
        SN_CHECK(sn_proposals_withdraw(state, plans->source, tables->items[i], err));
        SN_CHECK(sn_db_execute(state->db,
                               SN_SQL("DELETE FROM sinter_table_plans" THE_TABLE,
                                      SN_DB_TEXT(plans->source), SN_DB_TEXT(tables->items[i])),
                               NULL, err));
    }
done:
    return sn_db_end(state->db, status, err);
}

/*
 * The planner backs off from operations that fail. This pause is for what it never hears of: a
 * crash, a busy engine, another's lease, and a plan that the task did not agree with.
 */
static int64_t pause_after(const json_t *task, int64_t *stalls)
{
    const char *status = sn_json_string(task, "status", "");
    const char *outcome = sn_json_string(task, "outcome", "");
    if (strcmp(status, "cancelled") == 0)
        return json_is_true(json_object_get(task, "was_run")) ? AFTER_CANCEL_MS : LONGEST_BUSY_MS;
    if (strcmp(status, "interrupted") == 0)
        return 0;
    if (strcmp(outcome, "done") == 0) {
        *stalls = 0;
        return AFTER_WORK_MS;
    }
    bool crashed = strcmp(status, "failed") == 0 && !*outcome;
    return sn_backoff_ms((int)(*stalls)++, FIRST_STALL_MS,
                         crashed ? LONGEST_STALL_MS : LONGEST_BUSY_MS);
}

/* Else a busy engine would have a process started for every table, over and over. */
static sn_status wait_in_line(const sn_table_plans *self, int64_t *pause_ms, sn_error *err)
{
    int64_t waiting;
    SN_TRY(sn_records_number(self->state,
                             SN_SQL("SELECT count(*) FROM sinter_table_plans WHERE status = 'due'"
                                    " AND source = $1 AND stalls > 0",
                                    SN_DB_TEXT(self->source)),
                             &waiting, err));
    int64_t turn_ms = SN_MIN(waiting * SN_SECOND_MS, LONGEST_TURN_MS);
    *pause_ms = SN_MAX(*pause_ms, turn_ms);
    return SN_OK;
}

static sn_status settle(const sn_table_plans *self, const json_t *task, sn_error *err)
{
    int64_t stalls = sn_json_int(task, "stalls", 0), now_ms = now_of(self);
    if (json_is_true(json_object_get(task, "automatic"))) {
        int64_t pause_ms = pause_after(task, &stalls);
        if (strcmp(sn_json_string(task, "outcome", ""), "deferred") == 0)
            SN_TRY(wait_in_line(self, &pause_ms, err));
        SN_TRY(sn_db_execute(
            self->state->db,
            SN_SQL("UPDATE sinter_table_plans SET runnable = 0, last_task_ms = $3,"
                   " not_before_ms = $4, stalls = $5" THE_TABLE,
                   SN_DB_TEXT(self->source), SN_DB_TEXT(sn_json_string(task, "table", "")),
                   SN_DB_INT(now_ms), SN_DB_INT(now_ms + pause_ms), SN_DB_INT(stalls)),
            NULL, err));
    }
    return sn_db_execute(self->state->db,
                         SN_SQL("UPDATE sinter_tasks SET noticed = 1 WHERE id = $1",
                                SN_DB_TEXT(sn_json_string(task, "id", ""))),
                         NULL, err);
}

sn_status sn_table_plans_settle(const sn_table_plans *plans, sn_strings *tables, sn_error *err)
{
    json_t *ended = json_array();
    sn_status status = sn_records_query(
        plans->state,
        SN_SQL("SELECT t.id, t.table_name, t.status, t.outcome, t.automatic, t.started_ms, p.stalls"
               " FROM sinter_tasks t LEFT JOIN sinter_table_plans p ON p.source = $1 AND"
               " p.table_name = t.table_name WHERE t.lakehouse = $2 AND t.noticed = 0 AND"
               " t.ended_ms IS NOT NULL",
               SN_DB_TEXT(plans->source), SN_DB_TEXT(plans->lakehouse)),
        "id table status outcome ?automatic ?was_run #stalls", ended, err);
    for (size_t i = 0; i < json_array_size(ended) && status == SN_OK; i++) {
        sn_strings_add(tables, sn_json_string(json_array_get(ended, i), "table", ""));
        status = settle(plans, json_array_get(ended, i), err);
    }
    json_decref(ended);
    return status;
}

/* A round's first task always fits, as a run's first step does. */
static bool spend(sn_plan_budget limit, sn_plan_budget *spent, const sn_task_request *request)
{
    bool fits = (!limit.tables || spent->tables < limit.tables) &&
                (!limit.bytes || request->work_bytes <= limit.bytes - spent->bytes) &&
                (!limit.duration_ms || request->work_ms <= limit.duration_ms - spent->duration_ms);
    if (!fits && spent->tables > 0)
        return false;
    spent->tables++;
    spent->bytes += request->work_bytes;
    spent->duration_ms += request->work_ms;
    return true;
}

/* From the store, so that a new scheduler carries the round on. */
static sn_status load_spent(const sn_table_plans *self, int64_t since_ms, sn_plan_budget *out,
                            sn_error *err)
{
    json_t *sums;
    SN_TRY(sn_records_first(
        self->state,
        SN_SQL("SELECT sum(work_bytes), count(*), sum(work_ms) FROM sinter_tasks WHERE"
               " created_ms >= $1 AND lakehouse = $2 AND automatic = 1 AND"
               " coalesce(outcome, 'done') IN ('done', 'failed')",
               SN_DB_INT(since_ms), SN_DB_TEXT(self->lakehouse)),
        "#bytes #tables #ms", &sums, err));
    *out = (sn_plan_budget){sn_json_int(sums, "bytes", 0), sn_json_int(sums, "tables", 0),
                            sn_json_int(sums, "ms", 0)};
    json_decref(sums);
    return SN_OK;
}

#define HAS_NO_TASK                                                                        \
    " AND table_name NOT IN (SELECT table_name FROM sinter_tasks WHERE lakehouse = $2 AND" \
    " noticed = 0 AND writes = 1)"

static sn_status mark_over_budget(const sn_table_plans *self, int64_t next_ms, sn_error *err)
{
    return sn_db_execute(
        self->state->db,
        SN_SQL("UPDATE sinter_table_plans SET status = 'over-budget', next_run_ms = $3, reason ="
               " reason || ', but tables that gain more have used this round''s budget'"
               " WHERE source = $1 AND status = 'due'" HAS_NO_TASK,
               SN_DB_TEXT(self->source), SN_DB_TEXT(self->lakehouse), SN_DB_INT(next_ms)),
        NULL, err);
}

static sn_status find_candidates(const sn_table_plans *self, json_t *out, sn_error *err)
{
    int64_t queued, now_ms = now_of(self);
    SN_TRY(sn_records_number(self->state,
                             SN_SQL("SELECT count(*) FROM sinter_tasks WHERE status = 'queued' AND"
                                    " lakehouse = $1 AND automatic = 1",
                                    SN_DB_TEXT(self->lakehouse)),
                             &queued, err));
    sn_db_value source = SN_DB_TEXT(self->source), lakehouse = SN_DB_TEXT(self->lakehouse);
    SN_TRY(sn_records_query(
        self->state,
        SN_SQL("SELECT table_name, work_bytes, work_ms FROM sinter_table_plans WHERE source = $1"
               " AND runnable = 1 AND not_before_ms <= $3" HAS_NO_TASK
               " ORDER BY priority DESC LIMIT $4",
               source, lakehouse, SN_DB_INT(now_ms), SN_DB_INT(SN_MAX(MOST_QUEUED - queued, 0))),
        "table #bytes #ms", out, err));
    if (queued || json_array_size(out))
        return SN_OK;
    /* `maintain` reviews a layout even if nothing is due. */
    return sn_records_query(
        self->state,
        SN_SQL("SELECT table_name FROM sinter_table_plans WHERE source = $1 AND reviews = 1 AND"
               " runnable = 0 AND last_task_ms < $3" HAS_NO_TASK " LIMIT 1",
               source, lakehouse, SN_DB_INT(now_ms - REVIEW_INTERVAL_MS)),
        "table", out, err);
}

sn_status sn_table_plans_admit(const sn_table_plans *plans, sn_plan_budget budget, int64_t round_ms,
                               bool *queued, sn_error *err)
{
    sn_status status;
    json_t *candidates = json_array();
    sn_plan_budget spent = {0};
    int64_t now_ms = now_of(plans), start_ms = now_ms - now_ms % round_ms;
    SN_CHECK(find_candidates(plans, candidates, err));
    if (json_array_size(candidates) && (budget.bytes || budget.tables || budget.duration_ms))
        SN_CHECK(load_spent(plans, start_ms, &spent, err));
    for (size_t i = 0; i < json_array_size(candidates); i++) {
        const json_t *table = json_array_get(candidates, i);
        sn_task_request request = {.lakehouse = plans->lakehouse,
                                   .command = "maintain",
                                   .table = sn_json_string(table, "table", ""),
                                   .author = "autopilot",
                                   .automatic = true,
                                   .work_bytes = sn_json_int(table, "bytes", 0),
                                   .work_ms = sn_json_int(table, "ms", 0)};
        if (!spend(budget, &spent, &request)) {
            status = mark_over_budget(plans, start_ms + round_ms, err);
            break;
        }
        /* A millisecond apart, so that they are claimed best first. */
        SN_CHECK(sn_task_submit(plans->state, &request, now_ms + (int64_t)i, NULL, err));
        *queued = true;
    }
done:
    json_decref(candidates);
    return sn_context(err, status, "queueing maintenance");
}
