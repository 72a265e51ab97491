#include "control/lakehouses.h"

#include "control/tasks.h"
#include "net/settings.h"
#include "ops/op.h"
#include "state/records.h"
#include "state/sources.h"

#define MAX_NAME_BYTES 100

#define SELECT_LAKEHOUSES                                                                 \
    "SELECT name, catalog, source, type, endpoint, storage_auth, scope, enabled, origin," \
    " CASE WHEN enabled = 1 THEN status ELSE 'disabled' END, error, tables, listed_ms,"   \
    " updated_ms, updated_ms FROM sinter_lakehouses l"
#define SHAPE                                                                             \
    "name catalog source type endpoint storage_auth {scope ?enabled origin status error " \
    "#tables @listed_at @updated_at #updated_ms"

sn_status sn_lakehouses_list(sn_state *state, json_t *out, sn_error *err)
{
    sn_status status =
        sn_records_query(state, SN_SQL_PLAIN(SELECT_LAKEHOUSES " ORDER BY name"), SHAPE, out, err);
    return sn_context(err, status, "reading lakehouses");
}

static sn_status find_named(sn_state *state, const char *name, json_t **out, sn_error *err)
{
    char *key = sn_lower(sn_strdup(name));
    sn_status status = sn_records_first(
        state, SN_SQL(SELECT_LAKEHOUSES " WHERE name = $1", SN_DB_TEXT(key)), SHAPE, out, err);
    free(key);
    if (status == SN_OK && !*out)
        return sn_fail(err, SN_NOT_FOUND, "there is no lakehouse named '%.200s'", name);
    return status;
}

sn_status sn_lakehouse_find(sn_state *state, const char *name, const char *table, json_t **out,
                            sn_error *err)
{
    if (name)
        return find_named(state, name, out, err);
    sn_status status;
    json_t *found = json_array();
    *out = NULL;
    SN_CHECK(sn_lakehouses_list(state, found, err));
    if (json_array_size(found) == 0)
        SN_CHECK(sn_fail(err, SN_NOT_FOUND, "no lakehouse is connected yet"));
    if (json_array_size(found) > 1 && table) {
        json_array_clear(found);
        SN_CHECK(sn_records_query(state,
                                  SN_SQL(SELECT_LAKEHOUSES " WHERE EXISTS (SELECT 1 FROM"
                                                           " sinter_scans s WHERE s.source ="
                                                           " l.source AND s.table_name = $1)",
                                         SN_DB_TEXT(table)),
                                  SHAPE, found, err));
        if (json_array_size(found) == 0)
            SN_CHECK(sn_fail(err, SN_NOT_FOUND, "no lakehouse has a table '%.200s'", table));
    }
    if (json_array_size(found) > 1)
        SN_CHECK(sn_fail(err, SN_INVALID, "several lakehouses could be meant: give `lakehouse`"));
    *out = json_incref(json_array_get(found, 0));
done:
    json_decref(found);
    return status;
}

sn_status sn_lakehouse_check_task(const json_t *lakehouse, const char *table, sn_error *err)
{
    const char *name = sn_json_string(lakehouse, "name", "");
    const json_t *scope = json_object_get(lakehouse, "scope");
    if (!json_is_true(json_object_get(lakehouse, "enabled")))
        return sn_fail(err, SN_CONFLICT, "the lakehouse '%s' is disabled", name);
    if (!table || json_array_size(scope) == 0)
        return SN_OK;

    sn_status status;
    sn_table_id id;
    SN_TRY(sn_table_id_parse(table, &id, err));
    for (size_t i = 0; i < json_array_size(scope); i++) {
        sn_table_pattern pattern;
        const char *text = json_string_value(json_array_get(scope, i));
        SN_CHECK(sn_table_pattern_parse(text, &pattern, err));
        bool matches = sn_table_pattern_matches(&pattern, &id);
        sn_table_pattern_clear(&pattern);
        if (matches)
            goto done;
    }
    status = sn_fail(err, SN_DENIED, "%s is outside the scope of the lakehouse '%s'", table, name);
done:
    sn_table_id_clear(&id);
    return status;
}

