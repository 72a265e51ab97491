/*
 * T1. Statistics describe one snapshot, so no later commit conflicts with them but its expiry.
 * T2. A file that another writer has attached to that snapshot meanwhile is not replaced unread.
 * T3. New files are abandoned only if the commit certainly failed. One that they replace is left
 *     for orphan removal, as a running query may be reading it.
 */
#include "ops/stats.h"

#include "base/random.h"
#include "base/suggest.h"
#include "iceberg/location.h"
#include "ops/sketches.h"
#include "ops/stats_carry.h"
#include "rewrite/partition_stats.h"

#include <inttypes.h>

typedef struct run {
    const sn_op *op;
    const sn_stats_options *options;
    sn_head head;
    int64_t snapshot_id;
    SN_VEC(const sn_field *) fields;
    sn_statistics_writer sketches; /* Has a path if there is a new file. */
    char *partition_path;          /* Likewise. */
    sn_partition_stats_file partitions;
} run;

static sn_status check_column(const sn_schema *schema, const char *name, sn_error *err)
{
    sn_suggestion suggestion = {.typed = sn_slice_str(name)};
    for (size_t i = 0; i < schema->field_count; i++) {
        if (strcmp(schema->fields[i].name, name) == 0 &&
            sn_type_is_primitive(&schema->fields[i].type))
            return SN_OK;
        sn_suggestion_offer(&suggestion, schema->fields[i].name);
    }
    if (sn_schema_find(schema, name))
        return sn_fail(err, SN_INVALID, "--columns: \"%s\" is not a top-level primitive column",
                       name);
    if (suggestion.best)
        return sn_fail(err, SN_INVALID,
                       "--columns: there is no column \"%s\"; did you mean \"%s\"?", name,
                       suggestion.best);
    return sn_fail(err, SN_INVALID, "--columns: there is no column \"%s\"", name);
}

static sn_status choose_fields(run *self, sn_error *err)
{
    const sn_schema *schema = self->head.session.table->metadata->schema;
    const sn_strings *names = &self->options->columns;
    for (size_t i = 0; i < names->count; i++)
        SN_TRY(check_column(schema, names->items[i], err));
    for (size_t i = 0; i < schema->field_count; i++) {
        bool is_wanted = names->count == 0;
        for (size_t j = 0; j < names->count && !is_wanted; j++)
            is_wanted = strcmp(names->items[j], schema->fields[i].name) == 0;
        if (is_wanted && sn_type_is_primitive(&schema->fields[i].type))
            SN_VEC_PUSH(&self->fields, &schema->fields[i]);
    }
    return SN_OK;
}

static const char *path_of(const sn_statistics_file *entries, size_t count, int64_t snapshot_id)
{
    const sn_statistics_file *entry = sn_statistics_find(entries, count, snapshot_id);
    return entry ? entry->path : NULL;
}

static const char *sketches_in(const run *self, const sn_table *table)
{
    return path_of(table->metadata->statistics, table->metadata->statistics_count,
                   self->snapshot_id);
}

static const char *partitions_in(const run *self, const sn_table *table)
{
    return path_of(table->metadata->partition_statistics,
                   table->metadata->partition_statistics_count, self->snapshot_id);
}

/* What one kind of statistics cannot handle does not hold up the other. */
static sn_status skip_if_unsupported(const run *self, const char *scope, sn_status status,
                                     const sn_error *err)
{
    if (status != SN_UNSUPPORTED)
        return status;
    sn_receipt_add_shortfall(self->op->receipt, SN_SKIPPED, scope,
                             self->head.branch.totals.data_files, err->message);
    return SN_OK;
}

static sn_status update_sketches(run *self, sn_error *err)
{
    sn_status status = sn_sketches_update(&self->head, self->fields.items, self->fields.count,
                                          self->options->recompute, &self->sketches, err);
    if (status != SN_OK)
        sn_statistics_writer_close(&self->sketches);
    return skip_if_unsupported(self, "column statistics", status, err);
}

static sn_status update_partitions(run *self, sn_error *err)
{
    const sn_table *table = self->head.session.table;
    const sn_metadata *metadata = table->metadata;
    const sn_live_files *files = self->head.files;
    if (!sn_partition_stats_apply(metadata) || files->data.count + files->deletes.count == 0 ||
        (partitions_in(self, table) && !self->options->recompute))
        return SN_OK;
    if (self->op->dry_run) {
        sn_json_set_int(self->op->receipt, "scanned_manifests", (int64_t)files->list.count);
        sn_receipt_mark_work(self->op->receipt);
        return SN_OK;
    }
    char *name =
        sn_strf("partition-stats-%" PRId64 "-%s.parquet", self->snapshot_id, sn_uuid_random().text);
    char *path = sn_location_metadata_file(metadata->location, metadata->properties, name);
    free(name);
    sn_status status = sn_partition_stats_write(self->op->env, table->storage, metadata,
                                                &files->list, path, &self->partitions, err);
    if (status == SN_OK) {
        sn_json_set_int(self->op->receipt, "scanned_manifests", (int64_t)files->list.count);
        self->partition_path = path;
    } else {
        free(path);
    }
    return skip_if_unsupported(self, "partition statistics", status, err);
}

