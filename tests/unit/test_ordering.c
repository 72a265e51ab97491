#include "iceberg/overlap.h"

#include "base/random.h"
#include "support/check.h"
#include "support/sample_table.h"

#define KEY_COUNT 1000000000
#define MAX_FILES 4096

static sn_metadata *table;
static sn_arena arena;

static int set_up(void **state)
{
    (void)state;
    table = sample_metadata(2, "[]");
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    sn_arena_clear(&arena);
    sn_metadata_free(table);
    return 0;
}

static sn_ordering parse(const char *text)
{
    sn_error err;
    sn_ordering ordering;
    assert_ok(sn_ordering_parse_any(&arena, table->schema, text, &ordering, &err));
    return ordering;
}

static void each_engines_spelling_is_read(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"sort( ID asc,name desc nulls first )", "sort(id, name DESC NULLS FIRST)"},
        {"sort(\"id\":desc, `name`:asc:nulls-last)", "sort(id DESC, name NULLS LAST)"},
        {"sort(bucket(16, id), bucket(name, 8), truncate[2](name))",
         "sort(bucket(16, id), bucket(8, name), truncate(2, name))"},
        {"SORT(days(ts) DESC NULLS LAST, ts)", "sort(day(ts) DESC, ts)"},
        {"hilbert(price, hour(ts))", "hilbert(price, hour(ts))"},
        {"zorder(score)", "sort(score)"},
        {"none", "none"},
    };
    for (size_t i = 0; i < SN_COUNT_OF(cases); i++) {
        sn_ordering ordering = parse(cases[i][0]);
        sn_text text = {0};
        sn_ordering_format(&ordering, table->schema, &text);
        assert_string_equal(sn_text_str(&text), cases[i][1]);
        sn_text_clear(&text);
    }
}

static void mistakes_are_explained(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"sort(nane)", "did you mean 'name'"},
        {"sort(id,)", "expected a column"},
        {"sort(id, id DESC)", "named twice"},
        {"sort(day(id))", "day does not apply to its type, long"},
        {"sort(bucket(id))", "a comma and a number"},
        {"sort(bucket(0, id))", "a number from 1"},
        {"sort(lower(name))", "no transform 'lower'"},
        {"sort(id NULLS)", "FIRST or LAST"},
        {"zorder(id DESC, name)", "no direction"},
        {"zorder(id, name, ts, price, score, flag, blob, day(ts), hour(ts))", "more than 8"},
        {"id, name", "expected sort(...)"},
    };
    sn_error err;
    sn_ordering ordering;
    for (size_t i = 0; i < SN_COUNT_OF(cases); i++)
        assert_fails(sn_ordering_parse_any(&arena, table->schema, cases[i][0], &ordering, &err),
                     SN_INVALID, cases[i][1]);
}

static const char *tagged_path(const sn_ordering *ordering, uint64_t run)
{
    sn_text tag = {0};
    sn_ordering_tag(ordering, run, &tag);
    const char *path = sn_arena_strf(&arena, "mem://db/t/data/x-%s.parquet", sn_text_str(&tag));
    sn_text_clear(&tag);
    return path;
}

static bool tag_satisfies(const char *has, const char *wanted)
{
    sn_ordering written = parse(has), asked = parse(wanted);
    bool in_order;
    assert_int_equal(sn_ordering_read_tag(tagged_path(&written, 77), &asked, &in_order), 77);
    assert_int_equal(in_order, sn_ordering_satisfies(&written, &asked));
    return in_order;
}

static void a_tag_vouches_for_its_ordering_and_the_leading_parts(void **state)
{
    (void)state;
    assert_true(tag_satisfies("sort(id, name)", "sort(id)"));
    assert_true(tag_satisfies("zorder(id, name)", "zorder(id, name)"));
    assert_false(tag_satisfies("sort(id)", "sort(id, name)"));
    assert_false(tag_satisfies("sort(id)", "sort(id NULLS LAST)"));
    assert_false(tag_satisfies("zorder(id, name)", "hilbert(id, name)"));
    assert_false(tag_satisfies("zorder(id, name, ts)", "zorder(id, name)"));

    /* Tags are stored: if this changes, every sorted table is rewritten. */
    sn_ordering ordering = parse("sort(bucket(4, id) DESC, day(ts))");
    assert_string_equal(tagged_path(&ordering, 5),
                        "mem://db/t/data/x-ord65dcbec98eb36ff8r000000000005.parquet");
}