const char *sn_lakehouse_type(const json_t *properties)
{
    const char *uri = sn_setting(properties, "uri");
    return sn_either(sn_setting(properties, "type"), uri ? sn_catalog_type_for_uri(uri) : NULL);
}

/* What the properties say of access to files. A REST catalog may vend it where they are silent. */
static const char *storage_auth(const json_t *properties)
{
    static const char *const kinds[][2] = {
        {"s3.role-arn", "role"},
        {"client.role-arn", "role"},
        {"s3.access-key-id", "keys"},
        {"client.access-key-id", "keys"},
        {"adls.account-key", "keys"},
        {"adls.connection-string", "keys"},
        {"adls.client-secret", "keys"},
        {"adls.sas-token", "token"},
        {"gcs.oauth2.token", "token"},
        {"s3.profile-name", "profile"},
        {"client.profile-name", "profile"},
    };
    for (size_t i = 0; i < SN_COUNT_OF(kinds); i++)
        if (sn_setting(properties, kinds[i][0]))
            return kinds[i][1];
    return sn_str_equal(sn_lakehouse_type(properties), "rest") ? "catalog" : "environment";
}

sn_status sn_lakehouse_check_properties(const json_t *properties, sn_error *err)
{
    if (!sn_lakehouse_type(properties))
        return sn_fail(err, SN_INVALID,
                       "give the property `uri`, as sqlite:///, postgresql://, http(s):// or "
                       "thrift://; for Glue, set `type` to glue");
    return SN_OK;
}

static sn_status check_change(const sn_lakehouse_change *change, sn_error *err)
{
    if (!*change->name || strlen(change->name) > MAX_NAME_BYTES)
        return sn_fail(err, SN_INVALID, "a lakehouse's name has 1 to %d bytes", MAX_NAME_BYTES);
    if (change->config)
        SN_TRY(sn_lakehouse_check_properties(change->config->properties, err));
    for (size_t i = 0; i < json_array_size(change->scope); i++) {
        sn_table_pattern pattern;
        const char *text = json_string_value(json_array_get(change->scope, i));
        SN_TRY(sn_context(err, sn_table_pattern_parse(text ? text : "", &pattern, err), "scope"));
        sn_table_pattern_clear(&pattern);
    }
    return SN_OK;
}

static sn_status put_config(sn_state *state, const char *name, const sn_lakehouse_change *change,
                            sn_error *err)
{
    const json_t *properties = change->config->properties;
    return sn_db_execute(
        state->db,
        SN_SQL("INSERT INTO sinter_lakehouses VALUES ($1, $2, NULL, $3, NULL, $4, '[]', 1, $5,"
               " 'connecting', NULL, 0, 0, 0) ON CONFLICT (name) DO UPDATE SET catalog = $2,"
               " type = $3, storage_auth = $4, status = 'connecting', error = NULL",
               SN_DB_TEXT(name), SN_DB_TEXT(change->config->name),
               SN_DB_TEXT(sn_lakehouse_type(properties)), SN_DB_TEXT(storage_auth(properties)),
               SN_DB_TEXT(change->origin ? change->origin : "api")),
        NULL, err);
}

sn_status sn_lakehouse_put(sn_state *state, const sn_lakehouse_change *change, int64_t now_ms,
                           sn_error *err)
{
    SN_TRY(check_change(change, err));
    sn_status status;
    char *name = sn_lower(sn_strdup(change->name));
    char *scope = change->scope ? json_dumps(change->scope, JSON_COMPACT) : NULL;
    if (change->config)
        SN_CHECK(sn_sources_put(state, name, change->config->properties, now_ms, err));
    /* Together, or the scheduler could start on a new lakehouse before it has its scope. */
    SN_CHECK(sn_db_begin(state->db, err));
    if (change->config)
        status = put_config(state, name, change, err);
    if (status == SN_OK)
        status = sn_db_execute(
            state->db,
            SN_SQL("UPDATE sinter_lakehouses SET scope = coalesce($2, scope), enabled ="
                   " coalesce($3, enabled), updated_ms = CASE WHEN updated_ms < $4 THEN $4 ELSE"
                   " updated_ms + 1 END WHERE name = $1",
                   SN_DB_TEXT(name), SN_DB_TEXT(scope),
                   change->enabled ? SN_DB_INT(*change->enabled) : SN_DB_TEXT(NULL),
                   SN_DB_INT(now_ms)),
            NULL, err);
    SN_CHECK(sn_db_end(state->db, status, err));
    status = sn_db_flush(state->db, err);
done:
    free(name);
    free(scope);
    return status;
}

