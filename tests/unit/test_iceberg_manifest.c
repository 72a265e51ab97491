#include "iceberg/manifest.h"

#include "codec/avro_file.h"
#include "support/check.h"
#include "support/sample_table.h"

#define SNAPSHOT_ID 77

typedef struct fixture {
    sn_metadata *metadata;
    sample_storage storage;
    sn_manifest_reader *reader;
    sn_arena arena;
} fixture;

static int set_up(void **state)
{
    fixture *f = *state = SN_NEW(fixture);
    f->metadata = sample_metadata(3, "[{'source-id': 7, 'name': 'blob', 'transform': 'identity'}]");
    sample_storage_init(&f->storage);
    f->reader = sn_manifest_reader_new(&f->storage.base, NULL);
    return 0;
}

static int tear_down(void **state)
{
    fixture *f = *state;
    sn_manifest_reader_free(f->reader);
    sample_storage_clear(&f->storage);
    sn_metadata_free(f->metadata);
    sn_arena_clear(&f->arena);
    free(f);
    return 0;
}

static sn_manifest_writer *new_writer(fixture *f)
{
    sn_error err;
    sn_manifest_writer *writer;
    assert_ok(
        sn_manifest_writer_new(f->metadata, 0, SN_MANIFEST_DATA, SNAPSHOT_ID, NULL, &writer, &err));
    return writer;
}

/* Stores the manifest as "m", lists it at sequence number 9, and returns it as the list has it. */
static sn_manifest_file commit(fixture *f, sn_manifest_writer *writer, sn_snapshot *snapshot)
{
    sn_error err;
    sn_manifest_file manifest;
    assert_ok(sn_manifest_writer_finish(writer, &f->storage.base, "m", &f->arena, &manifest, &err));
    sn_manifest_writer_free(writer);
    *snapshot = (sn_snapshot){.id = SNAPSHOT_ID, .sequence_number = 9, .manifest_list = "l"};
    sn_manifest_list list = {.manifests = &manifest, .count = 1};
    assert_ok(sn_manifest_list_write(f->metadata, snapshot, &list, &f->storage.base, NULL, &err));
    assert_int_equal(manifest.sequence_number, SN_SEQUENCE_INHERIT);
    assert_ok(sn_manifest_list_read(f->reader, f->metadata, snapshot, &f->arena, &list, &err));
    assert_int_equal(list.count, 1);
    return list.manifests[0];
}

static sn_data_file file_in(const sn_value *partition, int64_t record_count)
{
    return (sn_data_file){
        .path = "f", .partition = partition, .partition_count = 1, .record_count = record_count};
}

static sn_status read_all(fixture *f, const sn_manifest_file *manifest, sn_error *err)
{
    SN_TRY(sn_manifest_reader_open(f->reader, f->metadata, manifest, SN_METRICS_DECODED, err));
    const sn_manifest_entry *entry;
    do {
        SN_TRY(sn_manifest_reader_next(f->reader, &entry, err));
    } while (entry);
    return SN_OK;
}

