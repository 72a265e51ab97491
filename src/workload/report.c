/* What `workload show` says. */
#include "workload/keys.h"
#include "workload/shape.h"
#include "workload/store.h"
#include "workload/workload.h"

#include <math.h>

#define SHOWN_VALUES 5
#define SHOWN_FILTERS 10
#define SHOWN_PARTITIONS 20

static const struct {
    sn_role role;
    const char *key;
} roles[] = {
    {SN_ROLE_SELECTED, "selected"}, {SN_ROLE_FILTERED, "filtered"},
    {SN_ROLE_JOINED, "joined"},     {SN_ROLE_GROUPED, "grouped"},
    {SN_ROLE_ORDERED, "ordered"},   {SN_ROLE_DYNAMIC_FILTER, "dynamically_filtered"},
};

typedef struct column_tally {
    const sn_field *field;
    int64_t by_role[SN_COUNT_OF(roles)];
    sn_map operators;
    sn_map values;
} column_tally;

typedef struct table_tally {
    sn_map columns; /* By the field's address. */
    sn_map filters;
    sn_text text;
} table_tally;

static column_tally *column_of(table_tally *tally, const sn_field *field)
{
    sn_map_entry *entry = sn_map_put_address(&tally->columns, field, NULL);
    column_tally *column =
        entry->value ? entry->value : SN_ARENA_NEW(&tally->columns.arena, column_tally, 1);
    column->field = field;
    return entry->value = column;
}

static void count_text(table_tally *tally, sn_map *counts, int64_t weight)
{
    sn_map_put(counts, sn_slice_of(tally->text.data, tally->text.size), NULL)->number += weight;
    tally->text.size = 0;
}

static void count_tests(table_tally *tally, const sn_condition *test, int64_t weight)
{
    for (const sn_condition *each = test->operands; each; each = each->next)
        count_tests(tally, each, weight);
    if (!test->field)
        return;
    column_tally *column = column_of(tally, test->field);
    sn_text_puts(&tally->text,
                 test->form == SN_CONDITION_OPAQUE ? "function" : sn_condition_operator(test));
    count_text(tally, &column->operators, weight);
    for (size_t i = 0; i < test->value_count; i++) {
        sn_value_format(&test->field->type, &test->values[i], &tally->text);
        count_text(tally, &column->values, weight);
    }
}

static int largest_first(const void *left, const void *right)
{
    const sn_map_entry *a = left, *b = right;
    return a->number != b->number ? (a->number < b->number ? 1 : -1)
                                  : sn_slice_compare(a->key, b->key);
}

/* Gives [{key: ..., "reads": ...}], and clears the map. */
static json_t *top(sn_map *counts, const char *key, size_t most)
{
    json_t *list = json_array();
    sn_sort(counts->entries, counts->count, sizeof *counts->entries, largest_first);
    for (size_t i = 0; i < SN_MIN(counts->count, most); i++) {
        json_t *item = json_object();
        sn_json_set_text(item, key, (const char *)counts->entries[i].key.data);
        sn_json_set_int(item, "reads", counts->entries[i].number);
        json_array_append_new(list, item);
    }
    sn_map_clear(counts);
    return list;
}

static void add_columns(table_tally *tally, const sn_schema *schema, json_t *out)
{
    for (size_t i = 0; i < schema->total_field_count; i++) {
        const sn_map_entry *entry = sn_map_find_address(&tally->columns, schema->by_id[i]);
        if (!entry)
            continue;
        column_tally *column = entry->value;
        json_t *item = json_object();
        sn_json_set_text(item, "column", column->field->path);
        for (size_t n = 0; n < SN_COUNT_OF(roles); n++)
            sn_json_set_int(item, roles[n].key, column->by_role[n]);
        json_object_set_new(item, "operators", top(&column->operators, "operator", SIZE_MAX));
        json_object_set_new(item, "values", top(&column->values, "value", SHOWN_VALUES));
        json_array_append_new(out, item);
    }
}

static json_t *rounded(double number)
{
    return json_real(round(number * 100) / 100);
}

static void add_usage(const sn_usage *usage, const sn_schema *schema, json_t *out)
{
    table_tally tally = {0};
    sn_json_set_int(out, "reads", usage->total_weight);
    json_object_set_new(out, "reads_per_day", rounded((double)usage->total_weight / usage->days));
    sn_json_set_int(out, "unfiltered_reads", 0);
    for (size_t i = 0; i < usage->read_count; i++) {
        const sn_read *read = &usage->reads[i];
        for (size_t c = 0; c < read->column_count; c++) {
            column_tally *column = column_of(&tally, read->columns[c].field);
            for (size_t n = 0; n < SN_COUNT_OF(roles); n++)
                column->by_role[n] += read->columns[c].roles & roles[n].role ? read->weight : 0;
        }
        if (!read->filter) {
            sn_json_add_int(out, "unfiltered_reads", read->weight);
            continue;
        }
        count_tests(&tally, read->filter, read->weight);
        sn_condition_format(read->filter, &tally.text);
        count_text(&tally, &tally.filters, read->weight);
    }
    add_columns(&tally, schema, sn_json_ensure_array(out, "columns"));
    json_object_set_new(out, "filters", top(&tally.filters, "filter", SHOWN_FILTERS));
    sn_map_clear(&tally.columns);
    sn_text_clear(&tally.text);
}

