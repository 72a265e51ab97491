#include "iceberg/update.h"

#include "support/check.h"
#include "support/sample_table.h"

#include <inttypes.h>

typedef struct table {
    sn_metadata *metadata;
    int64_t now_ms;
} table;

static int create_table(void **state)
{
    table *t = *state = SN_NEW(table);
    t->metadata = sample_metadata(3, "[]");
    t->now_ms = SAMPLE_TIME_MS;
    return 0;
}

static int free_table(void **state)
{
    table *t = *state;
    sn_metadata_free(t->metadata);
    free(t);
    return 0;
}

/* Also checks that the base stays as it was. */
static sn_status commit(table *t, const char *text, sn_error *err)
{
    json_t *updates = sample_json(text);
    json_t *before = json_deep_copy(t->metadata->json);
    sn_next_metadata next;
    sn_status status = sn_metadata_apply(t->metadata, updates, t->now_ms, &next, err);
    assert_true(json_equal(before, t->metadata->json));
    if (status == SN_OK) {
        sn_metadata_free(t->metadata);
        status = sn_metadata_from_json(next.json, next.location, NULL, &t->metadata, err);
    }
    sn_next_metadata_clear(&next);
    json_decref(before);
    json_decref(updates);
    return status;
}

static sn_status append(table *t, int id, int sequence_number, int first_row_id, sn_error *err)
{
    char *text = sn_strf(
        "[{'action': 'add-snapshot', 'snapshot': {'snapshot-id': %d, 'sequence-number': %d,"
        "  'timestamp-ms': %" PRId64
        ", 'manifest-list': 'l', 'first-row-id': %d, 'added-rows': 10}},"
        " {'action': 'set-snapshot-ref', 'ref-name': 'main', 'type': 'branch', 'snapshot-id': %d}]",
        id, sequence_number, t->now_ms, first_row_id, id);
    sn_status status = commit(t, text, err);
    free(text);
    return status;
}

static void append_three(table *t)
{
    sn_error err;
    for (int id = 1; id <= 3; id++) {
        t->now_ms += 1000;
        assert_ok(append(t, id, id, (id - 1) * 10, &err));
    }
}

static void assert_member(const table *t, const char *key, const char *expected)
{
    json_t *json = sample_json(expected);
    const json_t *actual = json_object_get(t->metadata->json, key);
    if (!json_equal(json, actual))
        fail_msg("%s is %s", key, json_dumps(actual, JSON_ENCODE_ANY));
    json_decref(json);
}

static void a_snapshot_advances_the_counters_and_cannot_reuse_them(void **state)
{
    table *t = *state;
    sn_error err;
    append_three(t);
    assert_int_equal(t->metadata->current_snapshot->id, 3);
    assert_int_equal(t->metadata->last_sequence_number, 3);
    assert_int_equal(t->metadata->next_row_id, 30);
    assert_true(sn_starts_with(t->metadata->file_location, "mem://db/t/metadata/00003-"));
    assert_fails(append(t, 4, 3, 30, &err), SN_CONFLICT, "sequence number 3");
    assert_fails(append(t, 4, 4, 29, &err), SN_CONFLICT, "row id 29");
    assert_fails(append(t, 3, 4, 30, &err), SN_INVALID, "already has snapshot 3");
}

static void removing_a_snapshot_cuts_the_log_and_drops_its_refs_and_statistics(void **state)
{
    table *t = *state;
    sn_error err;
    append_three(t);
    assert_ok(commit(t,
                     "[{'action': 'set-snapshot-ref', 'ref-name': 'v', 'type': 'tag',"
                     "  'snapshot-id': 2, 'max-ref-age-ms': 5},"
                     " {'action': 'set-statistics', 'statistics':"
                     "  {'snapshot-id': 2, 'statistics-path': 'a'}},"
                     " {'action': 'set-partition-statistics', 'partition-statistics':"
                     "  {'snapshot-id': 3, 'statistics-path': 'b'}},"
                     " {'action': 'set-partition-statistics', 'partition-statistics':"
                     "  {'snapshot-id': 3, 'statistics-path': 'c'}}]",
                     &err));
    assert_int_equal(sn_metadata_ref(t->metadata, "v")->max_ref_age_ms.value, 5);
    assert_int_equal(t->metadata->statistics_count, 1);

    assert_ok(commit(t, "[{'action': 'remove-snapshots', 'snapshot-ids': [2, 99]}]", &err));
    assert_member(t, "snapshot-log", "[{'timestamp-ms': 1700000003000, 'snapshot-id': 3}]");
    assert_member(t, "refs", "{'main': {'snapshot-id': 3, 'type': 'branch'}}");
    assert_member(t, "statistics", "[]");
    assert_member(t, "partition-statistics", "[{'snapshot-id': 3, 'statistics-path': 'c'}]");
    assert_int_equal(t->metadata->snapshot_count, 2);
}

