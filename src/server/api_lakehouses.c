/* Lakehouses: the catalogs that the server watches, and trials of one before it is saved. */
#include "base/text.h"
#include "catalog/survey.h"
#include "control/lakehouses.h"
#include "control/scheduler.h"
#include "control/tasks.h"
#include "server/api_tasks.h"
#include "state/sources.h"

static const sn_api_field lakehouse_fields[] = {
    SN_F_TEXT("name", "In lower case."),
    SN_F_TEXT("catalog", "The catalog's own name, which policies go by."),
    SN_F_TEXT("type", "sql, rest, hive or glue."),
    SN_F_TEXT("endpoint", "Where the catalog is, once it has answered."),
    SN_F_TEXT("storage_auth", "keys, role, token, profile, catalog or environment."),
    SN_F_OBJECT("properties", "A value that could be a secret is null."),
    SN_F_LIST("scope", SN_T_TEXT, "The tables that it watches. Empty: all."),
    SN_F_BOOL("enabled", "Whether it is watched and maintained."),
    SN_F_TEXT("origin", "api, or start if flags or the config file give it."),
    SN_F_TEXT("status", "connecting, ok, partial, unreachable or disabled."),
    SN_F_TEXT("error", "Why it is partial or unreachable."),
    SN_F_INT("tables", "How many the last listing found."),
    SN_F_TIME("listed_at", "When that was."),
    {0},
};

static const sn_api_field connection_fields[] = {
    SN_F_OBJECT("properties",
                "Text under PyIceberg's names, such as `uri`. They replace the stored ones, but "
                "null keeps the stored value of that name.",
                .secret = true, .example = "{\"uri\": \"sqlite:////data/catalog.db\"}"),
    SN_F_TEXT("catalog",
              "The catalog's own name. By default a SQL database's only one, else the lakehouse's.",
              .max = 200),
    SN_F_LIST("scope", SN_T_TEXT, "Names or globs of tables, such as `sales.*`. Empty: all."),
    {0},
};

#define NAME_PARAM SN_FIELDS(SN_F_TEXT("name", "The lakehouse's."))

static sn_status add_properties(sn_state *state, json_t *lakehouses, sn_error *err)
{
    json_t *sources = json_array();
    sn_status status = sn_sources_list(state, sources, err);
    for (size_t i = 0; i < json_array_size(lakehouses); i++) {
        json_t *lakehouse = json_array_get(lakehouses, i);
        json_object_del(lakehouse, "updated_ms");
        for (size_t j = 0; j < json_array_size(sources); j++) {
            json_t *source = json_array_get(sources, j);
            if (json_equal(json_object_get(source, "name"), json_object_get(lakehouse, "name")))
                json_object_set(lakehouse, "properties", json_object_get(source, "properties"));
        }
    }
    json_decref(sources);
    return status;
}

static sn_status list_lakehouses(sn_call *call, sn_error *err)
{
    sn_status status;
    json_t *lakehouses = json_array();
    SN_CHECK(sn_lakehouses_list(call->state, lakehouses, err));
    SN_CHECK(add_properties(call->state, lakehouses, err));
    sn_call_page(call, "lakehouses", json_incref(lakehouses));
done:
    json_decref(lakehouses);
    return status;
}

static sn_status get_lakehouse(sn_call *call, sn_error *err)
{
    json_t *lakehouse;
    SN_TRY(sn_lakehouse_find(call->state, sn_call_text(call, "name"), NULL, &lakehouse, err));
    json_t *list = json_pack("[O]", lakehouse);
    sn_status status = add_properties(call->state, list, err);
    sn_call_reply(call, lakehouse);
    json_decref(list);
    return status;
}

static sn_status merge_properties(const json_t *given, const json_t *stored, json_t *out,
                                  sn_error *err)
{
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)(given ? given : stored), key, value)
    {
        json_t *kept = json_is_null(value) ? json_object_get(stored, key) : value;
        if (!json_is_string(kept))
            return sn_fail(err, SN_INVALID, "the property '%.100s' must be text", key);
        json_object_set(out, key, kept);
    }
    return sn_lakehouse_check_properties(out, err);
}

/* What the request describes, over whatever is stored under its name. Clear `out` either way. */
static sn_status read_config(sn_call *call, const json_t *existing, sn_catalog_config *out,
                             sn_error *err)
{
    const char *name = sn_call_text(call, "name"), *catalog = sn_call_text(call, "catalog");
    json_t *stored = NULL;
    *out = (sn_catalog_config){.properties = json_object()};
    /* Properties that a lost key has made unreadable can still be replaced. */
    if (name)
        SN_IGNORE(sn_sources_get(call->state, name, &stored, err));
    sn_status status =
        merge_properties(sn_call_value(call, "properties"), stored, out->properties, err);
    json_decref(stored);
    if (!catalog && existing)
        catalog = sn_json_string(existing, "catalog", NULL);
    else if (!catalog && !sn_str_equal(sn_lakehouse_type(out->properties), "sql"))
        catalog = name;
    out->name = sn_strdup(catalog && *catalog ? catalog : NULL);
    return status;
}

