/*
 * Applies updates to a copy of a table's metadata.
 *
 * U1. The base is never changed: a member is copied before its first change.
 * U2. Members that no update names, known to us or not, are carried over.
 * U3. No time in the result is earlier than one that the base already has.
 */
#include "iceberg/update.h"

#include "iceberg/metadata_file.h"

#include <inttypes.h>

#define LAST_ADDED (-1)
#define DEFAULT_PREVIOUS_VERSIONS 100

typedef enum snapshot_change {
    UNCHANGED,
    ADDED,
    REMOVED,
} snapshot_change;

typedef struct builder {
    const sn_metadata *base;
    json_t *json;
    int64_t time_ms;
    sn_map changes;     /* Snapshot id to snapshot_change. */
    sn_map added_times; /* Snapshot id to its timestamp. */
    bool removed_snapshots;
    json_t *new_log_entries;
    int64_t last_added_spec;
    int64_t last_added_order;
} builder;

static sn_slice key_of(const int64_t *id)
{
    return sn_slice_of(id, sizeof *id);
}

static snapshot_change change_of(const builder *next, int64_t id)
{
    const sn_map_entry *entry = sn_map_find(&next->changes, key_of(&id));
    return entry ? (snapshot_change)entry->number : UNCHANGED;
}

static bool has_snapshot(const builder *next, int64_t id)
{
    snapshot_change change = change_of(next, id);
    return change == UNCHANGED ? sn_metadata_snapshot(next->base, id) != NULL : change == ADDED;
}

static int64_t snapshot_id_of(const json_t *item)
{
    return sn_json_int(item, "snapshot-id", SN_NO_SNAPSHOT);
}

static void unshare(builder *next, const char *key) /* U1 */
{
    json_t *member = json_object_get(next->json, key);
    if (member && member == json_object_get(next->base->json, key))
        json_object_set_new(next->json, key, json_copy(member));
}

static json_t *edit_list(builder *next, const char *key)
{
    unshare(next, key);
    return sn_json_ensure_array(next->json, key);
}

static json_t *edit_object(builder *next, const char *key)
{
    unshare(next, key);
    return sn_json_ensure_object(next->json, key);
}

static sn_status need_member(const json_t *update, const char *key, json_type type, json_t **out,
                             sn_error *err)
{
    *out = json_object_get(update, key);
    if (*out && json_typeof(*out) == type)
        return SN_OK;
    return sn_fail(err, SN_INVALID, "'%s' is missing or has the wrong type", key);
}

static sn_status claim_row_ids(builder *next, const json_t *snapshot, sn_error *err)
{
    int64_t first;
    int64_t count;
    SN_TRY(sn_json_need_i64(snapshot, "first-row-id", &first, err));
    SN_TRY(sn_json_need_i64(snapshot, "added-rows", &count, err));
    if (first < sn_json_int(next->json, "next-row-id", 0))
        return sn_fail(err, SN_CONFLICT, "another writer took row id %" PRId64, first);
    int64_t end;
    if (count < 0 || __builtin_add_overflow(first, count, &end))
        return sn_fail(err, SN_INVALID, "'added-rows' is out of range");
    sn_json_set_int(next->json, "next-row-id", end);
    return SN_OK;
}

static sn_status add_snapshot(builder *next, const json_t *update, sn_error *err)
{
    json_t *snapshot;
    int64_t id;
    int64_t time_ms;
    SN_TRY(need_member(update, "snapshot", JSON_OBJECT, &snapshot, err));
    SN_TRY(sn_json_need_i64(snapshot, "snapshot-id", &id, err));
    SN_TRY(sn_json_need_i64(snapshot, "timestamp-ms", &time_ms, err));
    if (change_of(next, id) != UNCHANGED || has_snapshot(next, id))
        return sn_fail(err, SN_INVALID, "the table already has snapshot %" PRId64, id);
    if (time_ms > next->time_ms && time_ms - next->time_ms > SN_MAX_CLOCK_SKEW_MS)
        return sn_fail(err, SN_INVALID, "snapshot %" PRId64 " is dated in the future", id);

    if (next->base->format_version >= 2) {
        int64_t number;
        SN_TRY(sn_json_need_i64(snapshot, "sequence-number", &number, err));
        if (number <= sn_json_int(next->json, "last-sequence-number", 0))
            return sn_fail(err, SN_CONFLICT, "another writer took sequence number %" PRId64,
                           number);
        sn_json_set_int(next->json, "last-sequence-number", number);
    }
    if (next->base->format_version >= 3)
        SN_TRY(claim_row_ids(next, snapshot, err));

    json_array_append(edit_list(next, "snapshots"), snapshot);
    sn_map_put(&next->changes, key_of(&id), NULL)->number = ADDED;
    sn_map_put(&next->added_times, key_of(&id), NULL)->number = time_ms;
    next->time_ms = SN_MAX(next->time_ms, time_ms);
    return SN_OK;
}

