#include "control/watcher.h"

#include "base/parallel.h"
#include "base/random.h"
#include "base/units.h"
#include "control/events.h"
#include "control/lakehouses.h"
#include "control/table_plans.h"
#include "control/watch_list.h"
#include "scan/store.h"
#include "state/records.h"

#include <malloc.h>

#define TICK_MS 500
#define LONGEST_RETRY_MS (30 * SN_SECOND_MS)

/* A batch reads some of every table's records, so a few tables are cheaper one by one. */
#define BATCH_TABLES 500
#define FEW_TABLES 8

#define MOST_CHECKS_AT_ONCE 1000
#define CHECK_THREADS 8
#define SQL_CHECKS_PER_SECOND 1000
#define REMOTE_CHECKS_PER_SECOND 50
#define CHECKS_PER_COMMIT 4

/* Age alone changes a plan, and so do the workload and the prices, which nothing announces. */
#define LONGEST_PLAN_MS SN_HOUR_MS
#define FAILED_PLAN_MS SN_MINUTE_MS
#define PILOT_LIFE_MS SN_MINUTE_MS

/*
 * Tables are planned longest waiting first. What a person or a writer has just done to one table
 * gets a head start, but not so much that a lake of busy tables would shut the others out.
 */
#define HEAD_START_MS (5 * SN_MINUTE_MS)

typedef struct watch {
    sn_watcher *watcher;
    const sn_env *env;
    sn_table_plans plans;
    sn_catalog *catalog;
    char *source;
    sn_autopilot pilot;
    int64_t pilot_ms; /* When it was opened. 0: it is not open. */
    sn_plan_budget budget;

    sn_watch_list tables;
    int64_t list_ms;
    int64_t behind_ms; /* Since when more than a batch has waited to be planned, or 0. */
    bool listed;
    int64_t revision; /* Of the policies. */
    json_t *guards;   /* The holds and decisions that were last seen, each with its tables. */
    bool untrimmed;
} watch;

static int64_t now_of(const watch *self)
{
    return sn_clock_now_ms(self->env->clock);
}

static void mark_urgent(const watch *self, sn_watched *table)
{
    sn_watched_mark(table, now_of(self) - HEAD_START_MS);
}

/* Stretched, for a large lake, to what the catalog may be asked. */
static int64_t slowest_check_ms(const watch *self)
{
    const sn_scheduler_options *options = self->watcher->options;
    int64_t rate = options->checks_per_second;
    if (!rate)
        rate =
            strcmp(self->catalog->type, "sql") ? REMOTE_CHECKS_PER_SECOND : SQL_CHECKS_PER_SECOND;
    return SN_MAX(options->max_check_ms, (int64_t)self->tables.count * SN_SECOND_MS / rate);
}

/* The jitter spreads tables that were scanned together. */
static int64_t jittered(int64_t duration_ms)
{
    return duration_ms - (int64_t)(sn_random_u64() % (uint64_t)(duration_ms / 4 + 1));
}

/* A table that has gone quiet is asked less and less often, whatever its rate was. */
static void schedule_check(const watch *self, sn_watched *table, int64_t now_ms)
{
    int64_t gap_ms = SN_MAX(table->commit_gap_ms, now_ms - table->last_write_ms);
    int64_t wait_ms = SN_MAX(gap_ms / CHECKS_PER_COMMIT, self->watcher->options->min_check_ms);
    table->check_ms = now_ms + jittered(SN_MIN(wait_ms, slowest_check_ms(self)));
}

