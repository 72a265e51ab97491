#include "cli/demo_lake.h"

#include "catalog/sql.h"
#include "cli/demo_rows.h"
#include "ops/snapshot.h"
#include "ops/stats.h"
#include "ops/task_draft.h"
#include "rewrite/position_deletes.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#define SCHEME "file://"

#define CLICK_DAYS 3
#define CLICK_COMMITS_PER_DAY 12
#define CLICK_FILES_PER_COMMIT 18
#define CLICK_FILE_ROWS 1000
#define DAY_FILES_PER_COMMIT 5

#define ORDER_FILES 10
#define ORDER_FILE_ROWS 10000
#define ORDER_UPDATE_COMMITS 20
#define ORDER_UPDATE_STEP 50 /* Each commit updates one order in this many. */

#define REPORT_DAYS 40
#define REPORT_COMMITS_PER_DAY 3
#define REPORT_ROWS 5000

#define FORECAST_DAYS 5
#define FORECAST_ROWS 25000

#define REFUND_ROWS 120000
#define REFUND_FAILED_FILES 30
#define REFUND_FAILED_FILE_ROWS 2500

#define PAYMENT_ROWS 100000

/* A pretended job that writes one table. */
typedef struct writer {
    sn_clock clock;
    int64_t now_ms;
    sn_env env;
    const sn_demo_shape *shape;
    sn_session session;
    sn_branch branch;
    sn_task_draft draft;
    sn_destination destination;
    sn_task_result written;
    size_t committed_count; /* Of `written.outputs`. */
    bool streams;
    bool overwrites; /* Each commit replaces the whole table. */
} writer;

static int64_t pretended_time(const sn_clock *clock)
{
    return ((const writer *)clock)->now_ms;
}

static sn_status write_file(writer *self, int64_t first_id, int64_t id_step, size_t row_count,
                            sn_error *err)
{
    sn_value day = sn_value_integer(self->now_ms / SN_DAY_MS);
    sn_partition_output output = {
        .destination = &self->destination, .partition = &day, .result = &self->written};
    sn_demo_range range = {first_id, id_step, row_count, self->now_ms};
    SN_TRY(sn_env_poll(&self->env, err));
    return sn_demo_write_rows(self->shape, range, &output, err);
}

static sn_status add_written(void *context, sn_branch *branch, sn_snapshot_edit *edit,
                             sn_error *err)
{
    (void)err;
    const writer *self = context;
    for (size_t i = 0; self->overwrites && i < branch->files->data.count; i++)
        SN_VEC_PUSH(&edit->removed, branch->files->data.items[i]);
    sn_json_set_text(edit->summary, "engine-name", "demo");
    if (self->streams)
        sn_json_set_text(edit->summary, "spark.sql.streaming.queryId", "demo");
    edit->operation = edit->removed.count ? "overwrite" : "append";
    for (size_t i = self->committed_count; i < self->written.outputs.count; i++) {
        const sn_data_file *file = &self->written.outputs.items[i];
        SN_VEC_PUSH(&edit->added, (sn_added_file){file, SN_SEQUENCE_INHERIT});
        if (file->content != SN_CONTENT_DATA)
            edit->operation = "overwrite";
    }
    return SN_OK;
}

static sn_status commit_and_wait(writer *self, int64_t wait_ms, sn_error *err)
{
    bool committed;
    SN_TRY(sn_snapshot_commit(&self->branch, add_written, self, &committed, err));
    self->committed_count = self->written.outputs.count;
    self->now_ms += wait_ms;
    return SN_OK;
}

static sn_status stream(writer *self, int day_count, int files_per_commit, sn_error *err)
{
    int64_t next_id = self->branch.totals.records;
    self->streams = true;
    for (int commit = 0; commit < day_count * CLICK_COMMITS_PER_DAY; commit++) {
        for (int file = 0; file < files_per_commit; file++, next_id += CLICK_FILE_ROWS)
            SN_TRY(write_file(self, next_id, 1, CLICK_FILE_ROWS, err));
        SN_TRY(commit_and_wait(self, SN_DAY_MS / CLICK_COMMITS_PER_DAY, err));
    }
    return SN_OK;
}

static sn_status stream_clicks(writer *self, sn_error *err)
{
    return stream(self, CLICK_DAYS, CLICK_FILES_PER_COMMIT, err);
}

static sn_status stream_one_day(writer *self, sn_error *err)
{
    return stream(self, 1, DAY_FILES_PER_COMMIT, err);
}