static sn_status remove_snapshots(builder *next, const json_t *update, sn_error *err)
{
    json_t *ids;
    SN_TRY(need_member(update, "snapshot-ids", JSON_ARRAY, &ids, err));
    for (size_t i = 0; i < json_array_size(ids); i++) {
        int64_t id = json_integer_value(json_array_get(ids, i));
        if (has_snapshot(next, id)) {
            sn_map_put(&next->changes, key_of(&id), NULL)->number = REMOVED;
            next->removed_snapshots = true;
        }
    }
    return SN_OK;
}

/* Time travel must not see a snapshot that was current only in the middle of this commit. */
static void log_new_head(builder *next, int64_t id)
{
    size_t count = json_array_size(next->new_log_entries);
    if (count > 0 &&
        change_of(next, snapshot_id_of(json_array_get(next->new_log_entries, count - 1))) == ADDED)
        json_array_remove(next->new_log_entries, count - 1);

    const json_t *log = json_object_get(next->base->json, "snapshot-log");
    const json_t *last = json_array_get(log, json_array_size(log) - 1);
    const sn_map_entry *added = sn_map_find(&next->added_times, key_of(&id));
    int64_t time_ms = added && count == 0 ? added->number : next->time_ms;
    time_ms = SN_MAX(time_ms, sn_json_int(last, "timestamp-ms", 0)); /* U3 */
    json_array_append_new(next->new_log_entries,
                          json_pack("{s:I, s:I}", "timestamp-ms", (json_int_t)time_ms,
                                    "snapshot-id", (json_int_t)id));
}

static sn_status set_ref(builder *next, const json_t *update, sn_error *err)
{
    static const char *const members[] = {"snapshot-id", "type", "min-snapshots-to-keep",
                                          "max-snapshot-age-ms", "max-ref-age-ms"};
    const char *name;
    int64_t id;
    SN_TRY(sn_json_need_string(update, "ref-name", &name, err));
    SN_TRY(sn_json_need_i64(update, "snapshot-id", &id, err));
    if (!has_snapshot(next, id))
        return sn_fail(err, SN_INVALID, "the table has no snapshot %" PRId64 " for %s", id, name);

    json_t *refs = edit_object(next, "refs");
    json_t *old = json_object_get(refs, name);
    if (strcmp(name, SN_MAIN_BRANCH) == 0 && snapshot_id_of(old) != id) {
        sn_json_set_int(next->json, "current-snapshot-id", id);
        log_new_head(next, id);
    }
    json_t *ref = old ? json_copy(old) : json_object(); /* U2 */
    for (size_t i = 0; i < SN_COUNT_OF(members); i++) {
        json_t *value = json_object_get(update, members[i]);
        if (value && !json_is_null(value))
            json_object_set(ref, members[i], value);
        else
            json_object_del(ref, members[i]);
    }
    json_object_set_new(refs, name, ref);
    return SN_OK;
}

static void drop_ref(builder *next, const char *name)
{
    if (strcmp(name, SN_MAIN_BRANCH) == 0)
        json_object_set_new(next->json, "current-snapshot-id",
                            next->base->format_version >= 3 ? json_null()
                                                            : json_integer(SN_NO_SNAPSHOT));
    json_object_del(edit_object(next, "refs"), name);
}

static sn_status remove_ref(builder *next, const json_t *update, sn_error *err)
{
    const char *name;
    SN_TRY(sn_json_need_string(update, "ref-name", &name, err));
    drop_ref(next, name);
    return SN_OK;
}