/* `error` is NULL if all is well. */
static sn_status report(const watch *self, const char *status, const char *error, sn_error *err)
{
    sn_state *state = self->plans.state;
    const char *name = self->plans.lakehouse;
    json_t *before, *text = error ? sn_json_text(error) : NULL;
    sn_status outcome = sn_records_first(
        state, SN_SQL("SELECT status FROM sinter_lakehouses WHERE name = $1", SN_DB_TEXT(name)),
        "status", &before, err);
    bool answered = strcmp(status, "unreachable") != 0;
    if (outcome == SN_OK)
        outcome = sn_db_execute(
            state->db,
            SN_SQL("UPDATE sinter_lakehouses SET status = $2, error = $3, tables = coalesce($4,"
                   " tables), listed_ms = coalesce($5, listed_ms) WHERE name = $1",
                   SN_DB_TEXT(name), SN_DB_TEXT(status), SN_DB_TEXT(json_string_value(text)),
                   answered ? SN_DB_INT((int64_t)self->tables.count) : SN_DB_TEXT(NULL),
                   answered ? SN_DB_INT(now_of(self)) : SN_DB_TEXT(NULL)),
            NULL, err);
    if (outcome == SN_OK && before && strcmp(sn_json_string(before, "status", ""), status) != 0) {
        char *kind = sn_strf("lakehouse.%s", status);
        sn_event event = {.kind = kind, .warning = error != NULL, .lakehouse = name};
        if (error)
            sn_event_emit(self->env, state, &event, "%s cannot be listed%s: %s", name,
                          answered ? " in full" : "", error);
        else
            sn_event_emit(self->env, state, &event, "%s is connected; tables: %s", name,
                          sn_format_count((int64_t)self->tables.count).text);
        free(kind);
    }
    json_decref(before);
    json_decref(text);
    return outcome;
}

/* Tables that were dropped, or taken out of the scope, while nothing watched. */
static sn_status find_leftovers(const watch *self, sn_strings *gone, sn_error *err)
{
    sn_strings stored = {0};
    sn_status status =
        sn_scan_store_names((sn_scan_store){self->plans.state, self->source}, &stored, err);
    for (size_t i = 0; i < stored.count; i++)
        if (!sn_watch_list_find(&self->tables, stored.items[i]))
            sn_strings_add(gone, stored.items[i]);
    sn_strings_clear(&stored);
    return status;
}

/* `*unreachable` tells the catalog's failure from the store's. */
static sn_status list_tables(watch *self, bool *unreachable, sn_error *err)
{
    sn_status status;
    const json_t *scope = json_object_get(self->watcher->lakehouse, "scope");
    SN_VEC(const char *) patterns = {0};
    sn_selection selection = {0};
    sn_strings gone = {0};
    const char *gap = NULL;
    for (size_t i = 0; i < json_array_size(scope); i++)
        SN_VEC_PUSH(&patterns, json_string_value(json_array_get(scope, i)));
    SN_CHECK(sn_catalog_select(self->catalog, patterns.items, patterns.count, &selection, err));
    for (size_t i = 0; i < selection.gaps.count; i++)
        if (selection.gaps.items[i].status != SN_NOT_FOUND)
            gap = selection.gaps.items[i].message;
    *unreachable = gap && selection.tables.count == 0;
    if (*unreachable)
        SN_CHECK(sn_fail(err, SN_IO, "%s", gap));

    sn_watch_list_adopt(&self->tables, &selection.tables, !gap,
                        now_of(self) - (self->listed ? HEAD_START_MS : 0), &gone);
    if (!self->listed && !gap)
        SN_CHECK(find_leftovers(self, &gone, err));
    SN_CHECK(sn_table_plans_forget(&self->plans, &gone, err));
    SN_CHECK(report(self, gap ? "partial" : "ok", gap, err));
    self->listed = self->untrimmed = true;
    /* Listing a small lake costs little, and shows a new table sooner. */
    int64_t wait_ms = self->watcher->options->min_check_ms + (int64_t)self->tables.count * 10;
    self->list_ms = now_of(self) + SN_MIN(wait_ms, slowest_check_ms(self));
done:
    SN_VEC_CLEAR(&patterns);
    sn_selection_clear(&selection);
    sn_strings_clear(&gone);
    return status;
}

/* Marks the tables of each of `guards` that `others` lacks. */
static void mark_differing(watch *self, json_t *guards, const json_t *others)
{
    for (void *at = json_object_iter(guards); at; at = json_object_iter_next(guards, at)) {
        if (json_object_get(others, json_object_iter_key(at)))
            continue;
        const char *tables = json_string_value(json_object_iter_value(at));
        sn_watched *named = sn_watch_list_find(&self->tables, tables);
        if (named)
            mark_urgent(self, named);
        else
            sn_watch_list_mark_matching(&self->tables, tables, now_of(self));
    }
}

static sn_status take_guard(void *guards, const char *const *columns, size_t column_count,
                            sn_error *err)
{
    (void)column_count, (void)err;
    sn_json_set_text(guards, columns[0], columns[1]);
    return SN_OK;
}