static sn_status forget_source(sn_state *state, const char *source, sn_error *err)
{
    static const char *const statements[] = {
        "DELETE FROM sinter_table_plans WHERE source = $1",
        "DELETE FROM sinter_scans WHERE source = $1",
        "DELETE FROM sinter_scan_records WHERE source = $1",
        "DELETE FROM sinter_scan_parts WHERE source = $1",
        "DELETE FROM sinter_scan_timelines WHERE source = $1",
        ("UPDATE sinter_proposals SET status = 'superseded'"
         " WHERE source = $1 AND status = 'pending'"),
    };
    for (size_t i = 0; source && i < SN_COUNT_OF(statements); i++)
        SN_TRY(sn_db_execute(state->db, SN_SQL(statements[i], SN_DB_TEXT(source)), NULL, err));
    return SN_OK;
}

sn_status sn_lakehouse_remove(sn_state *state, const char *name, const char *author, int64_t now_ms,
                              sn_error *err)
{
    static const char *const statements[] = {
        "DELETE FROM sinter_lakehouses WHERE name = $1",
        "DELETE FROM sinter_intake WHERE lakehouse = $1",
        "DELETE FROM sinter_intake_files WHERE lakehouse = $1",
    };
    sn_status status;
    json_t *lakehouse;
    SN_TRY(find_named(state, name, &lakehouse, err));
    name = sn_json_string(lakehouse, "name", "");
    for (size_t i = 0; i < SN_COUNT_OF(statements); i++)
        SN_CHECK(sn_db_execute(state->db, SN_SQL(statements[i], SN_DB_TEXT(name)), NULL, err));
    SN_CHECK(sn_tasks_cancel_all(state, name, false, author, now_ms, err));
    SN_CHECK(forget_source(state, sn_json_string(lakehouse, "source", NULL), err));
    status = sn_sources_remove(state, name, err);
    status = status == SN_NOT_FOUND ? SN_OK : status;
done:
    json_decref(lakehouse);
    return status;
}

sn_status sn_lakehouse_config(sn_state *state, const json_t *lakehouse, sn_catalog_config *out,
                              sn_error *err)
{
    *out = (sn_catalog_config){0};
    SN_TRY(sn_sources_get(state, sn_json_string(lakehouse, "name", ""), &out->properties, err));
    out->name = sn_strdup(sn_json_string(lakehouse, "catalog", NULL));
    return SN_OK;
}

sn_status sn_lakehouse_check_unique(sn_state *state, const char *name, const sn_catalog *catalog,
                                    sn_error *err)
{
    json_t *other;
    char *source = sn_catalog_source(catalog), *key = sn_lower(sn_strdup(name));
    sn_status status = sn_records_first(
        state,
        SN_SQL("SELECT name FROM sinter_lakehouses WHERE source = $1 AND name <> $2",
               SN_DB_TEXT(source), SN_DB_TEXT(key)),
        "name", &other, err);
    if (other)
        status = sn_fail(err, SN_CONFLICT, "the lakehouse '%s' is this catalog already",
                         sn_json_string(other, "name", ""));
    json_decref(other);
    free(source);
    free(key);
    return status;
}

sn_status sn_lakehouse_identify(sn_state *state, const char *name, const sn_catalog *catalog,
                                sn_error *err)
{
    SN_TRY(sn_lakehouse_check_unique(state, name, catalog, err));
    char *source = sn_catalog_source(catalog);
    char *key = sn_lower(sn_strdup(name));
    sn_status status = sn_db_execute(
        state->db,
        SN_SQL("UPDATE sinter_lakehouses SET source = $2, catalog = $3, type = $4, endpoint = $5"
               " WHERE name = $1",
               SN_DB_TEXT(key), SN_DB_TEXT(source), SN_DB_TEXT(catalog->name),
               SN_DB_TEXT(catalog->type), SN_DB_TEXT(catalog->endpoint)),
        NULL, err);
    free(source);
    free(key);
    return status;
}
