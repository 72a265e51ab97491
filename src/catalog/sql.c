#include "catalog/sql.h"

#include "base/text.h"
#include "catalog/pointer.h"
#include "net/database.h"
#include "net/settings.h"

typedef struct sql_catalog {
    sn_pointer_catalog pointer;
    sn_db *db;
    char *name;
    /* Java's second layout adds a column that tells views from tables. Older rows leave it null. */
    bool has_type_column;
} sql_catalog;

#define THE_TABLE "catalog_name = $1 AND table_namespace = $2 AND table_name = $3"
#define NOT_A_VIEW " AND (iceberg_type = 'TABLE' OR iceberg_type IS NULL)"
#define LIST_TABLES \
    "SELECT table_name FROM iceberg_tables WHERE catalog_name = $1 AND table_namespace = $2"
#define LOCATE_TABLE "SELECT metadata_location FROM iceberg_tables WHERE " THE_TABLE

/* The first column of each row goes into a list of strings, NULL as "". */
static sn_status collect(void *list, const char *const *columns, size_t column_count, sn_error *err)
{
    (void)column_count, (void)err;
    sn_strings_add(list, columns[0] ? columns[0] : "");
    return SN_OK;
}

/* That one of the catalog's own tables is missing says nothing about the user's. */
static sn_status query_strings(const sql_catalog *self, sn_db_statement statement, sn_strings *out,
                               sn_error *err)
{
    sn_status status = sn_db_query(self->db, statement, collect, out, err);
    return status == SN_NOT_FOUND || status == SN_CONFLICT ? SN_IO : status;
}

/* A namespace exists if it, or one below it, has a table or a property. */
static sn_status find_children(const sql_catalog *self, const sn_namespace *parent,
                               sn_namespaces *out, sn_error *err)
{
    char *joined = sn_namespace_join(parent, ".");
    char *prefix = sn_strf("%s%s", joined, parent->count ? "." : "");
    sn_strings names = {0};
    sn_map children = {0};
    bool exists = parent->count == 0;
    sn_status status;
    const char *sql = "SELECT table_namespace FROM iceberg_tables WHERE catalog_name = $1"
                      " AND substr(table_namespace, 1, length($2)) = $2"
                      " UNION SELECT namespace FROM iceberg_namespace_properties"
                      " WHERE catalog_name = $1 AND substr(namespace, 1, length($2)) = $2";
    SN_CHECK(
        query_strings(self, SN_SQL(sql, SN_DB_TEXT(self->name), SN_DB_TEXT(joined)), &names, err));
    for (size_t i = 0; i < names.count; i++) {
        bool is_below = sn_starts_with(names.items[i], prefix);
        exists = exists || is_below || strcmp(names.items[i], joined) == 0;
        const char *rest = is_below ? names.items[i] + strlen(prefix) : "";
        if (*rest)
            sn_map_put(&children, sn_slice_of(rest, strcspn(rest, ".")), NULL);
    }
    for (size_t i = 0; out && i < children.count; i++)
        SN_VEC_PUSH(out, sn_namespace_extend(parent, (const char *)children.entries[i].key.data));
    if (!exists)
        status = sn_fail(err, SN_NOT_FOUND, "no such namespace in catalog '%s'", self->name);
done:
    sn_map_clear(&children);
    sn_strings_clear(&names);
    free(prefix);
    free(joined);
    return status;
}

static sn_status sql_list_namespaces(sn_catalog *catalog, const sn_namespace *parent,
                                     sn_namespaces *out, sn_error *err)
{
    return find_children((sql_catalog *)catalog, parent, out, err);
}

static sn_status sql_list_tables(sn_catalog *catalog, const sn_namespace *parent, sn_table_ids *out,
                                 sn_error *err)
{
    const sql_catalog *self = (sql_catalog *)catalog;
    char *joined = sn_namespace_join(parent, ".");
    sn_strings names = {0};
    const char *sql = self->has_type_column ? LIST_TABLES NOT_A_VIEW : LIST_TABLES;
    sn_status status =
        query_strings(self, SN_SQL(sql, SN_DB_TEXT(self->name), SN_DB_TEXT(joined)), &names, err);
    for (size_t i = 0; i < names.count; i++)
        SN_VEC_PUSH(out, sn_table_id_of(parent, names.items[i]));
    if (status == SN_OK && names.count == 0)
        status = find_children(self, parent, NULL, err);
    sn_strings_clear(&names);
    free(joined);
    return status;
}

