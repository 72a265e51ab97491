#include "base/random.h"
#include "iceberg/delete_index.h"
#include "support/check.h"

#define KEY_FIELD 7

static const sn_live_partition partitions[] = {
    {.index = 0, .spec_id = 0, .unpartitioned = true},
    {.index = 1, .spec_id = 1},
    {.index = 2, .spec_id = 1},
};

typedef struct world {
    sn_arena arena;
    sn_live_files files;
    sn_map opened;
} world;

static void clear_world(world *self)
{
    SN_VEC_CLEAR(&self->files.data);
    SN_VEC_CLEAR(&self->files.deletes);
    sn_map_clear(&self->opened);
    sn_arena_clear(&self->arena);
}

static sn_live_file *add_file(world *self, sn_file_content content, size_t partition,
                              int64_t sequence_number)
{
    sn_live_file_list *list = content == SN_CONTENT_DATA ? &self->files.data : &self->files.deletes;
    sn_live_file *file = SN_ARENA_NEW(&self->arena, sn_live_file, 1);
    file->path = sn_arena_strf(&self->arena, "%d-%zu", (int)content, list->count);
    file->content = (uint8_t)content;
    file->partition = &partitions[partition];
    file->sequence_number = sequence_number;
    if (content != SN_CONTENT_DATA)
        file->delete = SN_ARENA_NEW(&self->arena, sn_live_delete, 1);
    SN_VEC_PUSH(list, file);
    self->files.partition_count = SN_COUNT_OF(partitions);
    return file;
}

static void set_keys(world *self, sn_live_file *file, uint64_t lower, uint64_t upper, bool has_null)
{
    sn_key_range *range = SN_ARENA_NEW(&self->arena, sn_key_range, 1);
    *range = (sn_key_range){KEY_FIELD, has_null, {0, lower}, {0, upper}};
    file->key_ranges = range;
    file->key_range_count = 1;
}

static bool names(const world *self, const sn_live_file *delete, const sn_live_file *data)
{
    const sn_delete_targets *targets = sn_map_get(&self->opened, sn_slice_str(delete->path));
    const char *target = targets ? targets->items[0].path : delete->delete->target;
    return !target || strcmp(target, data->path) == 0;
}

/* The spec's rules, one pair at a time. */
static bool should_apply(const world *self, const sn_live_file *delete, const sn_live_file *data)
{
    bool same_partition = delete->partition == data->partition;
    if (delete->content == SN_CONTENT_EQUALITY_DELETES) {
        const sn_key_range *a = delete->key_ranges, *b = data->key_ranges;
        return data->sequence_number < delete->sequence_number &&
               (same_partition || delete->partition->unpartitioned) &&
               (!a || !b || (a->has_null && b->has_null) ||
                (a->lower.low <= b->upper.low && b->lower.low <= a->upper.low));
    }
    for (size_t i = 0; i < self->files.deletes.count; i++) {
        const sn_live_file *other = self->files.deletes.items[i];
        if (sn_live_file_is_vector(other) && names(self, other, data) &&
            !sn_live_file_is_vector(delete))
            return false;
    }
    return same_partition && data->sequence_number <= delete->sequence_number &&
           names(self, delete, data);
}

static uint64_t below(sn_rng *rng, uint64_t limit)
{
    return sn_rng_next(rng) % limit;
}

static void add_random_position_delete(world *self, sn_rng *rng)
{
    const sn_live_file *data = self->files.data.items[below(rng, self->files.data.count)];
    sn_live_file *file =
        add_file(self, SN_CONTENT_POSITION_DELETES, data->partition->index, (int64_t)below(rng, 8));
    uint64_t kind = below(rng, 4);
    if (kind == 0) {
        file->format = SN_FORMAT_PUFFIN;
        file->sequence_number += data->sequence_number;
    }
    if (kind <= 1)
        ((sn_live_delete *)file->delete)->target = data->path;
    if (kind == 2) {
        sn_delete_target *target = SN_ARENA_NEW(&self->arena, sn_delete_target, 1);
        sn_delete_targets *targets = SN_ARENA_NEW(&self->arena, sn_delete_targets, 1);
        target->path = data->path;
        *targets = (sn_delete_targets){target, 1};
        sn_map_put(&self->opened, sn_slice_str(file->path), NULL)->value = targets;
    }
}

static void fill_randomly(world *self, sn_rng *rng)
{
    for (uint64_t i = 0, count = 1 + below(rng, 60); i < count; i++) {
        sn_file_content content =
            i == 0 || below(rng, 3) == 0 ? SN_CONTENT_DATA : SN_CONTENT_EQUALITY_DELETES;
        sn_live_file *file = add_file(self, content, below(rng, 3), (int64_t)below(rng, 8));
        uint64_t lower = below(rng, 20);
        if (below(rng, 5))
            set_keys(self, file, lower, lower + below(rng, 4), below(rng, 5) == 0);
    }
    for (uint64_t i = below(rng, 20); i > 0; i--)
        add_random_position_delete(self, rng);
}

static size_t occurrences(const sn_live_file_list *list, const sn_live_file *file)
{
    size_t count = 0;
    for (size_t i = 0; i < list->count; i++)
        count += list->items[i] == file;
    return count;
}

