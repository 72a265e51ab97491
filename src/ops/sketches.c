/*
 * Only our own sketches are built on. Another engine's may count deleted rows, or hash a type in
 * its own way (Spark takes a uuid as text), and a union with it would count values twice.
 */
#include "ops/sketches.h"

#include "ops/stats_history.h"
#include "ops/stats_scan.h"

typedef enum method {
    FULL,
    INCREMENTAL,
    STORED,
    METHOD_COUNT
} method;

static const char *const METHOD_NAMES[METHOD_COUNT] = {"full", "incremental", "stored"};

typedef struct column {
    sn_profile profile;
    method method;
} column;

typedef struct run {
    const sn_op *op;
    sn_head *head;
    const sn_table *table;
    const sn_snapshot *snapshot;
    column *columns;
    size_t column_count;
    sn_map by_id;
    size_t counts[METHOD_COUNT];
    sn_statistics_reader existing; /* The snapshot's own file. Empty if it has none. */
    sn_stats_increment increment;
} run;

static column *column_of(const run *self, const sn_puffin_blob *blob)
{
    if (!sn_blob_is_sketch(blob))
        return NULL;
    return sn_map_get(&self->by_id, sn_slice_of(blob->field_ids, sizeof *blob->field_ids));
}

/* Statistics can always be made again, so damage to old ones only costs time. */
static sn_status tolerate_damage(const run *self, sn_status status, const sn_error *err)
{
    if (status != SN_NOT_FOUND && status != SN_CORRUPT && status != SN_UNSUPPORTED &&
        status != SN_INVALID)
        return status;
    sn_receipt_warn(self->op->receipt, "earlier statistics were not used: %s", err->message);
    return SN_OK;
}

static sn_status open_file(const run *self, const sn_statistics_file *entry,
                           sn_statistics_reader *reader, sn_error *err)
{
    sn_status status =
        sn_statistics_reader_open(reader, self->table->storage, entry, self->op->env->budget, err);
    return tolerate_damage(self, status, err);
}

static sn_status load_profiles(run *self, const sn_statistics_file *entry,
                               sn_statistics_reader *reader, method how, sn_error *err)
{
    for (size_t i = 0; i < reader->footer.blob_count; i++) {
        const sn_puffin_blob *blob = &reader->footer.blobs[i];
        column *each = column_of(self, blob);
        if (!each || each->method != FULL || blob->snapshot_id != entry->snapshot_id)
            continue;
        sn_status status = sn_profile_load(&each->profile, &reader->input, blob, err);
        if (status == SN_OK) {
            each->method = how;
            self->counts[FULL]--;
            self->counts[how]++;
        } else if (status != SN_NOT_FOUND) {
            status = sn_context(err, status, "the sketch of \"%s\" in %s",
                                each->profile.field->name, entry->path);
            SN_TRY(tolerate_damage(self, status, err));
        }
    }
    return SN_OK;
}

static sn_status load_ancestor(run *self, sn_error *err)
{
    SN_TRY(tolerate_damage(
        self, sn_stats_increment_find(&self->increment, &self->head->branch, err), err));
    const sn_statistics_file *base = self->increment.base;
    if (!base)
        return SN_OK;
    sn_statistics_reader reader;
    sn_status status = open_file(self, base, &reader, err);
    if (status == SN_OK)
        status = load_profiles(self, base, &reader, INCREMENTAL, err);
    sn_statistics_reader_close(&reader);
    if (self->counts[INCREMENTAL])
        sn_json_set_int(self->op->receipt, "base_snapshot_id", base->snapshot_id);
    else
        sn_stats_increment_clear(&self->increment);
    return status;
}

