#include "base/buffer.h"
#include "base/clock.h"
#include "base/folders.h"
#include "base/json.h"
#include "base/map.h"
#include "base/parallel.h"
#include "base/spill.h"
#include "base/suggest.h"
#include "base/text.h"
#include "base/units.h"
#include "support/check.h"

#include <stdio.h>
#include <time.h>

static void sizes_read_as_people_type_them(void **state)
{
    (void)state;
    const struct {
        const char *text;
        int64_t bytes;
    } cases[] = {{"1048576", SN_MIB},    {"512MiB", 512 * SN_MIB}, {"512 MB", 512000000},
                 {"1.5 gib", 3 << 29},   {" 64m ", 64 * SN_MIB},   {".5k", 512},
                 {"2TB", 2000000000000}, {"10 bytes", 10}};
    sn_error err;
    int64_t bytes;
    for (size_t i = 0; i < SN_COUNT_OF(cases); i++) {
        assert_ok(sn_parse_size(cases[i].text, &bytes, &err));
        assert_int_equal(bytes, cases[i].bytes);
    }
    const char *const wrong[] = {"", "MB", "-1", "1,5GB", "12 parsecs", "1MB2", "99999999999TB"};
    for (size_t i = 0; i < SN_COUNT_OF(wrong); i++)
        assert_fails(sn_parse_size(wrong[i], &bytes, &err), SN_INVALID, "is not a size");
}

static void durations_need_a_unit(void **state)
{
    (void)state;
    const struct {
        const char *text;
        int64_t ms;
    } cases[] = {
        {"7d", 7 * SN_DAY_MS},        {"36 hours", 36 * SN_HOUR_MS}, {"1s", 1000},  {"0", 0},
        {"1h30m", 90 * SN_MINUTE_MS}, {"1.5D", 36 * SN_HOUR_MS},     {"250ms", 250}};
    sn_error err;
    int64_t ms;
    for (size_t i = 0; i < SN_COUNT_OF(cases); i++) {
        assert_ok(sn_parse_duration(cases[i].text, &ms, &err));
        assert_int_equal(ms, cases[i].ms);
    }
    const char *const wrong[] = {"", "7", "-1d", "3 months", "1h 30", "0 parsecs"};
    for (size_t i = 0; i < SN_COUNT_OF(wrong); i++)
        assert_fails(sn_parse_duration(wrong[i], &ms, &err), SN_INVALID, "is not a duration");
    assert_fails(sn_parse_duration("84M", &ms, &err), SN_INVALID, "months or minutes");
    assert_ok(sn_parse_duration("1H30M", &ms, &err));
}

static void figures_are_formatted_for_people(void **state)
{
    (void)state;
    const struct {
        sn_formatted actual;
        const char *expected;
    } cases[] = {{sn_format_count(-1234567), "-1,234,567"},
                 {sn_format_count(-123), "-123"},
                 {sn_format_size(1023), "1023 B"},
                 {sn_format_size(3 * SN_MIB / 2), "1.5 MiB"},
                 {sn_format_duration(2500), "2.5 s"},
                 {sn_format_duration(7 * SN_DAY_MS), "7 d"},
                 {sn_format_time(951782400000), "2000-02-29T00:00:00Z"}};
    for (size_t i = 0; i < SN_COUNT_OF(cases); i++)
        assert_string_equal(cases[i].actual.text, cases[i].expected);
}

static void dates_agree_with_the_c_library(void **state)
{
    (void)state;
    for (int64_t days = -900000; days < 900000; days += 3) {
        time_t seconds = days * 86400;
        struct tm expected;
        gmtime_r(&seconds, &expected);
        sn_date date = sn_date_from_days(days);
        assert_int_equal(date.year, expected.tm_year + 1900);
        assert_int_equal(date.month, expected.tm_mon + 1);
        assert_int_equal(date.day, expected.tm_mday);
        assert_int_equal(sn_date_to_days(date), days);
    }
}

static void a_map_keeps_insertion_order_and_returns_its_memory(void **state)
{
    (void)state;
    sn_budget budget;
    sn_budget_init(&budget, 1 << 30);
    sn_map map = {.arena.budget = &budget};
    for (int64_t i = 0; i < 30000; i++) {
        bool added;
        int64_t key = i % 10000;
        sn_map_put(&map, sn_slice_of(&key, sizeof key), &added)->number += i;
        assert_int_equal(added, i < 10000);
    }
    assert_int_equal(map.count, 10000);
    for (size_t i = 0; i < map.count; i++)
        assert_int_equal(map.entries[i].number, 3 * i + 30000);
    assert_null(sn_map_find(&map, sn_slice_str("absent")));
    assert_true(sn_budget_available(&budget) < 1 << 30);
    sn_map_clear(&map);
    assert_int_equal(sn_budget_available(&budget), 1 << 30);
}