static void the_list_describes_what_was_written_and_entries_inherit_from_it(void **state)
{
    fixture *f = *state;
    sn_error err;
    f->metadata->next_row_id = 1000;
    char reused[] = "m";
    sn_value partition = sn_value_bytes(sn_slice_str(reused));
    sn_manifest_writer *writer = new_writer(f);
    sn_manifest_entry old = {SN_ENTRY_ADDED, 5, 1, sn_some(2), file_in(&partition, 100), NULL};
    assert_ok(sn_manifest_writer_delete(writer, &old, &err));
    reused[0] = 'a';
    old.sequence_number = 3;
    old.file.first_row_id = sn_some(40);
    assert_ok(sn_manifest_writer_keep(writer, &old, &err));
    reused[0] = 'z';
    sn_data_file added = file_in(&partition, 7);
    assert_ok(sn_manifest_writer_add(writer, &added, 4, &err));
    reused[0] = 'k';
    assert_ok(sn_manifest_writer_add(writer, &added, SN_SEQUENCE_INHERIT, &err));

    sn_snapshot snapshot;
    sn_manifest_file manifest = commit(f, writer, &snapshot);
    assert_int_equal(manifest.size_bytes, sample_storage_get(&f->storage, "m").size);
    const int64_t facts[] = {manifest.sequence_number,    manifest.min_sequence_number,
                             manifest.added_files,        manifest.added_rows,
                             manifest.existing_rows,      manifest.deleted_files,
                             snapshot.first_row_id.value, snapshot.added_rows.value};
    const int64_t expected_facts[] = {9, 3, 2, 14, 100, 1, 1000, 114};
    assert_memory_equal(facts, expected_facts, sizeof facts);
    assert_true(sn_slice_equal(manifest.partitions[0].lower_bound, sn_slice_str("a")));
    assert_true(sn_slice_equal(manifest.partitions[0].upper_bound, sn_slice_str("z")));

    static const int64_t expected[][5] = {
        {SN_ENTRY_DELETED, SNAPSHOT_ID, 1, 2, 0},
        {SN_ENTRY_EXISTING, 5, 3, 2, 40},
        {SN_ENTRY_ADDED, SNAPSHOT_ID, 4, 9, 1000},
        {SN_ENTRY_ADDED, SNAPSHOT_ID, 9, 9, 1007},
    };
    assert_ok(sn_manifest_reader_open(f->reader, f->metadata, &manifest, SN_METRICS_SKIPPED, &err));
    const sn_manifest_entry *entry;
    for (size_t i = 0; i < SN_COUNT_OF(expected); i++) {
        assert_ok(sn_manifest_reader_next(f->reader, &entry, &err));
        const int64_t actual[] = {entry->status, entry->snapshot_id, entry->sequence_number,
                                  entry->file_sequence_number.value,
                                  entry->file.first_row_id.value};
        assert_memory_equal(actual, expected[i], sizeof actual);
    }
    writer = new_writer(f);
    assert_fails(sn_manifest_writer_keep(writer, entry, &err), SN_INVALID, "without its metrics");
    sn_manifest_writer_free(writer);
}

static void metrics_of_columns_with_colliding_ids_stay_apart(void **state)
{
    fixture *f = *state;
    sn_error err;
    sn_column_metrics columns[40] = {0};
    for (size_t i = 0; i < SN_COUNT_OF(columns); i++) {
        columns[i].field_id = (int32_t)(i * 256);
        columns[i].value_count = (sn_optional){i % 2 == 0, i % 2 ? 0 : (int64_t)i << 40};
        columns[i].upper_bound = sn_slice_of("abcd", i % 5);
    }
    sn_data_file file = file_in(&(sn_value){0}, 1);
    file.columns = columns;
    file.column_count = SN_COUNT_OF(columns);
    sn_manifest_writer *writer = new_writer(f);
    assert_ok(sn_manifest_writer_add(writer, &file, SN_SEQUENCE_INHERIT, &err));
    sn_manifest_file manifest = commit(f, writer, &(sn_snapshot){0});

    const sn_manifest_entry *entry;
    assert_ok(sn_manifest_reader_open(f->reader, f->metadata, &manifest, SN_METRICS_DECODED, &err));
    assert_ok(sn_manifest_reader_next(f->reader, &entry, &err));
    sn_manifest_entry copy = *entry;
    copy.file = sn_data_file_copy(&f->arena, &entry->file);
    assert_int_equal(copy.file.column_count, SN_COUNT_OF(columns));
    for (size_t i = 0; i < SN_COUNT_OF(columns); i++) {
        const sn_column_metrics *read = sn_data_file_column(&copy.file, columns[i].field_id);
        assert_int_equal(read->value_count.present, columns[i].value_count.present);
        assert_int_equal(read->value_count.value, columns[i].value_count.value);
        assert_true(read->upper_bound.data && !read->lower_bound.data);
        assert_true(sn_slice_equal(read->upper_bound, columns[i].upper_bound));
    }
}