/* A partition whose rows take a byte each, and are spread evenly between a file's bounds. */
typedef struct partition {
    sn_overlap_rules rules;
    sn_overlap_file files[MAX_FILES];
    int64_t lower[MAX_FILES], upper[MAX_FILES];
    size_t count;
    uint64_t last_run;
    int64_t rewritten_bytes;
} partition;

static partition *partition_new(const char *ordering, int64_t target_bytes)
{
    partition *self = SN_ARENA_NEW(&arena, partition, 1);
    self->rules =
        (sn_overlap_rules){table, parse(ordering), target_bytes, target_bytes / 4 * 3, 5, 0};
    return self;
}

static sn_slice bound(int64_t key)
{
    return sn_arena_copy(&arena, sn_slice_of(&key, sizeof key));
}

static sn_overlap_file *add(partition *self, int64_t lower, int64_t upper, int64_t rows,
                            uint64_t run)
{
    sn_column_metrics id = {
        .field_id = 1, .lower_bound = bound(lower), .upper_bound = bound(upper)};
    sn_data_file file = {.path = run ? tagged_path(&self->rules.ordering, run) : "x.parquet",
                         .record_count = rows,
                         .size_bytes = rows,
                         .columns = &id,
                         .column_count = 1};
    assert_true(self->count < MAX_FILES);
    self->lower[self->count] = lower;
    self->upper[self->count] = upper;
    self->files[self->count] = sn_overlap_describe(&arena, &self->rules, &file);
    return &self->files[self->count++];
}

static void add_run(partition *self, int64_t lower, int64_t upper, int64_t rows)
{
    int64_t target = self->rules.target_bytes;
    self->last_run++;
    for (int64_t done = 0, next; done < rows; done = next) {
        next = rows - done < target + target / 10 ? rows : done + target;
        add(self, lower + (upper - lower) * done / rows, lower + (upper - lower) * next / rows,
            next - done, self->last_run);
    }
}

static bool compact_once(partition *self)
{
    sn_overlap_work work = sn_overlap_plan(&self->rules, self->files, self->count);
    size_t old_count = self->count, kept = 0;
    for (uint32_t group = 0; group < work.group_count; group++) {
        int64_t lower = INT64_MAX, upper = INT64_MIN, rows = 0;
        for (size_t i = 0; i < old_count; i++) {
            if (self->files[i].cause && self->files[i].group == group) {
                lower = SN_MIN(lower, self->lower[i]);
                upper = SN_MAX(upper, self->upper[i]);
                rows += self->files[i].record_count;
            }
        }
        add_run(self, lower, upper, rows);
    }
    for (size_t i = 0; i < self->count; i++) {
        self->files[kept] = self->files[i];
        self->lower[kept] = self->lower[i];
        self->upper[kept] = self->upper[i];
        kept += !self->files[i].cause;
    }
    self->count = kept;
    self->rewritten_bytes += work.size_bytes;
    return work.group_count > 0;
}

static void compact(partition *self)
{
    for (int pass = 0; compact_once(self); pass++)
        assert_true(pass < 6);
}

static int64_t depth(const partition *self)
{
    return sn_overlap_measure(&self->rules, self->files, self->count).max;
}

static void equal_boundaries_are_no_overlap(void **state)
{
    (void)state;
    partition *self = partition_new("sort(id)", 100);
    add(self, 0, 5, 100, 0);
    add(self, 5, 5, 100, 0);
    add(self, 5, 5, 100, 0);
    add(self, 5, 9, 100, 0);
    assert_int_equal(depth(self), 1);
    assert_false(compact_once(self));
    add(self, 7, 7, 100, 0);
    assert_int_equal(depth(self), 2);
    compact(self);
    assert_int_equal(self->rewritten_bytes, 200);
}

static void groups_leave_the_files_between_them_alone(void **state)
{
    (void)state;
    partition *self = partition_new("sort(id)", 100);
    add_run(self, 0, 1000, 1000);
    add(self, 110, 190, 100, 0);
    add(self, 710, 890, 200, 0);
    compact(self);
    assert_int_equal(self->rewritten_bytes, 200 + 400);
    assert_int_equal(depth(self), 1);
}

static void a_trickle_does_not_rewrite_files_that_another_engine_sorted(void **state)
{
    (void)state;
    partition *self = partition_new("sort(id)", 100);
    for (int64_t i = 0; i < 50; i++)
        add(self, 10 * i, 10 * i + 9, 100, 0);
    add(self, 0, 499, 150, 0)->state = SN_ORDER_OTHER;
    compact(self);
    assert_int_equal(self->rewritten_bytes, 150);
    assert_int_equal(depth(self), 2);
}