static void close_pilot(watch *self)
{
    sn_autopilot_close(&self->pilot);
    self->pilot = (sn_autopilot){0};
    self->pilot_ms = 0;
}

/* Anyone may write these, a command line too, so they are read rather than announced. */
static sn_status notice_people(watch *self, sn_error *err)
{
    sn_state *state = self->plans.state;
    int64_t revision;
    SN_TRY(sn_records_number(state, SN_SQL_PLAIN("SELECT max(revision) FROM sinter_policies"),
                             &revision, err));
    if (revision != self->revision) {
        close_pilot(self);
        sn_watch_list_mark_all(&self->tables, now_of(self));
    }
    self->revision = revision;

    json_t *guards = json_object();
    sn_status status = sn_db_query(
        state->db,
        SN_SQL("SELECT created_ms || ' ' || tables, tables FROM sinter_holds WHERE source IN"
               " ($1, '') AND expires_ms > $2 UNION ALL SELECT id || status,"
               " table_name FROM sinter_proposals WHERE status IN ('approved', 'rejected') AND"
               " source || '' = $1",
               SN_DB_TEXT(self->source), SN_DB_INT(now_of(self))),
        take_guard, guards, err);
    if (status == SN_OK) {
        mark_differing(self, guards, self->guards);
        mark_differing(self, self->guards, guards);
        json_decref(self->guards);
        self->guards = json_incref(guards);
    }
    json_decref(guards);
    return status;
}

static sn_status notice_tasks(watch *self, sn_error *err)
{
    sn_strings names = {0};
    sn_status status = sn_table_plans_settle(&self->plans, &names, err);
    for (size_t i = 0; i < names.count; i++) {
        sn_watched *table = sn_watch_list_find(&self->tables, names.items[i]);
        if (table)
            mark_urgent(self, table);
        else
            self->list_ms = 0;
        if (!*names.items[i])
            sn_watch_list_mark_all(&self->tables, now_of(self));
    }
    sn_strings_clear(&names);
    return status;
}

typedef struct checking {
    watch *watch;
    sn_watch_queue tables;
    atomic_bool failed;
} checking;

static sn_status check_table(void *context, size_t item, size_t worker, sn_error *err)
{
    (void)worker;
    checking *self = context;
    sn_watched *table = self->tables.items[item];
    sn_table_id id;
    sn_table *changed = NULL;
    SN_TRY(sn_table_id_parse(table->name, &id, err));
    sn_status status =
        sn_catalog_load_if_changed(self->watch->catalog, &id, table->location, &changed, err);
    if (changed || status != SN_OK)
        mark_urgent(self->watch, table);
    if (status != SN_OK)
        atomic_store(&self->failed, true);
    schedule_check(self->watch, table, now_of(self->watch));
    sn_table_free(changed);
    sn_table_id_clear(&id);
    return status == SN_IO ? status : SN_OK;
}

/* One request a table, and no write. False if any failed. */
static bool notice_commits(watch *self)
{
    sn_error ignored;
    int64_t now_ms = now_of(self);
    checking job = {.watch = self,
                    .tables =
                        sn_watch_list_to_check(&self->tables, now_ms, now_ms - HEAD_START_MS)};
    size_t count = SN_MIN(job.tables.count, MOST_CHECKS_AT_ONCE);
    size_t threads = strcmp(self->catalog->type, "sql") ? CHECK_THREADS : 1;
    if (count)
        SN_IGNORE(sn_parallel_for(self->env, threads, count, check_table, &job, &ignored));
    atomic_fetch_add(&self->watcher->counts->checks, (long long)count);
    SN_VEC_CLEAR(&job.tables);
    return !atomic_load(&job.failed);
}

static sn_status open_pilot(watch *self, sn_error *err)
{
    if (self->pilot_ms)
        return SN_OK;
    self->pilot = (sn_autopilot){.env = self->env,
                                 .state = self->plans.state,
                                 .config = self->watcher->config,
                                 .catalog = self->catalog,
                                 .catalog_name = self->catalog->name,
                                 .source = sn_strdup(self->source),
                                 .unattended = true};
    sn_status status = sn_autopilot_open(&self->pilot, err);
    self->pilot_ms = now_of(self);
    self->budget = self->pilot.budget;
    if (status != SN_OK)
        close_pilot(self);
    return status;
}

static int64_t retry_ms(const watch *self)
{
    return SN_MIN(FAILED_PLAN_MS, 2 * self->watcher->options->max_check_ms);
}