static void memory_beyond_the_budget_is_refused(void **state)
{
    (void)state;
    sn_error err;
    sn_budget budget;
    sn_budget_init(&budget, 10000);
    sn_buffer buffer = {.budget = &budget};
    assert_ok(sn_buffer_resize(&buffer, 9000, 1, &err));
    assert_fails(sn_buffer_reserve(&buffer, 2000, &err), SN_OVER_BUDGET, "--memory-limit");
    assert_fails(sn_buffer_resize(&buffer, SIZE_MAX / 2, 4, &err), SN_OVER_BUDGET, "too large");

    sn_arena arena = {.budget = &budget};
    assert_ok(sn_arena_check(&arena, 0, 0, &err));
    assert_non_null(sn_arena_alloc(&arena, 5000, 1));
    assert_fails(sn_arena_check(&arena, 0, 0, &err), SN_OVER_BUDGET, "--memory-limit");
    sn_arena_clear(&arena);
    sn_buffer_clear(&buffer);
    assert_int_equal(sn_budget_available(&budget), 10000);
}

static sn_status fail_on_seventh(void *context, size_t item, size_t worker, sn_error *err)
{
    (void)worker;
    atomic_fetch_add((atomic_size_t *)context, 1);
    return item == 7 ? sn_fail(err, SN_IO, "item seven") : SN_OK;
}

static void a_parallel_loop_stops_at_a_failure_or_cancellation(void **state)
{
    (void)state;
    sn_error err;
    atomic_size_t calls = 0;
    atomic_bool cancelled = false;
    sn_env env = {.threads = 1, .cancelled = &cancelled};
    assert_ok(sn_parallel_for(&env, 4, 7, fail_on_seventh, &calls, &err));
    assert_int_equal(calls, 7);
    assert_fails(sn_parallel_for(&env, 1, 99, fail_on_seventh, &calls, &err), SN_IO, "item seven");
    assert_int_equal(calls, 15);
    cancelled = true;
    assert_fails(sn_parallel_for(&env, 4, 7, fail_on_seventh, &calls, &err), SN_CANCELLED, NULL);
    assert_int_equal(calls, 15);
}

static void long_context_never_hides_the_cause(void **state)
{
    (void)state;
    sn_error err;
    sn_status status = sn_fail(&err, SN_IO, "the cause");
    assert_fails(sn_context(&err, status, "%2000s", "path"), SN_IO, ": the cause");
}

static void json_errors_quote_no_text(void **state)
{
    (void)state;
    sn_error err;
    json_t *json;
    assert_fails(sn_json_parse(sn_slice_str("{\"token\": hunter}"), &json, &err), SN_CORRUPT,
                 "line 1");
    assert_null(strstr(err.message, "hunter"));

    json = sn_json_text("a\xff\xed\xa0\x80z");
    assert_string_equal(json_string_value(json), "a\uFFFD\uFFFD\uFFFD\uFFFDz");
    json_decref(json);
}

static void text_is_encoded(void **state)
{
    (void)state;
    sn_text text = {0};
    sn_text_base64(&text, sn_slice_str("fooba"));
    sn_text_percent_encode(&text, sn_slice_str(" a/@\xc3\xa9"), "/");
    sn_text_hex(&text, sn_slice_str("\x01\xfe"));
    assert_string_equal(sn_text_str(&text), "Zm9vYmE=%20a/%40%C3%A901fe");
    sn_text_clear(&text);
}

static void only_a_close_name_is_suggested(void **state)
{
    (void)state;
    sn_suggestion typo = {.typed = sn_slice_str("comapct")}, far = {.typed = sn_slice_str("zebra")};
    const char *const names[] = {"connect", "compact", "runs"};
    for (size_t i = 0; i < SN_COUNT_OF(names); i++) {
        sn_suggestion_offer(&typo, names[i]);
        sn_suggestion_offer(&far, names[i]);
    }
    assert_string_equal(typo.best, "compact");
    assert_null(far.best);
}

static void a_spill_file_has_no_name(void **state)
{
    sn_error err;
    sn_spill *spill;
    int64_t offset;
    char bytes[4] = "";
    char *folder = sn_strf("%s/a/b", (char *)*state);
    sn_env env = {.threads = 1, .spill_dir = folder};
    assert_fails(sn_spill_open(&env, &spill, &err), SN_IO, "--spill-dir");
    assert_ok(sn_make_folders(folder, 0700, &err));
    assert_ok(sn_spill_open(&env, &spill, &err));
    assert_ok(sn_spill_append(spill, sn_slice_str("one"), &offset, &err));
    assert_ok(sn_spill_append(spill, sn_slice_str("two"), &offset, &err));
    assert_ok(sn_spill_read(spill, offset, 3, bytes, &err));
    assert_string_equal(bytes, "two");
    assert_int_equal(remove(folder), 0); /* Only an empty folder can be removed. */
    sn_spill_close(spill);
    free(folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_read_as_people_type_them),
        cmocka_unit_test(durations_need_a_unit),
        cmocka_unit_test(figures_are_formatted_for_people),
        cmocka_unit_test(dates_agree_with_the_c_library),
        cmocka_unit_test(a_map_keeps_insertion_order_and_returns_its_memory),
        cmocka_unit_test(memory_beyond_the_budget_is_refused),
        cmocka_unit_test(a_parallel_loop_stops_at_a_failure_or_cancellation),
        cmocka_unit_test(long_context_never_hides_the_cause),
        cmocka_unit_test(json_errors_quote_no_text),
        cmocka_unit_test(text_is_encoded),
        cmocka_unit_test(only_a_close_name_is_suggested),
        cmocka_unit_test_setup_teardown(a_spill_file_has_no_name, scratch_setup, scratch_teardown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