static sn_status take_partitions(void *out, const char *const *cells, size_t count, sn_error *err)
{
    (void)count;
    json_t *stored = NULL, *share;
    const char *name;
    if (cells[0])
        SN_TRY(sn_json_parse(sn_slice_str(cells[0]), &stored, err));
    sn_map reads = {0};
    int64_t unread = 0;
    json_object_foreach(json_object_get(stored, "shares"), name, share)
    {
        double part = json_number_value(share) / 1e6 * (double)sn_cell_int(cells[1]);
        unread += json_integer_value(share) == 0;
        if (json_integer_value(share))
            sn_map_put(&reads, sn_slice_str(name), NULL)->number = (int64_t)(part + 0.5);
    }
    json_object_set_new(out, "partitions", top(&reads, "partition", SHOWN_PARTITIONS));
    sn_json_set_int(out, "unread_partitions", unread);
    json_decref(stored);
    return SN_OK;
}

static sn_status take_day(void *out, const char *const *cells, size_t count, sn_error *err)
{
    (void)err;
    static const char *const keys[] = {"day",         "queries",       "timed_queries",
                                       "duration_ms", "sized_queries", "bytes"};
    json_t *day = json_object();
    json_object_set_new(day, keys[0],
                        json_stringn(sn_format_time(sn_cell_int(cells[0]) * SN_DAY_MS).text, 10));
    for (size_t i = 1; i < SN_MIN(count, SN_COUNT_OF(keys)); i++)
        sn_json_set_int(day, keys[i], sn_cell_int(cells[i]));
    json_array_append_new(out, day);
    return SN_OK;
}

sn_status sn_workload_days(sn_state *state, const char *source, const char *table, int64_t since_ms,
                           json_t *out, sn_error *err)
{
    return sn_db_query(
        state->db,
        SN_SQL(
            "SELECT day, queries, timed_queries, duration_ms, sized_queries, bytes"
            " FROM sinter_read_days WHERE table_id = $1 AND day >= $2 ORDER BY day",
            SN_DB_INT(table ? sn_read_table_id(sn_source_id(source), table) : sn_source_id(source)),
            SN_DB_INT(since_ms / SN_DAY_MS)),
        take_day, out, err);
}

sn_status sn_workload_report_table(sn_state *state, sn_budget *budget, const char *source,
                                   const char *table, const sn_metadata *metadata, int64_t since_ms,
                                   json_t *out, sn_error *err)
{
    sn_usage usage = {0};
    sn_status status = sn_usage_load(state, source, table, metadata,
                                     (sn_usage_window){.since_ms = since_ms}, budget, &usage, err);
    if (status == SN_OK)
        add_usage(&usage, metadata->schema, out);
    sn_usage_clear(&usage);
    SN_TRY(status);
    SN_TRY(sn_db_query(
        state->db,
        SN_SQL("SELECT partitions, weighed_count FROM sinter_read_tables WHERE table_id = $1",
               SN_DB_INT(sn_read_table_id(sn_source_id(source), table))),
        take_partitions, out, err));
    return sn_workload_days(state, source, table, since_ms, sn_json_ensure_array(out, "days"), err);
}

static sn_status report_table(const sn_workload *workload, const char *source,
                              const sn_table_id *id, int64_t since_ms, json_t *out, sn_error *err)
{
    sn_table *table;
    SN_TRY(sn_catalog_load_table(workload->catalog, id, &table, err));
    sn_status status = sn_workload_report_table(workload->state, workload->env->budget, source,
                                                id->text, table->metadata, since_ms, out, err);
    sn_table_free(table);
    return status;
}

static sn_status take_outcome(void *out, const char *const *cells, size_t count, sn_error *err)
{
    (void)count;
    (void)err;
    int64_t outcome = sn_cell_int(cells[0]);
    if (outcome >= 0 && outcome < SN_QUERY_COUNT)
        sn_json_set_int(out, sn_query_outcome_name((sn_query_outcome)outcome),
                        sn_cell_int(cells[1]));
    sn_json_add_int(out, "queries", sn_cell_int(cells[1]));
    return SN_OK;
}

static sn_status take_problem(void *out, const char *const *cells, size_t count, sn_error *err)
{
    (void)count;
    (void)err;
    json_t *problem = json_object();
    sn_json_set_text(problem, "reason", cells[0]);
    sn_json_set_int(problem, "queries", sn_cell_int(cells[1]));
    if (cells[2])
        sn_json_set_text(problem, "example", cells[2]);
    json_array_append_new(out, problem);
    return SN_OK;
}

#define RECENT " FROM sinter_queries WHERE source_id = $1 AND (at_ms >= $2 OR at_ms = 0)"

