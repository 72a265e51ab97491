#include "control/run_totals.h"

#include "base/units.h"
#include "scan/cost.h"
#include "state/rows.h"

/* Keeps sums in range, whatever prices were typed in. */
#define MOST_MILLIONTHS 1e13

static sn_db_value millionths(const sn_receipt *receipt, const char *basis, const char *key)
{
    const json_t *figures = json_object_get(json_object_get(receipt, "cost"), basis);
    double value = json_number_value(json_object_get(figures, key)) * 1e6;
    return SN_DB_INT((int64_t)SN_MAX(SN_MIN(value, MOST_MILLIONTHS), -MOST_MILLIONTHS));
}

#define ADD(column) ", " column " = sinter_run_totals." column " + excluded." column

sn_status sn_run_totals_add(sn_state *state, const char *source, const sn_receipt *receipt,
                            int64_t now_ms, sn_error *err)
{
    static const char sql[] =
        "INSERT INTO sinter_run_totals VALUES ($1, $2, $3, 1, $4, $5, $6, $7, $8, $9, $10, $11, "
        "$12)"
        " ON CONFLICT (day, source, operation) DO UPDATE SET runs = sinter_run_totals.runs + 1"
        /* clang-format off */
        ADD("done") ADD("failed") ADD("elapsed_ms") ADD("read_bytes") ADD("fewer_files")
        ADD("freed_bytes") ADD("cost") ADD("measured_saving") ADD("projected_saving");
    /* clang-format on */
    sn_effort work = sn_effort_of_receipt(receipt);
    bool is_done = sn_str_equal(sn_json_string(receipt, "status", NULL), "done");
    sn_status status =
        sn_db_execute(state->db,
                      SN_SQL(sql, SN_DB_INT(now_ms / SN_DAY_MS), SN_DB_TEXT(source),
                             SN_DB_TEXT(sn_json_string(receipt, "operation", "")),
                             SN_DB_INT(is_done), SN_DB_INT(sn_receipt_failed(receipt)),
                             SN_DB_INT(sn_json_int(receipt, "elapsed_ms", 0)),
                             SN_DB_INT(work.read.bytes), SN_DB_INT(work.fewer_files),
                             SN_DB_INT(work.freed_bytes), millionths(receipt, "measured", "cost"),
                             millionths(receipt, "measured", "monthly_saving"),
                             millionths(receipt, "projected", "monthly_saving")),
                      NULL, err);
    return sn_context(err, status, "adding up receipts");
}

sn_status sn_run_totals_list(sn_state *state, const char *source, int64_t since_ms,
                             sn_totals_grouping grouping, json_t *out, sn_error *err)
{
    bool by_day = grouping == SN_TOTALS_BY_DAY;
    const char *key = by_day ? "day" : "operation";
    const sn_row_column columns[] = {
        {key, key, by_day ? SN_AS_DAY : SN_AS_TEXT},
        {"runs", "sum(runs)", SN_AS_INT},
        {"done", "sum(done)", SN_AS_INT},
        {"failed", "sum(failed)", SN_AS_INT},
        {"elapsed_ms", "sum(elapsed_ms)", SN_AS_INT},
        {"read_bytes", "sum(read_bytes)", SN_AS_INT},
        {"fewer_files", "sum(fewer_files)", SN_AS_INT},
        {"freed_bytes", "sum(freed_bytes)", SN_AS_INT},
        {"cost", "sum(cost) / 1000000.0", SN_AS_REAL},
        {"measured_monthly_saving", "sum(measured_saving) / 1000000.0", SN_AS_REAL},
        {"projected_monthly_saving", "sum(projected_saving) / 1000000.0", SN_AS_REAL},
        {0},
    };
    sn_rows rows = {.from = "sinter_run_totals", .group_by = key};
    sn_rows_where_int(&rows, "day >=", since_ms / SN_DAY_MS);
    sn_rows_where(&rows, "source =", source);
    sn_status status = sn_rows_select(state, &rows, columns, key, INT32_MAX, 0, out, err);
    sn_rows_clear(&rows);
    return status;
}
