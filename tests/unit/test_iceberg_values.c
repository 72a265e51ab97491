#include "iceberg/column_metrics.h"
#include "iceberg/location.h"
#include "iceberg/name_mapping.h"
#include "iceberg/write_properties.h"

#include "support/check.h"
#include "support/sample_table.h"

#include <math.h>

static sn_arena arena;

static int release_arena(void **state)
{
    (void)state;
    sn_arena_clear(&arena);
    return 0;
}

static const sn_type *type_of(const char *name)
{
    sn_error err;
    sn_type *type = SN_ARENA_NEW(&arena, sn_type, 1);
    assert_ok(sn_type_parse(&arena, name, type, &err));
    return type;
}

static sn_value value_of(const char *type, const char *text)
{
    sn_error err;
    sn_value value;
    assert_ok(sn_value_parse(&arena, type_of(type), sn_slice_str(text), &value, &err));
    return value;
}

static void assert_text(const sn_type *type, sn_value value, const char *expected)
{
    sn_text text = {0};
    sn_value_format(type, &value, &text);
    assert_string_equal(sn_text_str(&text), expected);
    sn_text_clear(&text);
}

static void hashes_match_the_specs_vectors(void **state)
{
    (void)state;
    static const struct {
        const char *type, *text;
        int32_t hash;
    } cases[] = {
        {"int", "34", 2017239379},
        {"long", "34", 2017239379},
        {"decimal(9,2)", "14.20", -500754589},
        {"date", "2017-11-16", -653330422},
        {"time", "22:31:08", -662762989},
        {"timestamp", "2017-11-16T22:31:08", -2047944441},
        {"timestamptz", "2017-11-16T14:31:08.000001-08:00", -1207196810},
        {"timestamp_ns", "2017-11-16T22:31:08.000001001", -1207196810},
        {"timestamptz_ns", "2017-11-16T14:31:08-08:00", -2047944441},
        {"string", "iceberg", 1210000089},
        {"uuid", "f79c3e09-677c-4bbd-a479-3f349cb785e7", 1488055340},
        {"fixed[4]", "00010203", -188683207},
        {"binary", "00010203", -188683207},
    };
    for (size_t i = 0; i < SN_COUNT_OF(cases); i++) {
        sn_value value = value_of(cases[i].type, cases[i].text);
        assert_int_equal(sn_bucket_hash(type_of(cases[i].type), &value), cases[i].hash);
    }
}

static void transforms_round_towards_minus_infinity(void **state)
{
    (void)state;
    static const char *const cases[][4] = {
        {"truncate[10]", "int", "-1", "-10"},
        {"truncate[10]", "long", "19", "10"},
        {"truncate[50]", "decimal(9,2)", "10.65", "10.50"},
        {"truncate[50]", "decimal(9,2)", "-0.01", "-0.50"},
        {"truncate[2]", "string", "é漢字", "é漢"},
        {"truncate[2]", "binary", "010203", "0102"},
        {"year", "date", "1969-12-31", "-1"},
        {"month", "timestamp", "1969-01-01 00:00", "-12"},
        {"month", "timestamptz_ns", "2017-11-16 00:00", "574"},
        {"day", "timestamp", "1969-12-31 23:59:59.999999", "1969-12-31"},
        {"hour", "timestamp_ns", "1969-12-31 23:59:59.999999999", "-1"},
        {"void", "int", "1", "null"},
    };
    for (size_t i = 0; i < SN_COUNT_OF(cases); i++) {
        sn_transform transform = sn_transform_parse(cases[i][0]);
        const sn_type *source = type_of(cases[i][1]);
        sn_value value = value_of(cases[i][1], cases[i][2]);
        sn_type result = sn_transform_result_type(&transform, source);
        assert_true(sn_transform_accepts(&transform, source));
        assert_text(&result, sn_transform_apply(&transform, source, &value), cases[i][3]);
    }
    assert_int_equal(sn_transform_parse("bucket[0]").kind, SN_TRANSFORM_UNKNOWN);
}

