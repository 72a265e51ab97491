/* The whole lake at a glance. */
#include "base/units.h"
#include "control/run_totals.h"
#include "server/lake.h"
#include "workload/workload.h"

/* Sets the counts of the rows, by `column`, in the object `out`. Clears `rows`. */
static sn_status count_by(sn_call *call, sn_rows *rows, const char *column, json_t *out,
                          sn_error *err)
{
    const sn_row_column columns[] = {
        {"key", column, SN_AS_TEXT}, {"count", "count(*)", SN_AS_INT}, {0}};
    json_t *groups = json_array();
    rows->group_by = column;
    sn_status status = sn_rows_select(call->state, rows, columns, NULL, INT32_MAX, 0, groups, err);
    for (size_t i = 0; i < json_array_size(groups); i++) {
        const json_t *group = json_array_get(groups, i);
        if (sn_json_string(group, "key", NULL))
            sn_json_add_int(out, sn_json_string(group, "key", ""), sn_json_int(group, "count", 0));
    }
    json_decref(groups);
    sn_rows_clear(rows);
    return status;
}

static sn_status count_tables(sn_call *call, const sn_places *places, sn_error *err)
{
    static const struct {
        const char *key, *from, *column;
    } counts[] = {{"grades", "sinter_scans", "grade"},
                  {"statuses", "sinter_scans", "status"},
                  {"plan_statuses", "sinter_table_plans", "status"}};
    sn_call_set(call, "grades",
                json_pack("{si si si si si}", "A", 0, "B", 0, "C", 0, "D", 0, "F", 0));
    sn_call_set(call, "statuses",
                json_pack("{si si si si}", "healthy", 0, "warning", 0, "critical", 0, "failed", 0));
    for (size_t i = 0; i < SN_COUNT_OF(counts); i++) {
        json_t *out = sn_json_ensure_object(call->reply, counts[i].key);
        for (size_t j = 0; j < places->count; j++) {
            sn_rows rows = {.from = counts[i].from};
            sn_rows_where(&rows, "source =", places->items[j].source);
            SN_TRY(count_by(call, &rows, counts[i].column, out, err));
        }
    }
    return SN_OK;
}

static int compare_days(const void *a, const void *b)
{
    return strcmp(sn_json_string(*(json_t *const *)a, "day", ""),
                  sn_json_string(*(json_t *const *)b, "day", ""));
}

/* Sorts the days, and adds up those that several lakehouses have. */
static void merge_days(json_t *days)
{
    sn_json_sort(days, compare_days);
    for (size_t i = json_array_size(days); i-- > 1;) {
        json_t *day = json_array_get(days, i), *before = json_array_get(days, i - 1), *value;
        const char *key;
        if (compare_days((void *)&day, (void *)&before) != 0)
            continue;
        json_object_foreach(day, key, value)
        {
            if (json_is_integer(value))
                sn_json_add_int(before, key, json_integer_value(value));
        }
        json_array_remove(days, i);
    }
}

static sn_status add_days(sn_call *call, const sn_places *places, sn_error *err)
{
    int64_t since_ms = sn_call_since_ms(call);
    json_t *queries = sn_json_ensure_array(call->reply, "query_days");
    for (size_t i = 0; i < places->count; i++)
        SN_TRY(
            sn_workload_days(call->state, places->items[i].source, NULL, since_ms, queries, err));
    merge_days(queries);
    return sn_run_totals_list(call->state, places->only_source, since_ms, SN_TOTALS_BY_DAY,
                              sn_json_ensure_array(call->reply, "run_days"), err);
}

static sn_status get_overview(sn_call *call, sn_error *err)
{
    sn_places places;
    sn_prices prices;
    sn_bills bills = {0};
    SN_TRY(sn_call_places(call, &places, err));
    sn_status status = sn_call_bills(call, &places, &prices, &bills, err);
    sn_call_set(call, "lakehouses", json_integer((json_int_t)places.count));
    sn_call_set(call, "tables", json_integer((json_int_t)bills.tables.count));
    sn_bills_clear(&bills);
    SN_TRY(status);
    SN_TRY(count_tables(call, &places, err));
    return add_days(call, &places, err);
}

const sn_api_route sn_routes_overview[] = {
    {"GET", SN_API "/overview", SN_ROLE_VIEWER, "get_overview", get_overview,
     .summary = "Get the lake's grades, storage, cost and recent work",
     .params = SN_FIELDS(SN_F_LAKEHOUSE, SN_F_DAYS),
     .reply = SN_FIELDS(
         SN_F_INT("tables", "How many have been scanned."),
         SN_F_OBJECT("grades", "Tables by grade."), SN_F_OBJECT("statuses", "Tables by health."),
         SN_F_OBJECT("plan_statuses", "Tables by the status of their plan."),
         SN_F_OBJECT("storage", "Bytes by kind."), SN_F_OBJECT("cost", "Estimated, for a month."),
         SN_F_LIST("run_days", SN_T_OBJECT, "Each day's receipts, added up."),
         SN_F_LIST("query_days", SN_T_OBJECT, "Each day's queries, as measured."))},
    {0},
};
