/* Tables, and all that the store knows of one. */
#include "control/why.h"
#include "layout/store.h"
#include "scan/report.h"
#include "scan/timeline.h"
#include "server/lake.h"
#include "state/pins.h"
#include "state/runs.h"

static const sn_row_column columns[] = {
    {"table", "s.table_name", SN_AS_TEXT},
    {"lakehouse", "l.name", SN_AS_TEXT},
    {"grade", "s.grade", SN_AS_TEXT},
    {"score", "s.score", SN_AS_INT},
    {"status", "s.status", SN_AS_TEXT},
    {"error", "s.error", SN_AS_TEXT},
    {"finding_count", "s.findings", SN_AS_INT},
    {"data_files", "s.data_files", SN_AS_INT},
    {"data_bytes", "s.data_bytes", SN_AS_INT},
    {"surplus_files", "s.surplus_files", SN_AS_INT},
    {"delete_files", "s.delete_files", SN_AS_INT},
    {"snapshots", "s.snapshots", SN_AS_INT},
    {"total_bytes", "s.total_bytes", SN_AS_INT},
    {"reclaimable_bytes", "s.reclaimable_bytes", SN_AS_INT},
    {"last_write_at", "s.last_write_ms", SN_AS_TIME},
    {"scanned_at", "s.scanned_ms", SN_AS_TIME},
    {"plan_status", "p.status", SN_AS_TEXT},
    {"reason", "p.reason", SN_AS_TEXT},
    {"mode", "p.mode", SN_AS_TEXT},
    {"due", "p.due", SN_AS_WORDS},
    {"plan", "p.plan_id", SN_AS_TEXT},
    {"priority", "coalesce(p.priority, 0)", SN_AS_REAL},
    {"next_operation", "p.next_operation", SN_AS_TEXT},
    {"next_run_at", "coalesce(p.next_run_ms, 0)", SN_AS_TIME},
    {0},
};

static sn_status list_tables(sn_call *call, sn_error *err)
{
    sn_places places;
    SN_TRY(sn_call_places(call, &places, err));
    const char *parent = sn_call_text(call, "namespace");
    sn_rows rows = {.from = "sinter_scans s JOIN sinter_lakehouses l ON l.source = s.source"
                            " LEFT JOIN sinter_table_plans p"
                            " ON p.source = s.source AND p.table_name = s.table_name",
                    .key = "s.source, s.table_name"};
    sn_rows_where(&rows, "s.source =", places.only_source);
    sn_rows_where_contains(&rows, "s.table_name", sn_call_text(call, "search"));
    sn_rows_where_starts(&rows, "s.table_name",
                         parent ? sn_arena_strf(&call->arena, "%s.", parent) : NULL);
    sn_rows_where_in(&rows, "s.grade", sn_call_value(call, "grade"));
    sn_rows_where_in(&rows, "s.status", sn_call_value(call, "status"));
    sn_rows_where_in(&rows, "p.status", sn_call_value(call, "plan_status"));
    sn_rows_where_in(&rows, "p.mode", sn_call_value(call, "mode"));
    SN_TRY(sn_call_page_rows(call, "tables", &rows, columns, "s.table_name, l.name", err));

    const json_t *tables = json_object_get(call->reply, "tables");
    for (size_t i = 0; i < json_array_size(tables); i++)
        if (sn_json_int(json_array_get(tables, i), "score", 0) < 0)
            json_object_set_new(json_array_get(tables, i), "score", json_null());
    return SN_OK;
}

static double reads_of(void *heat, const char *table)
{
    return sn_heat_reads_per_day(sn_heat_table(heat, table));
}

static sn_status describe(sn_call *call, bool partitions, json_t **out, sn_error *err)
{
    sn_status status;
    sn_place place;
    sn_autopilot pilot;
    sn_scans *scans = NULL;
    *out = NULL;
    SN_TRY(sn_call_table(call, &place, err));
    SN_CHECK(sn_call_autopilot(call, &place, &pilot, err));
    sn_policy_scan_context policies = {.policies = pilot.policies, .catalog = place.catalog};
    sn_scan_options options = {
        .settings = sn_policy_scan_settings, .context = &policies, .all_partitions = partitions};
    SN_CHECK(
        sn_scan_load(call->env, call->state, place.source, &place.table, 1, &options, &scans, err));
    if (scans->count == 0)
        SN_CHECK(sn_fail(err, SN_NOT_FOUND, "%s has not been scanned", place.table));
    sn_scan_view view = {
        .now_ms = call->now_ms,
        .prices = &pilot.prices,
        .calibration = pilot.calibration,
        .reads_per_day = sn_heat_is_empty(pilot.heat) ? NULL : reads_of,
        .context = pilot.heat,
        .partitions = partitions,
    };
    *out = sn_scan_to_json(&scans->tables[0], &view);
    sn_json_set_text(*out, "lakehouse", place.lakehouse);
    json_object_del(*out, "outcome");
done:
    sn_scans_free(scans);
    sn_autopilot_close(&pilot);
    return status;
}