static void values_survive_text_json_and_binary_forms(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"boolean", "true"},
        {"int", "-2147483648"},
        {"long", "-9223372036854775808"},
        {"float", "0.1"},
        {"double", "-0.0"},
        {"double", "NaN"},
        {"decimal(38,38)", "-0.99999999999999999999999999999999999999"},
        {"decimal(5,2)", "1.28"},
        {"decimal(5,2)", "0.00"},
        {"decimal(3,-20)", "2E+20"},
        {"date", "-0001-03-01"},
        {"time", "23:59:59.00001"},
        {"timestamp", "-290308-12-21T19:59:05.224192"},
        {"timestamptz_ns", "2262-04-11T23:47:16.854775807+00:00"},
        {"string", ""},
        {"uuid", "f79c3e09-677c-4bbd-a479-3f349cb785e7"},
    };
    sn_error err;
    for (size_t i = 0; i < SN_COUNT_OF(cases); i++) {
        const sn_type *type = type_of(cases[i][0]);
        sn_value value = value_of(cases[i][0], cases[i][1]);
        sn_value_scratch scratch;
        assert_ok(sn_value_decode(type, sn_value_encode(type, &value, &scratch), &value, &err));
        json_t *json = sn_value_to_json(type, &value);
        assert_ok(sn_value_from_json(&arena, type, json, &value, &err));
        json_decref(json);
        assert_text(type, value, cases[i][1]);
    }
}

static void text_that_is_no_exact_value_is_refused(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"int", "2147483648"},      {"long", "1.5"},           {"long", ""},
        {"decimal(4,2)", "100.00"}, {"decimal(4,2)", "1.001"}, {"date", "2023-02-29"},
        {"time", "24:00:00"},       {"fixed[2]", "00"},        {"timestamp_ns", "2300-01-01"},
        {"float", "1e50"},          {"binary", "0"},           {"time", "01:00:00.0000001"},
    };
    sn_error err;
    sn_value value;
    for (size_t i = 0; i < SN_COUNT_OF(cases); i++)
        assert_fails(
            sn_value_parse(&arena, type_of(cases[i][0]), sn_slice_str(cases[i][1]), &value, &err),
            SN_INVALID, "is not a value of type");
}

static void bounds_written_before_a_promotion_are_widened(void **state)
{
    (void)state;
    sn_error err;
    sn_value value;
    sn_slice minus_one = sn_slice_of("\xff\xff\xff\xff", 4);
    assert_ok(sn_value_decode(type_of("long"), minus_one, &value, &err));
    assert_text(type_of("long"), value, "-1");
    assert_ok(sn_value_decode(type_of("timestamp_ns"), minus_one, &value, &err));
    assert_text(type_of("timestamp_ns"), value, "1969-12-31T00:00:00");
    assert_ok(sn_value_decode(type_of("double"), sn_slice_of("\0\0\xc0\x3f", 4), &value, &err));
    assert_text(type_of("double"), value, "1.5");
    assert_fails(sn_value_decode(type_of("long"), sn_slice_str("abc"), &value, &err), SN_CORRUPT,
                 "3 stored bytes");
}

static int compare_keys(const sn_value *a, const sn_value *b)
{
    sn_text keys[2] = {0};
    sn_partition_key(1, a, 2, &keys[0]);
    sn_partition_key(1, b, 2, &keys[1]);
    int order = sn_slice_compare(sn_slice_of(keys[0].data, keys[0].size),
                                 sn_slice_of(keys[1].data, keys[1].size));
    sn_text_clear(&keys[0]);
    sn_text_clear(&keys[1]);
    return order;
}

static void partition_keys_sort_as_their_tuples_with_one_nan(void **state)
{
    (void)state;
    const sn_value a = sn_value_bytes(sn_slice_of("a", 1));
    const sn_value ascending[][2] = {
        {{0}, sn_value_real(1)},
        {sn_value_bytes(sn_slice_of("", 0)), sn_value_real(1)},
        {a, sn_value_real(-INFINITY)},
        {a, sn_value_real(-0.0)},
        {a, sn_value_real(0.0)},
        {a, sn_value_real(NAN)},
        {sn_value_bytes(sn_slice_of("a\0", 2)), {0}},
        {sn_value_bytes(sn_slice_of("\xff", 1)), {0}},
    };
    for (size_t i = 1; i < SN_COUNT_OF(ascending); i++)
        assert_true(compare_keys(ascending[i - 1], ascending[i]) < 0);
    assert_int_equal(compare_keys(ascending[5], (sn_value[]){a, sn_value_real(-NAN)}), 0);
}