static sn_status report_queries(sn_db *db, int64_t source_id, int64_t since_ms, json_t *out,
                                sn_error *err)
{
    sn_json_set_int(out, "queries", 0);
    for (sn_query_outcome outcome = 0; outcome < SN_QUERY_COUNT; outcome++)
        sn_json_set_int(out, sn_query_outcome_name(outcome), 0);
    SN_TRY(sn_db_query(db,
                       SN_SQL("SELECT outcome, COUNT(*)" RECENT " GROUP BY outcome",
                              SN_DB_INT(source_id), SN_DB_INT(since_ms)),
                       take_outcome, out, err));
    return sn_db_query(db,
                       SN_SQL("SELECT problem, COUNT(*), MIN(sample)" RECENT
                              " AND problem IS NOT NULL"
                              " GROUP BY problem ORDER BY 2 DESC, 1 LIMIT 20",
                              SN_DB_INT(source_id), SN_DB_INT(since_ms)),
                       take_problem, sn_json_ensure_array(out, "problems"), err);
}

static sn_status take_count(void *out, const char *const *cells, size_t count, sn_error *err)
{
    (void)count;
    (void)err;
    json_t *table = json_object();
    sn_json_set_text(table, "table", cells[0]);
    sn_json_set_int(table, "reads", sn_cell_int(cells[1]));
    json_array_append_new(out, table);
    return SN_OK;
}

#define READ_TABLES                                                              \
    "SELECT table_name, read_count FROM sinter_read_tables WHERE source_id = $1" \
    " AND read_count > 0 ORDER BY read_count DESC, table_name"

sn_status sn_workload_report_queries(sn_state *state, const char *source, int64_t since_ms,
                                     json_t *out, sn_error *err)
{
    int64_t source_id = sn_source_id(source);
    SN_TRY(report_queries(state->db, source_id, since_ms, out, err));
    return sn_db_query(state->db, SN_SQL(READ_TABLES " LIMIT 100", SN_DB_INT(source_id)),
                       take_count, sn_json_ensure_array(out, "tables"), err);
}

static sn_status take_name(void *context, const char *const *cells, size_t count, sn_error *err)
{
    (void)count;
    sn_table_id id;
    SN_TRY(sn_table_id_parse(cells[0], &id, err));
    SN_VEC_PUSH((sn_table_ids *)context, id);
    return SN_OK;
}

/* Marks the tables that the pattern matches. A table named in full is added if it has no reads. */
static sn_status choose(const char *text, sn_table_ids *ids, sn_map *chosen, sn_error *err)
{
    sn_table_pattern pattern;
    SN_TRY(sn_table_pattern_parse(text, &pattern, err));
    bool missing = pattern.exact_count == pattern.parts.count;
    for (size_t i = 0; i < ids->count; i++) {
        if (!sn_table_pattern_matches(&pattern, &ids->items[i]))
            continue;
        sn_map_put(chosen, sn_slice_str(ids->items[i].text), NULL);
        missing = false;
    }
    sn_table_pattern_clear(&pattern);
    if (missing) {
        SN_TRY(take_name(ids, &text, 1, err));
        sn_map_put(chosen, sn_slice_str(ids->items[ids->count - 1].text), NULL)->number = 1;
    }
    return SN_OK;
}

sn_status sn_workload_report(const sn_workload *workload, const char *const *patterns,
                             size_t pattern_count, int64_t since_ms, json_t *out, sn_error *err)
{
    sn_status status;
    sn_db *db = workload->state->db;
    sn_table_ids ids = {0};
    sn_map chosen = {0};
    char *source = sn_catalog_source(workload->catalog);
    SN_CHECK(report_queries(db, sn_source_id(source), since_ms, out, err));
    SN_CHECK(sn_db_query(db, SN_SQL(READ_TABLES, SN_DB_INT(sn_source_id(source))), take_name, &ids,
                         err));
    for (size_t i = 0; i < pattern_count; i++)
        SN_CHECK(choose(patterns[i], &ids, &chosen, err));
    SN_CHECK(sn_workload_days(workload->state, source, NULL, since_ms,
                              sn_json_ensure_array(out, "days"), err));
    json_t *tables = sn_json_ensure_array(out, "tables");
    for (size_t i = 0; i < ids.count; i++) {
        const sn_map_entry *choice = sn_map_find(&chosen, sn_slice_str(ids.items[i].text));
        if (pattern_count && !choice)
            continue;
        json_t *table = json_object();
        sn_json_set_text(table, "table", ids.items[i].text);
        status = report_table(workload, source, &ids.items[i], since_ms, table, err);
        if (status != SN_OK)
            sn_json_set_text(table, "error", err->message);
        /* A table that was dropped since is no failure. */
        if (status != SN_NOT_FOUND || (choice && choice->number))
            json_array_append(tables, table);
        json_decref(table);
        SN_CHECK(sn_env_poll(workload->env, err));
    }
done:
    sn_map_clear(&chosen);
    sn_table_ids_clear(&ids);
    free(source);
    return status;
}