/* Succeeds with NULL if there is none. */
static sn_status find_existing(sn_call *call, json_t **out, sn_error *err)
{
    const char *name = sn_call_text(call, "name");
    *out = NULL;
    sn_status status = name ? sn_lakehouse_find(call->state, name, NULL, out, err) : SN_OK;
    return status == SN_NOT_FOUND ? SN_OK : status;
}

/* A catalog that is only away for now may be saved, but not one that is wrong or known already. */
static sn_status save(sn_call *call, const sn_catalog_config *config, sn_error *err)
{
    const char *name = sn_call_text(call, "name");
    bool enabled = sn_call_flag(call, "enabled");
    sn_lakehouse_change change = {.name = name,
                                  .config = config,
                                  .scope = sn_call_value(call, "scope"),
                                  .enabled = sn_call_value(call, "enabled") ? &enabled : NULL};
    sn_catalog *catalog = NULL;
    sn_status status = SN_OK;
    if (config &&
        sn_catalog_open(call->env, config->name, config->properties, &catalog, err) == SN_INVALID)
        return SN_INVALID;
    if (catalog)
        SN_CHECK(sn_lakehouse_check_unique(call->state, name, catalog, err));
    SN_CHECK(sn_lakehouse_put(call->state, &change, call->now_ms, err));
    if (catalog)
        SN_CHECK(sn_lakehouse_identify(call->state, name, catalog, err));
    sn_scheduler_wake(call->app->scheduler);
    status = get_lakehouse(call, err);
done:
    sn_catalog_close(catalog);
    return status;
}

static sn_status add_lakehouse(sn_call *call, sn_error *err)
{
    sn_status status;
    json_t *existing;
    sn_catalog_config config = {0};
    SN_CHECK(find_existing(call, &existing, err));
    if (existing)
        SN_CHECK(sn_fail(err, SN_CONFLICT, "a lakehouse has that name already"));
    SN_CHECK(read_config(call, NULL, &config, err));
    status = save(call, &config, err);
done:
    sn_catalog_config_clear(&config);
    json_decref(existing);
    return status;
}

static sn_status change_lakehouse(sn_call *call, sn_error *err)
{
    sn_status status;
    json_t *existing;
    sn_catalog_config config = {0};
    bool reconnects = sn_call_value(call, "properties") || sn_call_value(call, "catalog");
    SN_CHECK(sn_lakehouse_find(call->state, sn_call_text(call, "name"), NULL, &existing, err));
    if (reconnects)
        SN_CHECK(read_config(call, existing, &config, err));
    SN_CHECK(save(call, reconnects ? &config : NULL, err));
    if (json_is_false(sn_call_value(call, "enabled")))
        status = sn_tasks_cancel_all(call->state, sn_json_string(existing, "name", ""), true,
                                     call->caller.name, call->now_ms, err);
done:
    sn_catalog_config_clear(&config);
    json_decref(existing);
    return status;
}

static sn_status remove_lakehouse(sn_call *call, sn_error *err)
{
    SN_TRY(sn_lakehouse_remove(call->state, sn_call_text(call, "name"), call->caller.name,
                               call->now_ms, err));
    sn_scheduler_wake(call->app->scheduler);
    return SN_OK;
}

static sn_status scan_lakehouse(sn_call *call, sn_error *err)
{
    return sn_api_submit_task(call, sn_call_text(call, "name"),
                              (sn_task_request){.command = "scan"}, err);
}

/* Each top-level namespace with the glob that takes it in, and how many tables the survey saw. */
static json_t *describe_namespaces(sn_catalog *catalog, const sn_survey *survey)
{
    sn_error ignored; /* A scope can spare the caller the right to list. */
    sn_namespaces found = {0};
    json_t *by_name = json_object(), *out = json_array();
    sn_strings names = {0};
    SN_IGNORE(sn_catalog_list_namespaces(catalog, &(sn_namespace){0}, &found, &ignored));
    for (size_t i = 0; i < found.count; i++)
        SN_VEC_PUSH(&names, sn_namespace_text(&found.items[i]));
    for (size_t i = 0; i < survey->selection.tables.count; i++) {
        char *top = sn_namespace_text(
            &(sn_namespace){.items = survey->selection.tables.items[i].parent.items, .count = 1});
        sn_json_add_int(by_name, top, 1);
        free(top);
    }
    sn_strings_sort(&names);
    for (size_t i = 0; i < names.count; i++) {
        char *scope = sn_strf("%s.*", names.items[i]);
        json_array_append_new(out, json_pack("{so so sI}", "name", sn_json_text(names.items[i]),
                                             "scope", sn_json_text(scope), "table_count",
                                             (json_int_t)sn_json_int(by_name, names.items[i], 0)));
        free(scope);
    }
    json_decref(by_name);
    sn_strings_clear(&names);
    sn_namespaces_clear(&found);
    return out;
}

