#include "server/mcp_tools.h"

#include "base/text.h"
#include "server/abridge.h"
#include "server/route_run.h"
#include "server/routes.h"

#define USUAL_ROWS 20
#define MOST_REPLY_BYTES ((size_t)24 << 10)

struct sn_mcp_tool {
    const char *name;
    const char *route;
    const char *about;
    sn_abridgement shape;
};

#define RUN_IN_BRIEF                                                                            \
    "run table lakehouse operation status started_at elapsed_ms reason error why before after " \
    "task"

static const sn_mcp_tool tools[] = {
    {"overview", "get_overview",
     "The whole lake: tables by grade (A to F) and by plan status, storage, and monthly cost.",
     .shape.dropped = "run_days query_days"},
    {"list_tables", "list_tables",
     "Tables with their health grades and file counts, worst first. Can filter and sort.",
     .shape = {.list = "tables",
               .kept = "table lakehouse grade score error data_files data_bytes surplus_files "
                       "delete_files snapshots reclaimable_bytes plan_status due scanned_at"}},
    {"table_health", "get_table",
     "One table's grade, its findings with evidence and fixes, and its storage and cost.",
     .shape.dropped = "metadata_location"},
    {"why", "explain_table",
     "Why a table is, or is not, being maintained: the steps that are due, and how near each "
     "operation is to its trigger.",
     .shape = {.dropped = "findings",
               .list = "runs",
               .kept = "run operation status started_at error"}},
    {"list_plans", "list_plans",
     "Tables whose maintenance is due or held back, best first, each with its reason. `why` "
     "gives one table's steps.",
     .shape = {0}},
    {"list_approvals", "list_approvals",
     "The autopilot's plans that wait for a person, with their steps. An agent cannot decide them.",
     .shape.dropped = "operations"},
    {"cost", "get_cost",
     "Estimated monthly cost of the lake and of each table, dearest first, and what each "
     "operation has cost and saved.",
     .shape = {0}},
    {"column_statistics", "list_columns",
     "A table's columns and types, with the figures of the last `compute-stats`, such as "
     "distinct values. Without `computed_at`, it has not run.",
     .shape = {0}},
    {"column_usage", "get_table_workload",
     "How queries filter, join and group by a table's columns, from imported query logs.",
     .shape.dropped = "days"},
    {"layout_advice", "get_layout",
     "Sort orders and partitionings for a table, best first, with predicted savings, and its past "
     "changes. Without `advice`, the command `layout-advise` has not run.",
     .shape = {0}},
    {"list_runs", "list_runs", "Receipts of maintenance in brief, newest first.",
     .shape = {.list = "runs", .kept = RUN_IN_BRIEF}},
    {"get_run", "get_run", "One run's whole receipt.", .shape = {0}},
    {"list_tasks", "list_tasks", "Commands that are proposed, queued, running or over.",
     .shape = {.list = "tasks",
               .kept =
                   "id table lakehouse command dry_run author status outcome error created_at"}},
    {"get_task", "get_task", "A task's status and progress and, once it is over, its result.",
     .shape.dropped = "receipts replica"},
    {"propose", "propose_task",
     "Ask for a command on a table. With `dry_run`, or for scan, plan, why, verify, flink-config, "
     "layout-advise and layout-history, it runs at once, two at a time. Anything else stays "
     "`proposed` until a person approves it, so preview it first. Follow it with `get_task`.",
     .shape.dropped = "progress"},
};

const sn_mcp_tool *sn_mcp_tool_named(const char *name)
{
    for (size_t i = 0; i < SN_COUNT_OF(tools); i++)
        if (strcmp(tools[i].name, name) == 0)
            return &tools[i];
    return NULL;
}

static bool only_reads(const sn_api_route *route)
{
    return strcmp(route->method, "GET") == 0;
}

static json_t *describe(const sn_mcp_tool *tool, const sn_api_route *route)
{
    json_t *schema = sn_route_input_schema(route), *property;
    json_t *properties = json_object_get(schema, "properties");
    const char *name;
    json_object_foreach(properties, name, property)
    {
        /* Every conversation pays for these, and no agent comes near them. */
        json_object_del(property, "maxLength");
        json_object_del(property, "maxItems");
        json_object_del(property, "format");
    }
    if (route->paged) {
        property = json_object_get(properties, "limit");
        json_object_del(property, "description");
        sn_json_set_int(property, "default", USUAL_ROWS);
    }
    return json_pack("{ss ss so s{sb sb sb}}", "name", tool->name, "description", tool->about,
                     "inputSchema", schema, "annotations", "readOnlyHint", only_reads(route),
                     "destructiveHint", false, "openWorldHint", false);
}

json_t *sn_mcp_tools_list(sn_api_role role)
{
    json_t *list = json_array();
    for (size_t i = 0; i < SN_COUNT_OF(tools); i++) {
        const sn_api_route *route = sn_route_named(tools[i].route);
        if (sn_role_allows(role, route->role))
            json_array_append_new(list, describe(&tools[i], route));
    }
    return list;
}

static sn_status run(const sn_mcp *mcp, const sn_mcp_tool *tool, const json_t *given, char **out,
                     sn_error *err)
{
    const sn_api_route *route = sn_route_named(tool->route);
    /* An admin's token gives an agent no more than its own role would. */
    sn_caller caller = mcp->caller;
    caller.role = SN_MIN(caller.role, SN_ROLE_AGENT);
    caller.via = "mcp";
    if (mcp->prepare && sn_role_allows(caller.role, route->role))
        SN_TRY(mcp->prepare(mcp->context, !only_reads(route), err));

    json_t *arguments = given ? json_deep_copy(given) : json_object(), *reply;
    const json_t *limit = json_object_get(arguments, "limit");
    if (route->paged && (!limit || json_is_null(limit)))
        sn_json_set_int(arguments, "limit", USUAL_ROWS);
    sn_status status =
        sn_route_invoke(mcp->app, mcp->state, &caller, route, arguments, &reply, err);
    if (status == SN_OK)
        *out = sn_abridge(reply, &tool->shape, MOST_REPLY_BYTES);
    json_decref(arguments);
    json_decref(reply);
    return status;
}

json_t *sn_mcp_tool_call(const sn_mcp *mcp, const sn_mcp_tool *tool, const json_t *arguments)
{
    sn_error err;
    char *text = NULL;
    bool failed = run(mcp, tool, arguments, &text, &err) != SN_OK;
    json_t *result = json_pack("{s[{ssso}] sb}", "content", "type", "text", "text",
                               sn_json_text(failed ? err.message : text), "isError", failed);
    free(text);
    return result;
}