static sn_status get_table(sn_call *call, sn_error *err)
{
    json_t *table;
    SN_TRY(describe(call, false, &table, err));
    sn_call_reply(call, table);
    json_t *limits = sn_json_ensure_array(table, "file_size_limits");
    for (size_t i = 0; i + 1 < SN_SIZE_CLASSES; i++)
        json_array_append_new(limits, json_integer(sn_size_class_limits[i]));
    return SN_OK;
}

static sn_status list_partitions(sn_call *call, sn_error *err)
{
    json_t *table;
    SN_TRY(describe(call, true, &table, err));
    sn_call_page(call, "partitions", json_incref(sn_json_ensure_array(table, "partitions")));
    json_decref(table);
    return SN_OK;
}

static sn_status explain(sn_call *call, sn_error *err)
{
    sn_status status;
    sn_place place;
    sn_autopilot pilot;
    json_t *answer;
    SN_TRY(sn_call_table(call, &place, err));
    SN_CHECK(sn_call_autopilot(call, &place, &pilot, err));
    SN_CHECK(sn_why(&pilot, place.table, true, &answer, err));
    sn_json_set_text(answer, "lakehouse", place.lakehouse);
    sn_call_reply(call, answer);
done:
    sn_autopilot_close(&pilot);
    return status;
}

static sn_status get_history(sn_call *call, sn_error *err)
{
    sn_place place;
    SN_TRY(sn_call_table(call, &place, err));
    return sn_scan_health_history(call->state, place.source, place.table, sn_call_since_ms(call),
                                  sn_json_ensure_array(call->reply, "history"), err);
}

static sn_status list_snapshots(sn_call *call, sn_error *err)
{
    sn_place place;
    json_t *timeline;
    SN_TRY(sn_call_table(call, &place, err));
    SN_TRY(sn_timeline_load(call->state, place.source, place.table, &timeline, err));
    sn_call_reply(call, timeline);
    json_object_del(timeline, "schema");
    json_object_del(timeline, "former_schemas");
    json_t *pins = sn_json_ensure_array(timeline, "pins");
    SN_TRY(sn_pins_list(call->state, sn_json_string(timeline, "table_key", ""), pins, err));
    for (size_t i = 0; i < json_array_size(pins); i++) {
        json_t *pin = json_array_get(pins, i);
        json_object_set_new(pin, "snapshot_id",
                            json_sprintf("%lld", (long long)sn_json_int(pin, "snapshot_id", 0)));
    }
    return SN_OK;
}

static bool has_columns(void *context, const json_t *receipt)
{
    (void)context;
    return json_array_size(json_object_get(receipt, "columns")) > 0;
}

static json_t *describe_column(const sn_field *field, const json_t *statistics)
{
    json_t *column = json_object();
    for (size_t i = 0; i < json_array_size(statistics); i++)
        if (sn_json_int(json_array_get(statistics, i), "field_id", -1) == field->id)
            json_object_update(column, json_array_get(statistics, i));
    sn_text type = {0};
    sn_type_format(&field->type, &type);
    sn_json_set_text(column, "name", field->name);
    sn_json_set_int(column, "field_id", field->id);
    sn_json_set_text(column, "type", sn_text_str(&type));
    json_object_set_new(column, "required", json_boolean(field->required));
    sn_text_clear(&type);
    return column;
}

static sn_status list_columns(sn_call *call, sn_error *err)
{
    sn_status status;
    sn_place place;
    json_t *timeline;
    const sn_schema *schema;
    SN_TRY(sn_call_table(call, &place, err));
    SN_TRY(sn_timeline_load(call->state, place.source, place.table, &timeline, err));
    json_t *runs = json_array();
    sn_runs_filter filter = {.source = place.source,
                             .table = place.table,
                             .operation = sn_operation_name(SN_OPERATION_COMPUTE_STATS),
                             .limit = 1,
                             .accepts = has_columns};
    SN_CHECK(sn_schema_parse(&call->arena, json_object_get(timeline, "schema"), &schema, err));
    SN_CHECK(sn_runs_list(call->state, &filter, runs, err));
    const json_t *receipt = json_array_get(runs, 0);
    sn_json_set_text(call->reply, "computed_at", sn_json_string(receipt, "started_at", NULL));
    json_t *list = sn_json_ensure_array(call->reply, "columns");
    for (size_t i = 0; i < schema->field_count; i++)
        json_array_append_new(
            list, describe_column(&schema->fields[i], json_object_get(receipt, "columns")));
done:
    json_decref(runs);
    json_decref(timeline);
    return status;
}

static sn_status get_layout(sn_call *call, sn_error *err)
{
    sn_place place;
    json_t *history;
    SN_TRY(sn_call_table(call, &place, err));
    SN_TRY(sn_layout_history(call->state, place.source, place.table, &history, err));
    sn_call_reply(call, history);
    return SN_OK;
}

#define TABLE SN_API "/tables/{table}"
#define OF_TABLE .params = SN_FIELDS(SN_F_TABLE)

