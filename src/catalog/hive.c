/*
 * The Hive Metastore, versions 2 to 4.
 *
 * H1. The pointer is read, compared and replaced under the table's lock, unless the table's writers
 *     have agreed to go without. The server is asked to compare it too, though old ones
 *     ignore that. Without a lock, the comparison is never left out.
 * H2. The lock is confirmed just before the change and just after. If it was lost in between,
 *     another writer may yet overwrite us, so the outcome is unknown.
 * H3. The entry goes back byte for byte as it came, but for its parameters.
 */
#include "base/units.h"
#include "catalog/hive_lock.h"
#include "catalog/parameters.h"
#include "catalog/pointer.h"

#define TABLES_PER_CALL 100

/* Where parameters are CLOBs, as on Derby, Hive 4 fails at this statement, before any change. */
#define COMPARISON_SQL "and \"PARAM_KEY\"=? and \"PARAM_VALUE\"=?"

/* Values and field numbers from hive_metastore.thrift. */
enum {
    TABLE_NAME = 1,
    TABLE_PARAMETERS = 9,
    CAPABILITY_INSERT_ONLY_TABLES = 2,
    ALTER_INVALID_OPERATION = 1,
};

typedef struct hive_catalog {
    sn_pointer_catalog pointer;
    sn_hive_client *client;
    char *name;
    bool locks_by_default;
    int64_t lock_timeout_ms;
    atomic_bool compares_under_lock;
    atomic_bool is_before_2_3;
} hive_catalog;

static sn_status check_one_level(const sn_namespace *levels, sn_error *err)
{
    if (levels->count != 1)
        return sn_fail(err, SN_NOT_FOUND, "Hive's namespaces have exactly one level");
    return SN_OK;
}

static char *text_of(sn_tbin_value value)
{
    sn_slice bytes = sn_tbin_string(value);
    return sn_strndup(bytes.data, bytes.size);
}

/* `database` may be NULL. `out` gets the result if that is a list of names. */
static sn_status call_for_names(const hive_catalog *self, sn_hive_call call, const char *database,
                                sn_strings *out, sn_error *err)
{
    if (database)
        sn_tbin_put_string_field(&call.arguments, 1, database);
    sn_status status = sn_hive_send(self->client, &call, err);
    for (sn_tbin_walk each = sn_tbin_walk_of(call.result); out && sn_tbin_next(&each);)
        SN_VEC_PUSH(out, text_of(each.value));
    sn_hive_call_clear(&call);
    return status;
}

/*
 * Calls get_table or get_table_objects_by_name, given their arguments. Hive 2.3 added a twin of
 * each that wraps the same fields in a request, and Hive 4.0.1 kept only the twins.
 */
static sn_status call_either(hive_catalog *self, sn_hive_call *call, const char *twin,
                             sn_error *err)
{
    if (atomic_load(&self->is_before_2_3))
        return sn_hive_send(self->client, call, err);
    sn_hive_call wrapped = {.method = twin, .absent_field = call->absent_field};
    sn_text *out = &wrapped.arguments;
    sn_tbin_put_field(out, 1, SN_TBIN_STRUCT);
    sn_text_append(out, call->arguments.data, call->arguments.size);
    /* Without this, Hive 3 refuses a whole batch over one insert-only table in it. */
    sn_tbin_put_field(out, 3, SN_TBIN_STRUCT);
    sn_tbin_put_list_field(out, 1, SN_TBIN_I32, 1);
    sn_tbin_put_i32(out, CAPABILITY_INSERT_ONLY_TABLES);
    sn_tbin_put_end(out);
    sn_tbin_put_end(out);

    sn_status status = sn_hive_send(self->client, &wrapped, err);
    if (status == SN_UNSUPPORTED) {
        sn_hive_call_clear(&wrapped);
        atomic_store(&self->is_before_2_3, true);
        return sn_hive_send(self->client, call, err);
    }
    sn_hive_call_clear(call);
    *call = wrapped;
    call->result = sn_tbin_field(call->result, 1);
    return status;
}