static void survey_catalog(sn_call *call, const sn_catalog_config *config)
{
    sn_error cause;
    sn_catalog *catalog = NULL;
    sn_survey survey = {0};
    const json_t *scope = sn_call_value(call, "scope");
    const char *patterns[SN_FIELD_LIST_ITEMS];
    sn_survey_options options = {.patterns = patterns,
                                 .only_lists = json_is_false(sn_call_value(call, "buckets"))};
    for (size_t i = 0; i < SN_MIN(json_array_size(scope), SN_FIELD_LIST_ITEMS); i++)
        patterns[options.pattern_count++] = json_string_value(json_array_get(scope, i));
    bool connected =
        sn_catalog_open(call->env, config->name, config->properties, &catalog, &cause) == SN_OK &&
        sn_survey_run(call->env, catalog, &options, &survey, &cause) == SN_OK;
    if (connected) {
        sn_call_reply(call, sn_survey_to_json(&survey, catalog));
        sn_call_set(call, "namespaces", describe_namespaces(catalog, &survey));
    } else {
        sn_call_set(call, "error", sn_json_text(cause.message));
    }
    sn_call_set(call, "connected", json_boolean(connected));
    sn_call_set(call, "ok", json_boolean(connected && sn_survey_is_clean(&survey)));
    sn_survey_clear(&survey);
    sn_catalog_close(catalog);
}

static sn_status test_lakehouse(sn_call *call, sn_error *err)
{
    sn_status status;
    json_t *existing;
    sn_catalog_config config = {0};
    SN_CHECK(find_existing(call, &existing, err));
    SN_CHECK(read_config(call, existing, &config, err));
    survey_catalog(call, &config);
done:
    sn_catalog_config_clear(&config);
    json_decref(existing);
    return status;
}

const sn_api_route sn_routes_lakehouses[] = {
    {"GET", SN_API "/lakehouses", SN_ROLE_VIEWER, "list_lakehouses", list_lakehouses,
     .summary = "List the lakehouses", .paged = true, .sorts = "name|tables|status",
     .reply =
         SN_FIELDS(SN_F_LIST("lakehouses", SN_T_OBJECT, "A page.", .fields = lakehouse_fields))},
    {"POST", SN_API "/lakehouses", SN_ROLE_ADMIN, "add_lakehouse", add_lakehouse,
     .summary = "Add a lakehouse",
     .about = "Without `properties` it takes those that `sinter connect --save` kept by this name.",
     .body = SN_FIELDS(SN_F_TEXT("name", "What to call it.", .required = true, .max = 100),
                       SN_F_ALL(connection_fields), SN_F_BOOL("enabled", "True by default.")),
     .reply = lakehouse_fields, .status = 201},
    {"POST", SN_API "/lakehouses/test", SN_ROLE_ADMIN, "test_lakehouse", test_lakehouse,
     .summary = "Try a catalog and its buckets, and save nothing",
     .body = SN_FIELDS(SN_F_TEXT("name", "To fall back on what is stored by it.", .max = 100),
                       SN_F_ALL(connection_fields),
                       SN_F_BOOL("buckets", "False only lists the tables, which is much quicker.")),
     .reply = SN_FIELDS(
         SN_F_BOOL("connected", "The catalog answered."),
         SN_F_BOOL("ok", "Every table loaded, and every bucket can be read, too."),
         SN_F_TEXT("error", "Why it is not connected."),
         SN_F_OBJECT("catalog", "Its name, type, endpoint and notes."),
         SN_F_INT("table_count", "In the scope."),
         SN_F_LIST("namespaces", SN_T_OBJECT, "Each has `name`, `scope` and `table_count`."),
         SN_F_LIST("buckets", SN_T_OBJECT,
                   "Each has `bucket`, `prefix`, `table_count`, and `access`: readable, "
                   "no-access, not-found or error."),
         SN_F_LIST("failures", SN_T_OBJECT, "Each has `scope` and `error`."),
         SN_F_OBJECT("iam_policies", "The least that is needed, on AWS."))},
    {"GET", SN_API "/lakehouses/{name}", SN_ROLE_VIEWER, "get_lakehouse", get_lakehouse,
     .summary = "Show a lakehouse", .params = NAME_PARAM, .reply = lakehouse_fields},
    {"PATCH", SN_API "/lakehouses/{name}", SN_ROLE_ADMIN, "change_lakehouse", change_lakehouse,
     .summary = "Edit, scope, disable or enable a lakehouse", .params = NAME_PARAM,
     .body = SN_FIELDS(SN_F_ALL(connection_fields),
                       SN_F_BOOL("enabled", "False also cancels the autopilot's tasks.")),
     .reply = lakehouse_fields},
    {"DELETE", SN_API "/lakehouses/{name}", SN_ROLE_ADMIN, "remove_lakehouse", remove_lakehouse,
     .summary = "Remove a lakehouse", .about = "Its tables and its receipts stay.",
     .params = NAME_PARAM, .status = 204},
    {"POST", SN_API "/lakehouses/{name}/scan", SN_ROLE_OPERATOR, "scan_lakehouse", scan_lakehouse,
     .summary = "Scan a lakehouse now, as a task", .params = NAME_PARAM, .reply = sn_task_fields,
     .status = 202},
    {0},
};
