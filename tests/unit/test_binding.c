/* What only shows from inside, or what no other writer can set up. The rest is in tests/interop. */
#include "rewrite/bound_reader.h"
#include "support/check.h"
#include "support/sample_file.h"

#include <inttypes.h>

#define STRUCT_OF_X \
    "{'id': 1, 'name': 's', 'type': {'fields': [{'id': 2, 'name': 'x', 'type': 'long'}]}}"
#define ONLY(type) "{'id': 1, 'name': 'x', 'type': '" type "'}"

static sn_bound_file bind(sn_binder *binder, const sample_file *sample)
{
    sn_error err;
    sn_bound_file bound;
    sn_file_origin origin = {.file = &sample->file, .sequence_number = 9};
    assert_ok(sn_binder_bind(binder, &sample->footer, origin, &bound, &err));
    return bound;
}

static void describe(const sn_pq_leaf *leaf, const sn_pq_batch *batch, sn_text *out)
{
    for (size_t i = 0, value = 0; i < batch->entry_count; i++) {
        sn_text_puts(out, out->size ? " " : "");
        if (batch->def && batch->def[i] < leaf->max_def)
            sn_text_printf(out, "null@%d", batch->def[i]);
        else
            sn_text_printf(out, "%" PRId64,
                           (int64_t)sn_load_u64(sn_pq_batch_value(leaf, batch, value++).data));
    }
}

/* Reads a leaf of longs in both modes. A null is shown with its definition level. */
static void assert_reads(const sn_layout *layout, const sample_file *sample, size_t leaf,
                         int64_t skipped_rows, const char *expected)
{
    sn_error err;
    sn_binder *binder = sn_binder_new(layout, NULL, INT32_MAX, NULL);
    sn_bound_file bound = bind(binder, sample);
    sn_compressor *compressor = sn_compressor_new();
    sn_bound_reader *reader = sn_bound_reader_new(compressor, NULL);
    for (sn_pq_read_mode mode = SN_PQ_READ_VALUES; mode <= SN_PQ_READ_INDICES; mode++) {
        sn_text text = {0};
        sn_pq_batch batch;
        sn_chunk_source source = {.bytes = sample->bytes};
        assert_ok(sn_bound_reader_begin(reader, &bound, source, 0, leaf, mode, &err));
        assert_ok(sn_bound_reader_skip(reader, skipped_rows, &err));
        do {
            assert_ok(sn_bound_reader_next(reader, 2, &batch, &err));
            describe(&layout->schema.leaves[leaf], &batch, &text);
        } while (batch.row_count);
        assert_string_equal(sn_text_str(&text), expected);
        sn_text_clear(&text);
    }
    sn_bound_reader_free(reader);
    sn_compressor_free(compressor);
    sn_binder_free(binder);
}

/* s: null, {x: null}, {x: 7} */
static sample_file *write_struct(samples *s)
{
    sn_pq_batch x = sample_longs(s, NULL, "012", LONGS(7));
    return sample_write(s, sample_layout(s, STRUCT_OF_X), &x);
}

static void unchanged_bytes_may_be_spliced_whatever_the_name_or_place(void **state)
{
    samples *s = *state;
    const sn_layout *old =
        sample_layout(s, "{'id': 1, 'name': 'a', 'type': 'decimal(5, 2)'},"
                         "{'id': 2, 'name': 'b', 'type': 'decimal(5, 2)'},"
                         "{'id': 3, 'name': 'c', 'type': 'int'},"
                         "{'id': 4, 'name': 'd', 'type': 'int', 'required': true}");
    const sn_layout *layout = sample_layout(s, "{'id': 3, 'name': 'a', 'type': 'int'},"
                                               "{'id': 1, 'name': 'c', 'type': 'decimal(9, 2)'},"
                                               "{'id': 2, 'name': 'b', 'type': 'decimal(10, 2)'},"
                                               "{'id': 4, 'name': 'd', 'type': 'int'},"
                                               "{'id': 5, 'name': 'e', 'type': 'int'}");
    sn_pq_batch one = sn_pq_batch_of(&(int32_t){1}, 1), columns[] = {one, one, one, one};
    sn_binder *binder = sn_binder_new(layout, NULL, 5, NULL);
    sn_bound_file first = bind(binder, sample_write(s, old, columns));

    const size_t expected[] = {2, 0, SN_NO_LEAF, SN_NO_LEAF, SN_NO_LEAF};
    for (size_t leaf = 0; leaf < SN_COUNT_OF(expected); leaf++)
        assert_int_equal(sn_bound_identical_leaf(&first, 0, leaf), expected[leaf]);
    assert_ptr_equal(bind(binder, sample_write(s, old, columns)).leaves, first.leaves);
    sn_binder_free(binder);
}

static void a_structs_default_applies_its_fields_defaults(void **state)
{
    samples *s = *state;
    const sn_layout *layout = sample_layout(
        s, "{'id': 1, 'name': 's', 'type': {'fields': ["
           "  {'id': 3, 'name': 'with', 'initial-default': {}, 'type': {'fields': ["
           "    {'id': 4, 'name': 'y', 'type': 'long', 'initial-default': 5, 'write-default': 6},"
           "    {'id': 5, 'name': 'z', 'type': 'long'}]}},"
           "  {'id': 6, 'name': 'without', 'type': {'fields': ["
           "    {'id': 7, 'name': 'y', 'type': 'long', 'initial-default': 5}]}},"
           "  {'id': 8, 'name': 'empty', 'initial-default': [],"
           "   'type': {'element-id': 9, 'element': 'long'}}]}}");
    const sample_file *sample = write_struct(s);
    assert_reads(layout, sample, 0, 0, "null@0 5 5");
    assert_reads(layout, sample, 1, 0, "null@0 null@2 null@2");
    assert_reads(layout, sample, 2, 0, "null@0 null@1 null@1");
    assert_reads(layout, sample, 3, 0, "null@0 null@2 null@2");
}

