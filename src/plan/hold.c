#include "plan/hold.h"

#include "base/arena.h"
#include "base/text.h"
#include "base/units.h"
#include "catalog/select.h"
#include "state/sources.h"

typedef struct entry {
    sn_table_hold hold;
    sn_table_pattern pattern;
} entry;

struct sn_holds {
    sn_arena arena;
    const char *source;    /* Only while loading. */
    SN_VEC(entry) entries; /* The longest lasting first. */
};

/* The store spells "every catalog" and "never" so that they compare and sort with the rest. */
static sn_db_value stored_source(const char *source)
{
    return SN_DB_TEXT(source ? source : "");
}

static bool is_same_catalog(const char *a, const char *b)
{
    size_t size = sn_source_identity_size(a);
    return size == sn_source_identity_size(b) && memcmp(a, b, size) == 0;
}

static sn_status take_hold(void *context, const char *const *columns, size_t column_count,
                           sn_error *err)
{
    (void)column_count;
    sn_holds *holds = context;
    if (holds->source && *columns[0] && !is_same_catalog(holds->source, columns[0]))
        return SN_OK;
    entry next = {.hold = {
                      .source = *columns[0] ? sn_arena_strdup(&holds->arena, columns[0]) : NULL,
                      .tables = sn_arena_strdup(&holds->arena, columns[1]),
                      .reason = sn_arena_strdup(&holds->arena, columns[2]),
                      .author = sn_arena_strdup(&holds->arena, columns[3]),
                  }};
    SN_TRY(sn_parse_int(columns[4], &next.hold.created_ms, err));
    SN_TRY(sn_parse_int(columns[5], &next.hold.expires_ms, err));
    if (next.hold.expires_ms == INT64_MAX)
        next.hold.expires_ms = 0;
    SN_TRY(sn_table_pattern_parse_lower(next.hold.tables, &next.pattern, err));
    SN_VEC_PUSH(&holds->entries, next);
    return SN_OK;
}

sn_status sn_holds_load(sn_state *state, const char *source, int64_t now_ms, sn_holds **out,
                        sn_error *err)
{
    *out = SN_NEW(sn_holds);
    (*out)->source = source;
    sn_status status = sn_db_query(
        state->db,
        SN_SQL("SELECT source, tables, reason, author, created_ms, expires_ms FROM sinter_holds"
               " WHERE expires_ms > $1 ORDER BY expires_ms DESC, created_ms, tables",
               SN_DB_INT(now_ms)),
        take_hold, *out, err);
    if (status != SN_OK) {
        sn_holds_free(*out);
        *out = NULL;
    }
    return sn_context(err, status, "reading holds");
}

/* Some catalogs find a table by its name in any case, and to hold too much does no harm. */
const sn_table_hold *sn_holds_find(const sn_holds *holds, const sn_table_id *table)
{
    const sn_table_hold *found = NULL;
    sn_table_id lower = sn_table_id_lower(&table->parent, table->name);
    for (size_t i = 0; i < holds->entries.count && !found; i++)
        if (sn_table_pattern_matches(&holds->entries.items[i].pattern, &lower))
            found = &holds->entries.items[i].hold;
    sn_table_id_clear(&lower);
    return found;
}

json_t *sn_holds_to_json(const sn_holds *holds)
{
    json_t *list = json_array();
    for (size_t i = 0; i < holds->entries.count; i++)
        json_array_append_new(list, sn_hold_to_json(&holds->entries.items[i].hold));
    return list;
}

void sn_holds_free(sn_holds *holds)
{
    if (!holds)
        return;
    for (size_t i = 0; i < holds->entries.count; i++)
        sn_table_pattern_clear(&holds->entries.items[i].pattern);
    SN_VEC_CLEAR(&holds->entries);
    sn_arena_clear(&holds->arena);
    free(holds);
}

char *sn_hold_describe(const sn_table_hold *hold)
{
    sn_text text = {0};
    sn_text_puts(&text, "held");
    if (hold->author)
        sn_text_printf(&text, " by %s", hold->author);
    if (hold->expires_ms)
        sn_text_printf(&text, " until %s", sn_format_time(hold->expires_ms).text);
    sn_text_printf(&text, ": %s", hold->reason);
    return sn_text_take(&text);
}

json_t *sn_hold_to_json(const sn_table_hold *hold)
{
    json_t *json = json_object();
    sn_json_set_text(json, "tables", hold->tables);
    sn_json_set_text(json, "reason", hold->reason);
    sn_json_set_text(json, "created_at", sn_format_time(hold->created_ms).text);
    if (hold->source)
        sn_json_set_text(json, "source", hold->source);
    if (hold->author)
        sn_json_set_text(json, "author", hold->author);
    if (hold->expires_ms)
        sn_json_set_text(json, "expires_at", sn_format_time(hold->expires_ms).text);
    return json;
}

