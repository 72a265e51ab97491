#include "scan/scan.h"

#include "base/parallel.h"
#include "base/units.h"
#include "scan/measure.h"
#include "state/table_key.h"

/* A scan of a remote lake mostly waits. */
#define REMOTE_THREADS 16
#define THREAD_BYTES ((size_t)(16 * SN_MIB))

/* A thread stores its results together, as a transaction costs more than a table. */
#define BATCH_TABLES 128
#define BATCH_BYTES ((size_t)(2 * SN_MIB))

/* Up to this many stored scans are fetched by name. */
#define FEW_TABLES 32

/* A run of remove-orphans is taken to end within this time of its start. */
#define LONGEST_SWEEP_MS SN_DAY_MS

typedef struct worker {
    sn_manifest_reader *reader;
    const sn_storage *storage; /* The reader's. */
    SN_VEC(sn_scan_update) updates;
    size_t update_bytes;
    int64_t manifests_read;
} worker;

typedef struct scanner {
    const sn_env *env;
    sn_catalog *catalog;
    sn_scan_store store;
    const sn_table_ids *ids;
    const sn_scan_options *options;
    sn_scans *out; /* It has an arena for each worker. */
    sn_map places; /* By name. */
    const sn_stored_scan **stored;
    sn_upkeep upkeep;
    const sn_table_scan *upkeep_of; /* Set if it covers just this table, the only one to scan. */
    worker *workers;
    size_t worker_count;
    size_t first; /* The table that item 0 of the parallel loop stands for. */
} scanner;

static sn_scans *new_scans(const sn_env *env, size_t arena_count)
{
    sn_scans *scans = SN_NEW(sn_scans);
    for (size_t i = 0; i < arena_count; i++)
        SN_VEC_PUSH(&scans->arenas, (sn_arena){.budget = env->budget});
    return scans;
}

void sn_scans_free(sn_scans *scans)
{
    if (!scans)
        return;
    for (size_t i = 0; i < scans->arenas.count; i++)
        sn_arena_clear(&scans->arenas.items[i]);
    SN_VEC_CLEAR(&scans->arenas);
    free(scans->tables);
    free(scans);
}

static sn_scan_settings ask_settings(const sn_scan_options *options, sn_arena *arena,
                                     const char *table)
{
    sn_scan_settings settings = {0};
    if (options->settings)
        options->settings(options->context, table, &settings);
    settings.ordering = sn_arena_strdup(arena, settings.ordering);
    return settings;
}

static void set_failure(sn_table_scan *scan, sn_arena *arena, sn_status status, const char *message)
{
    *scan = (sn_table_scan){.table = scan->table,
                            .outcome = SN_SCAN_FAILED,
                            .status = status,
                            .error = sn_arena_strdup(arena, message),
                            .scanned_ms = scan->scanned_ms,
                            .settings = scan->settings};
}

/* Lowers `*since_ms` to the start of the oldest orphan run that the scan may not have seen. */
static void reach_back(const sn_table_scan *stored, int64_t *since_ms)
{
    bool is_known = stored && stored->outcome != SN_SCAN_FAILED;
    *since_ms = SN_MIN(*since_ms, is_known ? stored->scanned_ms - LONGEST_SWEEP_MS : 0);
}

static bool is_selected(void *context, const char *table)
{
    return sn_map_find(&((const scanner *)context)->places, sn_slice_str(table));
}

static void keep_stored(void *context, const sn_stored_scan *stored)
{
    scanner *self = context;
    sn_stored_scan *kept = SN_ARENA_NEW(&self->out->arenas.items[0], sn_stored_scan, 1);
    *kept = *stored;
    self->stored[sn_map_find(&self->places, sn_slice_str(stored->scan.table))->number] = kept;
}

static sn_status prepare(scanner *self, sn_error *err)
{
    sn_arena *arena = &self->out->arenas.items[0];
    sn_stored_visitor visitor = {is_selected, keep_stored, self};
    size_t count = self->ids->count;
    for (size_t i = 0; i < count; i++) {
        sn_table_scan *scan = &self->out->tables[i];
        scan->table = sn_arena_strdup(arena, self->ids->items[i].text);
        scan->settings = ask_settings(self->options, arena, scan->table);
        sn_map_put(&self->places, sn_slice_str(scan->table), NULL)->number = (int64_t)i;
        if (count <= FEW_TABLES)
            SN_TRY(sn_scan_store_read(self->store, scan->table, arena, &visitor, err));
    }
    if (count > FEW_TABLES)
        SN_TRY(sn_scan_store_read(self->store, NULL, arena, &visitor, err));
    int64_t since_ms = INT64_MAX;
    for (size_t i = 0; i < count; i++)
        reach_back(self->stored[i] ? &self->stored[i]->scan : NULL, &since_ms);
    /* A run scans each table again for every step, so that must not cost more in a large lake. */
    if (count == 1 && self->stored[0] && self->stored[0]->scan.key)
        self->upkeep_of = &self->stored[0]->scan;
    return sn_upkeep_load(self->store, self->upkeep_of, since_ms, &self->upkeep, err);
}

