/* The Iceberg REST catalog protocol. */
#include "catalog/backend.h"
#include "catalog/paging.h"
#include "catalog/rest_access.h"
#include "net/settings.h"
#include "net/url.h"

#include <inttypes.h>

typedef struct rest_catalog {
    sn_catalog base;
    sn_rest_client *client;
    sn_storage *storage; /* For tables that come with no access of their own. */
    char *name;
    int64_t page_size; /* 0: the server's choice. */
} rest_catalog;

typedef struct listing {
    const rest_catalog *catalog;
    const sn_namespace *parent;
    sn_text url;
    int http_status;
    sn_map children;
    sn_table_ids *tables;
} listing;

static sn_status fetch_page(void *context, const char *token, json_t **page, sn_error *err)
{
    listing *list = context;
    sn_text url = {0};
    sn_text_puts(&url, list->url.data);
    /* An empty token tells the server that we can page. */
    if (token || list->catalog->page_size) {
        sn_text_printf(&url, "%cpageToken=", strchr(url.data, '?') ? '&' : '?');
        sn_url_encode(&url, token ? token : "");
    }
    if (list->catalog->page_size)
        sn_text_printf(&url, "&pageSize=%" PRId64, list->catalog->page_size);
    sn_rest_call call = {.url = url.data};
    sn_status status = sn_rest_send(list->catalog->client, &call, page, err);
    list->http_status = token ? 0 : call.http_status;
    sn_text_clear(&url);
    return status;
}

/* Some servers ignore `parent`, and some list the parent itself or all that is below it. */
static sn_status add_child(void *context, const json_t *levels, sn_error *err)
{
    listing *list = context;
    if (!json_is_array(levels))
        return sn_fail(err, SN_CORRUPT, "the catalog listed a namespace that is not a list");
    for (size_t i = 0; i < list->parent->count; i++)
        if (!sn_str_equal(json_string_value(json_array_get(levels, i)), list->parent->items[i]))
            return SN_OK;
    const char *child = json_string_value(json_array_get(levels, list->parent->count));
    if (child)
        sn_map_put(&list->children, sn_slice_str(child), NULL);
    return SN_OK;
}

static sn_status rest_list_namespaces(sn_catalog *catalog, const sn_namespace *parent,
                                      sn_namespaces *out, sn_error *err)
{
    listing list = {.catalog = (rest_catalog *)catalog, .parent = parent};
    const sn_rest_client *client = list.catalog->client;
    sn_text_printf(&list.url, "%s/namespaces%s", client->api_url, parent->count ? "?parent=" : "");
    sn_rest_append_namespace(client, &list.url, parent);
    sn_status status = sn_paging_run(
        &(sn_paging){"namespaces", "next-page-token", fetch_page, add_child, &list}, err);
    /* Catalogs whose namespaces do not nest, such as S3 Tables, refuse the question. */
    if (parent->count &&
        (list.http_status == 400 || list.http_status == 406 || list.http_status == 501))
        status = SN_OK;
    for (size_t i = 0; i < list.children.count; i++)
        SN_VEC_PUSH(out,
                    sn_namespace_extend(parent, (const char *)list.children.entries[i].key.data));
    sn_map_clear(&list.children);
    sn_text_clear(&list.url);
    return status;
}

static sn_status add_table(void *context, const json_t *identifier, sn_error *err)
{
    const listing *list = context;
    const char *name;
    SN_TRY(sn_json_need_string(identifier, "name", &name, err));
    /* Nessie has listed the tables of nested namespaces too. */
    if (json_array_size(json_object_get(identifier, "namespace")) <= list->parent->count)
        SN_VEC_PUSH(list->tables, sn_table_id_of(list->parent, name));
    return SN_OK;
}

static sn_status rest_list_tables(sn_catalog *catalog, const sn_namespace *parent,
                                  sn_table_ids *out, sn_error *err)
{
    listing list = {.catalog = (rest_catalog *)catalog, .parent = parent, .tables = out};
    sn_text_printf(&list.url, "%s/namespaces/", list.catalog->client->api_url);
    sn_rest_append_namespace(list.catalog->client, &list.url, parent);
    sn_text_puts(&list.url, "/tables");
    sn_status status = sn_paging_run(
        &(sn_paging){"identifiers", "next-page-token", fetch_page, add_table, &list}, err);
    sn_text_clear(&list.url);
    return status;
}

/* `answer` is to a load or a commit. `grant` may be NULL. */
static sn_status make_table(const rest_catalog *self, const sn_table_id *id, const json_t *answer,
                            json_t *grant, sn_table **out, sn_error *err)
{
    const json_t *document = json_object_get(answer, "metadata");
    if (!json_is_object(document))
        return sn_fail(err, SN_CORRUPT, "the catalog's answer holds no table metadata");
    sn_metadata *metadata;
    SN_TRY(sn_metadata_from_json(document, sn_setting(answer, "metadata-location"),
                                 self->client->env->budget, &metadata, err));
    sn_storage *storage = self->storage;
    sn_status status = grant ? sn_rest_open_storage(self->client, id, grant, &storage, err) : SN_OK;
    if (status != SN_OK) {
        sn_metadata_free(metadata);
        return status;
    }
    *out = sn_table_new(id, metadata, storage);
    (*out)->grant = json_incref(grant);
    (*out)->access_is_vended = sn_rest_grant_gives_access(self->client, grant);
    return SN_OK;
}

