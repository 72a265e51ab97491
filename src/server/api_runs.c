/* Receipts. Starting, following and cancelling work is for tasks. */
#include "server/csv.h"
#include "server/lake.h"
#include "state/runs.h"

#define MOST_EXPORTED 100000
#define EXPORTED_AT_ONCE 1000

static const sn_row_column columns[] = {
    {"receipt", "receipt", SN_AS_MEMBERS},
    {"status", "status", SN_AS_TEXT},
    {"source", "source", SN_AS_TEXT},
    {"started_at", "started_ms", SN_AS_TIME},
    {"task", "(SELECT task_id FROM sinter_task_runs WHERE run_id = sinter_runs.id)", SN_AS_TEXT},
    {"author",
     "(SELECT t.author FROM sinter_task_runs r JOIN sinter_tasks t ON t.id = r.task_id"
     " WHERE r.run_id = sinter_runs.id)",
     SN_AS_TEXT},
    {0},
};

/* The narrowest filter gets its index. `|| ''` keeps the database from choosing a worse one. */
static void add_filters(const sn_call *call, const sn_places *places, sn_rows *rows)
{
    const char *table = sn_call_text(call, "table"), *status = sn_call_text(call, "status");
    bool is_common = sn_str_equal(status, "done") || sn_str_equal(status, "nothing-to-do");
    bool by_status = !table && status && (!is_common || !sn_call_text(call, "operation"));
    sn_rows_where(rows, "table_name =", table);
    sn_rows_where(rows, by_status ? "status =" : "status || '' =", status);
    sn_rows_where(rows, table || by_status ? "operation || '' =" : "operation =",
                  sn_call_text(call, "operation"));
    sn_rows_where(rows, "source || '' =", places->only_source);
    if (sn_call_value(call, "since"))
        sn_rows_where_int(rows, "started_ms >=", sn_call_int(call, "since", 0));
    if (sn_call_value(call, "until"))
        sn_rows_where_int(rows, "started_ms <", sn_call_int(call, "until", 0));
}

static sn_status list_runs(sn_call *call, sn_error *err)
{
    sn_places places;
    sn_rows rows = {.from = "sinter_runs"};
    SN_TRY(sn_call_places(call, &places, err));
    SN_TRY(sn_runs_settle(call->state, err));
    add_filters(call, &places, &rows);
    SN_TRY(sn_call_page_rows(call, "runs", &rows, columns, "id", err));
    sn_places_name(&places, json_object_get(call->reply, "runs"));
    return SN_OK;
}

static const sn_api_field exported[] = {
    {.name = "started_at"}, {.name = "run"},          {.name = "lakehouse"},
    {.name = "table"},      {.name = "operation"},    {.name = "status"},
    {.name = "changed"},    {.name = "author"},       {.name = "task"},
    {.name = "engine"},     {.name = "elapsed_ms"},   {.name = "why"},
    {.name = "reason"},     {.name = "error"},        {.name = "before"},
    {.name = "after"},      {.name = "snapshot_ids"}, {0},
};

/* When the run began that follows `skipped` others from `from_ms` on. INT64_MAX if none does. */
static sn_status find_start(sn_call *call, const sn_places *places, int64_t from_ms,
                            int64_t skipped, int64_t *out_ms, sn_error *err)
{
    static const sn_row_column start[] = {{"ms", "started_ms", SN_AS_INT}, {0}};
    json_t *found = json_array();
    sn_rows rows = {.from = "sinter_runs"};
    add_filters(call, places, &rows);
    sn_rows_where_int(&rows, "started_ms >=", from_ms);
    sn_status status =
        sn_rows_select(call->state, &rows, start, "started_ms", 1, skipped, found, err);
    *out_ms = sn_json_int(json_array_get(found, 0), "ms", INT64_MAX);
    sn_rows_clear(&rows);
    json_decref(found);
    return status;
}