static void remove_by_id(json_t *list, const char *id_key, int64_t id)
{
    for (size_t i = json_array_size(list); i-- > 0;) {
        if (sn_json_int(json_array_get(list, i), id_key, -1) == id)
            json_array_remove(list, i);
    }
}

/* "set-statistics" changes the list "statistics", and so on. */
static const char *subject_of(const json_t *update)
{
    return strchr(sn_json_string(update, "action", "-"), '-') + 1;
}

static sn_status set_statistics(builder *next, const json_t *update, sn_error *err)
{
    json_t *file;
    SN_TRY(need_member(update, subject_of(update), JSON_OBJECT, &file, err));
    json_t *list = edit_list(next, subject_of(update));
    remove_by_id(list, "snapshot-id", snapshot_id_of(file));
    json_array_append(list, file);
    return SN_OK;
}

static sn_status remove_statistics(builder *next, const json_t *update, sn_error *err)
{
    int64_t id;
    SN_TRY(sn_json_need_i64(update, "snapshot-id", &id, err));
    remove_by_id(edit_list(next, subject_of(update)), "snapshot-id", id);
    return SN_OK;
}

static sn_status set_properties(builder *next, const json_t *update, sn_error *err)
{
    json_t *updates;
    SN_TRY(need_member(update, "updates", JSON_OBJECT, &updates, err));
    const char *key;
    json_t *value;
    json_object_foreach(updates, key, value)
    {
        if (!json_is_string(value))
            return sn_fail(err, SN_INVALID, "property %s is not a string", key);
        json_object_set(edit_object(next, "properties"), key, value);
    }
    return SN_OK;
}

static sn_status remove_properties(builder *next, const json_t *update, sn_error *err)
{
    json_t *keys;
    SN_TRY(need_member(update, "removals", JSON_ARRAY, &keys, err));
    for (size_t i = 0; i < json_array_size(keys); i++) {
        const char *key = json_string_value(json_array_get(keys, i));
        if (!key)
            return sn_fail(err, SN_INVALID, "a property's name is not a string");
        json_object_del(edit_object(next, "properties"), key);
    }
    return SN_OK;
}

static int64_t next_free_id(const json_t *list, const char *id_key)
{
    int64_t id = 0;
    for (size_t i = 0; i < json_array_size(list); i++)
        id = SN_MAX(id, sn_json_int(json_array_get(list, i), id_key, 0) + 1);
    return id;
}

/* Adds a spec or sort order as `id`, unless one with equal fields is there. Returns its id. */
static int64_t add_unless_known(json_t *list, const char *id_key, json_t *item, int64_t id)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *known = json_array_get(list, i);
        if (json_equal(json_object_get(known, "fields"), json_object_get(item, "fields")))
            return sn_json_int(known, id_key, 0);
    }
    json_t *copy = json_copy(item);
    sn_json_set_int(copy, id_key, id);
    json_array_append_new(list, copy);
    return id;
}

static sn_status check_sources(const builder *next, const json_t *fields, sn_error *err)
{
    for (size_t i = 0; i < json_array_size(fields); i++) {
        int32_t id;
        const char *text;
        SN_TRY(sn_json_need_i32(json_array_get(fields, i), "source-id", &id, err));
        SN_TRY(sn_json_need_string(json_array_get(fields, i), "transform", &text, err));
        sn_transform transform = sn_transform_parse(text);
        const sn_field *source = sn_schema_field(next->base->schema, id);
        if (transform.kind != SN_TRANSFORM_VOID &&
            (!source || source->repeated || !sn_transform_accepts(&transform, &source->type)))
            return sn_fail(err, SN_INVALID, "%.100s does not apply to column %d of the schema",
                           text, id);
    }
    return SN_OK;
}

static sn_status add_sort_order(builder *next, const json_t *update, sn_error *err)
{
    json_t *order;
    json_t *fields;
    SN_TRY(need_member(update, "sort-order", JSON_OBJECT, &order, err));
    SN_TRY(need_member(order, "fields", JSON_ARRAY, &fields, err));
    SN_TRY(check_sources(next, fields, err));
    json_t *orders = edit_list(next, "sort-orders");
    /* Id 0 is reserved for the order with no fields. */
    int64_t id = json_array_size(fields) > 0 ? SN_MAX(next_free_id(orders, "order-id"), 1) : 0;
    next->last_added_order = add_unless_known(orders, "order-id", order, id);
    return SN_OK;
}

