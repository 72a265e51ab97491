#include "iceberg/filter.h"

#include "support/check.h"
#include "support/sample_table.h"

#define SPEC                                                               \
    "[{'source-id': 3, 'name': 'ts_day', 'transform': 'day'},"             \
    " {'source-id': 2, 'name': 'name_trunc', 'transform': 'truncate[3]'}," \
    " {'source-id': 1, 'name': 'id_bucket', 'transform': 'bucket[16]'},"   \
    " {'source-id': 5, 'name': 'score', 'transform': 'identity'},"         \
    " {'source-id': 6, 'name': 'flag', 'transform': 'identity'},"          \
    " {'source-id': 3, 'name': 'ts_month', 'transform': 'month'},"         \
    " {'source-id': 4, 'name': 'dropped', 'transform': 'void'}]"

#define JANUARY_31_2024 19753
#define JANUARY_2024 648
#define BUCKET_OF_34 3

static int load_table(void **state)
{
    *state = sample_metadata(2, SPEC);
    return 0;
}

static int free_table(void **state)
{
    sn_metadata_free(*state);
    return 0;
}

static bool matches(const sn_metadata *metadata, const char *text, const sn_data_file *file,
                    const sn_manifest_file *manifest)
{
    sn_error err;
    sn_filter *filter;
    assert_ok(sn_filter_parse(metadata, text, &filter, &err));
    bool result =
        file ? sn_filter_matches_file(filter, file) : sn_filter_matches_manifest(filter, manifest);
    sn_filter_free(filter);
    return result;
}

/* Each case is a predicate after '+' if it must match, or '-' if it must not. */
static void check_cases(const sn_metadata *metadata, const char *const *cases,
                        const sn_data_file *file, const sn_manifest_file *manifest)
{
    for (; *cases; cases++) {
        if (matches(metadata, *cases + 1, file, manifest) != (**cases == '+'))
            fail_msg("wrong answer for %s", *cases);
    }
}

static void a_partition_matches_if_any_of_its_rows_could(void **state)
{
    const sn_value tuple[7] = {sn_value_integer(JANUARY_31_2024),
                               sn_value_bytes(sn_slice_str("o'b")),
                               sn_value_integer(BUCKET_OF_34),
                               sn_value_real(-0.0),
                               {0},
                               sn_value_integer(JANUARY_2024)};
    static const char *const cases[] = {
        "+ts >= '2024-01-31'",
        "-ts < '2024-01-31'",
        "+ts <= TIMESTAMP '2024-01-31 00:00:00'",
        "-ts > \"2024-01-31T23:59:59.999999Z\"",
        "+ts = '2024-02-01 00:30:00+01:00'",
        "-DATE '2024-02-01' <= ts",
        "+TS between '2024-01-01' and '2024-01-31 01:00'",
        "-ts NOT BETWEEN '2024-01-01' AND '2024-02-01'",
        "+ts != '2024-01-31'",
        "+`ts_day` = '2024-01-31' AND \"ts_month\" IN ('2023-12', '2024-01')",
        "-ts_day <> DATE'2024-01-31' OR ts_month > 648",
        "+name = 'o''brien' AND name LIKE 'o\\'br%' AND name LIKE 'o%'",
        "-name LIKE 'p%' OR name NOT LIKE 'o%' OR name > 'p'",
        "+name NOT LIKE 'o''br%'",
        "+id IN (34L, 35) AND id > 1000 AND id_bucket = 3",
        "-id = 34 AND id_bucket <> 3",
        "-id IS NULL OR score IS NAN",
        "+score = 0 AND score >= 0.0 AND score IS NOT NaN",
        "+flag IS NULL",
        "-flag OR NOT flag OR flag != true",
        "+true OR false AND false",
        "-NOT (true OR false) OR NOT NOT false",
        NULL,
    };
    sn_data_file file = {.partition = tuple, .partition_count = SN_COUNT_OF(tuple)};
    check_cases(*state, cases, &file, NULL);

    file.spec_id = 1;
    assert_true(matches(*state, "ts < '2000-01-01'", &file, NULL));
}

static void a_manifest_is_skipped_only_when_its_summaries_rule_it_out(void **state)
{
    const int32_t days[] = {JANUARY_31_2024, JANUARY_31_2024 + 2};
    const float narrow_score = 1;
    const sn_field_summary summaries[] = {
        {false, {0}, sn_slice_of(&days[0], 4), sn_slice_of(&days[1], 4)},
        {true, {0}, sn_slice_str("abc"), sn_slice_str("abz")},
        {false, {0}, sn_slice_str("x"), sn_slice_str("x")},
        {false, sn_some(true), sn_slice_of(&narrow_score, 4), sn_slice_of(&narrow_score, 4)},
        {.contains_null = true},
    };
    static const char *const cases[] = {
        "+ts = '2024-02-01 12:00'",
        "-ts < '2024-01-31' OR ts >= '2024-02-03' OR ts IS NULL",
        "+ts_day != '2024-01-31'",
        "+name IS NULL AND name LIKE 'abd%'",
        "-name LIKE 'ac%' OR name NOT LIKE 'ab%'",
        "+id = 5 AND ts_month = '1999-01'",
        "+score > 2 AND score IS NAN AND score = 1",
        "-score < 1",
        "-flag IS NOT NULL",
        NULL,
    };
    sn_manifest_file manifest = {.partitions = summaries,
                                 .partition_count = SN_COUNT_OF(summaries)};
    check_cases(*state, cases, NULL, &manifest);
}

static void mistakes_are_explained(void **state)
{
    static const char *const cases[][2] = {
        {"price > 1", "not partitioned by column 'price'"},
        {"nope = 1", "it is partitioned by ts_day (day of ts)"},
        {"ts > 'yesterday'", "'yesterday' is not a value of type timestamptz"},
        {"name = 'open", "closing quote"},
        {"name = NULL", "use IS NULL"},
        {"name LIKE '%x'", "only a prefix"},
        {"id LIKE 'x%'", "needs a string"},
        {"day(ts) = 1", "functions such as day()"},
        {"id = 1 id = 2", "expected AND, OR or the end at \"id = 2\""},
        {"(id = 1", "expected ) at the end"},
        {"", "expected a column"},
    };
    sn_error err;
    sn_filter *filter;
    for (size_t i = 0; i < SN_COUNT_OF(cases); i++)
        assert_fails(sn_filter_parse(*state, cases[i][0], &filter, &err), SN_INVALID, cases[i][1]);

    char deep[100000] = {0};
    memset(deep, '(', sizeof deep - 1);
    assert_fails(sn_filter_parse(*state, deep, &filter, &err), SN_INVALID, "nested more than");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_partition_matches_if_any_of_its_rows_could),
        cmocka_unit_test(a_manifest_is_skipped_only_when_its_summaries_rule_it_out),
        cmocka_unit_test(mistakes_are_explained),
    };
    return cmocka_run_group_tests(tests, load_table, free_table);
}
