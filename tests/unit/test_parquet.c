/* What the writers that the Python tests can run do not produce: damage, and old habits. */
#include "parquet/decoder.h"
#include "parquet/wire.h"
#include "parquet/writer.h"
#include "support/check.h"
#include "support/memory_file.h"
#include "support/parquet_files.h"

#define BYTES(literal) sn_slice_of((literal), sizeof(literal) - 1)
#define ROW_COUNT 40

typedef struct fixture {
    sn_arena arena;
    sn_buffer file;
} fixture;

static int setup(void **state)
{
    *state = SN_NEW(fixture);
    return 0;
}

static int teardown(void **state)
{
    fixture *self = *state;
    sn_arena_clear(&self->arena);
    sn_buffer_clear(&self->file);
    free(self);
    return 0;
}

static sn_pq_schema schema_of(fixture *self, sn_pq_node column)
{
    sn_error err;
    sn_pq_schema schema;
    sn_pq_node *nodes = SN_ARENA_NEW(&self->arena, sn_pq_node, 2);
    nodes[0] = (sn_pq_node){.name = "table", .child_count = 1};
    nodes[1] = column;
    nodes[1].name = "c";
    assert_ok(sn_pq_schema_build(nodes, 2, &self->arena, &schema, &err));
    return schema;
}

static const sn_pq_leaf *leaf_of(fixture *self, sn_pq_type type, sn_pq_logical_kind kind)
{
    sn_pq_node node = {.type = type, .repetition = SN_PQ_OPTIONAL, .logical.kind = kind};
    return schema_of(self, node).leaves;
}

static sn_slice write_file(fixture *self, const sn_pq_schema *schema, const sn_pq_batch *column)
{
    sn_error err;
    const sn_pq_footer *footer;
    sn_pq_write_options options = sn_pq_write_defaults();
    options.page_rows = 10;
    options.bloom_max_bytes = 64;
    self->file.size = 0;
    memory_output output = memory_output_to(&self->file);
    sn_pq_writer *writer = sn_pq_writer_new(&output.base, schema, NULL);
    assert_ok(sn_pq_writer_add_row_group(writer, column, &options, &err));
    assert_ok(sn_pq_writer_finish(writer, &footer, &err));
    assert_int_equal(footer->file_size_bytes, self->file.size);
    sn_pq_writer_free(writer);
    return sn_buffer_slice(&self->file);
}

/* `step` is the change from row to row. */
static sn_slice write_numbers(fixture *self, int64_t step, int64_t modulus, sn_pq_footer *footer)
{
    sn_error err;
    int64_t values[ROW_COUNT];
    for (int64_t i = 0; i < ROW_COUNT; i++)
        values[i] = i * step % modulus;
    sn_pq_schema schema = schema_of(self, (sn_pq_node){.type = SN_PQ_INT64});
    sn_pq_batch batch = sn_pq_batch_of(values, ROW_COUNT);
    sn_slice file = write_file(self, &schema, &batch);
    assert_ok(sn_pq_footer_parse(file, &self->arena, footer, &err));
    return file;
}

static void every_truncation_and_every_damaged_page_body_is_noticed(void **state)
{
    fixture *self = *state;
    sn_error err;
    sn_pq_footer footer;
    sn_slice file = write_numbers(self, 1, 3, &footer);
    assert_ok(parquet_audit(file, NULL, &err));
    for (size_t size = 0; size < file.size; size++)
        assert_fails(parquet_audit(sn_slice_of(file.data, size), NULL, &err), SN_CORRUPT,
                     "Parquet");

    const sn_pq_chunk_info *chunk = footer.row_groups[0].chunks;
    sn_pq_pages pages =
        sn_pq_pages_in_memory(footer.schema.leaves, chunk, sn_pq_range_in(file, chunk->pages));
    while (!sn_pq_pages_done(&pages)) {
        sn_pq_page page;
        assert_ok(sn_pq_pages_next(&pages, &page, &err));
        uint8_t *body = self->file.data + (page.body.data - file.data);
        for (size_t i = 0; i < page.body.size; i++) {
            body[i] ^= 4;
            assert_fails(parquet_audit(file, NULL, &err), SN_CORRUPT, "fails its CRC check");
            body[i] ^= 4;
        }
    }
}