static sn_status plan(run *self, const sn_field *const *fields, bool recompute, sn_error *err)
{
    for (size_t i = 0; i < self->column_count; i++) {
        SN_TRY(sn_context(
            err, sn_profile_init(&self->columns[i].profile, fields[i], self->op->env->budget, err),
            "making room for %zu sketches (--columns takes fewer)", self->column_count));
        sn_map_put(&self->by_id, sn_slice_of(&fields[i]->id, sizeof fields[i]->id), NULL)->value =
            &self->columns[i];
    }
    const sn_metadata *metadata = self->table->metadata;
    const sn_statistics_file *entry =
        sn_statistics_find(metadata->statistics, metadata->statistics_count, self->snapshot->id);
    if (entry)
        SN_TRY(open_file(self, entry, &self->existing, err));
    if (entry && !recompute)
        SN_TRY(load_profiles(self, entry, &self->existing, STORED, err));
    if (self->counts[FULL] && !recompute)
        SN_TRY(load_ancestor(self, err));
    if (self->counts[FULL])
        SN_TRY(sn_head_check_readable(self->head, &self->head->files->data, err));
    return SN_OK;
}

static void note_file(const run *self, const char *path, int64_t size_bytes)
{
    sn_receipt *receipt = self->op->receipt;
    sn_json_add_int(receipt, "scanned_files", 1);
    sn_json_add_int(receipt, "scanned_bytes", size_bytes);
    if (self->op->dry_run)
        sn_op_list_file(self->op, "read", SN_FILE_DATA, path, size_bytes);
    else
        sn_progress(self->op->env, 0, size_bytes);
}

/* A file that both scans read counts once. */
static void note_files(const run *self)
{
    const sn_live_files *live = self->head->files;
    for (size_t i = 0; self->counts[FULL] && i < live->data.count; i++)
        note_file(self, live->data.items[i]->path, live->data.items[i]->size_bytes);
    for (size_t i = 0; i < self->increment.appended.count; i++) {
        const sn_data_file *file = &self->increment.appended.items[i].file;
        if (!self->counts[FULL] || !sn_live_files_find(live, file->path, (sn_optional){0}, NULL))
            note_file(self, file->path, file->size_bytes);
        else if (!self->op->dry_run)
            sn_progress(self->op->env, 0, file->size_bytes);
    }
}

static sn_status scan_columns(run *self, method how, sn_error *err)
{
    if (self->counts[how] == 0)
        return SN_OK;
    sn_profile **profiles = sn_calloc(self->counts[how], sizeof(sn_profile *));
    sn_profile_scan scan = {self->op->env, self->table->storage, self->table->metadata, profiles,
                            0};
    for (size_t i = 0; i < self->column_count; i++)
        if (self->columns[i].method == how)
            profiles[scan.profile_count++] = &self->columns[i].profile;
    sn_status status = how == FULL ? sn_stats_scan_head(self->head, &scan, err)
                                   : sn_profile_scan_run(&scan, self->increment.appended.items,
                                                         self->increment.appended.count, err);
    free((void *)profiles);
    return status;
}

/* A snapshot has one file, so the new one takes over what else the old one holds. */
static sn_status keep_other_blobs(run *self, sn_statistics_writer *writer, sn_error *err)
{
    sn_status status = SN_OK;
    sn_buffer bytes = {.budget = self->op->env->budget};
    for (size_t i = 0; status == SN_OK && i < self->existing.footer.blob_count; i++) {
        const sn_puffin_blob *blob = &self->existing.footer.blobs[i];
        bool is_of_dropped_column =
            sn_blob_is_sketch(blob) &&
            !sn_schema_field(self->table->metadata->schema, blob->field_ids[0]);
        if (column_of(self, blob) || is_of_dropped_column)
            continue;
        status = sn_puffin_read_blob(&self->existing.input, blob, &bytes, err);
        status = status == SN_OK
                     ? sn_statistics_writer_add(writer, *blob, sn_buffer_slice(&bytes), err)
                     : tolerate_damage(self, status, err);
    }
    sn_buffer_clear(&bytes);
    return status;
}

static sn_status compute(run *self, sn_statistics_writer *writer, sn_error *err)
{
    SN_TRY(scan_columns(self, INCREMENTAL, err));
    SN_TRY(scan_columns(self, FULL, err));
    SN_TRY(sn_statistics_writer_open(writer, self->table->metadata, self->snapshot->id,
                                     self->table->storage, self->op->env->budget, err));
    for (size_t i = 0; i < self->column_count; i++)
        SN_TRY(sn_profile_store(&self->columns[i].profile, self->snapshot, writer, err));
    SN_TRY(keep_other_blobs(self, writer, err));
    return sn_statistics_writer_finish(writer, err);
}