static void check_query(const world *self, sn_delete_index *index, size_t first, size_t count)
{
    const sn_live_file *const *data = &self->files.data.items[first];
    sn_live_file_list used = {0}, unused = {0}, few = {0};
    sn_delete_index_find(index, data, count, SN_DELETES_ALL, SIZE_MAX, &used);
    sn_delete_index_find_unused(index, data, count, SN_DELETES_ALL, &unused);
    sn_delete_index_find(index, data, count, SN_DELETES_ALL, 2, &few);
    assert_int_equal(few.count, SN_MIN(used.count, 2));
    for (size_t i = 0; i < self->files.deletes.count; i++) {
        const sn_live_file *delete = self->files.deletes.items[i];
        bool expected = false;
        for (size_t j = 0; j < count; j++)
            expected |= should_apply(self, delete, data[j]);
        assert_int_equal(occurrences(&used, delete), expected);
        assert_int_equal(occurrences(&unused, delete), !expected);
    }
    SN_VEC_CLEAR(&used);
    SN_VEC_CLEAR(&unused);
    SN_VEC_CLEAR(&few);
}

static void index_agrees_with_the_rules_applied_pair_by_pair(void **state)
{
    (void)state;
    sn_rng rng = {test_seed()};
    for (int round = 0; round < 500; round++) {
        world random = {0};
        fill_randomly(&random, &rng);
        sn_delete_index *index = sn_delete_index_new(&random.files, &random.opened, NULL);
        for (size_t first = 0; first < random.files.data.count; first++)
            check_query(&random, index, first, 1 + below(&rng, random.files.data.count - first));
        sn_delete_index_free(index);
        clear_world(&random);
    }
}

/* Pair by pair, this would take ten billion comparisons. */
static void hundred_thousand_upserts_are_indexed_whether_or_not_their_keys_meet(void **state)
{
    (void)state;
    const size_t count = 100000;
    for (uint64_t step = 0; step <= 10; step += 10) {
        world upserts = {0};
        for (size_t i = 0; i < count; i++) {
            sn_live_file *data = add_file(&upserts, SN_CONTENT_DATA, 1, (int64_t)i);
            sn_live_file *delete = add_file(&upserts, SN_CONTENT_EQUALITY_DELETES, 1, (int64_t)i);
            set_keys(&upserts, data, i * step, i * step + 9, false);
            set_keys(&upserts, delete, i * step, i * step + 9, false);
        }
        sn_live_file_list unused = {0};
        sn_delete_index *index = sn_delete_index_new(&upserts.files, NULL, NULL);
        sn_delete_index_find_unused(index, upserts.files.data.items, count, SN_DELETES_ALL,
                                    &unused);
        assert_int_equal(unused.count, step ? count : 1);
        SN_VEC_CLEAR(&unused);
        sn_delete_index_free(index);
        clear_world(&upserts);
    }
}

static sn_key_range range_of(sn_type_kind kind, sn_slice lower, sn_slice upper, int64_t null_count)
{
    sn_field field = {.id = KEY_FIELD, .type.kind = kind};
    sn_column_metrics column = {.field_id = KEY_FIELD,
                                .null_count = sn_some(null_count),
                                .lower_bound = lower,
                                .upper_bound = upper};
    sn_data_file file = {.record_count = 10, .columns = &column, .column_count = 1};
    return sn_key_range_of(&field, &file);
}

static bool overlap(sn_key_range a, sn_key_range b)
{
    return sn_key_range_overlaps(&a, &b);
}

static void key_ranges_are_never_too_narrow(void **state)
{
    (void)state;
    static const int32_t narrow[] = {-5, 3};
    static const int64_t wide[] = {3, 4, INT64_MAX};
    const sn_slice none = {0};
    sn_key_range before_widening =
        range_of(SN_TYPE_LONG, sn_slice_of(&narrow[0], 4), sn_slice_of(&narrow[1], 4), 0);
    sn_key_range from_3 =
        range_of(SN_TYPE_LONG, sn_slice_of(&wide[0], 8), sn_slice_of(&wide[2], 8), 0);
    sn_key_range from_4 =
        range_of(SN_TYPE_LONG, sn_slice_of(&wide[1], 8), sn_slice_of(&wide[2], 8), 1);
    sn_key_range all_null = range_of(SN_TYPE_LONG, none, none, 10);
    assert_true(overlap(before_widening, from_3));
    assert_false(overlap(before_widening, from_4));
    assert_true(overlap(all_null, from_4));
    assert_false(overlap(all_null, from_3));
    assert_true(overlap(range_of(SN_TYPE_LONG, none, none, 0), from_3));
    assert_true(
        overlap(range_of(SN_TYPE_LONG, sn_slice_str("bad"), sn_slice_str("bad"), 0), from_3));

    sn_slice first = sn_slice_str("a prefix longer than 16 bytes: 1");
    sn_slice second = sn_slice_str("a prefix longer than 16 bytes: 2");
    sn_slice accented = sn_slice_str("\xc3\xa9");
    sn_key_range text = range_of(SN_TYPE_STRING, first, first, 0);
    assert_true(overlap(text, range_of(SN_TYPE_STRING, second, second, 0)));
    assert_true(overlap(text, range_of(SN_TYPE_STRING, sn_slice_str(""), accented, 0)));
    assert_false(overlap(text, range_of(SN_TYPE_STRING, sn_slice_str("b"), accented, 0)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(index_agrees_with_the_rules_applied_pair_by_pair),
        cmocka_unit_test(hundred_thousand_upserts_are_indexed_whether_or_not_their_keys_meet),
        cmocka_unit_test(key_ranges_are_never_too_narrow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