/* Whether the stored figures hold for as long as the table is unchanged. */
static bool is_reusable(const scanner *self, const sn_table_scan *before, const sn_table_scan *scan)
{
    return before->key && !self->options->full &&
           before->settings.target_file_size_bytes == scan->settings.target_file_size_bytes &&
           before->settings.min_input_files == scan->settings.min_input_files &&
           sn_str_equal(before->settings.ordering, scan->settings.ordering) &&
           before->pins_hash == sn_upkeep_pins_hash(&self->upkeep, before->key);
}

static sn_status reuse(const scanner *self, sn_arena *arena, const sn_table_scan *before,
                       sn_table_scan *scan, sn_error *err)
{
    sn_table_scan reused = *before;
    reused.outcome = SN_SCAN_SKIPPED;
    reused.status = SN_OK;
    reused.error = NULL;
    reused.scanned_ms = scan->scanned_ms;
    reused.settings = scan->settings;
    *scan = reused;
    return self->options->all_partitions
               ? sn_scan_store_read_parts(self->store, arena, scan, NULL, err)
               : SN_OK;
}

static void drop_reader(worker *at)
{
    sn_manifest_reader_free(at->reader);
    at->reader = NULL;
    at->storage = NULL;
}

static sn_status examine(scanner *self, size_t item, size_t worker_index, sn_scan_update *update,
                         sn_error *err)
{
    worker *at = &self->workers[worker_index];
    sn_arena *arena = &self->out->arenas.items[worker_index];
    sn_table_scan *scan = &self->out->tables[item];
    const sn_table_scan *before = self->stored[item] ? &self->stored[item]->scan : NULL;
    const char *known =
        before && is_reusable(self, before, scan) ? before->metadata_location : NULL;
    sn_table *table;
    SN_TRY(sn_catalog_load_if_changed(self->catalog, &self->ids->items[item], known, &table, err));
    SN_ASSERT(table || known);
    if (!table)
        return reuse(self, arena, before, scan, err);

    if (at->storage != table->storage) {
        drop_reader(at);
        at->reader = sn_manifest_reader_new(table->storage, self->env->budget);
        at->storage = table->storage;
    }
    bool is_same = before && sn_str_equal(before->key, sn_table_key(table->metadata));
    if (is_same) {
        scan->orphans = before->orphans;
        scan->orphans_ms = before->orphans_ms;
    }
    sn_status status = SN_OK;
    if (!is_same && self->upkeep_of) { /* Another table has taken the name. */
        sn_upkeep_clear(&self->upkeep);
        status = sn_upkeep_load(self->store, NULL, INT64_MAX, &self->upkeep, err);
    }
    sn_measure_request request = {
        .env = self->env,
        .store = self->store,
        .catalog = self->catalog,
        .table = table,
        .reader = at->reader,
        .upkeep = &self->upkeep,
        .before = is_same ? before : NULL,
        .has_parts = before != NULL,
        .full = self->options->full,
        .all_partitions = self->options->all_partitions,
    };
    if (status == SN_OK)
        status = sn_measure_table(&request, arena, scan, update, &at->manifests_read, err);
    /* Such a table's storage ends with it. After a failure, the reader's memory is wanted back. */
    if (table->grant || status != SN_OK)
        drop_reader(at);
    sn_table_free(table);
    /* Only a missing table is SN_NOT_FOUND, as that has it forgotten. */
    return status == SN_NOT_FOUND ? SN_CORRUPT : status;
}

static int compare_updates(const void *a, const void *b)
{
    return strcmp(((const sn_scan_update *)a)->scan->table,
                  ((const sn_scan_update *)b)->scan->table);
}

/* In the order of names, so that two scans cannot deadlock on PostgreSQL. */
static sn_status flush(const scanner *self, worker *at, sn_error *err)
{
    sn_sort(at->updates.items, at->updates.count, sizeof(sn_scan_update), compare_updates);
    sn_status status = self->options->dry_run ? SN_OK
                                              : sn_scan_store_write(self->store, at->updates.items,
                                                                    at->updates.count, err);
    for (size_t i = 0; i < at->updates.count; i++)
        sn_scan_update_clear(&at->updates.items[i]);
    at->updates.count = at->update_bytes = 0;
    return status;
}