sn_status sn_hold_check(const sn_table_hold *hold, sn_error *err)
{
    if (!hold->reason || !hold->reason[strspn(hold->reason, " \t\r\n")])
        return sn_fail(err, SN_INVALID, "a hold needs a reason, for whoever finds it later");
    if (strlen(hold->reason) > SN_MAX_REASON_BYTES)
        return sn_fail(err, SN_INVALID, "a reason may have %d bytes", SN_MAX_REASON_BYTES);
    if (hold->expires_ms && hold->expires_ms <= hold->created_ms)
        return sn_fail(err, SN_INVALID, "the hold would have expired already, at %s",
                       sn_format_time(hold->expires_ms).text);
    sn_table_pattern pattern;
    SN_TRY(sn_table_pattern_parse(hold->tables, &pattern, err));
    sn_table_pattern_clear(&pattern);
    return SN_OK;
}

sn_status sn_hold_place(sn_state *state, const sn_table_hold *hold, sn_error *err)
{
    sn_status status;
    SN_TRY(sn_hold_check(hold, err));
    SN_CHECK(sn_db_execute(
        state->db,
        SN_SQL("DELETE FROM sinter_holds WHERE expires_ms <= $1", SN_DB_INT(hold->created_ms)),
        NULL, err));
    SN_CHECK(sn_db_execute(
        state->db,
        SN_SQL("INSERT INTO sinter_holds (source, tables, reason, author, created_ms, expires_ms)"
               " VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (source, tables) DO UPDATE SET"
               " reason = excluded.reason, author = excluded.author,"
               " created_ms = excluded.created_ms, expires_ms = excluded.expires_ms",
               stored_source(hold->source), SN_DB_TEXT(hold->tables), SN_DB_TEXT(hold->reason),
               SN_DB_TEXT(hold->author), SN_DB_INT(hold->created_ms),
               SN_DB_INT(hold->expires_ms ? hold->expires_ms : INT64_MAX)),
        NULL, err));
    status = sn_db_flush(state->db, err);
done:
    return sn_context(err, status, "storing a hold");
}

/* A hold on all catalogs is not one of any single catalog's, nor the other way round. */
static bool is_placed_on(const sn_table_hold *hold, const char *source, const char *tables)
{
    return !hold->source == !source && strcmp(hold->tables, tables) == 0;
}

static sn_status release(sn_state *state, const char *source, const char *tables, int64_t now_ms,
                         bool dry_run, sn_error *err)
{
    sn_holds *holds;
    SN_TRY(sn_holds_load(state, source, now_ms, &holds, err));
    sn_status status = SN_OK;
    bool found = false;
    for (size_t i = 0; i < holds->entries.count && status == SN_OK; i++) {
        const sn_table_hold *hold = &holds->entries.items[i].hold;
        if (!is_placed_on(hold, source, tables))
            continue;
        found = true;
        if (!dry_run)
            status =
                sn_db_execute(state->db,
                              SN_SQL("DELETE FROM sinter_holds WHERE source = $1 AND tables = $2",
                                     stored_source(hold->source), SN_DB_TEXT(tables)),
                              NULL, err);
    }
    sn_holds_free(holds);
    if (!found)
        return sn_fail(err, SN_NOT_FOUND,
                       "no hold was placed on exactly '%.200s' in %s; `sinter hold` lists them",
                       tables, source ? "just this catalog" : "all catalogs");
    return sn_context(err, status, "releasing a hold");
}

sn_status sn_hold_check_release(sn_state *state, const char *source, const char *tables,
                                int64_t now_ms, sn_error *err)
{
    return release(state, source, tables, now_ms, true, err);
}

sn_status sn_hold_release(sn_state *state, const char *source, const char *tables, int64_t now_ms,
                          sn_error *err)
{
    return release(state, source, tables, now_ms, false, err);
}

bool sn_hold_matches_any(sn_catalog *catalog, const char *tables)
{
    sn_error err;
    sn_selection found = {0};
    sn_table_ids siblings = {0};
    bool any = false;
    /* An exact name is selected unchecked, so look for it in its namespace. */
    if (sn_catalog_select(catalog, &tables, 1, &found, &err) == SN_OK && found.tables.count &&
        sn_catalog_list_tables(catalog, &found.tables.items[0].parent, &siblings, &err) == SN_OK)
        for (size_t i = 0; i < siblings.count; i++)
            any |= strcmp(siblings.items[i].text, found.tables.items[0].text) == 0;
    sn_table_ids_clear(&siblings);
    sn_selection_clear(&found);
    return any;
}