/* Deletes the orders whose id leaves this remainder, and writes them again. */
static sn_status update_orders(writer *self, int64_t remainder, sn_error *err)
{
    sn_status status;
    sn_roaring positions = {.budget = self->env.budget};
    sn_data_file targets[ORDER_FILES];
    sn_deleted_rows rows[ORDER_FILES];
    for (int64_t row = remainder; row < ORDER_FILE_ROWS; row += ORDER_UPDATE_STEP)
        SN_CHECK(sn_roaring_add(&positions, (uint64_t)row, err));
    for (size_t i = 0; i < ORDER_FILES; i++) {
        targets[i] = self->written.outputs.items[i];
        rows[i] = (sn_deleted_rows){&targets[i], &positions};
    }
    SN_CHECK(sn_position_deletes_write(&self->env, self->destination.storage, &self->draft.task,
                                       rows, ORDER_FILES, false, &self->written, err));
    status = write_file(self, remainder, ORDER_UPDATE_STEP,
                        ORDER_FILES * ORDER_FILE_ROWS / ORDER_UPDATE_STEP, err);
done:
    sn_roaring_clear(&positions);
    return status;
}

static sn_status capture_orders(writer *self, sn_error *err)
{
    for (int64_t file = 0; file < ORDER_FILES; file++)
        SN_TRY(write_file(self, file * ORDER_FILE_ROWS, 1, ORDER_FILE_ROWS, err));
    SN_TRY(commit_and_wait(self, SN_HOUR_MS, err));
    for (int64_t commit = 0; commit < ORDER_UPDATE_COMMITS; commit++) {
        SN_TRY(update_orders(self, commit, err));
        SN_TRY(commit_and_wait(self, SN_HOUR_MS, err));
    }
    return SN_OK;
}

static sn_status overwrite(writer *self, int day_count, int row_count, sn_error *err)
{
    self->overwrites = true;
    for (int commit = 0; commit < day_count * REPORT_COMMITS_PER_DAY; commit++) {
        SN_TRY(write_file(self, 0, 1, (size_t)row_count, err));
        SN_TRY(commit_and_wait(self, SN_DAY_MS / REPORT_COMMITS_PER_DAY, err));
    }
    return SN_OK;
}

static sn_status rebuild_report(writer *self, sn_error *err)
{
    return overwrite(self, REPORT_DAYS, REPORT_ROWS, err);
}

static sn_status rebuild_forecast(writer *self, sn_error *err)
{
    return overwrite(self, FORECAST_DAYS, FORECAST_ROWS, err);
}

static sn_status backdate(const sn_data_file *file, int64_t time_ms, sn_error *err)
{
    const char *path = file->path + strlen(SCHEME);
    const struct timespec time = {.tv_sec = time_ms / SN_SECOND_MS};
    if (utimensat(AT_FDCWD, path, (struct timespec[]){time, time}, 0) != 0)
        return sn_fail_errno(err, errno, "cannot date %s", path);
    return SN_OK;
}

static sn_status crash_before_commit(writer *self, sn_error *err)
{
    SN_TRY(write_file(self, 0, 1, REFUND_ROWS, err));
    SN_TRY(commit_and_wait(self, SN_DAY_MS, err));
    for (int64_t file = 0; file < REFUND_FAILED_FILES; file++) {
        SN_TRY(write_file(self, REFUND_ROWS + file * REFUND_FAILED_FILE_ROWS, 1,
                          REFUND_FAILED_FILE_ROWS, err));
        SN_TRY(backdate(&self->written.outputs.items[self->written.outputs.count - 1], self->now_ms,
                        err));
    }
    return SN_OK;
}

static sn_status load_once(writer *self, sn_error *err)
{
    SN_TRY(write_file(self, 0, 1, PAYMENT_ROWS, err));
    SN_TRY(commit_and_wait(self, SN_HOUR_MS, err));
    return sn_compute_stats(self->session.op, &(sn_stats_options){0}, err);
}

typedef struct story {
    const char *table;
    const char *about;
    int64_t age_days;
    const sn_demo_shape *shape;
    bool by_day;
    sn_status (*write)(writer *self, sn_error *err);
} story;

static const story stories[] = {
    {"clicks", "a streaming job that writes small files", CLICK_DAYS, &sn_demo_clicks, true,
     stream_clicks},
    {"orders", "change data capture that leaves delete files", 3, &sn_demo_orders, false,
     capture_orders},
    {"open_orders", "a report that is rebuilt and never expired", REPORT_DAYS, &sn_demo_orders,
     false, rebuild_report},
    {"refunds", "a job that crashed before its commit", 20, &sn_demo_orders, false,
     crash_before_commit},
    {"payments", "a well-kept batch load", 2, &sn_demo_orders, false, load_once},
};