static void a_forced_file_does_not_make_its_run_overlap_itself(void **state)
{
    (void)state;
    for (uint64_t run = 1; run <= 2; run++) {
        partition *self = partition_new("sort(id)", 100);
        add(self, 0, 10, 100, 1);
        add(self, 5, 20, 100, run)->forced = true;
        assert_int_equal(sn_overlap_plan(&self->rules, self->files, self->count).file_count, 2);
        assert_int_equal(self->files[0].cause, run == 1 ? SN_CAUSE_FORCED : SN_CAUSE_OVERLAP);
    }
}

static void a_deep_pile_is_taken_at_once(void **state)
{
    (void)state;
    partition *self = partition_new("sort(id)", 100);
    for (int64_t i = 0; i < 500; i++)
        add(self, i, KEY_COUNT - i, 100, 0);
    assert_int_equal(depth(self), 500);
    compact_once(self);
    assert_int_equal(depth(self), 1);
}

static void a_partition_beyond_one_group_settles(void **state)
{
    (void)state;
    partition *self = partition_new("sort(id)", 100);
    self->rules.max_group_files = 64;
    for (int64_t i = 0; i < 1000; i++)
        add(self, i, KEY_COUNT - i, 30, 0);
    compact(self);
    assert_in_range(depth(self), 2, 10);
}

/* Appends are unsorted, so each is rewritten once as it arrives. */
static void check_appends(sn_rng *rng, const char *ordering, int64_t target_bytes, int64_t key_step,
                          int64_t key_width, uint64_t size_spread)
{
    partition *self = partition_new(ordering, target_bytes);
    int64_t appended_bytes = 0;
    for (int64_t i = 0; i < 100; i++) {
        int64_t rows = 1000 + (int64_t)(sn_rng_next(rng) % size_spread);
        add(self, i * key_step, i * key_step + key_width, rows, 0)->state = SN_ORDER_OTHER;
        appended_bytes += rows;
        compact(self);
        assert_in_range(depth(self), 1, 7);
    }
    assert_in_range(self->rewritten_bytes, appended_bytes, 5 * appended_bytes);
    assert_in_range(self->count, 1, 2 * appended_bytes / target_bytes + 16);
}

static void appends_are_rewritten_at_most_five_times(void **state)
{
    (void)state;
    sn_rng rng = {1};
    static const int64_t targets[] = {800, 4000, 20000, 100000000};
    static const uint64_t spreads[] = {1, 100, 5000};
    for (size_t i = 0; i < SN_COUNT_OF(targets); i++) {
        for (size_t j = 0; j < SN_COUNT_OF(spreads); j++) {
            check_appends(&rng, "sort(id)", targets[i], 0, KEY_COUNT, spreads[j]);
            check_appends(&rng, "sort(id)", targets[i], 1000, 999, spreads[j]);
            check_appends(&rng, "sort(id)", targets[i], 1000, 1500, spreads[j]);
            check_appends(&rng, "zorder(id, name)", targets[i], 0, KEY_COUNT, spreads[j]);
        }
    }
}

static void random_partitions_settle(void **state)
{
    (void)state;
    sn_rng rng = {test_seed()};
    for (int round = 0; round < 300; round++) {
        partition *self = partition_new("sort(id)", 1000);
        for (uint64_t left = sn_rng_next(&rng) % 60; left > 0; left--) {
            int64_t lower = (int64_t)(sn_rng_next(&rng) % KEY_COUNT);
            int64_t width = KEY_COUNT >> sn_rng_next(&rng) % 12;
            add(self, lower, lower + width, 1500 >> sn_rng_next(&rng) % 8, 0)->forced =
                sn_rng_next(&rng) % 10 == 0;
        }
        compact(self);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_engines_spelling_is_read),
        cmocka_unit_test(mistakes_are_explained),
        cmocka_unit_test(a_tag_vouches_for_its_ordering_and_the_leading_parts),
        cmocka_unit_test(equal_boundaries_are_no_overlap),
        cmocka_unit_test(groups_leave_the_files_between_them_alone),
        cmocka_unit_test(a_trickle_does_not_rewrite_files_that_another_engine_sorted),
        cmocka_unit_test(a_forced_file_does_not_make_its_run_overlap_itself),
        cmocka_unit_test(a_deep_pile_is_taken_at_once),
        cmocka_unit_test(a_partition_beyond_one_group_settles),
        cmocka_unit_test(appends_are_rewritten_at_most_five_times),
        cmocka_unit_test(random_partitions_settle),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
