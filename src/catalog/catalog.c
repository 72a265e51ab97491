#include "catalog/catalog.h"

#include "base/text.h"
#include "catalog/backend.h"
#include "catalog/sql.h"
#include "net/database.h"
#include "net/placeholder.h"
#include "net/settings.h"
#include "net/url.h"

#include <strings.h>

typedef sn_status (*open_fn)(const sn_env *env, const char *name, const json_t *properties,
                             sn_catalog **out, sn_error *err);

static const struct {
    const char *type;
    open_fn open;
    bool needs_uri;
} backends[] = {
    {"sql", sn_sql_catalog_open, true},    {"jdbc", sn_sql_catalog_open, true},
    {"rest", sn_rest_catalog_open, true},  {"hive", sn_hive_catalog_open, true},
    {"glue", sn_glue_catalog_open, false},
};

sn_catalog_traits sn_catalog_traits_for(const json_t *properties)
{
    if (strcasecmp(sn_json_string(properties, "nessie.is-nessie-catalog", ""), "true") == 0)
        return (sn_catalog_traits){
            .no_file_deletion = "other Nessie branches may use the table's files; use Nessie's GC",
            .no_helper_refs = "Nessie keeps no tags or branches within a table",
        };
    /* A table bucket is reached by its ARN, or as a catalog that is federated into Glue. */
    const char *warehouse = sn_json_string(properties, "warehouse", "");
    if (strstr(warehouse, ":s3tables:") || strstr(warehouse, "s3tablescatalog/") ||
        strstr(sn_json_string(properties, "glue.id", ""), "s3tablescatalog/") ||
        sn_str_equal(sn_json_string(properties, "rest.signing-name", NULL), "s3tables"))
        return (sn_catalog_traits){
            .no_file_deletion = "S3 Tables deletes unreferenced files itself",
            .no_helper_refs = "a tag or branch stops the snapshot management of S3 Tables",
            .self_maintaining = "S3 Tables compacts tables itself unless that is turned off",
        };
    return (sn_catalog_traits){0};
}

char *sn_catalog_source(const sn_catalog *catalog)
{
    return sn_strf("%s#%s", catalog->endpoint, sn_either(catalog->name, ""));
}

const char *sn_catalog_type_for_uri(const char *uri)
{
    if (sn_url_is_http(uri))
        return "rest";
    if (sn_url_has_scheme(uri, "thrift://"))
        return "hive";
    return sn_db_is_uri(uri) ? "sql" : NULL;
}

static sn_status open_backend(const sn_env *env, const char *name, const json_t *properties,
                              sn_catalog **out, sn_error *err)
{
    const char *uri = sn_setting(properties, "uri");
    const char *type =
        sn_either(sn_setting(properties, "type"), uri ? sn_catalog_type_for_uri(uri) : NULL);
    if (!type)
        return sn_fail(err, SN_INVALID,
                       "the catalog's URI must start with sqlite:///, postgresql://, http://, "
                       "https:// or thrift://; for Glue, use --property type=glue");
    for (size_t i = 0; i < SN_COUNT_OF(backends); i++) {
        if (strcasecmp(type, backends[i].type) != 0)
            continue;
        if (backends[i].needs_uri && !uri)
            return sn_fail(err, SN_INVALID, "a catalog of type %s needs a URI: pass --uri", type);
        return backends[i].open(env, name, properties, out, err);
    }
    return sn_fail(err, SN_INVALID,
                   "the catalog type '%.100s' is not supported: use rest, sql, hive or glue", type);
}

sn_status sn_catalog_open(const sn_env *env, const char *name, const json_t *properties,
                          sn_catalog **out, sn_error *err)
{
    *out = NULL;
    json_t *resolved = json_deep_copy(properties);
    sn_status status = sn_placeholders_resolve(resolved, err);
    if (status == SN_OK)
        status = open_backend(env, name, resolved, out, err);
    json_decref(resolved);
    return status;
}

static sn_status listing_context(sn_status status, const char *what, const sn_namespace *parent,
                                 sn_error *err)
{
    char *text = sn_namespace_text(parent);
    status = sn_context(err, status, "listing %s%s%s", what, *text ? " in " : "", text);
    free(text);
    return status;
}

sn_status sn_catalog_list_namespaces(sn_catalog *catalog, const sn_namespace *parent,
                                     sn_namespaces *out, sn_error *err)
{
    sn_status status = catalog->ops->list_namespaces(catalog, parent, out, err);
    return listing_context(status, "namespaces", parent, err);
}

sn_status sn_catalog_list_tables(sn_catalog *catalog, const sn_namespace *parent, sn_table_ids *out,
                                 sn_error *err)
{
    sn_status status = catalog->ops->list_tables(catalog, parent, out, err);
    return listing_context(status, "tables", parent, err);
}

sn_status sn_catalog_load_table(sn_catalog *catalog, const sn_table_id *id, sn_table **out,
                                sn_error *err)
{
    return sn_catalog_load_if_changed(catalog, id, NULL, out, err);
}

sn_status sn_catalog_load_if_changed(sn_catalog *catalog, const sn_table_id *id,
                                     const char *known_location, sn_table **out, sn_error *err)
{
    *out = NULL;
    sn_status status = catalog->ops->load_table(catalog, id, known_location, out, err);
    if (status == SN_NOT_FOUND && id->parent.count > 1 &&
        strcasecmp(id->parent.items[0], catalog->name) == 0)
        sn_error_set(err, "%s; leave the catalog's name out of a table's", err->message);
    return sn_context(err, status, "loading %s", id->text);
}

sn_status sn_catalog_commit(sn_catalog *catalog, const sn_table *base, const json_t *change,
                            sn_table **out, sn_error *err)
{
    sn_table *next = NULL;
    sn_status status = catalog->ops->commit(catalog, base, change, &next, err);
    if (out)
        *out = next;
    else
        sn_table_free(next);
    return sn_context(err, status, "committing to %s", base->id.text);
}

sn_table *sn_table_new(const sn_table_id *id, sn_metadata *metadata, sn_storage *storage)
{
    sn_table *table = SN_NEW(sn_table);
    table->id = sn_table_id_of(&id->parent, id->name);
    table->metadata = metadata;
    table->metadata_location = sn_strdup(metadata->file_location);
    table->storage = storage;
    return table;
}

void sn_table_free(sn_table *table)
{
    if (!table)
        return;
    if (table->grant)
        sn_storage_close(table->storage);
    json_decref(table->grant);
    free(table->metadata_location);
    sn_metadata_free(table->metadata);
    sn_table_id_clear(&table->id);
    free(table);
}

void sn_catalog_close(sn_catalog *catalog)
{
    if (catalog)
        catalog->ops->close(catalog);
}