static json_t *parameters_of(sn_tbin_value table)
{
    json_t *parameters = json_object();
    sn_tbin_walk each = sn_tbin_walk_of(sn_tbin_field(table, TABLE_PARAMETERS));
    while (sn_tbin_next(&each)) {
        sn_slice key = sn_tbin_string(each.value);
        if (!sn_tbin_next(&each))
            break;
        sn_slice value = sn_tbin_string(each.value);
        json_object_setn_new_nocheck(parameters, (const char *)key.data, key.size,
                                     json_stringn_nocheck((const char *)value.data, value.size));
    }
    return parameters;
}

static sn_status hive_list_namespaces(sn_catalog *catalog, const sn_namespace *parent,
                                      sn_namespaces *out, sn_error *err)
{
    if (parent->count)
        return SN_OK;
    sn_strings names = {0};
    sn_status status = call_for_names(
        (hive_catalog *)catalog, (sn_hive_call){.method = "get_all_databases"}, NULL, &names, err);
    for (size_t i = 0; i < names.count; i++)
        SN_VEC_PUSH(out, sn_namespace_extend(parent, names.items[i]));
    sn_strings_clear(&names);
    return status;
}

static sn_status add_iceberg_tables(hive_catalog *self, const sn_namespace *parent,
                                    char *const *names, size_t count, sn_table_ids *out,
                                    sn_error *err)
{
    sn_hive_call call = {.method = "get_table_objects_by_name"};
    sn_tbin_put_string_field(&call.arguments, 1, parent->items[0]);
    sn_tbin_put_list_field(&call.arguments, 2, SN_TBIN_STRING, count);
    for (size_t i = 0; i < count; i++)
        sn_tbin_put_string(&call.arguments, sn_slice_str(names[i]));
    sn_status status = call_either(self, &call, "get_table_objects_by_name_req", err);
    for (sn_tbin_walk each = sn_tbin_walk_of(call.result); sn_tbin_next(&each);) {
        json_t *parameters = parameters_of(each.value);
        char *name = text_of(sn_tbin_field(each.value, TABLE_NAME));
        if (sn_parameters_mean_iceberg(parameters))
            SN_VEC_PUSH(out, sn_table_id_of(parent, name));
        free(name);
        json_decref(parameters);
    }
    sn_hive_call_clear(&call);
    return status;
}

static sn_status hive_list_tables(sn_catalog *catalog, const sn_namespace *parent,
                                  sn_table_ids *out, sn_error *err)
{
    hive_catalog *self = (hive_catalog *)catalog;
    SN_TRY(check_one_level(parent, err));
    sn_strings names = {0};
    sn_status status;
    SN_CHECK(call_for_names(self, (sn_hive_call){.method = "get_all_tables"}, parent->items[0],
                            &names, err));
    if (names.count == 0)
        SN_CHECK(call_for_names(self, (sn_hive_call){.method = "get_database", .absent_field = 1},
                                parent->items[0], NULL, err));
    for (size_t i = 0; i < names.count; i += TABLES_PER_CALL) {
        SN_CHECK(sn_env_poll(self->pointer.env, err));
        SN_CHECK(add_iceberg_tables(self, parent, names.items + i,
                                    SN_MIN(names.count - i, TABLES_PER_CALL), out, err));
    }
done:
    sn_strings_clear(&names);
    return status;
}

/* A table as the metastore has it. Zero-initialise it, and clear it even after a failure. */
typedef struct entry {
    sn_hive_call call; /* Its result is the Table struct. */
    json_t *parameters;
    const char *location;
} entry;

static sn_status get_entry(hive_catalog *self, const sn_table_id *id, entry *out, sn_error *err)
{
    SN_TRY(check_one_level(&id->parent, err));
    out->call = (sn_hive_call){.method = "get_table", .absent_field = 2};
    sn_tbin_put_string_field(&out->call.arguments, 1, id->parent.items[0]);
    sn_tbin_put_string_field(&out->call.arguments, 2, id->name);
    SN_TRY(call_either(self, &out->call, "get_table_req", err));
    if (out->call.result.type != SN_TBIN_STRUCT)
        return sn_fail(err, SN_CORRUPT, "the metastore's answer holds no table");
    out->parameters = parameters_of(out->call.result);
    return sn_parameters_location(out->parameters, &out->location, err);
}