static sn_status add_spec(builder *next, const json_t *update, sn_error *err)
{
    json_t *spec;
    json_t *fields;
    SN_TRY(need_member(update, "spec", JSON_OBJECT, &spec, err));
    SN_TRY(need_member(spec, "fields", JSON_ARRAY, &fields, err));
    SN_TRY(check_sources(next, fields, err));
    for (size_t i = 0; i < json_array_size(fields); i++) {
        int32_t id;
        SN_TRY(sn_json_need_i32(json_array_get(fields, i), "field-id", &id, err));
        if (next->base->format_version == 1 && id != SN_FIRST_PARTITION_FIELD_ID + (int64_t)i)
            return sn_fail(err, SN_INVALID, "format v1 needs partition field ids in sequence");
        if (id > sn_json_int(next->json, "last-partition-id", 0))
            sn_json_set_int(next->json, "last-partition-id", id);
    }
    json_t *specs = edit_list(next, "partition-specs");
    next->last_added_spec =
        add_unless_known(specs, "spec-id", spec, next_free_id(specs, "spec-id"));
    return SN_OK;
}

static sn_status set_default_sort_order(builder *next, const json_t *update, sn_error *err)
{
    int64_t id;
    SN_TRY(sn_json_need_i64(update, "sort-order-id", &id, err));
    sn_json_set_int(next->json, "default-sort-order-id",
                    id == LAST_ADDED ? next->last_added_order : id);
    return SN_OK;
}

static sn_status set_default_spec(builder *next, const json_t *update, sn_error *err)
{
    int64_t id;
    SN_TRY(sn_json_need_i64(update, "spec-id", &id, err));
    id = id == LAST_ADDED ? next->last_added_spec : id;
    sn_json_set_int(next->json, "default-spec-id", id);

    const json_t *specs = json_object_get(next->json, "partition-specs");
    for (size_t i = 0; i < json_array_size(specs) && next->base->format_version == 1; i++) {
        const json_t *spec = json_array_get(specs, i);
        if (sn_json_int(spec, "spec-id", -1) == id)
            json_object_set(next->json, "partition-spec", json_object_get(spec, "fields"));
    }
    return SN_OK;
}

/* Removing the current schema or the default spec fails when the result is checked. */
static sn_status remove_schemas_or_specs(builder *next, const json_t *update, sn_error *err)
{
    bool are_schemas = strcmp(subject_of(update), "schemas") == 0;
    json_t *ids;
    SN_TRY(need_member(update, are_schemas ? "schema-ids" : "spec-ids", JSON_ARRAY, &ids, err));
    for (size_t i = 0; i < json_array_size(ids); i++)
        remove_by_id(edit_list(next, subject_of(update)), are_schemas ? "schema-id" : "spec-id",
                     json_integer_value(json_array_get(ids, i)));
    return SN_OK;
}

static sn_status apply_one(builder *next, const json_t *update, sn_error *err)
{
    static const struct {
        const char *action;
        sn_status (*apply)(builder *next, const json_t *update, sn_error *err);
    } actions[] = {
        {"add-snapshot", add_snapshot},
        {"remove-snapshots", remove_snapshots},
        {"set-snapshot-ref", set_ref},
        {"remove-snapshot-ref", remove_ref},
        {"set-statistics", set_statistics},
        {"remove-statistics", remove_statistics},
        {"set-partition-statistics", set_statistics},
        {"remove-partition-statistics", remove_statistics},
        {"set-properties", set_properties},
        {"remove-properties", remove_properties},
        {"add-sort-order", add_sort_order},
        {"set-default-sort-order", set_default_sort_order},
        {"add-spec", add_spec},
        {"set-default-spec", set_default_spec},
        {"remove-schemas", remove_schemas_or_specs},
        {"remove-partition-specs", remove_schemas_or_specs},
    };
    const char *action = sn_json_string(update, "action", "");
    for (size_t i = 0; i < SN_COUNT_OF(actions); i++) {
        if (strcmp(action, actions[i].action) != 0)
            continue;
        sn_status status = actions[i].apply(next, update, err);
        return sn_context(err, status == SN_CORRUPT ? SN_INVALID : status, "%s", action);
    }
    return sn_fail(err, SN_UNSUPPORTED, "the update '%.100s' is not supported", action);
}