static sn_status flush_all(const scanner *self, sn_error *err)
{
    for (size_t i = 0; i < self->worker_count; i++) {
        drop_reader(&self->workers[i]);
        SN_TRY(flush(self, &self->workers[i], err));
    }
    return SN_OK;
}

static sn_status scan_table(scanner *self, size_t item, size_t worker_index, sn_error *err)
{
    worker *at = &self->workers[worker_index];
    sn_table_scan *scan = &self->out->tables[item];
    *scan = (sn_table_scan){.table = scan->table,
                            .scanned_ms = sn_clock_now_ms(self->env->clock),
                            .settings = scan->settings};
    sn_scan_update update = {0};
    sn_status status = examine(self, item, worker_index, &update, err);
    if (status == SN_OK) {
        sn_upkeep_apply(&self->upkeep, scan->scanned_ms, scan);
    } else {
        sn_scan_update_clear(&update);
        set_failure(scan, &self->out->arenas.items[worker_index], status, err->message);
        if (status == SN_CANCELLED || status == SN_NOT_FOUND)
            return status == SN_CANCELLED ? status : SN_OK;
    }
    update.scan = scan;
    update.before = self->stored[item];
    SN_VEC_PUSH(&at->updates, update);
    at->update_bytes += update.size_bytes;
    bool is_full = at->updates.count == BATCH_TABLES || at->update_bytes >= BATCH_BYTES;
    return is_full ? flush(self, at, err) : SN_OK;
}

static sn_status scan_item(void *context, size_t item, size_t worker_index, sn_error *err)
{
    scanner *self = context;
    return scan_table(self, self->first + item, worker_index, err);
}

static size_t choose_threads(const scanner *self)
{
    const char *location = self->first ? self->out->tables[0].location : NULL;
    bool is_remote = !sn_starts_with(self->catalog->endpoint, "sqlite:") ||
                     (location && strstr(location, "://") && !sn_starts_with(location, "file:"));
    size_t affordable = SN_MAX(sn_budget_available(self->env->budget) / THREAD_BYTES, 1);
    return SN_MIN(is_remote ? self->worker_count : self->env->threads, affordable);
}

static sn_status scan_all(scanner *self, sn_error *err)
{
    size_t count = self->ids->count;
    /* Where only the first table can tell whether the files are remote, it goes ahead. */
    if (count > self->env->threads && sn_starts_with(self->catalog->endpoint, "sqlite:"))
        SN_TRY(scan_table(self, self->first++, 0, err));
    size_t threads = choose_threads(self);
    SN_TRY(sn_parallel_for(self->env, threads, count - self->first, scan_item, self, err));
    SN_TRY(flush_all(self, err));

    /* A table that did not fit beside others may fit alone. */
    for (size_t i = 0; i < count && threads > 1 && count > 1; i++)
        if (self->out->tables[i].status == SN_OVER_BUDGET)
            SN_TRY(scan_table(self, i, 0, err));
    return flush_all(self, err);
}

/* One table at a time: each listing is parallel itself, and may take much of the memory. */
static sn_status find_orphans(scanner *self, sn_error *err)
{
    sn_op op = {.env = self->env,
                .catalog = self->catalog,
                .state = self->store.state,
                .memo = json_object()};
    sn_status status = SN_OK;
    for (size_t i = 0; i < self->ids->count && status == SN_OK; i++) {
        sn_table_scan *scan = &self->out->tables[i];
        if (scan->outcome == SN_SCAN_FAILED || scan->no_deletion)
            continue;
        op.table_id = &self->ids->items[i];
        status = sn_upkeep_find_orphans(op, scan, err);
        if (status == SN_CANCELLED)
            break;
        if (status != SN_OK)
            scan->orphans_error = sn_arena_strdup(&self->out->arenas.items[0], err->message);
        SN_VEC_PUSH(&self->workers[0].updates, (sn_scan_update){.scan = scan});
        status = flush(self, &self->workers[0], err);
    }
    json_decref(op.memo);
    return status;
}

static void add_gaps(scanner *self, const sn_selection *selection)
{
    sn_scans *out = self->out;
    for (size_t i = 0; i < selection->gaps.count; i++) {
        const sn_selection_gap *gap = &selection->gaps.items[i];
        sn_table_scan *scan = &out->tables[self->ids->count + i];
        scan->table = sn_arena_strdup(&out->arenas.items[0], gap->scope);
        scan->scanned_ms = sn_clock_now_ms(self->env->clock);
        set_failure(scan, &out->arenas.items[0], gap->status, gap->message);
    }
}

