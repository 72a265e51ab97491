/*
 * Calls the catalog interface for the contract tests.
 *
 *   catalog_call PROPERTIES_JSON [NAME]
 *
 * Reads one JSON request a line and answers each with a line of {"status", "error", "result"}. The
 * first answer is to opening the catalog. A loaded table is the base of the next commit.
 */
#include "catalog/catalog.h"

#include <stdio.h>

typedef struct session {
    sn_catalog *catalog;
    sn_table *table;
} session;

static void answer(sn_status status, const sn_error *err, json_t *result)
{
    static const char *const names[] = {
        [SN_OK] = "ok",
        [SN_NOT_FOUND] = "not-found",
        [SN_INVALID] = "invalid",
        [SN_CORRUPT] = "corrupt",
        [SN_UNSUPPORTED] = "unsupported",
        [SN_OVER_BUDGET] = "over-budget",
        [SN_IO] = "io",
        [SN_DENIED] = "denied",
        [SN_CANCELLED] = "cancelled",
        [SN_CONFLICT] = "conflict",
        [SN_COMMIT_UNKNOWN] = "unknown",
    };
    json_t *line = json_pack("{s:s,s:o?}", "status", names[status], "result", result);
    sn_json_set_text(line, "error", status == SN_OK ? "" : err->message);
    json_dumpf(line, stdout, JSON_COMPACT);
    putchar('\n');
    fflush(stdout);
    json_decref(line);
}

static json_t *list(const session *s, const json_t *levels, bool tables, sn_status *status,
                    sn_error *err)
{
    sn_namespace parent = {0};
    for (size_t i = 0; i < json_array_size(levels); i++)
        sn_strings_add(&parent, json_string_value(json_array_get(levels, i)));
    sn_namespaces children = {0};
    sn_table_ids ids = {0};
    *status = tables ? sn_catalog_list_tables(s->catalog, &parent, &ids, err)
                     : sn_catalog_list_namespaces(s->catalog, &parent, &children, err);
    json_t *names = json_array();
    for (size_t i = 0; i < ids.count; i++)
        json_array_append_new(names, sn_json_text(ids.items[i].text));
    for (size_t i = 0; i < children.count; i++) {
        char *text = sn_namespace_text(&children.items[i]);
        json_array_append_new(names, sn_json_text(text));
        free(text);
    }
    sn_table_ids_clear(&ids);
    sn_namespaces_clear(&children);
    sn_strings_clear(&parent);
    return names;
}

/* Makes `table`, if there is one, the session's. */
static json_t *adopt(session *s, sn_table *table)
{
    if (!table)
        return NULL;
    sn_table_free(s->table);
    s->table = table;
    return json_pack("{s:s?,s:O}", "location", table->metadata_location, "metadata",
                     table->metadata->json);
}

static json_t *load(session *s, const json_t *request, sn_status *status, sn_error *err)
{
    sn_table_id id;
    sn_table *table = NULL;
    *status = sn_table_id_parse(sn_json_string(request, "load", ""), &id, err);
    if (*status == SN_OK)
        *status = sn_catalog_load_if_changed(s->catalog, &id,
                                             sn_json_string(request, "known", NULL), &table, err);
    sn_table_id_clear(&id);
    return adopt(s, table);
}

static json_t *serve(session *s, const json_t *request, sn_status *status, sn_error *err)
{
    const json_t *namespaces = json_object_get(request, "namespaces");
    const json_t *tables = json_object_get(request, "tables");
    const json_t *change = json_object_get(request, "commit");
    const char *path = sn_json_string(request, "probe", NULL);
    if (namespaces || tables)
        return list(s, tables ? tables : namespaces, tables, status, err);
    if (!change && !path)
        return load(s, request, status, err);
    SN_ASSERT(s->table);
    sn_table *next = NULL;
    *status = change ? sn_catalog_commit(s->catalog, s->table, change, &next, err)
                     : sn_storage_probe(s->table->storage, path, err);
    return adopt(s, next);
}

int main(int argc, char **argv)
{
    SN_ASSERT(argc >= 2);
    sn_env env = {.threads = 1};
    sn_error err;
    session s = {0};
    json_t *properties = json_loads(argv[1], 0, NULL);
    sn_status status = sn_catalog_open(&env, argv[2], properties, &s.catalog, &err);
    json_decref(properties);
    if (status != SN_OK) {
        answer(status, &err, NULL);
        return 0;
    }
    const sn_catalog_traits *traits = &s.catalog->traits;
    answer(status, &err,
           json_pack("{s:s,s:s,s:b,s:b}", "name", s.catalog->name, "endpoint", s.catalog->endpoint,
                     "may_delete_files", !traits->no_file_deletion, "may_make_refs",
                     !traits->no_helper_refs));

    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, stdin) > 0) {
        json_t *request = json_loads(line, 0, NULL);
        SN_ASSERT(request);
        json_t *result = serve(&s, request, &status, &err);
        answer(status, &err, result);
        json_decref(request);
    }
    free(line);
    sn_table_free(s.table);
    sn_catalog_close(s.catalog);
    return 0;
}