static void what_cannot_be_filled_is_refused(void **state)
{
    static const char *const cases[][2] = {
        {"{'id': 3, 'name': 'n', 'required': true, 'type': 'long'}", "\"n\": it is required"},
        {"{'id': 3, 'name': 'n', 'initial-default': [1], 'type': {'element-id': 4, 'element': "
         "'int'}}",
         "initial default"},
    };
    samples *s = *state;
    sn_error err;
    const sample_file *sample = write_struct(s);
    for (size_t i = 0; i < SN_COUNT_OF(cases); i++) {
        sn_binder *binder = sn_binder_new(sample_layout(s, cases[i][0]), NULL, 4, NULL);
        sn_bound_file bound;
        sn_file_origin origin = {.file = &sample->file};
        assert_fails(sn_binder_bind(binder, &sample->footer, origin, &bound, &err), SN_UNSUPPORTED,
                     cases[i][1]);
        sn_binder_free(binder);
    }
}

static void a_struct_of_unknowns_still_records_its_nulls(void **state)
{
    samples *s = *state;
    const sn_layout *layout = sample_layout(
        s,
        "{'id': 3, 'name': 'u', 'type': 'unknown'},"
        "{'id': 1, 'name': 's', 'type': {'fields': [{'id': 2, 'name': 'x', 'type': 'unknown'}]}}");
    assert_int_equal(layout->schema.leaf_count, 1);
    assert_reads(layout, write_struct(s), 0, 0, "null@0 null@1 null@1");
}

static void a_date_is_promoted_to_midnight(void **state)
{
    samples *s = *state;
    sn_pq_batch days = sn_pq_batch_of((int32_t[]){-1, 2}, 2);
    const sample_file *sample = sample_write(s, sample_layout(s, ONLY("date")), &days);
    assert_reads(sample_layout(s, ONLY("timestamp")), sample, 0, 0, "-86400000000 172800000000");
    assert_reads(sample_layout(s, ONLY("timestamp_ns")), sample, 0, 0,
                 "-86400000000000 172800000000000");
}

static void nanoseconds_are_rounded_down_to_microseconds(void **state)
{
    samples *s = *state;
    sn_pq_batch nanos = sample_longs(s, NULL, "111", LONGS(-1, -1000, 1999));
    assert_reads(sample_layout(s, ONLY("timestamp")),
                 sample_write(s, sample_layout(s, ONLY("timestamp_ns")), &nanos), 0, 0, "-1 -1 1");
}

static void a_projection_may_mix_the_fields_of_several_schemas(void **state)
{
    samples *s = *state;
    sn_error err;
    const sn_schema *old = sample_schema(s, STRUCT_OF_X);
    const sn_schema *current = sample_schema(
        s, "{'id': 1, 'name': 't', 'type': {'fields': [{'id': 3, 'name': 'y', 'type': 'long'}]}},"
           "{'id': 4, 'name': 'l', 'type': {'element-id': 5, 'element': 'long'}}");
    const sn_field *fields[] = {sn_schema_field(current, 3), sn_schema_field(old, 2),
                                sn_schema_field(current, 5)};
    sn_layout layout;
    assert_fails(sn_layout_of_fields(&s->arena, fields, 3, &layout, &err), SN_UNSUPPORTED,
                 "l.element");
    assert_ok(sn_layout_of_fields(&s->arena, fields, 2, &layout, &err));
    const sample_file *sample = write_struct(s);
    assert_reads(&layout, sample, 0, 0, "null@0 null@1 null@1");
    assert_reads(&layout, sample, 1, 0, "null@0 null@1 7");
}

static void lineage_is_inherited_by_position_unless_rows_have_no_ids(void **state)
{
    samples *s = *state;
    sn_error err;
    sn_layout layout;
    const sn_schema *schema = sample_schema(s, "{'id': 3, 'name': 'n', 'type': 'long'}");
    assert_ok(sn_layout_of_table(&s->arena, schema, true, &layout, &err));
    sn_pq_batch some = sample_longs(s, NULL, "0100", LONGS(4));
    sample_file *stored = sample_write(s, &layout, (sn_pq_batch[]){some, some, some});
    sample_file *absent = write_struct(s);
    assert_reads(&layout, absent, 1, 0, "null@0 null@0 null@0");

    stored->file.first_row_id = absent->file.first_row_id = sn_some(100);
    assert_reads(&layout, absent, 1, 1, "101 102");
    assert_reads(&layout, absent, 2, 0, "9 9 9");
    assert_reads(&layout, stored, 1, 1, "4 102 103");
    assert_reads(&layout, stored, 2, 0, "9 4 9 9");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unchanged_bytes_may_be_spliced_whatever_the_name_or_place),
        cmocka_unit_test(a_structs_default_applies_its_fields_defaults),
        cmocka_unit_test(what_cannot_be_filled_is_refused),
        cmocka_unit_test(a_struct_of_unknowns_still_records_its_nulls),
        cmocka_unit_test(a_date_is_promoted_to_midnight),
        cmocka_unit_test(nanoseconds_are_rounded_down_to_microseconds),
        cmocka_unit_test(a_projection_may_mix_the_fields_of_several_schemas),
        cmocka_unit_test(lineage_is_inherited_by_position_unless_rows_have_no_ids),
    };
    return cmocka_run_group_tests(tests, samples_setup, samples_teardown);
}