static sn_status sql_locate(sn_pointer_catalog *catalog, const sn_table_id *id, char **location,
                            sn_error *err)
{
    const sql_catalog *self = (sql_catalog *)catalog;
    char *joined = sn_namespace_join(&id->parent, ".");
    sn_strings rows = {0};
    const char *sql = self->has_type_column ? LOCATE_TABLE NOT_A_VIEW : LOCATE_TABLE;
    sn_status status;
    SN_CHECK(query_strings(
        self, SN_SQL(sql, SN_DB_TEXT(self->name), SN_DB_TEXT(joined), SN_DB_TEXT(id->name)), &rows,
        err));
    if (rows.count == 0)
        status = sn_fail(err, SN_NOT_FOUND, "no such table in catalog '%s'", self->name);
    else if (rows.count > 1 || !*rows.items[0])
        status = sn_fail(err, SN_CORRUPT, "iceberg_tables has no single metadata_location for it");
    else
        *location = sn_strdup(rows.items[0]);
done:
    sn_strings_clear(&rows);
    free(joined);
    return status;
}

static sn_status sql_swap(sn_pointer_catalog *catalog, const sn_table *base,
                          const sn_metadata *next, sn_error *err)
{
    const sql_catalog *self = (sql_catalog *)catalog;
    char *joined = sn_namespace_join(&base->id.parent, ".");
    int64_t changed_rows;
    sn_status status = sn_db_execute(
        self->db,
        SN_SQL("UPDATE iceberg_tables SET metadata_location = $5, previous_metadata_location = $4"
               " WHERE " THE_TABLE " AND metadata_location = $4",
               SN_DB_TEXT(self->name), SN_DB_TEXT(joined), SN_DB_TEXT(base->id.name),
               SN_DB_TEXT(base->metadata_location), SN_DB_TEXT(next->file_location)),
        &changed_rows, err);
    free(joined);
    return status == SN_OK && changed_rows == 0 ? sn_pointer_check(base, NULL, err) : status;
}

static void sql_close(sn_catalog *catalog)
{
    sql_catalog *self = (sql_catalog *)catalog;
    sn_storage_close(self->pointer.storage);
    sn_db_close(self->db);
    free(self->name);
    free(self);
}

static const sn_catalog_ops sql_ops = {
    .list_namespaces = sql_list_namespaces,
    .list_tables = sql_list_tables,
    .load_table = sn_pointer_load_table,
    .commit = sn_pointer_commit,
    .close = sql_close,
};

static sn_status create_layout(sn_db *db, sn_error *err)
{
    SN_TRY(sn_db_execute(db,
                         SN_SQL_PLAIN("CREATE TABLE IF NOT EXISTS iceberg_tables ("
                                      "catalog_name VARCHAR(255) NOT NULL,"
                                      "table_namespace VARCHAR(255) NOT NULL,"
                                      "table_name VARCHAR(255) NOT NULL,"
                                      "metadata_location VARCHAR(1000),"
                                      "previous_metadata_location VARCHAR(1000),"
                                      "iceberg_type VARCHAR(5),"
                                      "PRIMARY KEY (catalog_name, table_namespace, table_name))"),
                         NULL, err));
    return sn_db_execute(db,
                         SN_SQL_PLAIN("CREATE TABLE IF NOT EXISTS iceberg_namespace_properties ("
                                      "catalog_name VARCHAR(255) NOT NULL,"
                                      "namespace VARCHAR(255) NOT NULL,"
                                      "property_key VARCHAR(255),"
                                      "property_value VARCHAR(1000),"
                                      "PRIMARY KEY (catalog_name, namespace, property_key))"),
                         NULL, err);
}

static sn_status detect_layout(sql_catalog *self, sn_error *err)
{
    sn_status status = sn_db_query(
        self->db, SN_SQL_PLAIN("SELECT iceberg_type FROM iceberg_tables LIMIT 0"), NULL, NULL, err);
    self->has_type_column = status == SN_OK;
    if (status == SN_NOT_FOUND)
        status = sn_db_query(self->db, SN_SQL_PLAIN("SELECT 1 FROM iceberg_tables LIMIT 0"), NULL,
                             NULL, err);
    if (status == SN_NOT_FOUND)
        sn_error_set(err, "%s holds no Iceberg catalog (no table iceberg_tables); check the URI",
                     sn_db_endpoint(self->db));
    return status;
}

/* One database can hold several catalogs, and under a wrong name it would just look empty. */
static sn_status choose_name(sql_catalog *self, const char *wanted, sn_error *err)
{
    sn_strings names = {0};
    sn_text list = {0};
    sn_status status;
    SN_CHECK(
        query_strings(self,
                      SN_SQL_PLAIN("SELECT catalog_name FROM iceberg_tables UNION SELECT"
                                   " catalog_name FROM iceberg_namespace_properties ORDER BY 1"),
                      &names, err));
    if (names.count == 0)
        self->name = sn_strdup(wanted ? wanted : "default");
    for (size_t i = 0; i < names.count; i++) {
        sn_text_printf(&list, "%s%s", i ? ", " : "", names.items[i]);
        if (wanted ? strcmp(wanted, names.items[i]) == 0 : names.count == 1)
            self->name = sn_strdup(names.items[i]);
    }
    if (!self->name && wanted)
        status = sn_fail(err, SN_INVALID,
                         "%s holds no catalog named '%s'; choose one with --catalog: %s",
                         sn_db_endpoint(self->db), wanted, sn_text_str(&list));
    else if (!self->name)
        status =
            sn_fail(err, SN_INVALID, "%s holds several catalogs; choose one with --catalog: %s",
                    sn_db_endpoint(self->db), sn_text_str(&list));
done:
    sn_text_clear(&list);
    sn_strings_clear(&names);
    return status;
}

