#include "catalog/select.h"
#include "workload/interpret.h"
#include "workload/keys.h"
#include "workload/workload.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define MAX_BATCH_BYTES ((size_t)32 << 20)
#define MAX_PROBLEMS 1000
#define SHOWN_PROBLEMS 20

struct sn_importer {
    sn_workload workload;
    sn_import_options options;
    sn_selection listed;
    sn_tables tables;
    sn_interpreter interpreter;
    const sn_name_part *session;
    int64_t horizon_ms;
    int64_t now_ms;

    /* Of the input at hand. */
    int64_t chain;
    sn_map repeats;
    int64_t record_count;

    sn_query_batch batch;
    sn_map batch_ids; /* Its arena holds the batch. */
    size_t batch_limit_bytes;

    int64_t outcomes[SN_QUERY_COUNT];
    int64_t duplicates;
    int64_t too_old;
    int64_t running;
    json_t *files;
    json_t *problems; /* By reason. */
    sn_map reads;     /* By table. */
};

static sn_status list_tables(sn_importer *self, sn_error *err)
{
    size_t count = json_array_size(self->options.scope);
    const char **patterns = SN_ARENA_NEW(&self->reads.arena, const char *, count + 1);
    for (size_t i = 0; i < count; i++)
        patterns[i] = json_string_value(json_array_get(self->options.scope, i));
    SN_TRY(sn_catalog_select(self->workload.catalog, patterns, count, &self->listed, err));
    for (size_t i = 0; i < self->listed.gaps.count; i++) {
        const sn_selection_gap *gap = &self->listed.gaps.items[i];
        if (!self->listed.tables.count && gap->status != SN_NOT_FOUND)
            return sn_fail(err, gap->status, "listing tables: %s", gap->message);
        sn_log(self->workload.env, SN_LOG_WARNING, "%s: %s", gap->scope, gap->message);
    }
    for (size_t i = 0; i < self->listed.tables.count; i++)
        sn_tables_add(&self->tables, &self->listed.tables.items[i]);
    return SN_OK;
}

static sn_status prepare(sn_importer *self, sn_error *err)
{
    const sn_import_options *options = &self->options;
    sn_arena *arena = &self->reads.arena;
    sn_state *state = self->workload.state;
    if (options->session)
        self->session = sn_split_name(arena, sn_slice_str(options->session));
    if (options->zone)
        SN_TRY(sn_zone_load(arena, options->zone, &self->interpreter.zone, err));
    if (!options->dry_run)
        SN_TRY(sn_workload_expire(state, sn_clock_now_ms(self->workload.env->clock), err));
    SN_TRY(sn_store_horizon(state, self->batch.source_id, &self->horizon_ms, err));
    return list_tables(self, err);
}

sn_status sn_importer_open(const sn_workload *workload, const sn_import_options *options,
                           sn_importer **out, sn_error *err)
{
    sn_budget *budget = workload->env->budget;
    char *source = sn_catalog_source(workload->catalog);
    sn_importer *self = SN_NEW(sn_importer);
    *self = (sn_importer){
        .workload = *workload,
        .options = *options,
        .tables = {.catalog = workload->catalog, .by_name.arena.budget = budget},
        .interpreter = {&self->tables, sn_source_id(source), options->store_text,
                        options->store_literals, .zones.arena.budget = budget,
                        .scratch.budget = budget},
        .repeats.arena.budget = budget,
        .batch = {.source_id = sn_source_id(source), .dry_run = options->dry_run},
        .batch_ids.arena.budget = budget,
        .batch_limit_bytes = SN_MIN(MAX_BATCH_BYTES, sn_budget_available(budget) / 8),
        .files = json_array(),
        .problems = json_object(),
    };
    free(source);
    sn_status status = prepare(self, err);
    *out = status == SN_OK ? self : NULL;
    if (status != SN_OK)
        sn_importer_close(self);
    return status;
}

void sn_importer_close(sn_importer *importer)
{
    if (!importer)
        return;
    sn_interpreter_clear(&importer->interpreter);
    sn_tables_clear(&importer->tables);
    sn_selection_clear(&importer->listed);
    SN_VEC_CLEAR(&importer->batch.queries);
    sn_map_clear(&importer->reads);
    json_decref(importer->files);
    json_decref(importer->problems);
    free(importer);
}