static void remember(watch *self, const sn_table_plan *plan, int64_t now_ms)
{
    const sn_table_scan *scan = plan->input->scan;
    sn_watched *table = sn_watch_list_find(&self->tables, scan->table);
    free(table->location);
    table->location = sn_strdup(scan->metadata_location);
    table->unplannable = false;
    table->last_write_ms = scan->last_write_ms;
    table->commit_gap_ms =
        scan->commits_per_day > 0 ? (int64_t)((double)SN_DAY_MS / scan->commits_per_day) : 0;
    /* A rate is a week's average, which hides a burst that has just begun. */
    table->commit_gap_ms =
        SN_MIN(table->commit_gap_ms, now_ms - scan->last_write_ms + SN_MINUTE_MS);
    schedule_check(self, table, now_ms);

    int64_t life_ms = plan->status == SN_TABLE_FAILED ? retry_ms(self) : LONGEST_PLAN_MS;
    table->plan_ms = now_ms + jittered(life_ms);
    for (size_t i = 0; i < SN_OPERATION_COUNT; i++) {
        const sn_operation_plan *operation = &plan->operations[i];
        int64_t soonest_ms = now_ms + self->watcher->options->min_check_ms;
        if (operation->next_ms > plan->input->scan->scanned_ms && operation->state != SN_STATE_DUE)
            table->plan_ms = SN_MIN(table->plan_ms, SN_MAX(operation->next_ms, soonest_ms));
    }
}

static sn_status plan_tables(watch *self, sn_watched *const *tables, size_t count, sn_error *err)
{
    sn_status status;
    sn_selection selection = {0};
    sn_outlook *outlook = NULL;
    sn_strings gone = {0};
    for (size_t i = 0; i < count; i++) {
        sn_table_id id;
        SN_CHECK(sn_table_id_parse(tables[i]->name, &id, err));
        SN_VEC_PUSH(&selection.tables, id);
    }
    sn_outlook_request request = {.selection = &selection, .unbudgeted = true};
    SN_CHECK(sn_outlook_make(&self->pilot, &request, &outlook, err));
    SN_CHECK(sn_outlook_record(outlook, err));
    SN_CHECK(sn_table_plans_store(&self->plans, outlook, err));
    for (size_t i = 0; i < outlook->plan.count; i++) {
        const sn_table_plan *plan = &outlook->plan.tables[i];
        remember(self, plan, now_of(self));
        if (plan->input->scan->status == SN_NOT_FOUND)
            sn_strings_add(&gone, plan->input->scan->table);
    }
    status = sn_table_plans_forget(&self->plans, &gone, err);
    atomic_fetch_add(&self->watcher->counts->plans, (long long)count);
    self->untrimmed = true;
done:
    sn_strings_clear(&gone);
    sn_outlook_free(outlook);
    sn_selection_clear(&selection);
    return status;
}

/* Halves a batch that fails while the store is well, so that one table cannot stop the rest. */
static sn_status plan_batch(watch *self, sn_watched *const *tables, size_t count, sn_error *err)
{
    sn_error cause;
    SN_TRY(open_pilot(self, err));
    if (plan_tables(self, tables, count, &cause) == SN_OK)
        return SN_OK;
    SN_TRY(sn_env_poll(self->env, err));
    SN_TRY(sn_db_execute(self->plans.state->db,
                         SN_SQL("UPDATE sinter_lakehouses SET name = name WHERE name = $1",
                                SN_DB_TEXT(self->plans.lakehouse)),
                         NULL, err));
    if (count > 1) {
        SN_TRY(plan_batch(self, tables, count / 2, err));
        return plan_batch(self, tables + count / 2, count - count / 2, err);
    }
    sn_watched *table = tables[0];
    sn_event event = {.kind = "table.unreadable",
                      .warning = true,
                      .lakehouse = self->plans.lakehouse,
                      .table = table->name};
    if (!table->unplannable)
        sn_event_emit(self->env, self->plans.state, &event, "%s cannot be planned: %s", table->name,
                      cause.message);
    table->unplannable = true;
    table->plan_ms = now_of(self) + retry_ms(self);
    return SN_OK;
}