static void upper_bounds_are_cut_by_code_points_and_raised(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"string", "a漢字", "a\xe6\xbc\xa3"},
        {"string", "ab", "ab"},
        {"string", "a\x7fz", "a\xc2\x80"},
        {"string", "a\xed\x9f\xbfz", "a\xee\x80\x80"},
        {"string", "a\xf4\x8f\xbf\xbfz", "b"},
        {"string", "\xf4\x8f\xbf\xbf\xf4\x8f\xbf\xbfz", NULL},
        {"binary", "\x01\xff\x05", "\x02"},
        {"binary", "\xff\xff\x05", NULL},
    };
    for (size_t i = 0; i < SN_COUNT_OF(cases); i++) {
        sn_slice bound =
            sn_truncate_upper_bound(&arena, type_of(cases[i][0]), sn_slice_str(cases[i][1]), 2);
        assert_true(cases[i][2] ? sn_slice_equal(bound, sn_slice_str(cases[i][2])) : !bound.data);
    }
}

static void metrics_leave_out_nan_bounds_and_what_the_mode_forbids(void **state)
{
    (void)state;
    sn_field field = {.id = 1, .type = *type_of("float")};
    sn_column_facts facts = {
        10, 3, sn_some(0), sn_some(1), sn_value_real(-0.0), sn_value_real(NAN)};
    sn_metrics_mode mode = {SN_METRICS_FULL, 0};
    sn_column_metrics metrics;
    assert_true(sn_column_metrics_make(&arena, &field, mode, &facts, &metrics));
    assert_true(sn_slice_equal(metrics.lower_bound, sn_slice_of("\0\0\0\x80", 4)));
    assert_null(metrics.upper_bound.data);
    assert_int_equal(metrics.nan_count.value, 1);

    mode.level = SN_METRICS_COUNTS;
    assert_true(sn_column_metrics_make(&arena, &field, mode, &facts, &metrics));
    assert_true(metrics.value_count.present && !metrics.lower_bound.data);
    field.repeated = true;
    assert_true(sn_column_metrics_make(&arena, &field, mode, &facts, &metrics));
    assert_true(metrics.size_bytes.present && !metrics.value_count.present);
    mode.level = SN_METRICS_NONE;
    assert_false(sn_column_metrics_make(&arena, &field, mode, &facts, &metrics));
}

#define NESTED_SCHEMA                                                                              \
    "{'fields': [{'id': 1, 'name': 'points', 'type': {'type': 'list', 'element-id': 4, 'element':" \
    "{'type': 'struct', 'fields': [{'id': 5, 'name': 'x', 'type': 'int'}]}}},"                     \
    "{'id': 2, 'name': 'a', 'type': 'geography(srid:4326, karney)'},"                              \
    "{'id': 3, 'name': 'b', 'type': 'int'}, {'id': 6, 'name': 'c', 'type': 'int'}]}"

static void wide_tables_get_metrics_for_their_first_sorted_and_named_columns(void **state)
{
    (void)state;
    sn_error err;
    json_t *json = sample_json(NESTED_SCHEMA);
    json_t *properties = sample_json("{'write.metadata.metrics.max-inferred-column-defaults': '1',"
                                     "'write.metadata.metrics.column.points.x': 'counts',"
                                     "'write.parquet.bloom-filter-enabled.column.b': 'true'}");
    const sn_sort_field by_c = {.source_id = 6, .transform = sn_transform_parse("identity")};
    const sn_sort_order order = {.id = 1, .fields = &by_c, .field_count = 1};
    const sn_schema *schema;
    const sn_column_settings *settings;
    assert_ok(sn_schema_parse(&arena, json, &schema, &err));
    assert_true(sn_schema_find(schema, "points.element.x")->repeated);
    assert_string_equal(sn_schema_field(schema, 2)->type.algorithm, "karney");

    assert_ok(sn_column_settings_parse(&arena, properties, schema, &order, &settings, &err));
    assert_int_equal(sn_column_settings_get(settings, 2).metrics.length, 16);
    assert_int_equal(sn_column_settings_get(settings, 3).metrics.level, SN_METRICS_NONE);
    assert_int_equal(sn_column_settings_get(settings, 5).metrics.level, SN_METRICS_COUNTS);
    assert_int_equal(sn_column_settings_get(settings, 6).metrics.level, SN_METRICS_TRUNCATE);
    assert_true(sn_column_settings_get(settings, 3).bloom_filter);
    json_decref(json);
    json_decref(properties);
}