static void a_slow_clock_never_stamps_backwards_and_is_refused_beyond_a_minute(void **state)
{
    table *t = *state;
    sn_error err;
    assert_ok(append(t, 1, 1, 0, &err));
    t->now_ms -= 30000;
    assert_ok(append(t, 2, 2, 10, &err));
    assert_int_equal(t->metadata->last_updated_ms, SAMPLE_TIME_MS);
    assert_member(t, "snapshot-log",
                  "[{'timestamp-ms': 1700000000000, 'snapshot-id': 1},"
                  " {'timestamp-ms': 1700000000000, 'snapshot-id': 2}]");
    t->now_ms -= 270000;
    assert_fails(append(t, 3, 3, 20, &err), SN_INVALID, "this machine's clock");
}

static void a_rollback_is_logged_at_its_own_time(void **state)
{
    table *t = *state;
    sn_error err;
    append_three(t);
    t->now_ms += 5;
    assert_ok(commit(t,
                     "[{'action': 'set-snapshot-ref', 'ref-name': 'main', 'type': 'branch',"
                     "  'snapshot-id': 1}, {'action': 'remove-snapshots', 'snapshot-ids': [3]}]",
                     &err));
    assert_member(t, "snapshot-log", "[{'timestamp-ms': 1700000003005, 'snapshot-id': 1}]");
    assert_ok(commit(t, "[{'action': 'remove-snapshot-ref', 'ref-name': 'main'}]", &err));
    assert_null(t->metadata->current_snapshot);
}

static void the_metadata_log_is_trimmed_and_unknown_keys_are_carried(void **state)
{
    table *t = *state;
    sn_error err;
    sn_json_set_int(t->metadata->json, "from-the-future", 7);
    append_three(t);
    char *older = sn_strdup(t->metadata->previous_files[t->metadata->previous_file_count - 1]);
    char *newer = sn_strdup(t->metadata->file_location);
    assert_ok(commit(t,
                     "[{'action': 'set-properties', 'updates':"
                     "  {'write.metadata.previous-versions-max': '2'}},"
                     " {'action': 'remove-properties', 'removals':"
                     "  ['write.parquet.compression-codec']}]",
                     &err));
    assert_int_equal(t->metadata->previous_file_count, 2);
    assert_string_equal(t->metadata->previous_files[0], older);
    assert_string_equal(t->metadata->previous_files[1], newer);
    assert_member(t, "from-the-future", "7");
    assert_member(t, "properties", "{'write.metadata.previous-versions-max': '2'}");
    free(older);
    free(newer);
}

static void specs_and_sort_orders_get_new_ids_unless_they_are_known(void **state)
{
    table *t = *state;
    sn_error err;
    const char *change =
        "[{'action': 'add-spec', 'spec': {'spec-id': 9, 'fields':"
        "  [{'source-id': 3, 'field-id': 1000, 'name': 'd', 'transform': 'day'}]}},"
        " {'action': 'set-default-spec', 'spec-id': -1},"
        " {'action': 'add-sort-order', 'sort-order': {'fields': [{'source-id': 1,"
        "  'transform': 'identity', 'direction': 'desc', 'null-order': 'nulls-last'}]}},"
        " {'action': 'set-default-sort-order', 'sort-order-id': -1}]";
    for (int round = 0; round < 2; round++) {
        assert_ok(commit(t, change, &err));
        assert_int_equal(t->metadata->spec->id, 1);
        assert_int_equal(t->metadata->last_partition_id, 1000);
        assert_int_equal(t->metadata->sort_order->id, 1);
        assert_true(t->metadata->sort_order->fields[0].descending);
    }
    assert_ok(commit(t, "[{'action': 'remove-partition-specs', 'spec-ids': [0]}]", &err));
    assert_int_equal(t->metadata->spec_count, 1);
    assert_fails(commit(t, "[{'action': 'remove-partition-specs', 'spec-ids': [1]}]", &err),
                 SN_INVALID, "default partition spec");
    assert_fails(commit(t, "[{'action': 'remove-schemas', 'schema-ids': [0]}]", &err), SN_INVALID,
                 "current schema");
    assert_fails(commit(t, "[{'action': 'set-location'}]", &err), SN_UNSUPPORTED, "set-location");
}