static void close_scanner(scanner *self)
{
    for (size_t i = 0; i < self->worker_count; i++) {
        worker *at = &self->workers[i];
        self->out->manifests_read += at->manifests_read;
        drop_reader(at);
        for (size_t j = 0; j < at->updates.count; j++)
            sn_scan_update_clear(&at->updates.items[j]);
        SN_VEC_CLEAR(&at->updates);
    }
    for (size_t i = 0; i < self->out->count; i++)
        if (self->out->tables[i].outcome == SN_SCAN_SCANNED)
            self->out->manifests_reused += self->out->tables[i].manifests.files;
    self->out->manifests_reused -= self->out->manifests_read;
    sn_upkeep_clear(&self->upkeep);
    sn_map_clear(&self->places);
    free((void *)self->stored);
    free(self->workers);
}

sn_status sn_scan_tables(const sn_env *env, sn_catalog *catalog, sn_state *state,
                         const sn_selection *selection, const sn_scan_options *options,
                         sn_scans **out, sn_error *err)
{
    int64_t started_ms = sn_monotonic_ms();
    size_t worker_count = SN_MAX(env->threads, REMOTE_THREADS);
    char *source = sn_catalog_source(catalog);
    scanner self = {
        .env = env,
        .catalog = catalog,
        .store = {state, source},
        .ids = &selection->tables,
        .options = options,
        .out = new_scans(env, worker_count),
        .stored = (const sn_stored_scan **)sn_calloc(selection->tables.count, sizeof(void *)),
        .workers = sn_calloc(worker_count, sizeof(worker)),
        .worker_count = worker_count,
    };
    self.out->count = selection->tables.count + selection->gaps.count;
    self.out->tables = sn_calloc(self.out->count, sizeof(sn_table_scan));
    add_gaps(&self, selection);

    sn_status status;
    SN_CHECK(prepare(&self, err));
    SN_CHECK(scan_all(&self, err));
    if (options->orphans)
        status = find_orphans(&self, err);
done:
    close_scanner(&self);
    free(source);
    self.out->elapsed_ms = sn_monotonic_ms() - started_ms;
    *out = status == SN_OK ? self.out : NULL;
    if (status != SN_OK)
        sn_scans_free(self.out);
    return status;
}

typedef SN_VEC(sn_table_pattern) patterns;

static sn_status parse_patterns(const char *const *texts, size_t count, patterns *out,
                                sn_error *err)
{
    for (size_t i = 0; i < count; i++) {
        sn_table_pattern pattern;
        SN_TRY(sn_table_pattern_parse(texts[i], &pattern, err));
        SN_VEC_PUSH(out, pattern);
    }
    return SN_OK;
}

static void clear_patterns(patterns *list)
{
    for (size_t i = 0; i < list->count; i++)
        sn_table_pattern_clear(&list->items[i]);
    SN_VEC_CLEAR(list);
}

static bool matches_any(const patterns *list, const char *table)
{
    sn_table_id id;
    sn_error ignored;
    if (list->count == 0)
        return true;
    if (sn_table_id_parse(table, &id, &ignored) != SN_OK)
        return false;
    bool matches = false;
    for (size_t i = 0; i < list->count && !matches; i++)
        matches = sn_table_pattern_matches(&list->items[i], &id);
    sn_table_id_clear(&id);
    return matches;
}

/* A namespace that could not be listed may still have its tables, so then none is forgotten. */
static sn_status forget_missing(sn_scan_store store, const patterns *wanted, const sn_scans *scans,
                                size_t table_count, int64_t now_ms, sn_error *err)
{
    sn_map found = {0};
    sn_strings stored = {0}, missing = {0};
    sn_status status = SN_OK;
    for (size_t i = 0; i < scans->count; i++) {
        if (scans->tables[i].status == SN_NOT_FOUND)
            continue;
        if (i >= table_count)
            goto done;
        sn_map_put(&found, sn_slice_str(scans->tables[i].table), NULL);
    }
    SN_CHECK(sn_scan_store_names(store, &stored, err));
    for (size_t i = 0; i < stored.count; i++)
        if (!sn_map_find(&found, sn_slice_str(stored.items[i])) &&
            matches_any(wanted, stored.items[i]))
            sn_strings_add(&missing, stored.items[i]);
    status = sn_scan_store_forget(store, &missing, now_ms, err);
done:
    sn_map_clear(&found);
    sn_strings_clear(&stored);
    sn_strings_clear(&missing);
    return status;
}