const sn_api_route sn_routes_tables[] = {
    {"GET", SN_API "/tables", SN_ROLE_VIEWER, "list_tables", list_tables,
     .summary = "List tables with their grades, worst first",
     .params = SN_FIELDS(
         SN_F_LAKEHOUSE, SN_F_TEXT("search", "Part of a name, in any case."),
         SN_F_TEXT("namespace", "Only tables in or below this one."),
         SN_F_LIST("grade", SN_T_TEXT, "Only these.", .choices = "A|B|C|D|F"),
         SN_F_LIST("status", SN_T_TEXT, "Only these.",
                   .choices = "healthy|warning|critical|failed"),
         SN_F_LIST("plan_status", SN_T_TEXT, "Only these.",
                   .choices = "due|needs-approval|observed|over-budget|waiting|nothing-due|held|"
                              "excluded|managed-elsewhere|failed"),
         SN_F_LIST("mode", SN_T_TEXT, "Only these.", .choices = "observe|approve|auto")),
     .reply = SN_FIELDS(SN_F_LIST(
         "tables", SN_T_OBJECT, "Each with the counts behind its grade, and its latest plan.",
         .fields = SN_FIELDS(
             SN_F_TEXT("table", "Its name."), SN_F_TEXT("lakehouse", "Its lakehouse."),
             SN_F_TEXT("grade", "Null if its scan failed."), SN_F_INT("score", "From 0 to 100."),
             SN_F_TEXT("reason", "Why it is, or is not, being maintained.")))),
     .paged = true,
     .sorts = "score|table|priority|data_files|data_bytes|surplus_files|delete_files|snapshots|"
              "total_bytes|reclaimable_bytes|last_write_at|next_run_at"},
    {"GET", TABLE, SN_ROLE_VIEWER, "get_table", get_table,
     .summary = "Get a table's health, findings, figures and cost", OF_TABLE,
     .reply = SN_FIELDS(
         SN_F_TEXT("table", "Its name."), SN_F_TEXT("grade", "Null if its scan failed."),
         SN_F_LIST("findings", SN_T_OBJECT, "Each with its evidence and its fix."),
         SN_F_LIST("file_size_limits", SN_T_INT, "Every class that `file_sizes` may have."),
         SN_F_OBJECT("storage", "Bytes by kind."), SN_F_OBJECT("cost", "Estimated."))},
    {"GET", TABLE "/why", SN_ROLE_VIEWER, "explain_table", explain,
     .summary = "Say why a table is, or is not, being maintained", OF_TABLE,
     .reply =
         SN_FIELDS(SN_F_TEXT("status", "As `sinter plan` gives it."), SN_F_TEXT("reason", "Why."),
                   SN_F_LIST("steps", SN_T_OBJECT, "What would run now."),
                   SN_F_LIST("operations", SN_T_OBJECT, "Each one's progress, last and next run."),
                   SN_F_LIST("runs", SN_T_OBJECT, "The latest receipts."))},
    {"GET", TABLE "/partitions", SN_ROLE_VIEWER, "list_partitions", list_partitions,
     .summary = "List a table's partitions", OF_TABLE,
     .reply = SN_FIELDS(SN_F_LIST("partitions", SN_T_OBJECT, "Each with its files and deletes.")),
     .paged = true,
     .sorts = "-name|data_files|data_bytes|surplus_files|delete_files|compactable_bytes"},
    {"GET", TABLE "/history", SN_ROLE_VIEWER, "get_health_history", get_history,
     .summary = "Get a table's health over time", .params = SN_FIELDS(SN_F_TABLE, SN_F_DAYS),
     .reply = SN_FIELDS(SN_F_LIST("history", SN_T_OBJECT, "Oldest first."))},
    {"GET", TABLE "/snapshots", SN_ROLE_VIEWER, "list_snapshots", list_snapshots,
     .summary = "List a table's latest snapshots, with their tags, branches and pins", OF_TABLE,
     .reply = SN_FIELDS(SN_F_LIST("snapshots", SN_T_OBJECT, "Newest first. Ids are text."),
                        SN_F_INT("snapshot_count", "How many the table has in all."),
                        SN_F_LIST("pins", SN_T_OBJECT, "Snapshots that expiry must keep."))},
    {"GET", TABLE "/columns", SN_ROLE_VIEWER, "list_columns", list_columns,
     .summary = "List a table's columns, with their latest statistics", OF_TABLE,
     .reply = SN_FIELDS(SN_F_LIST("columns", SN_T_OBJECT, "With the figures of compute-stats."),
                        SN_F_TEXT("computed_at", "Null if Sinter has computed none."))},
    {"GET", TABLE "/layout", SN_ROLE_VIEWER, "get_layout", get_layout,
     .summary = "Get a table's latest layout advice, and its past changes", OF_TABLE,
     .reply = SN_FIELDS(SN_F_OBJECT("advice", "Null until a `layout advise` task has run."),
                        SN_F_OBJECT("review", "What the autopilot last decided."),
                        SN_F_LIST("changes", SN_T_OBJECT, "Predicted against measured."))},
    {0},
};