static sn_status build_change(void *context, const sn_table *table, sn_change *change,
                              sn_error *err)
{
    const run *self = context;
    if (!sn_metadata_snapshot(table->metadata, self->snapshot_id)) /* T1 */
        return sn_fail(err, SN_CONFLICT, "snapshot %" PRId64 " was expired meanwhile; run again",
                       self->snapshot_id);
    if (self->sketches.path) {
        if (!sn_str_equal(sketches_in(self, table), sketches_in(self, self->head.session.start)))
            return sn_fail(err, SN_CONFLICT, "another writer stored statistics meanwhile"); /* T2 */
        sn_change_set_statistics(change, &self->sketches);
    }
    if (self->partition_path) {
        json_t *entry = sn_json_ensure_object(sn_change_update(change, "set-partition-statistics"),
                                              "partition-statistics");
        sn_json_set_int(entry, "snapshot-id", self->snapshot_id);
        sn_json_set_text(entry, "statistics-path", self->partition_path);
        sn_json_set_int(entry, "file-size-in-bytes", self->partitions.size_bytes);
    }
    return SN_OK;
}

static bool change_landed(void *context, const sn_table *table)
{
    const run *self = context;
    return self->sketches.path ? sn_str_equal(sketches_in(self, table), self->sketches.path)
                               : sn_str_equal(partitions_in(self, table), self->partition_path);
}

static json_t *report_file(const run *self, const char *key, const char *path, int64_t size_bytes)
{
    json_t *file = sn_json_ensure_object(self->op->receipt, key);
    sn_json_set_text(file, "path", path);
    sn_json_set_int(file, "size_bytes", size_bytes);
    sn_receipt_mark_work(self->op->receipt);
    return file;
}

static void report_commit(const run *self)
{
    if (self->sketches.path)
        report_file(self, "statistics_file", self->sketches.path,
                    sn_json_int(self->sketches.entry, "file-size-in-bytes", 0));
    if (self->partition_path)
        sn_json_set_int(report_file(self, "partition_statistics_file", self->partition_path,
                                    self->partitions.size_bytes),
                        "partitions", self->partitions.partition_count);
}

static sn_status compute_and_commit(run *self, sn_error *err)
{
    sn_session *session = &self->head.session;
    sn_change_source source = {build_change, change_landed, self};
    bool committed = false;
    sn_status status;
    SN_CHECK(update_sketches(self, err));
    SN_CHECK(update_partitions(self, err));
    if (self->sketches.path || self->partition_path)
        status = sn_commit(session, &source, &committed, err);
done:
    if (committed) {
        report_commit(self);
    } else if (status != SN_COMMIT_UNKNOWN) { /* T3 */
        if (self->sketches.path)
            sn_session_abandon(session, self->sketches.path);
        if (self->partition_path)
            sn_session_abandon(session, self->partition_path);
    }
    if (status != SN_CONFLICT)
        return status;
    sn_receipt_add_shortfall(self->op->receipt, SN_DEFERRED, NULL,
                             self->head.branch.totals.data_files, err->message);
    return SN_OK;
}

static const char *idle_reason(const run *self)
{
    if (self->snapshot_id == SN_NO_SNAPSHOT)
        return "the table has no snapshot";
    return self->fields.count ? "the statistics are up to date"
                              : "the table has no top-level primitive column";
}

sn_status sn_compute_stats(const sn_op *op, const sn_stats_options *options, sn_error *err)
{
    run self = {.op = op, .options = options};
    sn_rewrite_scope scope = {.branch = options->branch,
                              .commit_timeout_ms = options->commit_timeout_ms};
    sn_status status;
    sn_json_set_int(op->receipt, "scanned_files", 0);
    sn_json_set_int(op->receipt, "scanned_bytes", 0);
    SN_CHECK(sn_head_open(&self.head, op, &scope, err));
    SN_CHECK(choose_fields(&self, err));
    self.snapshot_id = self.head.files->snapshot_id;
    if (self.snapshot_id != SN_NO_SNAPSHOT) {
        sn_json_set_int(op->receipt, "snapshot_id", self.snapshot_id);
        SN_CHECK(compute_and_commit(&self, err));
    }
    if (!sn_receipt_has_work(op->receipt) && !json_object_get(op->receipt, "skipped") &&
        !json_object_get(op->receipt, "deferred"))
        sn_receipt_set_reason(op->receipt, "%s", idle_reason(&self));
done:
    sn_statistics_writer_close(&self.sketches);
    free(self.partition_path);
    SN_VEC_CLEAR(&self.fields);
    sn_head_close(&self.head);
    return status;
}
