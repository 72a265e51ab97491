/* How queries come in and go: posted by engines, uploaded, or forgotten. */
#include "control/feeder.h"
#include "control/intake.h"
#include "control/intake_options.h"
#include "control/lakehouses.h"
#include "server/route.h"

/* A Trino event holds its whole plan. */
#define MOST_LOG_BYTES ((size_t)32 << 20)

static sn_status take(sn_call *call, const char *source, sn_error *err)
{
    if (!call->raw.size)
        return sn_fail(err, SN_INVALID, "the body is empty");
    return sn_intake_take(call->app->intake, source, sn_call_text(call, "lakehouse"), call->raw,
                          err);
}

static sn_status take_trino_event(sn_call *call, sn_error *err)
{
    return take(call, SN_INTAKE_TRINO, err);
}

static sn_status take_scan_report(sn_call *call, sn_error *err)
{
    return take(call, SN_INTAKE_SCAN_REPORTS, err);
}

static sn_status list_intake(sn_call *call, sn_error *err)
{
    return sn_intake_list(call->state, sn_json_ensure_array(call->reply, "sources"), err);
}

static sn_status import_workload(sn_call *call, sn_error *err)
{
    sn_status status;
    sn_import_options options;
    char *lakehouse;
    if (!call->raw.size)
        return sn_fail(err, SN_INVALID, "the body is empty");
    sn_import_flags asked = {
        .session = sn_call_text(call, "namespace"),
        .zone = sn_call_text(call, "time_zone"),
        .dialect = sn_call_text(call, "dialect"),
        .date_order = sn_call_text(call, "date_order"),
        .keep_ms = sn_call_int(call, "keep_for", 0),
        .no_text = sn_call_flag(call, "no_text"),
        .no_literals = sn_call_flag(call, "no_literals"),
        .dry_run = sn_call_flag(call, "dry_run"),
    };
    SN_TRY(sn_import_options_load(call->app->config, &options, err));
    sn_import_options_apply(&options, &asked);
    SN_TRY(sn_feeder_choose(call->state, sn_call_text(call, "lakehouse"), &lakehouse, err));
    sn_feeder feeder = {{.env = call->env, .state = call->state}, &options, .lakehouse = lakehouse};
    status = sn_feeder_open(&feeder, err);
    if (status == SN_IO || status == SN_DENIED)
        call->status = 502;
    SN_CHECK(status);
    status = sn_importer_add_bytes(feeder.importer, "the body", call->raw, err);
    SN_CHECK(sn_is_bad_log(status) ? SN_INVALID : status);
    sn_call_reply(call, sn_importer_report(feeder.importer));
    if (!options.dry_run)
        status = sn_workload_refresh(&feeder.workload, err);
done:
    sn_feeder_close(&feeder);
    free(lakehouse);
    return status;
}

static sn_status forget_workload(sn_call *call, sn_error *err)
{
    json_t *lakehouse;
    int64_t count = 0;
    SN_TRY(sn_lakehouse_find(call->state, sn_call_text(call, "lakehouse"), NULL, &lakehouse, err));
    sn_status status = sn_workload_forget(call->state, sn_json_string(lakehouse, "source", ""),
                                          false, &count, err);
    sn_json_set_int(call->reply, "forgotten", count);
    json_decref(lakehouse);
    return status;
}

#define F_LAKEHOUSE SN_F_TEXT("lakehouse", "Needed if there are several.")
#define F_PATH_PART(name) SN_F_TEXT(name, "Not used: the report names its table.")
#define POSTED                                                                      \
    .accepts = "application/json", .max_body_bytes = MOST_LOG_BYTES, .status = 204, \
    .unaudited = true, .storeless = true
#define METRICS "/namespaces/{namespace}/tables/{table}/metrics"

static const sn_api_field source_fields[] = {
    SN_F_TEXT("name", "`trino`, `scan-reports`, or as in the config file.", .required = true),
    SN_F_TEXT("type", "", .choices = "push|files|athena", .required = true),
    SN_F_TEXT("lakehouse", "Null if it is not clear which is meant."),
    SN_F_TEXT("location", "The folder, prefix or workgroup."),
    SN_F_INT("inputs", "Posts, files or pages that were read."),
    SN_F_INT("queries", "New ones in those."),
    SN_F_INT("failures", "Inputs that could not be read."),
    SN_F_TEXT("error", "Of the latest post or poll."),
    SN_F_TIME("received_at", "Of the latest input."),
    SN_F_TIME("polled_at", ""),
    SN_F_LIST("bad_files", SN_T_OBJECT, "Up to 20, each with `file` and `error`."),
    {0},
};

const sn_api_route sn_routes_intake[] = {
    {"GET", SN_API "/intake", SN_ROLE_VIEWER, "list_intake", list_intake,
     .summary = "List the sources of queries, and how each is doing",
     .reply = SN_FIELDS(SN_F_LIST("sources", SN_T_OBJECT, "", .fields = source_fields))},
    {"POST", SN_API "/intake/trino", SN_ROLE_INGEST, "take_trino_event", take_trino_event,
     .summary = "Take an event from Trino's HTTP event listener", .params = SN_FIELDS(F_LAKEHOUSE),
     POSTED},
    {"POST", SN_API "/intake/iceberg/v1" METRICS, SN_ROLE_INGEST, "take_scan_report",
     take_scan_report, .summary = "Take a scan report, as a REST catalog would",
     .params = SN_FIELDS(F_PATH_PART("namespace"), F_PATH_PART("table"), F_LAKEHOUSE), POSTED},
    {"POST", SN_API "/intake/iceberg/v1/{prefix}" METRICS, SN_ROLE_INGEST,
     "take_prefixed_scan_report", take_scan_report,
     .summary = "Take a scan report, as a REST catalog with a prefix would",
     .params = SN_FIELDS(F_PATH_PART("prefix"), F_PATH_PART("namespace"), F_PATH_PART("table"),
                         F_LAKEHOUSE),
     POSTED},
    {"POST", SN_API "/workload", SN_ROLE_OPERATOR, "import_workload", import_workload,
     .summary = "Import a query log of any kind",
     .params = SN_FIELDS(
         F_LAKEHOUSE, SN_F_TEXT("namespace", "Of unqualified tables, if the log has none."),
         SN_F_TEXT("time_zone", "Of literals, if the log has none."),
         SN_F_TEXT("dialect", "Of plain SQL.", .choices = "trino|athena|duckdb|spark|snowflake"),
         SN_F_TEXT("date_order", "How to read 01/02/2024.", .choices = "dmy|mdy"),
         SN_F_DURATION("keep_for", "How long to keep the queries.", .min = 1),
         SN_F_BOOL("no_text", "Store no query text."),
         SN_F_BOOL("no_literals", "Store neither text nor filters' values."),
         SN_F_BOOL("dry_run", "Store nothing.")),
     .reply =
         SN_FIELDS(SN_F_INT("queries", "In the log."), SN_F_INT("duplicates", "Known already."),
                   SN_F_LIST("problems", SN_T_OBJECT, "The commonest."),
                   SN_F_LIST("tables", SN_T_OBJECT, "Each one's new reads.")),
     .accepts = "application/octet-stream", .max_body_bytes = MOST_LOG_BYTES},
    {"DELETE", SN_API "/workload", SN_ROLE_OPERATOR, "forget_workload", forget_workload,
     .summary = "Remove a lakehouse's stored queries", .params = SN_FIELDS(F_LAKEHOUSE),
     .reply = SN_FIELDS(SN_F_INT("forgotten", "How many."))},
    {0},
};