static void encryption_and_lzo_are_refused_by_name(void **state)
{
    fixture *self = *state;
    sn_error err;
    sn_pq_footer footer;
    sn_slice file = write_numbers(self, 1, 3, &footer);
    /* The column's path, then the codec's field header and zstd's number. */
    uint8_t *path = memmem(file.data, file.size, "\x01\x63\x15\x0c", 4);
    assert_non_null(path);
    path[3] = 6;
    assert_fails(parquet_audit(file, NULL, &err), SN_UNSUPPORTED, "column c: LZO");
    self->file.data[file.size - 1] = 'E';
    assert_fails(parquet_audit(file, NULL, &err), SN_UNSUPPORTED, "encryption");
}

static void a_schema_must_be_a_tree_of_bounded_depth(void **state)
{
    fixture *self = *state;
    sn_error err;
    sn_pq_schema schema;
    const size_t count = SN_PQ_MAX_DEPTH + 2;
    sn_pq_node *nodes = SN_ARENA_NEW(&self->arena, sn_pq_node, count);
    for (size_t i = 0; i < count; i++)
        nodes[i] = (sn_pq_node){.name = "g", .type = SN_PQ_GROUP, .child_count = 1};
    assert_fails(sn_pq_schema_build(nodes, count, &self->arena, &schema, &err), SN_CORRUPT, "deep");
    assert_fails(sn_pq_schema_build(nodes, 3, &self->arena, &schema, &err), SN_CORRUPT, "ends");
    nodes[1].child_count = 0;
    assert_fails(sn_pq_schema_build(nodes, 3, &self->arena, &schema, &err), SN_CORRUPT, "outside");
}

static void logical_types_keep_their_parameters(void **state)
{
    fixture *self = *state;
    sn_error err;
    const sn_pq_logical types[] = {
        {.kind = SN_PQ_GEOMETRY},
        {.kind = SN_PQ_GEOMETRY, .crs = "srid:5070"},
        {.kind = SN_PQ_GEOGRAPHY, .crs = "srid:4269", .algorithm = 4},
        {.kind = SN_PQ_VARIANT, .version = 1},
        {.kind = SN_PQ_TIMESTAMP, .unit = SN_PQ_MICROS},
        {.kind = SN_PQ_INTERVAL},
    };
    for (size_t i = 0; i < SN_COUNT_OF(types); i++) {
        sn_pq_footer footer;
        sn_pq_schema schema =
            schema_of(self, (sn_pq_node){.type = SN_PQ_BYTE_ARRAY, .logical = types[i]});
        sn_slice file = write_file(self, &schema, &(sn_pq_batch){0});
        assert_ok(sn_pq_footer_parse(file, &self->arena, &footer, &err));
        assert_true(sn_pq_schema_equal(&footer.schema, &schema));
        assert_int_equal(footer.row_group_count, 0);
    }
}

static void the_column_index_says_how_pages_are_ordered(void **state)
{
    const int64_t cases[][3] = {{1, 1000, 1}, {-1, 1000, 2}, {1, 25, 0}};
    for (size_t i = 0; i < SN_COUNT_OF(cases); i++) {
        sn_pq_footer footer;
        sn_slice file = write_numbers(*state, cases[i][0], cases[i][1], &footer);
        sn_slice index = sn_pq_range_in(file, footer.row_groups[0].chunks[0].column_index);
        sn_thrift_reader reader = {.in = sn_cursor_of(index)};
        int64_t numbers[5] = {[4] = -1};
        SN_THRIFT_FIELDS (&reader, field) {
            if (!sn_thrift_number(&reader, &field, numbers, SN_COUNT_OF(numbers)))
                sn_thrift_skip(&reader, &field);
        }
        assert_int_equal(numbers[4], cases[i][2]);
    }
}