static void delete_files_prefer_their_own_write_properties(void **state)
{
    (void)state;
    sn_error err;
    sn_write_properties write;
    json_t *properties = sample_json("{'write.delete.parquet.compression-codec': 'ZSTD',"
                                     "'write.parquet.page-size-bytes': '4096'}");
    assert_ok(sn_write_properties_parse(properties, SN_CONTENT_DATA, &write, &err));
    assert_int_equal(write.codec, SN_CODEC_GZIP);
    assert_int_equal(write.target_file_size_bytes, 512 << 20);
    assert_ok(sn_write_properties_parse(properties, SN_CONTENT_POSITION_DELETES, &write, &err));
    assert_int_equal(write.codec, SN_CODEC_ZSTD);
    assert_int_equal(write.page_size_bytes, 4096);
    assert_int_equal(write.target_file_size_bytes, 64 << 20);
    sn_json_set_text(properties, "write.parquet.compression-codec", "lzo");
    assert_fails(sn_write_properties_parse(properties, SN_CONTENT_DATA, &write, &err),
                 SN_UNSUPPORTED, "'lzo'");
    json_decref(properties);
}

static void name_mappings_find_fields_by_any_of_their_names(void **state)
{
    (void)state;
    sn_error err;
    const sn_name_mapping *root;
    assert_ok(sn_name_mapping_parse(
        &arena,
        "[{\"names\": [\"a\", \"old\"], \"fields\": [{\"field-id\": 4, \"names\": [\"x\"]}]}]",
        &root, &err));
    const sn_name_mapping *outer = sn_name_mapping_find(root, sn_slice_str("old"));
    assert_false(outer->has_id);
    assert_int_equal(sn_name_mapping_find(outer, sn_slice_str("x"))->id, 4);
    assert_null(sn_name_mapping_find(root, sn_slice_str("x")));
    assert_fails(sn_name_mapping_parse(&arena, "{}", &root, &err), SN_CORRUPT, "name-mapping");
}

static void hashed_paths_can_leave_out_the_partition(void **state)
{
    (void)state;
    sn_error err;
    sn_metadata *table =
        sample_metadata(2, "[{'source-id': 1, 'name': 'id', 'transform': 'identity'}]");
    json_t *properties = sample_json("{'write.object-storage.enabled': 'true',"
                                     "'write.object-storage.partitioned-paths': 'false'}");
    char *path;
    /* The spec gives 1210000089 as the hash of "iceberg". */
    assert_ok(sn_location_data_file("s3://b/t/", properties, table->spec, &(sn_value){0}, "iceberg",
                                    &path, &err));
    assert_string_equal(path, "s3://b/t/data/1111/0010/0010/11011001-iceberg");
    free(path);
    json_decref(properties);
    sn_metadata_free(table);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hashes_match_the_specs_vectors),
        cmocka_unit_test(transforms_round_towards_minus_infinity),
        cmocka_unit_test(values_survive_text_json_and_binary_forms),
        cmocka_unit_test(text_that_is_no_exact_value_is_refused),
        cmocka_unit_test(bounds_written_before_a_promotion_are_widened),
        cmocka_unit_test(partition_keys_sort_as_their_tuples_with_one_nan),
        cmocka_unit_test(upper_bounds_are_cut_by_code_points_and_raised),
        cmocka_unit_test(metrics_leave_out_nan_bounds_and_what_the_mode_forbids),
        cmocka_unit_test(wide_tables_get_metrics_for_their_first_sorted_and_named_columns),
        cmocka_unit_test(delete_files_prefer_their_own_write_properties),
        cmocka_unit_test(hashed_paths_can_leave_out_the_partition),
        cmocka_unit_test(name_mappings_find_fields_by_any_of_their_names),
    };
    return cmocka_run_group_tests(tests, NULL, release_arena);
}