static void entry_clear(entry *table)
{
    sn_hive_call_clear(&table->call);
    json_decref(table->parameters);
}

static sn_status hive_locate(sn_pointer_catalog *catalog, const sn_table_id *id, char **location,
                             sn_error *err)
{
    entry table = {0};
    sn_status status = get_entry((hive_catalog *)catalog, id, &table, err);
    if (status == SN_OK)
        *location = sn_strdup(table.location);
    entry_clear(&table);
    return status;
}

static void put_map(sn_text *out, int16_t field_id, json_t *strings)
{
    sn_tbin_put_string_map_field(out, field_id, json_object_size(strings));
    const char *key;
    size_t key_bytes;
    json_t *value;
    json_object_keylen_foreach(strings, key, key_bytes, value)
    {
        sn_tbin_put_string(out, sn_slice_of(key, key_bytes));
        sn_tbin_put_string(out, sn_slice_of(json_string_value(value), json_string_length(value)));
    }
}

/* H3 */
static void put_table(sn_text *out, int16_t field_id, const entry *table)
{
    sn_tbin_put_field(out, field_id, SN_TBIN_STRUCT);
    for (sn_tbin_walk each = sn_tbin_walk_of(table->call.result); sn_tbin_next(&each);) {
        if (each.field_id == TABLE_PARAMETERS) {
            put_map(out, TABLE_PARAMETERS, table->parameters);
        } else {
            sn_tbin_put_field(out, each.field_id, each.value.type);
            sn_text_append(out, each.value.bytes.data, each.value.bytes.size);
        }
    }
    sn_tbin_put_end(out);
}

/* SN_UNSUPPORTED if the server is unable to compare. */
static sn_status alter_table(const hive_catalog *self, const sn_table *base, const entry *table,
                             bool compare, sn_error *err)
{
    json_t *context = json_object();
    sn_json_set_text(context, "DO_NOT_UPDATE_STATS", "true");
    if (compare) {
        sn_json_set_text(context, "expected_parameter_key", "metadata_location");
        sn_json_set_text(context, "expected_parameter_value", base->metadata_location);
    }
    sn_hive_call call = {.method = "alter_table_with_environment_context", .at_most_once = true};
    sn_tbin_put_string_field(&call.arguments, 1, base->id.parent.items[0]);
    sn_tbin_put_string_field(&call.arguments, 2, base->id.name);
    put_table(&call.arguments, 3, table);
    sn_tbin_put_field(&call.arguments, 4, SN_TBIN_STRUCT);
    put_map(&call.arguments, 1, context);
    sn_tbin_put_end(&call.arguments);
    json_decref(context);

    sn_status status = sn_hive_send(self->client, &call, err);
    bool refused = !call.was_sent || status == SN_DENIED || status == SN_UNSUPPORTED ||
                   call.thrown_field == ALTER_INVALID_OPERATION;
    /* Any other exception may come from a listener that ran after the change was stored. */
    if (status != SN_OK && strstr(err->message, "The table has been modified"))
        status = SN_CONFLICT;
    else if (status != SN_OK && compare && strstr(err->message, COMPARISON_SQL))
        status = sn_context(err, SN_UNSUPPORTED, "this metastore cannot compare and swap");
    else if (status != SN_OK && !refused)
        status = SN_COMMIT_UNKNOWN;
    sn_hive_call_clear(&call);
    return status;
}

/* `lock` is NULL if the table goes without. */
static sn_status swap_under(hive_catalog *self, const sn_hive_lock *lock, const sn_table *base,
                            const sn_metadata *next, bool compare, sn_error *err)
{
    entry table = {0};
    sn_status status;
    SN_CHECK(get_entry(self, &base->id, &table, err));
    SN_CHECK(sn_pointer_check(base, table.location, err)); /* H1 */
    sn_parameters_advance(table.parameters, base->metadata, next);
    if (lock)
        SN_CHECK(sn_hive_lock_confirm(lock, err)); /* H2 */
    SN_CHECK(alter_table(self, base, &table, compare, err));
    if (lock && sn_hive_lock_confirm(lock, err) != SN_OK)
        status = SN_COMMIT_UNKNOWN;
done:
    entry_clear(&table);
    return status;
}