static sn_status open_catalog(const sn_env *env, const char *name, const json_t *properties,
                              bool create, sn_catalog **out, sn_error *err)
{
    *out = NULL;
    sql_catalog *self = SN_NEW(sql_catalog);
    self->pointer = (sn_pointer_catalog){
        .base = {.ops = &sql_ops, .type = "sql"},
        .env = env,
        .locate = sql_locate,
        .swap = sql_swap,
    };
    sn_db_options options = {
        .create = create,
        .reconnect = true,
        .user = sn_setting(properties, "jdbc.user"),
        .password = sn_setting(properties, "jdbc.password"),
    };
    sn_status status;
    SN_CHECK(
        sn_db_open(env, sn_either(sn_setting(properties, "uri"), ""), &options, &self->db, err));
    if (create) {
        SN_CHECK(create_layout(self->db, err));
        self->name = sn_strdup(name);
    }
    SN_CHECK(detect_layout(self, err));
    if (!self->name)
        SN_CHECK(choose_name(self, name, err));
    SN_CHECK(sn_storage_open(env, properties, &self->pointer.storage, err));
    self->pointer.base.name = self->name;
    self->pointer.base.endpoint = sn_db_endpoint(self->db);
    *out = &self->pointer.base;
    return SN_OK;
done:
    sql_close(&self->pointer.base);
    return status;
}

sn_status sn_sql_catalog_open(const sn_env *env, const char *name, const json_t *properties,
                              sn_catalog **out, sn_error *err)
{
    return open_catalog(env, name, properties, false, out, err);
}

sn_status sn_sql_catalog_create(const sn_env *env, const char *name, const json_t *properties,
                                sn_catalog **out, sn_error *err)
{
    return open_catalog(env, name, properties, true, out, err);
}

static sn_status register_table(const sql_catalog *self, const sn_table_id *id,
                                const char *location, sn_error *err)
{
    SN_TRY(sn_db_begin(self->db, err));
    char *joined = sn_namespace_join(&id->parent, ".");
    const char *insert =
        self->has_type_column
            ? "INSERT INTO iceberg_tables (catalog_name, table_namespace, table_name,"
              " metadata_location, iceberg_type) VALUES ($1, $2, $3, $4, 'TABLE')"
            : "INSERT INTO iceberg_tables (catalog_name, table_namespace, table_name,"
              " metadata_location) VALUES ($1, $2, $3, $4)";
    sn_status status;
    SN_CHECK(sn_db_execute(self->db,
                           SN_SQL("INSERT INTO iceberg_namespace_properties"
                                  " (catalog_name, namespace, property_key, property_value)"
                                  " VALUES ($1, $2, 'exists', 'true') ON CONFLICT DO NOTHING",
                                  SN_DB_TEXT(self->name), SN_DB_TEXT(joined)),
                           NULL, err));
    SN_CHECK(sn_db_execute(self->db,
                           SN_SQL(insert, SN_DB_TEXT(self->name), SN_DB_TEXT(joined),
                                  SN_DB_TEXT(id->name), SN_DB_TEXT(location)),
                           NULL, err));
done:
    free(joined);
    return sn_db_end(self->db, status, err);
}

sn_status sn_sql_catalog_create_table(sn_catalog *catalog, const sn_table_id *id,
                                      const sn_table_definition *definition, sn_error *err)
{
    SN_ASSERT(catalog->ops == &sql_ops);
    sql_catalog *self = (sql_catalog *)catalog;
    const sn_env *env = self->pointer.env;
    sn_next_metadata first = {0};
    char *existing = NULL;
    sn_status status = sql_locate(&self->pointer, id, &existing, err);
    if (status == SN_OK)
        status = sn_fail(err, SN_CONFLICT, "the table exists already");
    if (status != SN_NOT_FOUND)
        goto done;
    SN_CHECK(sn_metadata_create(definition, sn_clock_now_ms(env->clock), &first, err));
    SN_CHECK(sn_next_metadata_write(&first, self->pointer.storage, env->budget, err));
    SN_CHECK(register_table(self, id, first.location, err));
done:
    free(existing);
    sn_next_metadata_clear(&first);
    return sn_context(err, status, "creating %s", id->text);
}