/* Returns whether the value is whole. */
static bool report_bound(json_t *object, const char *key, const sn_profile *profile,
                         const sn_profile_bound *bound)
{
    const sn_type *type = &profile->field->type;
    sn_value value = sn_profile_bound_value(profile, bound);
    bool is_whole = bound->size <= SN_PROFILE_BOUND_BYTES;
    if (!is_whole) {
        value.bytes.size = SN_PROFILE_BOUND_BYTES;
        while (type->kind == SN_TYPE_STRING && value.bytes.size &&
               (bound->bytes[value.bytes.size] & 0xc0) == 0x80)
            value.bytes.size--;
    }
    sn_text text = {0};
    sn_value_format(type, &value, &text);
    sn_json_set_text(object, key, sn_text_str(&text));
    sn_text_clear(&text);
    return is_whole;
}

static void report_figures(json_t *object, sn_profile *profile)
{
    bool is_exact;
    int64_t distinct = sn_theta_estimate(&profile->sketch, &is_exact);
    /* A sketch ignores the empty string, but the range shows it. */
    distinct += is_exact && profile->has_range && profile->min.size == 0;
    sn_json_set_int(object, "distinct_count",
                    SN_MIN(distinct, profile->row_count - profile->null_count));
    sn_json_set_text(object, "distinct_count_basis", is_exact ? "measured" : "estimated");
    sn_json_set_int(object, "records", profile->row_count);
    sn_json_set_int(object, "null_count", profile->null_count);
    double share = (double)profile->null_count / (double)SN_MAX(profile->row_count, 1);
    json_object_set_new(object, "null_share", json_real(share));
    sn_json_set_text(object, "null_count_basis", "measured");
    if (!profile->has_range)
        return;
    bool min_is_whole = report_bound(object, "min", profile, &profile->min);
    bool max_is_whole = report_bound(object, "max", profile, &profile->max);
    sn_json_set_text(object, "range_basis",
                     min_is_whole && max_is_whole ? "measured" : "estimated");
}

static void report_columns(const run *self)
{
    json_t *list = sn_json_ensure_array(self->op->receipt, "columns");
    for (size_t i = 0; i < self->column_count; i++) {
        column *each = &self->columns[i];
        const sn_field *field = each->profile.field;
        sn_text type = {0};
        sn_type_format(&field->type, &type);
        json_t *object = json_object();
        sn_json_set_text(object, "name", field->name);
        sn_json_set_int(object, "field_id", field->id);
        sn_json_set_text(object, "type", sn_text_str(&type));
        sn_json_set_text(object, "method", METHOD_NAMES[each->method]);
        if (!self->op->dry_run || each->method == STORED)
            report_figures(object, &each->profile);
        json_array_append_new(list, object);
        sn_text_clear(&type);
    }
}

sn_status sn_sketches_update(sn_head *head, const sn_field *const *fields, size_t field_count,
                             bool recompute, sn_statistics_writer *writer, sn_error *err)
{
    const sn_table *table = head->session.table;
    run self = {
        .op = head->session.op,
        .head = head,
        .table = table,
        .snapshot = sn_metadata_snapshot(table->metadata, head->files->snapshot_id),
        .columns = sn_calloc(field_count, sizeof(column)),
        .column_count = field_count,
        .counts[FULL] = field_count,
        .increment.arena.budget = head->env->budget,
    };
    sn_status status;
    SN_CHECK(plan(&self, fields, recompute, err));
    note_files(&self);
    if (self.counts[STORED] < field_count && self.op->dry_run)
        sn_receipt_mark_work(self.op->receipt);
    else if (self.counts[STORED] < field_count)
        SN_CHECK(compute(&self, writer, err));
    report_columns(&self);
done:
    for (size_t i = 0; i < field_count; i++)
        sn_profile_clear(&self.columns[i].profile);
    free(self.columns);
    sn_map_clear(&self.by_id);
    sn_statistics_reader_close(&self.existing);
    sn_stats_increment_clear(&self.increment);
    return status;
}