static void tally(sn_importer *self, const sn_new_query *query)
{
    if (!query->is_new) {
        self->duplicates++;
        return;
    }
    self->outcomes[query->outcome]++;
    for (const sn_new_read *read = query->reads; read; read = read->next)
        sn_map_put(&self->reads, sn_slice_str(read->table), NULL)->number++;
    if (!query->problem || (json_object_size(self->problems) >= MAX_PROBLEMS &&
                            !json_object_get(self->problems, query->problem)))
        return;
    json_t *problem = sn_json_ensure_object(self->problems, query->problem);
    sn_json_set_text(problem, "reason", query->problem);
    sn_json_add_int(problem, "queries", 1);
    if (query->sample && !json_object_get(problem, "example"))
        sn_json_set_text(problem, "example", query->sample);
}

static sn_status flush(sn_importer *self, sn_error *err)
{
    sn_status status = sn_store_add(self->workload.state, &self->batch, err);
    for (size_t i = 0; i < self->batch.queries.count && status == SN_OK; i++)
        tally(self, &self->batch.queries.items[i]);
    self->batch.queries.count = 0;
    sn_map_clear(&self->batch_ids);
    self->batch_ids.arena.budget = self->workload.env->budget;
    return status;
}

/* The same whatever the line ends and indentation are. */
static int64_t extend_by_text(sn_importer *self, int64_t key, sn_slice text)
{
    sn_arena_reset(&self->interpreter.scratch);
    uint8_t *squeezed = SN_ARENA_NEW(&self->interpreter.scratch, uint8_t, text.size + 1);
    size_t size = 0;
    for (size_t i = 0; i < text.size; i++) {
        squeezed[size] = text.data[i];
        size += text.data[i] > ' ';
    }
    return sn_key_extend(key, sn_slice_of(squeezed, size));
}

/*
 * Without an id, a query is known by its text and its second, and by how often those came before.
 * Without a time too, it is known by all that precedes it, so a file may grow and be read again.
 */
static int64_t identify(sn_importer *self, const sn_record *record)
{
    if (record->id)
        return sn_key_extend(1, sn_slice_str(record->id));
    if (!record->at_ms)
        return self->chain = extend_by_text(self, self->chain, record->sql);
    int64_t key = extend_by_text(self, record->at_ms / 1000, record->sql);
    int64_t count = sn_map_put(&self->repeats, sn_slice_of(&key, sizeof key), NULL)->number++;
    return sn_key_extend(key, sn_slice_of(&count, sizeof count));
}

static sn_status take_record(void *context, const sn_record *record, sn_error *err)
{
    sn_importer *self = context;
    self->record_count++;
    bool timed = record->at_ms > 0 && record->at_ms < SN_LAST_QUERY_MS, added = false;
    sn_new_query query = {.id = identify(self, record),
                          .at_ms = timed ? record->at_ms : self->now_ms,
                          .timed = timed};
    if (record->state == SN_RECORD_RUNNING) {
        self->running++;
    } else if (timed && record->at_ms <= self->horizon_ms) {
        self->too_old++;
    } else {
        sn_map_put(&self->batch_ids, sn_slice_of(&query.id, sizeof query.id), &added);
        self->duplicates += !added;
    }
    sn_arena *arena = &self->batch_ids.arena;
    if (added) {
        sn_interpret(&self->interpreter, record, arena, &query);
        SN_VEC_PUSH(&self->batch.queries, query);
    }
    if (arena->size_bytes + self->batch.queries.count * sizeof query > self->batch_limit_bytes)
        SN_TRY(flush(self, err));
    SN_TRY(sn_arena_check(arena, 1, sizeof query, err));
    return sn_env_poll(self->workload.env, err);
}

static sn_status note_input(sn_importer *self, const char *name, const char *format,
                            sn_status status, sn_error *err)
{
    json_t *file = json_object();
    sn_json_set_text(file, "file", name);
    if (format)
        sn_json_set_text(file, "format", format);
    sn_json_set_int(file, "queries", self->record_count);
    if (status != SN_OK)
        sn_json_set_text(file, "error", err->message);
    json_array_append_new(self->files, file);
    self->record_count = 0;
    return sn_context(err, status, "%s", name);
}