static sn_pq_stats believed(const sn_pq_leaf *leaf, const char *created_by, int column_order,
                            sn_slice thrift)
{
    sn_thrift_reader reader = {.in = sn_cursor_of(thrift)};
    sn_pq_trust trust = sn_pq_trust_of(leaf, sn_pq_origin_of(created_by), column_order);
    sn_pq_stats stats = sn_pq_read_stats(&reader, leaf, trust);
    assert_false(reader.failed);
    sn_pq_vet_stats(leaf, trust, &stats);
    return stats;
}

static void bounds_are_believed_only_where_their_writer_got_them_right(void **state)
{
    const char *java = "parquet-mr version 1.15.2 (build 1)";
    const char *old_cpp = "parquet-cpp version 1.5.1-SNAPSHOT";
    const sn_pq_leaf *text = leaf_of(*state, SN_PQ_BYTE_ARRAY, SN_PQ_STRING);
    const sn_pq_leaf *decimal = leaf_of(*state, SN_PQ_BYTE_ARRAY, SN_PQ_DECIMAL);
    const sn_pq_leaf *integer = leaf_of(*state, SN_PQ_INT32, SN_PQ_NO_LOGICAL);
    const sn_pq_leaf *real = leaf_of(*state, SN_PQ_FLOAT, SN_PQ_NO_LOGICAL);
    sn_slice legacy = BYTES("\x18\4zzzz\x18\4ZZZZ\0"), modern = BYTES("\x58\4zzzz\x18\4ZZZZ\0");

    assert_true(believed(text, java, 1, modern).has_bounds);
    assert_false(believed(text, java, 1, modern).max_is_exact);
    assert_false(believed(text, java, 0, modern).has_bounds);
    assert_false(believed(text, java, 1, legacy).has_bounds);
    assert_true(believed(integer, old_cpp, 0, legacy).max_is_exact);
    assert_false(believed(real, java, 1, legacy).has_bounds);
    assert_true(believed(decimal, java, 1, modern).has_bounds);
    assert_false(believed(decimal, old_cpp, 1, modern).has_bounds);
    assert_false(believed(integer, java, 1, BYTES("\x58\4ZZZZ\x18\4zzzz\0")).has_bounds);
    assert_false(believed(integer, java, 1, BYTES("\x58\2zz\x18\2ZZ\0")).has_bounds);
    assert_false(believed(real, java, 1, BYTES("\x58\4\0\0\xc0\x7f\x18\4ZZZZ\0")).has_bounds);
    assert_int_equal(believed(real, java, 1, modern).nan_count, SN_PQ_UNKNOWN_COUNT);
    assert_int_equal(believed(text, java, 1, modern).null_count, SN_PQ_UNKNOWN_COUNT);
}

static void decimals_of_different_lengths_compare_as_numbers(void **state)
{
    const sn_pq_leaf *leaf = leaf_of(*state, SN_PQ_BYTE_ARRAY, SN_PQ_DECIMAL);
    const sn_slice rising[] = {BYTES("\x80\0"),   BYTES("\xff\x7f"), BYTES("\x80"),
                               BYTES("\xff\xff"), BYTES("\0"),       BYTES("\x7f"),
                               BYTES("\0\x80"),   BYTES("\1\0")};
    for (size_t a = 0; a < SN_COUNT_OF(rising); a++) {
        for (size_t b = 0; b < SN_COUNT_OF(rising); b++)
            assert_int_equal(sn_pq_compare(leaf, rising[a], rising[b]) < 0, a < b);
    }
    assert_int_equal(sn_pq_compare(leaf, BYTES("\xff\xff"), BYTES("\xff")), 0);
}