static sn_status create_table(const story *plot, const sn_op *op, const char *warehouse,
                              sn_error *err)
{
    char *location = sn_strf(SCHEME "%s/" SN_DEMO_NAMESPACE "/%s", warehouse, plot->table);
    json_t *schema = sn_demo_schema(plot->shape);
    json_t *by_day = json_pack("{s[{si si ss ss}]}", "fields", "source-id", 2, "field-id",
                               SN_FIRST_PARTITION_FIELD_ID, "name", "day", "transform", "day");
    sn_table_definition definition = {2, location, schema, plot->by_day ? by_day : NULL, NULL};
    sn_status status = sn_sql_catalog_create_table(op->catalog, op->table_id, &definition, err);
    json_decref(by_day);
    json_decref(schema);
    free(location);
    return status;
}

static sn_status fill_table(writer *self, const story *plot, const sn_op *op, sn_error *err)
{
    SN_TRY(sn_session_open(&self->session, op, 0, err));
    self->session.is_only_writer = true;
    SN_TRY(sn_branch_open(&self->branch, &self->session, NULL, err));
    sn_task_draft_init(&self->draft, self->session.start->metadata, self->env.budget);
    self->draft.task.target_file_bytes = self->draft.task.max_file_bytes = SN_GIB;
    self->draft.task.repartition = true; /* Each file says which partition it is for. */
    SN_TRY(sn_destination_init(&self->destination, &self->env, self->session.start->storage,
                               &self->draft.task, err));
    return plot->write(self, err);
}

static sn_status write_table(const sn_demo_lake *lake, const story *plot, bool is_new,
                             sn_error *err)
{
    sn_status status;
    const sn_env *env = lake->env;
    sn_namespace parent = {0};
    sn_strings_add(&parent, SN_DEMO_NAMESPACE);
    sn_table_id id = sn_table_id_of(&parent, plot->table);
    int64_t start_ms = (sn_clock_now_ms(env->clock) / SN_DAY_MS - plot->age_days) * SN_DAY_MS;
    writer self = {
        .clock = {pretended_time}, .now_ms = start_ms, .env = *env, .shape = plot->shape};
    self.env.clock = &self.clock;
    sn_task_result_init(&self.written, env->budget);
    sn_op op = {.env = &self.env, .table_id = &id, .receipt = json_object()};

    if (is_new)
        sn_log(env, SN_LOG_INFO, "writing %s like %s", id.text, plot->about);
    SN_CHECK(
        sn_sql_catalog_create(&self.env, lake->catalog_name, lake->properties, &op.catalog, err));
    if (is_new)
        SN_CHECK(create_table(plot, &op, lake->warehouse, err));
    status = fill_table(&self, plot, &op, err);
done:
    sn_destination_clear(&self.destination);
    sn_task_draft_clear(&self.draft);
    sn_task_result_clear(&self.written);
    sn_branch_close(&self.branch);
    sn_session_close(&self.session);
    sn_catalog_close(op.catalog);
    json_decref(op.receipt);
    sn_table_id_clear(&id);
    sn_strings_clear(&parent);
    return sn_context(err, status, "writing " SN_DEMO_NAMESPACE ".%s", plot->table);
}

sn_status sn_demo_build_lake(const sn_demo_lake *lake, sn_error *err)
{
    for (size_t i = 0; i < SN_COUNT_OF(stories); i++)
        SN_TRY(write_table(lake, &stories[i], true, err));
    return SN_OK;
}

sn_status sn_demo_stream_day(const sn_demo_lake *lake, const char *table, int64_t days_ago,
                             bool is_new, sn_error *err)
{
    story plot = {table, "another streaming job", days_ago, &sn_demo_clicks, true, stream_one_day};
    return write_table(lake, &plot, is_new, err);
}

sn_status sn_demo_capture_changes(const sn_demo_lake *lake, const char *table, sn_error *err)
{
    story plot = {table, "more change data capture", 1, &sn_demo_orders, false, capture_orders};
    return write_table(lake, &plot, true, err);
}

sn_status sn_demo_abandon_report(const sn_demo_lake *lake, const char *table, sn_error *err)
{
    story plot = {table,           "a report that was given up", 30, &sn_demo_orders, false,
                  rebuild_forecast};
    return write_table(lake, &plot, true, err);
}