static void drop_items_of_removed(builder *next, const char *key)
{
    const json_t *list = json_object_get(next->json, key);
    if (!json_is_array(list))
        return;
    json_t *kept = json_array();
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_t *item = json_array_get(list, i);
        if (change_of(next, snapshot_id_of(item)) != REMOVED)
            json_array_append(kept, item);
    }
    json_object_set_new(next->json, key, kept);
}

/* Once for all updates, so that expiring snapshots one by one takes linear time. */
static void sweep_removed_snapshots(builder *next)
{
    drop_items_of_removed(next, "snapshots");
    drop_items_of_removed(next, "statistics");
    drop_items_of_removed(next, "partition-statistics");

    const char *name;
    const json_t *ref;
    void *following;
    json_t *refs = edit_object(next, "refs");
    json_object_foreach_safe(refs, following, name, ref)
    {
        if (!has_snapshot(next, snapshot_id_of(ref)))
            drop_ref(next, name);
    }

    /* With a hole in the log, time travel would land on the snapshot before the hole. */
    const json_t *log = json_object_get(next->json, "snapshot-log");
    json_t *kept = json_array();
    for (size_t i = 0; i < json_array_size(log); i++) {
        json_t *entry = json_array_get(log, i);
        if (has_snapshot(next, snapshot_id_of(entry)))
            json_array_append(kept, entry);
        else
            json_array_clear(kept);
    }
    json_object_set_new(next->json, "snapshot-log", kept);
}

static sn_status log_previous_file(builder *next, sn_error *err)
{
    const sn_metadata *base = next->base;
    if (!base->file_location)
        return SN_OK;
    int64_t limit;
    SN_TRY(sn_property_int(json_object_get(next->json, "properties"),
                           "write.metadata.previous-versions-max", DEFAULT_PREVIOUS_VERSIONS,
                           INT32_MIN, INT32_MAX, &limit, err));
    const json_t *old = json_object_get(base->json, "metadata-log");
    json_t *log = json_array();
    for (size_t i = 0; i < base->previous_file_count; i++) {
        if ((int64_t)(base->previous_file_count - i) < limit)
            json_array_append(log, json_array_get(old, i));
    }
    json_object_set_new(next->json, "metadata-log", log);
    json_t *entry = json_pack("{s:I, s:s}", "timestamp-ms", (json_int_t)base->last_updated_ms,
                              "metadata-file", base->file_location);
    if (json_array_append_new(log, entry) != 0)
        return sn_fail(err, SN_UNSUPPORTED, "the metadata file's path is not UTF-8");
    return SN_OK;
}

sn_status sn_metadata_apply(const sn_metadata *base, const json_t *updates, int64_t now_ms,
                            sn_next_metadata *out, sn_error *err)
{
    builder next = {
        .base = base,
        .json = json_copy(base->json), /* U2 */
        .new_log_entries = json_array(),
        .last_added_spec = LAST_ADDED,
        .last_added_order = LAST_ADDED,
    };
    *out = (sn_next_metadata){.json = next.json};
    sn_status status;

    SN_CHECK(sn_metadata_commit_time(base, now_ms, &next.time_ms, err)); /* U3 */
    for (size_t i = 0; i < json_array_size(updates); i++)
        SN_CHECK(apply_one(&next, json_array_get(updates, i), err));
    json_array_extend(edit_list(&next, "snapshot-log"), next.new_log_entries);
    if (next.removed_snapshots)
        sweep_removed_snapshots(&next);
    sn_json_set_int(next.json, "last-updated-ms", next.time_ms);
    SN_CHECK(log_previous_file(&next, err));
    SN_CHECK(sn_next_metadata_seal(out, base->file_location, err));

done:
    if (status != SN_OK)
        sn_next_metadata_clear(out);
    json_decref(next.new_log_entries);
    sn_map_clear(&next.changes);
    sn_map_clear(&next.added_times);
    return status;
}
