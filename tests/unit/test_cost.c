#include "base/units.h"
#include "scan/cost.h"
#include "state/runs.h"
#include "support/check.h"
#include "support/store.h"

static const sn_env env = {.threads = 1};
static const sn_prices prices = {"EUR", .storage_gb_month = 2, .get_per_1000 = 1,
                                 .compute_hour = 3600, .assumed_reads_per_day = 10};

static sn_receipt *compaction(const char *engine, int64_t files, int64_t bytes, int64_t elapsed_ms)
{
    sn_receipt *receipt = sn_receipt_new("compact", "db.t", false, 1);
    sn_json_set_text(receipt, "engine", engine);
    sn_json_set_int(receipt, "rewritten_data_files", files);
    sn_json_set_int(receipt, "rewritten_bytes", bytes);
    sn_json_set_int(receipt, "rewritten_records", 1000);
    sn_json_set_int(receipt, "added_data_files", 1);
    sn_json_set_int(receipt, "added_bytes", bytes / 2);
    sn_json_set_int(receipt, "added_records", 1000);
    sn_receipt_mark_work(receipt);
    sn_receipt_finish(receipt, SN_OK, NULL, elapsed_ms);
    return receipt;
}

static void record(sn_state *store, sn_receipt *receipt)
{
    static int64_t count;
    sn_error err;
    sn_lock *alive;
    sn_json_set_text(receipt, "run", sn_format_count(++count).text);
    assert_ok(sn_runs_begin(store, "lake", receipt, count, &alive, &err));
    assert_ok(sn_runs_update(store, receipt, &err));
    sn_lock_release(alive);
    json_decref(receipt);
}

static sn_estimate estimate(sn_state *store, const char *engine, int64_t files, int64_t bytes)
{
    sn_error err;
    sn_calibration *calibration;
    sn_effort work = {SN_OPERATION_COMPACT, .read = {files, bytes}, .written = {1, bytes}};
    assert_ok(sn_calibration_load(store, "lake", &calibration, &err));
    sn_estimate result = sn_cost_estimate(&prices, calibration, engine, &work, 0);
    sn_calibration_free(calibration);
    return result;
}

static void short_runs_teach_the_overhead_and_long_ones_the_rate(void **where)
{
    sn_error err;
    sn_state *store;
    assert_ok(sn_state_open(&env, *where, &store, &err));
    sn_estimate large = estimate(store, NULL, 100, 100 * SN_GIB);
    sn_estimate on_trino = estimate(store, "trino", 100, 100 * SN_GIB);

    for (int i = 0; i < 5; i++)
        record(store, compaction("native", 5, SN_KIB, i ? 3000 : 900000));
    assert_in_range(estimate(store, NULL, 5, SN_KIB).duration_ms, 2990, 3010);
    sn_estimate after_short = estimate(store, NULL, 100, 100 * SN_GIB);
    assert_in_range(after_short.duration_ms, large.duration_ms, large.duration_ms + 3000);
    assert_in_range(after_short.freed_bytes, 1, 5 * SN_KIB);

    record(store, compaction("native", 100, 100 * SN_GIB, 103000));
    sn_estimate twice = estimate(store, NULL, 200, 200 * SN_GIB);
    assert_in_range(twice.duration_ms, 202000, 204000);
    assert_in_range(twice.cost, 202 + 13, 204 + 13); /* With 13,000 requests. */
    assert_in_range(twice.freed_bytes / SN_MIB, 50 * 1024 - 1, 50 * 1024 + 1);
    assert_int_equal(twice.receipts, 6);
    assert_int_equal(estimate(store, "trino", 100, 100 * SN_GIB).duration_ms, on_trino.duration_ms);

    /* Many newer native runs do not hide another engine's. */
    record(store, compaction("trino", 5, SN_KIB, 9000));
    for (int i = 0; i < 30; i++)
        record(store, compaction("native", 5, SN_KIB, 3000));
    assert_int_equal(estimate(store, NULL, 5, SN_KIB).receipts, 25);
    assert_int_equal(estimate(store, "trino", 5, SN_KIB).receipts, 1);
    sn_state_close(store);
}

static float number_in(const json_t *cost, const char *side, const char *key)
{
    return (float)json_number_value(json_object_get(json_object_get(cost, side), key));
}

static void a_receipt_sets_measured_against_projected(void **state)
{
    (void)state;
    sn_effort work = {SN_OPERATION_COMPACT, .fewer_files = 100};
    sn_estimate expected = sn_cost_estimate(&prices, NULL, NULL, &work, SN_READS_UNKNOWN);
    json_t *projected = sn_estimate_to_json(&expected);
    sn_receipt *receipt = compaction("native", 51, 4 * SN_GIB, 7000);
    sn_cost_settle(&prices, projected, receipt);

    /* 300 reads a month, two requests a file, and 2 GiB freed. */
    const json_t *cost = json_object_get(receipt, "cost");
    assert_float_equal(number_in(cost, "projected", "monthly_saving"), 60, 1e-3F);
    assert_float_equal(number_in(cost, "measured", "monthly_saving"), 30 + 4, 1e-3F);
    assert_float_equal(number_in(cost, "measured", "cost"), 7.307F, 1e-3F);
    json_decref(projected);
    json_decref(receipt);
}

static void grades_change_at_their_limits(void **state)
{
    (void)state;
    static const int scores[] = {100, 90, 89, 75, 74, 60, 59, 40, 39, 0};
    for (size_t i = 0; i < SN_COUNT_OF(scores); i++)
        assert_int_equal(sn_health_grade(scores[i]), "AABBCCDDFF"[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(short_runs_teach_the_overhead_and_long_ones_the_rate,
                                        store_setup, store_teardown),
        cmocka_unit_test(a_receipt_sets_measured_against_projected),
        cmocka_unit_test(grades_change_at_their_limits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