static sn_status export_between(sn_call *call, const sn_places *places, int64_t from_ms,
                                int64_t to_ms, sn_error *err)
{
    json_t *found = json_array();
    sn_rows rows = {.from = "sinter_runs"};
    add_filters(call, places, &rows);
    sn_rows_where_int(&rows, "started_ms >=", from_ms);
    sn_rows_where_int(&rows, "started_ms <", to_ms);
    sn_status status =
        sn_rows_select(call->state, &rows, columns, "started_ms, id", MOST_EXPORTED, 0, found, err);
    sn_places_name(places, found);
    for (size_t i = 0; i < json_array_size(found) && status == SN_OK; i++)
        status = sn_csv_add(call, exported, json_array_get(found, i), err);
    sn_rows_clear(&rows);
    json_decref(found);
    return status;
}

/* In stretches of time, so that few receipts are in memory, and none is read twice. */
static sn_status export_runs(sn_call *call, sn_error *err)
{
    sn_places places;
    int64_t to_ms;
    SN_TRY(sn_call_places(call, &places, err));
    SN_TRY(sn_runs_settle(call->state, err));
    SN_TRY(find_start(call, &places, 0, MOST_EXPORTED, &to_ms, err));
    if (to_ms != INT64_MAX)
        return sn_fail(err, SN_INVALID, "over %d runs match; narrow it with `since` and `until`",
                       MOST_EXPORTED);
    SN_TRY(sn_csv_begin(call, "sinter-runs.csv", exported, err));
    for (int64_t from_ms = 0; from_ms != INT64_MAX; from_ms = to_ms) {
        SN_TRY(find_start(call, &places, from_ms, EXPORTED_AT_ONCE, &to_ms, err));
        to_ms = SN_MAX(to_ms, from_ms + 1);
        SN_TRY(export_between(call, &places, from_ms, to_ms, err));
    }
    return SN_OK;
}

static sn_status get_run(sn_call *call, sn_error *err)
{
    sn_places places;
    SN_TRY(sn_call_places(call, &places, err));
    SN_TRY(sn_runs_settle(call->state, err));
    json_t *found = json_array();
    sn_rows rows = {.from = "sinter_runs"};
    sn_rows_where(&rows, "id =", sn_call_text(call, "id"));
    sn_status status = sn_rows_select(call->state, &rows, columns, NULL, 1, 0, found, err);
    sn_places_name(&places, found);
    if (json_array_size(found) > 0)
        sn_call_reply(call, json_incref(json_array_get(found, 0)));
    else if (status == SN_OK)
        status = sn_fail(err, SN_NOT_FOUND, "there is no run '%s'", sn_call_text(call, "id"));
    sn_rows_clear(&rows);
    json_decref(found);
    return status;
}

static const sn_api_field receipt[] = {
    SN_F_TEXT("run", "Its id."),
    SN_F_TEXT("table", "Its table."),
    SN_F_TEXT("operation", "Such as compact."),
    SN_F_TEXT("status", "Its outcome."),
    SN_F_TEXT("why", "The autopilot's reason, if it chose the work."),
    SN_F_TEXT("task", "The task that has its log and progress, if a server ran it."),
    SN_F_TEXT("author", "Who started that task, for as long as it is kept."),
    {0},
};

static const sn_api_field filters[] = {
    SN_F_LAKEHOUSE,
    SN_F_TEXT("table", "Only this table's."),
    SN_F_TEXT("operation", "Only this operation."),
    SN_F_TEXT("status", "Only this outcome.",
              .choices = "done|nothing-to-do|skipped|deferred|failed|stopped|running|interrupted"),
    SN_F_TIME("since", "Started at or after."),
    SN_F_TIME("until", "Started before."),
    {0},
};

const sn_api_route sn_routes_runs[] = {
    {"GET", SN_API "/runs", SN_ROLE_VIEWER, "list_runs", list_runs,
     .summary = "List receipts, newest first", .params = filters,
     .reply = SN_FIELDS(SN_F_LIST("runs", SN_T_OBJECT, "The receipts.", .fields = receipt)),
     .paged = true, .sorts = "-started_at"},
    {"GET", SN_API "/runs.csv", SN_ROLE_VIEWER, "export_runs", export_runs,
     .summary = "Export up to 100,000 receipts as CSV, oldest first", .params = filters,
     .produces = "text/csv"},
    {"GET", SN_API "/runs/{id}", SN_ROLE_VIEWER, "get_run", get_run, .summary = "Get a receipt",
     .params = SN_FIELDS(SN_F_TEXT("id", "The run's id.")), .reply = receipt},
    {0},
};