/* Plans one batch, the most urgent tables first. */
static sn_status plan_stale(watch *self, bool *more, sn_error *err)
{
    sn_status status = SN_OK;
    sn_watch_queue stale = sn_watch_list_to_plan(&self->tables, now_of(self));
    *more = stale.count > BATCH_TABLES;
    if (stale.count > FEW_TABLES)
        status = plan_batch(self, stale.items, SN_MIN(stale.count, BATCH_TABLES), err);
    for (size_t i = 0; i < stale.count && stale.count <= FEW_TABLES && status == SN_OK; i++)
        status = plan_batch(self, &stale.items[i], 1, err);
    SN_VEC_CLEAR(&stale);
    return status;
}

static sn_status connect_catalog(watch *self, bool *unreachable, sn_error *err)
{
    sn_status status;
    sn_catalog_config config;
    sn_state *state = self->plans.state;
    *unreachable = true;
    SN_CHECK(sn_lakehouse_config(state, self->watcher->lakehouse, &config, err));
    SN_CHECK(sn_catalog_open(self->env, config.name, config.properties, &self->catalog, err));
    SN_CHECK(sn_lakehouse_identify(state, self->plans.lakehouse, self->catalog, err));
    free(self->source);
    self->plans.source = self->source = sn_catalog_source(self->catalog);
    self->list_ms = 0;
    *unreachable = false;
done:
    sn_catalog_config_clear(&config);
    return status;
}

static sn_status step(watch *self, bool *more, bool *unreachable, sn_error *err)
{
    if (!self->plans.state)
        SN_TRY(sn_state_open(self->env, self->watcher->state_where, &self->plans.state, err));
    if (!self->catalog)
        SN_TRY(connect_catalog(self, unreachable, err));
    if (self->pilot_ms && now_of(self) - self->pilot_ms > PILOT_LIFE_MS)
        close_pilot(self);
    SN_TRY(notice_people(self, err));
    SN_TRY(notice_tasks(self, err));
    /* Listing tells a catalog that is down from a table that is broken, before plans say so. */
    if (!notice_commits(self) || now_of(self) >= self->list_ms)
        SN_TRY(list_tables(self, unreachable, err));
    SN_TRY(plan_stale(self, more, err));

    /* A budget goes to the best tables, so it waits until all are ranked, for a round at most. */
    int64_t now_ms = now_of(self), round_ms = self->watcher->options->round_ms;
    self->behind_ms = !*more ? 0 : self->behind_ms ? self->behind_ms : now_ms;
    bool has_budget = self->budget.bytes || self->budget.tables || self->budget.duration_ms;
    bool queued = false;
    if (!has_budget || !*more || now_ms - self->behind_ms > round_ms)
        SN_TRY(sn_table_plans_admit(&self->plans, self->budget, round_ms, &queued, err));
    if (queued)
        sn_worker_wake(self->watcher->listener);
    return SN_OK;
}

static void disconnect(watch *self)
{
    close_pilot(self);
    sn_catalog_close(self->catalog);
    self->catalog = NULL;
}

void sn_watcher_run(sn_worker *worker)
{
    sn_watcher *watcher = (sn_watcher *)worker;
    watch self = {
        .watcher = watcher,
        .env = &worker->env,
        .plans = {.env = &worker->env, .lakehouse = sn_json_string(watcher->lakehouse, "name", "")},
    };
    sn_error err, ignored, last = {0};
    int64_t pause_ms = 0, longest_ms = SN_MIN(LONGEST_RETRY_MS, watcher->options->max_check_ms);
    for (int failures = 0; sn_worker_rest(worker, pause_ms);) {
        bool more = false, unreachable = false;
        sn_status status = step(&self, &more, &unreachable, &err);
        if (unreachable && !atomic_load(&worker->stopping))
            SN_IGNORE(report(&self, "unreachable", err.message, &ignored));
        else
            sn_worker_report(worker, status, &err, &last);
        if (unreachable)
            disconnect(&self);
        failures = status == SN_OK ? 0 : failures + 1;
        pause_ms = failures ? sn_backoff_ms(failures, TICK_MS, longest_ms) : more ? 0 : TICK_MS;
        if (self.untrimmed && !more) {
            malloc_trim(0);
            self.untrimmed = false;
        }
    }
    disconnect(&self);
    sn_watch_list_clear(&self.tables);
    json_decref(self.guards);
    free(self.source);
    sn_state_close(self.plans.state);
}