static void a_manifest_cut_anywhere_is_corrupt(void **state)
{
    fixture *f = *state;
    sn_error err;
    sn_data_file file = file_in(&(sn_value){0}, 1);
    sn_manifest_writer *writer = new_writer(f);
    for (int i = 0; i < 10000; i++) /* More than one block. */
        assert_ok(sn_manifest_writer_add(writer, &file, SN_SEQUENCE_INHERIT, &err));
    sn_manifest_file manifest = commit(f, writer, &(sn_snapshot){0});
    assert_ok(read_all(f, &manifest, &err));

    sn_slice whole = sample_storage_get(&f->storage, "m");
    sn_slice sync = sn_slice_of(whole.data + whole.size - 16, 16);
    size_t cuts_between_blocks = 0;
    for (size_t size = 0; size < whole.size; size++) {
        bool between_blocks =
            size >= 16 && sn_slice_equal(sn_slice_of(whole.data + size - 16, 16), sync);
        if (!between_blocks && size % 97 != 0)
            continue;
        cuts_between_blocks += between_blocks;
        sample_storage_put(&f->storage, "m", sn_slice_of(whole.data, size));
        assert_fails(read_all(f, &manifest, &err), SN_CORRUPT, "reading manifest m: ");
    }
    assert_true(cuts_between_blocks >= 2);
}

static void a_file_keeps_a_path_that_is_not_utf8_through_json(void **state)
{
    fixture *f = *state;
    sn_error err;
    sn_value partition = sn_value_decimal(-((sn_int128)1 << 100));
    sn_data_file file = file_in(&partition, 1);
    file.path = "a\xff/b";
    json_t *json = sn_data_file_to_json(&file);
    assert_ok(sn_data_file_from_json(&f->arena, json, &file, &err));
    json_decref(json);
    assert_string_equal(file.path, "a\xff/b");
    assert_int_equal(sn_value_compare(file.partition, &partition), 0);
}

static void the_header_has_a_schema_with_the_dropped_source_of_an_old_spec(void **state)
{
    fixture *f = *state;
    sn_error err;
    json_t *json = json_deep_copy(f->metadata->json);
    json_array_append_new(json_object_get(json, "schemas"),
                          sample_json("{'schema-id': 1, 'fields': []}"));
    sn_json_set_int(json, "current-schema-id", 1);
    sn_metadata_free(f->metadata);
    assert_ok(sn_metadata_from_json(json, NULL, NULL, &f->metadata, &err));
    json_decref(json);

    sn_value partition = sn_value_bytes(sn_slice_str("a"));
    sn_data_file file = file_in(&partition, 1);
    sn_manifest_writer *writer = new_writer(f);
    assert_ok(sn_manifest_writer_add(writer, &file, SN_SEQUENCE_INHERIT, &err));
    commit(f, writer, &(sn_snapshot){0});

    sn_avro_reader avro;
    sn_avro_reader_init(&avro, NULL);
    assert_ok(sn_avro_reader_open(&avro, sample_storage_get(&f->storage, "m"), &err));
    assert_ok(sn_json_parse(sn_avro_reader_header(&avro, "schema"), &json, &err));
    assert_true(json_equal(json, sn_metadata_schema(f->metadata, 0)->json));
    json_decref(json);
    sn_avro_reader_clear(&avro);
}

#define FIXTURE_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(the_list_describes_what_was_written_and_entries_inherit_from_it),
        FIXTURE_TEST(metrics_of_columns_with_colliding_ids_stay_apart),
        FIXTURE_TEST(the_header_has_a_schema_with_the_dropped_source_of_an_old_spec),
        FIXTURE_TEST(a_manifest_cut_anywhere_is_corrupt),
        FIXTURE_TEST(a_file_keeps_a_path_that_is_not_utf8_through_json),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