static sn_status swap_locked(hive_catalog *self, const sn_hive_lock *lock, const sn_table *base,
                             const sn_metadata *next, sn_error *err)
{
    if (atomic_load(&self->compares_under_lock)) {
        sn_status status = swap_under(self, lock, base, next, true, err);
        if (status != SN_UNSUPPORTED)
            return status;
        atomic_store(&self->compares_under_lock, false);
        sn_log(self->pointer.env, SN_LOG_WARNING,
               "this metastore cannot compare and swap, so commits rely on its locks alone; "
               "hive.compare-and-swap=false saves the attempt");
    }
    return swap_under(self, lock, base, next, false, err);
}

static sn_status hive_swap(sn_pointer_catalog *catalog, const sn_table *base,
                           const sn_metadata *next, sn_error *err)
{
    hive_catalog *self = (hive_catalog *)catalog;
    bool locks;
    SN_TRY(sn_property_bool(base->metadata->properties, "engine.hive.lock-enabled",
                            self->locks_by_default, &locks, err));
    if (!locks)
        return swap_under(self, NULL, base, next, true, err);

    /* Table names ignore case, but in Hive 2 the names of locks do not. */
    char *database = sn_lower(sn_strdup(base->id.parent.items[0]));
    char *table = sn_lower(sn_strdup(base->id.name));
    sn_hive_lock lock = {catalog->env, self->client, database, table, .id = 0};
    sn_status status = sn_hive_lock_acquire(&lock, self->lock_timeout_ms, err);
    if (status == SN_OK)
        status = swap_locked(self, &lock, base, next, err);
    sn_hive_lock_release(&lock);
    free(table);
    free(database);
    return status;
}

static void hive_close(sn_catalog *catalog)
{
    hive_catalog *self = (hive_catalog *)catalog;
    sn_storage_close(self->pointer.storage);
    sn_hive_client_close(self->client);
    free(self->name);
    free(self);
}

static const sn_catalog_ops hive_ops = {
    .list_namespaces = hive_list_namespaces,
    .list_tables = hive_list_tables,
    .load_table = sn_pointer_load_table,
    .commit = sn_pointer_commit,
    .close = hive_close,
};

sn_status sn_hive_catalog_open(const sn_env *env, const char *name, const json_t *properties,
                               sn_catalog **out, sn_error *err)
{
    hive_catalog *self = SN_NEW(hive_catalog);
    bool compares;
    sn_status status;
    SN_CHECK(sn_property_bool(properties, "iceberg.engine.hive.lock-enabled", true,
                              &self->locks_by_default, err));
    SN_CHECK(sn_property_int(properties, "iceberg.hive.lock-timeout-ms", 3 * SN_MINUTE_MS, 0,
                             SN_DAY_MS, &self->lock_timeout_ms, err));
    SN_CHECK(sn_property_bool(properties, "hive.compare-and-swap", true, &compares, err));
    atomic_init(&self->compares_under_lock, compares);
    SN_CHECK(sn_hive_client_open(env, properties, &self->client, err));
    SN_CHECK(sn_storage_open(env, properties, &self->pointer.storage, err));
    self->name = sn_strdup(name ? name : "default");
    self->pointer.base = (sn_catalog){
        .ops = &hive_ops,
        .type = "hive",
        .name = self->name,
        .endpoint = sn_hive_endpoint(self->client),
        .traits.lower_case_names = true,
    };
    self->pointer.env = env;
    self->pointer.locate = hive_locate;
    self->pointer.swap = hive_swap;
    *out = &self->pointer.base;
    return SN_OK;
done:
    hive_close(&self->pointer.base);
    return status;
}