static void requirements_that_do_not_hold_are_conflicts(void **state)
{
    static const struct {
        const char *json;
        sn_status status;
    } cases[] = {
        {"[{'type': 'assert-ref-snapshot-id', 'ref': 'main', 'snapshot-id': 3}]", SN_OK},
        {"[{'type': 'assert-ref-snapshot-id', 'ref': 'main', 'snapshot-id': 2}]", SN_CONFLICT},
        {"[{'type': 'assert-ref-snapshot-id', 'ref': 'main', 'snapshot-id': null}]", SN_CONFLICT},
        {"[{'type': 'assert-ref-snapshot-id', 'ref': 'b', 'snapshot-id': null}]", SN_OK},
        {"[{'type': 'assert-ref-snapshot-id', 'ref': 'b', 'snapshot-id': 3}]", SN_CONFLICT},
        {"[{'type': 'assert-table-uuid', 'uuid': 'other'}]", SN_CONFLICT},
        {"[{'type': 'assert-last-assigned-field-id', 'last-assigned-field-id': 7}]", SN_OK},
        {"[{'type': 'assert-current-schema-id', 'current-schema-id': 1}]", SN_CONFLICT},
        {"[{'type': 'assert-create'}]", SN_CONFLICT},
        {"[{'type': 'assert-weather'}]", SN_UNSUPPORTED},
    };
    table *t = *state;
    sn_error err;
    append_three(t);
    for (size_t i = 0; i < SN_COUNT_OF(cases); i++) {
        json_t *requirements = sample_json(cases[i].json);
        assert_int_equal(sn_metadata_check(t->metadata, requirements, &err), cases[i].status);
        json_decref(requirements);
    }
}

static void metadata_that_is_unsafe_to_maintain_is_refused_by_name(void **state)
{
    static const struct {
        const char *change, *message;
        sn_status status;
    } cases[] = {
        {"{'format-version': 4}", "format version 4", SN_UNSUPPORTED},
        {"{'properties': {'encryption.key-id': 'k'}}", "encryption", SN_UNSUPPORTED},
        {"{'schemas': [{'fields': [{'id': 1, 'name': 'v', 'type': 'vector(3)'}]}]}",
         "column v: the type 'vector(3)'", SN_UNSUPPORTED},
        {"{'last-sequence-number': 2}", "above the table's last", SN_CORRUPT},
        {"{'current-snapshot-id': 2}", "not the head of main", SN_CORRUPT},
        {"{'snapshots': 'none'}", "'snapshots'", SN_CORRUPT},
        {"{'statistics': [{'snapshot-id': 1}]}", "statistics-path", SN_CORRUPT},
    };
    table *t = *state;
    sn_error err;
    sn_metadata *loaded;
    append_three(t);
    for (size_t i = 0; i < SN_COUNT_OF(cases); i++) {
        json_t *json = sample_json(cases[i].change);
        json_object_update_missing(json, t->metadata->json);
        assert_fails(sn_metadata_from_json(json, "m.json", NULL, &loaded, &err), cases[i].status,
                     cases[i].message);
        json_decref(json);
    }
    assert_fails(sn_metadata_parse(sn_slice_str("{\"format"), "m.json", NULL, &loaded, &err),
                 SN_CORRUPT, "m.json");
}

#define TABLE_TEST(name) cmocka_unit_test_setup_teardown(name, create_table, free_table)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TABLE_TEST(a_snapshot_advances_the_counters_and_cannot_reuse_them),
        TABLE_TEST(removing_a_snapshot_cuts_the_log_and_drops_its_refs_and_statistics),
        TABLE_TEST(a_slow_clock_never_stamps_backwards_and_is_refused_beyond_a_minute),
        TABLE_TEST(a_rollback_is_logged_at_its_own_time),
        TABLE_TEST(the_metadata_log_is_trimmed_and_unknown_keys_are_carried),
        TABLE_TEST(specs_and_sort_orders_get_new_ids_unless_they_are_known),
        TABLE_TEST(requirements_that_do_not_hold_are_conflicts),
        TABLE_TEST(metadata_that_is_unsafe_to_maintain_is_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