static void a_part_with_no_bounds_or_huge_ones_leaves_the_sum_without(void **state)
{
    sn_error err;
    const sn_pq_leaf *leaf = leaf_of(*state, SN_PQ_BYTE_ARRAY, SN_PQ_STRING);
    sn_pq_stats known = {.min = BYTES("a"), .max = BYTES("b"), .has_bounds = true};
    sn_pq_stats_sum sum;
    sn_pq_stats_sum_init(&sum, NULL);
    assert_ok(sn_pq_stats_sum_add(&sum, leaf, &known, 5, &err));
    assert_ok(sn_pq_stats_sum_add(&sum, leaf, &(sn_pq_stats){.null_count = 5}, 5, &err));
    assert_true(sum.stats.has_bounds);
    assert_ok(sn_pq_stats_sum_add(&sum, leaf, &(sn_pq_stats){.null_count = 4}, 5, &err));
    assert_ok(sn_pq_stats_sum_add(&sum, leaf, &known, 5, &err));
    assert_false(sum.stats.has_bounds);
    assert_int_equal(sum.stats.null_count, 9);

    fixture *self = *state;
    known.min.size = SN_PQ_MAX_SUMMED_BYTES + 1;
    known.min.data = sn_arena_alloc(&self->arena, known.min.size, 1);
    sn_pq_stats_sum_reset(&sum);
    assert_ok(sn_pq_stats_sum_add(&sum, leaf, &known, 5, &err));
    assert_false(sum.stats.has_bounds);
    sn_pq_stats_sum_clear(&sum);
}

static sn_status decode_levels(uint8_t max_def, sn_pq_encoding encoding, sn_slice body,
                               uint8_t levels[8], sn_error *err)
{
    sn_pq_leaf leaf = {.type = SN_PQ_BOOLEAN, .value_bytes = 1, .max_def = max_def};
    sn_pq_page page = {
        .entry_count = 8, .uncompressed_bytes = body.size, .body = body, .def_encoding = encoding};
    sn_compressor *compressor = sn_compressor_new();
    sn_pq_decoder *decoder = sn_pq_decoder_new(compressor, NULL);
    sn_pq_batch batch;
    sn_status status;
    sn_pq_decoder_begin(decoder, &leaf, SN_CODEC_NONE);
    SN_CHECK(sn_pq_decoder_load(decoder, &page, err));
    SN_CHECK(sn_pq_decoder_next(decoder, SIZE_MAX, &batch, err));
    memcpy(levels, batch.def, 8);
done:
    sn_pq_decoder_free(decoder);
    sn_compressor_free(compressor);
    return status;
}

/* The bytes are the examples in Encodings.md. */
static void levels_decode_in_both_bit_orders_and_are_checked(void **state)
{
    (void)state;
    sn_error err;
    uint8_t levels[8];
    sn_slice hybrid = BYTES("\4\0\0\0\3\x88\xc6\xfa\1");
    assert_ok(decode_levels(7, SN_PQ_BIT_PACKED, BYTES("\x05\x39\x77\1"), levels, &err));
    assert_memory_equal(levels, "\0\1\2\3\4\5\6\7", 8);
    assert_ok(decode_levels(7, SN_PQ_RLE, hybrid, levels, &err));
    assert_memory_equal(levels, "\0\1\2\3\4\5\6\7", 8);
    assert_fails(decode_levels(6, SN_PQ_RLE, hybrid, levels, &err), SN_CORRUPT, "a level of 7");
    assert_fails(decode_levels(7, SN_PQ_RLE, BYTES("\2\0\0\0\4\1"), levels, &err), SN_CORRUPT,
                 "end early");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, setup, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_truncation_and_every_damaged_page_body_is_noticed),
        TEST(encryption_and_lzo_are_refused_by_name),
        TEST(a_schema_must_be_a_tree_of_bounded_depth),
        TEST(logical_types_keep_their_parameters),
        TEST(the_column_index_says_how_pages_are_ordered),
        TEST(bounds_are_believed_only_where_their_writer_got_them_right),
        TEST(decimals_of_different_lengths_compare_as_numbers),
        TEST(a_part_with_no_bounds_or_huge_ones_leaves_the_sum_without),
        TEST(levels_decode_in_both_bit_orders_and_are_checked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