sn_status sn_scan_matching(const sn_env *env, sn_catalog *catalog, sn_state *state,
                           const char *const *texts, size_t pattern_count,
                           const sn_scan_options *options, sn_scans **out, sn_error *err)
{
    sn_status status;
    sn_selection selection = {0};
    patterns wanted = {0};
    char *source = sn_catalog_source(catalog);
    *out = NULL;
    SN_CHECK(parse_patterns(texts, pattern_count, &wanted, err));
    SN_CHECK(sn_catalog_select(catalog, texts, pattern_count, &selection, err));
    SN_CHECK(sn_scan_tables(env, catalog, state, &selection, options, out, err));
    if (!options->dry_run)
        status = forget_missing((sn_scan_store){state, source}, &wanted, *out,
                                selection.tables.count, sn_clock_now_ms(env->clock), err);
done:
    if (status != SN_OK) {
        sn_scans_free(*out);
        *out = NULL;
    }
    free(source);
    clear_patterns(&wanted);
    sn_selection_clear(&selection);
    return status;
}

typedef struct loader {
    patterns wanted;
    SN_VEC(sn_table_scan) tables;
    int64_t since_ms;
} loader;

static bool is_matched(void *context, const char *table)
{
    return matches_any(&((const loader *)context)->wanted, table);
}

static void keep_loaded(void *context, const sn_stored_scan *stored)
{
    loader *self = context;
    if (stored->scan.outcome != SN_SCAN_FAILED && !stored->scan.key)
        return;
    if (stored->scan.outcome != SN_SCAN_FAILED)
        reach_back(&stored->scan, &self->since_ms);
    SN_VEC_PUSH(&self->tables, stored->scan);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const sn_table_scan *)a)->table, ((const sn_table_scan *)b)->table);
}

static sn_status read_matching(loader *self, sn_scan_store store, const char *first_pattern,
                               sn_arena *arena, sn_error *err)
{
    sn_stored_visitor visitor = {is_matched, keep_loaded, self};
    sn_table_id id = {0};
    const sn_table_pattern *only = self->wanted.count == 1 ? self->wanted.items : NULL;
    if (only && only->exact_count == only->parts.count)
        SN_TRY(sn_table_id_parse(first_pattern, &id, err));
    sn_status status = sn_scan_store_read(store, id.text, arena, &visitor, err);
    sn_table_id_clear(&id);
    sn_sort(self->tables.items, self->tables.count, sizeof(sn_table_scan), compare_names);
    return status;
}

sn_status sn_scan_load(const sn_env *env, sn_state *state, const char *source,
                       const char *const *texts, size_t pattern_count,
                       const sn_scan_options *options, sn_scans **out, sn_error *err)
{
    sn_status status;
    sn_scan_store store = {state, source};
    loader self = {.since_ms = INT64_MAX};
    sn_upkeep upkeep = {0};
    sn_scans *scans = new_scans(env, 1);
    sn_arena *arena = scans->arenas.items;
    int64_t now_ms = sn_clock_now_ms(env->clock);
    SN_CHECK(parse_patterns(texts, pattern_count, &self.wanted, err));
    SN_CHECK(read_matching(&self, store, pattern_count ? texts[0] : NULL, arena, err));
    SN_CHECK(sn_upkeep_load(store, NULL, self.since_ms, &upkeep, err));
    for (size_t i = 0; i < self.tables.count; i++) {
        sn_table_scan *scan = &self.tables.items[i];
        if (scan->outcome == SN_SCAN_FAILED) {
            set_failure(scan, arena, scan->status, scan->error);
            continue;
        }
        sn_scan_settings asked = ask_settings(options, arena, scan->table);
        scan->settings.retention_ms = asked.retention_ms;
        scan->settings.retain_last = asked.retain_last;
        scan->settings.orphan_age_ms = asked.orphan_age_ms;
        sn_upkeep_apply(&upkeep, now_ms, scan);
        if (options->all_partitions)
            SN_CHECK(sn_scan_store_read_parts(store, arena, scan, NULL, err));
    }
done:
    scans->tables = self.tables.items;
    scans->count = self.tables.count;
    *out = status == SN_OK ? scans : NULL;
    if (status != SN_OK)
        sn_scans_free(scans);
    sn_upkeep_clear(&upkeep);
    clear_patterns(&self.wanted);
    return status;
}