static sn_status add(sn_importer *self, const char *name, sn_log_input input, sn_error *err)
{
    sn_budget *budget = input.buffer.budget = self->workload.env->budget;
    sn_log_reader reader = {input, self->options.dialect, self->options.date_order, take_record,
                            self,  .arena.budget = budget};
    self->now_ms = sn_clock_now_ms(self->workload.env->clock);
    self->batch.expires_ms = self->now_ms + SN_MIN(self->options.keep_ms, SN_LAST_QUERY_MS);
    self->interpreter.session = self->session;
    self->chain = 2;
    sn_status status = sn_log_read(&reader, name, err);
    sn_map_clear(&self->repeats);
    self->repeats.arena.budget = budget;

    /* JSON of no known kind is not worth a count of problems. */
    if (!reader.format)
        self->batch.queries.count = 0;
    sn_error later;
    sn_status stored = flush(self, status == SN_OK ? err : &later);
    return note_input(self, name, reader.format, status == SN_OK ? stored : status, err);
}

sn_status sn_importer_add_bytes(sn_importer *importer, const char *name, sn_slice bytes,
                                sn_error *err)
{
    return add(importer, name, (sn_log_input){.window = bytes, .ended = true}, err);
}

sn_status sn_importer_add_file(sn_importer *importer, const char *path, sn_error *err)
{
    if (strcmp(path, "-") == 0)
        return add(importer, "standard input", (sn_log_input){.fd = STDIN_FILENO}, err);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return note_input(importer, path, NULL, sn_fail_errno(err, errno, "cannot open it"), err);
    sn_status status = add(importer, path, (sn_log_input){.fd = fd}, err);
    close(fd);
    return status;
}

static int most_queries_first(const void *left, const void *right)
{
    const json_t *a = *(json_t *const *)left, *b = *(json_t *const *)right;
    int64_t difference = sn_json_int(b, "queries", 0) - sn_json_int(a, "queries", 0);
    return difference ? SN_COMPARE(difference, 0)
                      : strcmp(sn_json_string(a, "reason", ""), sn_json_string(b, "reason", ""));
}

static int by_table(const void *left, const void *right)
{
    return strcmp(sn_json_string(*(json_t *const *)left, "table", ""),
                  sn_json_string(*(json_t *const *)right, "table", ""));
}

int64_t sn_importer_new_queries(const sn_importer *importer)
{
    int64_t count = 0;
    for (sn_query_outcome outcome = 0; outcome < SN_QUERY_COUNT; outcome++)
        count += importer->outcomes[outcome];
    return count;
}

json_t *sn_importer_report(const sn_importer *importer)
{
    json_t *report = json_object(), *problem;
    json_object_set_new(report, "files", json_deep_copy(importer->files));
    sn_json_set_int(report, "queries",
                    importer->duplicates + importer->too_old + importer->running);
    for (sn_query_outcome outcome = 0; outcome < SN_QUERY_COUNT; outcome++) {
        sn_json_set_int(report, sn_query_outcome_name(outcome), importer->outcomes[outcome]);
        sn_json_add_int(report, "queries", importer->outcomes[outcome]);
    }
    sn_json_set_int(report, "duplicates", importer->duplicates);
    sn_json_set_int(report, "too_old", importer->too_old);
    sn_json_set_int(report, "running", importer->running);

    const char *reason;
    json_t *problems = sn_json_ensure_array(report, "problems");
    json_object_foreach(importer->problems, reason, problem)
        json_array_append_new(problems, json_deep_copy(problem));
    sn_json_sort(problems, most_queries_first);
    while (json_array_size(problems) > SHOWN_PROBLEMS)
        json_array_remove(problems, json_array_size(problems) - 1);

    json_t *tables = sn_json_ensure_array(report, "tables");
    for (size_t i = 0; i < importer->reads.count; i++) {
        json_t *table = json_object();
        sn_json_set_text(table, "table", (const char *)importer->reads.entries[i].key.data);
        sn_json_set_int(table, "reads", importer->reads.entries[i].number);
        json_array_append_new(tables, table);
    }
    sn_json_sort(tables, by_table);
    return report;
}