static sn_status rest_load_table(sn_catalog *catalog, const sn_table_id *id,
                                 const char *known_location, sn_table **out, sn_error *err)
{
    const rest_catalog *self = (rest_catalog *)catalog;
    char *url = sn_rest_table_url(self->client, id);
    json_t *answer, *grant = NULL;
    sn_status status;
    SN_CHECK(sn_rest_send(self->client, &(sn_rest_call){.url = url, .wants_access = true}, &answer,
                          err));
    if (known_location &&
        sn_str_equal(known_location, sn_json_string(answer, "metadata-location", NULL)))
        goto done;
    grant = sn_rest_grant(self->client, answer);
    status = make_table(self, id, answer, grant, out, err);
done:
    json_decref(grant);
    json_decref(answer);
    free(url);
    return status;
}

/* Servers built on older Iceberg releases take only one snapshot in each removal. */
static void add_update(json_t *updates, json_t *update)
{
    if (!sn_str_equal(sn_json_string(update, "action", NULL), "remove-snapshots")) {
        json_array_append(updates, update);
        return;
    }
    const json_t *ids = json_object_get(update, "snapshot-ids");
    for (size_t i = 0; i < json_array_size(ids); i++)
        json_array_append_new(updates, json_pack("{s:s,s:[O]}", "action", "remove-snapshots",
                                                 "snapshot-ids", json_array_get(ids, i)));
}

static json_t *commit_request(const sn_table_id *id, const json_t *change)
{
    json_t *request = json_object();
    json_t *identifier = sn_json_ensure_object(request, "identifier");
    for (size_t i = 0; i < id->parent.count; i++)
        json_array_append_new(sn_json_ensure_array(identifier, "namespace"),
                              sn_json_text(id->parent.items[i]));
    sn_json_set_text(identifier, "name", id->name);
    json_array_extend(sn_json_ensure_array(request, "requirements"),
                      json_object_get(change, "requirements"));
    json_t *updates = sn_json_ensure_array(request, "updates");
    const json_t *wanted = json_object_get(change, "updates");
    for (size_t i = 0; i < json_array_size(wanted); i++)
        add_update(updates, json_array_get(wanted, i));
    return request;
}

static sn_status rest_commit(sn_catalog *catalog, const sn_table *base, const json_t *change,
                             sn_table **out, sn_error *err)
{
    const rest_catalog *self = (rest_catalog *)catalog;
    char *url = sn_rest_table_url(self->client, &base->id);
    json_t *request = commit_request(&base->id, change), *answer;
    sn_rest_call call = {
        .url = url,
        .body = request,
        .table_token = sn_rest_grant_token(base->grant),
        .is_commit = true,
    };
    sn_status outcome = sn_rest_send(self->client, &call, &answer, err);
    /* The commit stands whatever goes wrong from here on. */
    sn_error problem;
    if (outcome == SN_OK &&
        make_table(self, &base->id, answer, base->grant, out, &problem) != SN_OK)
        sn_log(self->client->env, SN_LOG_DEBUG, "after the commit: %s", problem.message);
    json_decref(answer);
    json_decref(request);
    free(url);
    return outcome;
}

static void rest_close(sn_catalog *catalog)
{
    rest_catalog *self = (rest_catalog *)catalog;
    sn_storage_close(self->storage);
    sn_rest_client_close(self->client);
    free(self->name);
    free(self);
}

static const sn_catalog_ops rest_ops = {
    .list_namespaces = rest_list_namespaces,
    .list_tables = rest_list_tables,
    .load_table = rest_load_table,
    .commit = rest_commit,
    .close = rest_close,
};

sn_status sn_rest_catalog_open(const sn_env *env, const char *name, const json_t *properties,
                               sn_catalog **out, sn_error *err)
{
    rest_catalog *self = SN_NEW(rest_catalog);
    sn_status status;
    SN_CHECK(sn_rest_client_open(env, properties, &self->client, err));
    const json_t *merged = self->client->properties;
    SN_CHECK(sn_property_int(merged, "rest-page-size", 0, 1, INT32_MAX, &self->page_size, err));
    SN_CHECK(sn_storage_open(env, merged, &self->storage, err));
    self->name = sn_strdup(name ? name : "default");
    const char *warehouse = sn_json_string(merged, "warehouse", "");
    bool is_table_bucket = sn_starts_with(warehouse, "arn:") && strstr(warehouse, ":s3tables:");
    self->base = (sn_catalog){&rest_ops,
                              "rest",
                              self->name,
                              self->client->api_url,
                              sn_catalog_traits_for(merged),
                              is_table_bucket ? warehouse : NULL};
    bool is_glue = sn_str_equal(sn_setting(merged, "rest.signing-name"), "glue");
    SN_CHECK(sn_property_bool(merged, "rest.lower-case-names", is_glue,
                              &self->base.traits.lower_case_names, err));
    *out = &self->base;
    return SN_OK;
done:
    rest_close(&self->base);
    return status;
}
