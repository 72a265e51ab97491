/*
 * T1. A partition goes only if its tuple proves that every row it could hold is before the cutoff.
 * T2. A delete file goes only if no data file that stays needs it.
 * T3. Each attempt decides anew from the head, so a partition never goes in part.
 */
#include "ops/expire_data.h"

#include "iceberg/delete_index.h"
#include "ops/live_report.h"
#include "ops/snapshot.h"

#define MAX_LISTED_PARTITIONS 100

typedef struct expiry {
    const sn_op *op;
    int32_t column_id;
    int64_t cutoff_ms;
    json_t *figures; /* Of the last edit. */
} expiry;

static bool is_instant(const sn_type *type)
{
    return type->kind == SN_TYPE_DATE ||
           (type->kind != SN_TYPE_TIME && sn_type_ticks_per_second(type) > 0);
}

static bool tells_time(const sn_partition_field *field)
{
    sn_transform_kind kind = field->transform.kind;
    return field->source && is_instant(&field->source->type) &&
           (kind == SN_TRANSFORM_IDENTITY ||
            (kind >= SN_TRANSFORM_YEAR && kind <= SN_TRANSFORM_HOUR)) &&
           sn_transform_accepts(&field->transform, &field->source->type);
}

static bool partitions_by_time(const sn_metadata *metadata, int32_t column_id)
{
    for (size_t i = 0; i < metadata->spec_count; i++) {
        const sn_partition_spec *spec = metadata->specs[i];
        for (size_t j = 0; j < spec->field_count; j++)
            if (spec->fields[j].source_id == column_id && tells_time(&spec->fields[j]))
                return true;
    }
    return false;
}

static sn_status choose_column(const sn_metadata *metadata, const char *name, const sn_field **out,
                               sn_error *err)
{
    const sn_field *named = name ? sn_schema_find(metadata->schema, name) : NULL, *last = NULL;
    sn_text choices = {0};
    size_t count = 0;
    for (size_t i = 0; i < metadata->schema->total_field_count; i++) {
        const sn_field *field = metadata->schema->by_id[i];
        if (partitions_by_time(metadata, field->id)) {
            sn_text_printf(&choices, "%s%s", count++ ? ", " : "", field->path);
            last = field;
        }
    }
    *out = name ? named : last;
    sn_status status = SN_OK;
    if (count == 0)
        status =
            sn_fail(err, SN_INVALID,
                    "it is not partitioned by a date or timestamp, so no partition has an age");
    else if (name && !(named && partitions_by_time(metadata, named->id)))
        status = sn_fail(err, SN_INVALID,
                         "--column: '%s' is not a time column that it is partitioned by; those "
                         "are: %s",
                         name, sn_text_str(&choices));
    else if (!name && count > 1)
        status = sn_fail(err, SN_INVALID,
                         "it is partitioned by several time columns (%s); choose one with --column",
                         sn_text_str(&choices));
    sn_text_clear(&choices);
    return status;
}

/* T1. The transforms keep order, so a lower partition than the cutoff's has only earlier rows. */
static bool is_before(const sn_partition_field *field, const sn_value *value, int64_t cutoff_ms)
{
    const sn_type *type = &field->source->type;
    int64_t ticks = sn_floor_div(cutoff_ms, SN_DAY_MS);
    if (type->kind != SN_TYPE_DATE &&
        __builtin_mul_overflow(cutoff_ms, sn_type_ticks_per_second(type) / SN_SECOND_MS, &ticks))
        return false;
    sn_value cutoff = sn_value_integer(ticks);
    return value->kind == SN_VALUE_INTEGER &&
           value->integer < sn_transform_apply(&field->transform, type, &cutoff).integer;
}

typedef enum verdict {
    UNJUDGED,
    UNDATED, /* Its spec lacks the column, or its value is null. */
    YOUNG,
    EXPIRED,
} verdict;

static verdict judge(const expiry *self, const sn_partition_spec *spec, const sn_value *tuple)
{
    verdict found = UNDATED;
    for (size_t i = 0; i < spec->field_count && found != EXPIRED; i++) {
        const sn_partition_field *field = &spec->fields[i];
        if (field->source_id == self->column_id && tells_time(field) &&
            tuple[i].kind != SN_VALUE_NULL)
            found = is_before(field, &tuple[i], self->cutoff_ms) ? EXPIRED : YOUNG;
    }
    return found;
}

static void note_partition(json_t *figures, const sn_partition_spec *spec, const sn_value *tuple)
{
    json_t *names = sn_json_ensure_array(figures, "partitions");
    sn_json_add_int(figures, "expired_partitions", 1);
    if (json_array_size(names) == MAX_LISTED_PARTITIONS)
        return;
    sn_text name = {0};
    sn_partition_format(spec, tuple, &name);
    json_array_append_new(names, sn_json_text(sn_text_str(&name)));
    sn_text_clear(&name);
}

/* `verdicts` has a place for each partition. */
static verdict verdict_on(expiry *self, const sn_metadata *metadata, uint8_t *verdicts,
                          const sn_live_partition *partition)
{
    if (verdicts[partition->index] == UNJUDGED) {
        const sn_partition_spec *spec = sn_metadata_spec(metadata, partition->spec_id);
        verdicts[partition->index] = (uint8_t)judge(self, spec, partition->tuple);
        if (verdicts[partition->index] == EXPIRED)
            note_partition(self->figures, spec, partition->tuple);
    }
    return (verdict)verdicts[partition->index];
}

static json_t *new_figures(void)
{
    return json_pack("{si si si si si si si s[]}", "expired_partitions", 0, "expired_files", 0,
                     "expired_bytes", 0, "expired_records", 0, "removed_delete_files", 0,
                     "removed_delete_bytes", 0, "undated_files", 0, "partitions");
}

/* T2. `removed` holds the expired data files, and gains the deletes. */
static void remove_deletes(expiry *self, const sn_branch *branch, uint8_t *verdicts,
                           const sn_live_file_list *staying, sn_live_file_list *removed)
{
    sn_delete_index *index = sn_delete_index_new(branch->files, NULL, self->op->env->budget);
    sn_live_file_list unused = {0}, used = {0};
    sn_map was_used = {0};
    sn_delete_index_find_unused(index, staying->items, staying->count, SN_DELETES_ALL, &unused);
    sn_delete_index_find(index, removed->items, removed->count, SN_DELETES_ALL, SIZE_MAX, &used);
    for (size_t i = 0; i < used.count; i++)
        sn_map_put_address(&was_used, used.items[i], NULL);
    for (size_t i = 0; i < unused.count; i++) {
        const sn_live_file *file = unused.items[i];
        if (verdict_on(self, branch->session->table->metadata, verdicts, file->partition) !=
                EXPIRED &&
            !sn_map_find_address(&was_used, file))
            continue;
        SN_VEC_PUSH(removed, file);
        sn_json_add_int(self->figures, "removed_delete_files", 1);
        sn_json_add_int(self->figures, "removed_delete_bytes", sn_live_file_content_bytes(file));
    }
    sn_map_clear(&was_used);
    SN_VEC_CLEAR(&used);
    SN_VEC_CLEAR(&unused);
    sn_delete_index_free(index);
}

static void choose_files(expiry *self, const sn_branch *branch, sn_live_file_list *removed)
{
    const sn_live_files *files = branch->files;
    uint8_t *verdicts = sn_calloc(files->partition_count, sizeof *verdicts);
    sn_live_file_list staying = {0};
    json_decref(self->figures);
    self->figures = new_figures();
    for (size_t i = 0; i < files->data.count; i++) {
        const sn_live_file *file = files->data.items[i];
        verdict found =
            verdict_on(self, branch->session->table->metadata, verdicts, file->partition);
        if (found == UNDATED)
            sn_json_add_int(self->figures, "undated_files", 1);
        if (found != EXPIRED) {
            SN_VEC_PUSH(&staying, file);
            continue;
        }
        SN_VEC_PUSH(removed, file);
        sn_json_add_int(self->figures, "expired_files", 1);
        sn_json_add_int(self->figures, "expired_bytes", file->size_bytes);
        sn_json_add_int(self->figures, "expired_records", file->record_count);
    }
    if (files->deletes.count)
        remove_deletes(self, branch, verdicts, &staying, removed);
    SN_VEC_CLEAR(&staying);
    free(verdicts);
}

static sn_status edit_snapshot(void *context, sn_branch *branch, sn_snapshot_edit *edit,
                               sn_error *err)
{
    (void)err;
    edit->operation = "delete";
    choose_files(context, branch, &edit->removed);
    return SN_OK;
}

static bool describe(expiry *self, const sn_branch *branch)
{
    sn_live_file_list removed = {0};
    choose_files(self, branch, &removed);
    sn_list_live_files(self->op, "drop", &removed);
    bool has_work = removed.count > 0;
    SN_VEC_CLEAR(&removed);
    return has_work;
}

static sn_status expire(expiry *self, sn_branch *branch, sn_error *err)
{
    sn_receipt *receipt = self->op->receipt;
    bool has_work;
    sn_receipt_set_totals(receipt, "before", &branch->totals);
    if (self->op->dry_run) {
        has_work = describe(self, branch);
    } else {
        sn_status status = sn_snapshot_commit(branch, edit_snapshot, self, &has_work, err);
        if (status == SN_CONFLICT) {
            sn_receipt_add_shortfall(receipt, SN_DEFERRED, NULL,
                                     sn_json_int(self->figures, "expired_files", 0), err->message);
            return SN_OK;
        }
        SN_TRY(status);
        sn_receipt_set_totals(receipt, "after", &branch->totals);
    }
    json_object_update(receipt, self->figures);
    if (has_work)
        sn_receipt_mark_work(receipt);
    else
        sn_receipt_set_reason(receipt, "no partition lies entirely before %s",
                              sn_format_time(self->cutoff_ms).text);
    return SN_OK;
}

sn_status sn_expire_data(const sn_op *op, const sn_expire_data_options *options, sn_error *err)
{
    if (options->older_than_ms <= 0)
        return sn_fail(err, SN_INVALID, "expire-data removes rows, so it needs an age");
    /* Further back, an hour's number would not fit the 32 bits of its transform. */
    const int64_t longest_ms = SN_DAY_MS * 365 * 10000;
    expiry self = {.op = op};
    self.cutoff_ms = sn_clock_now_ms(op->env->clock) - SN_MIN(options->older_than_ms, longest_ms);
    sn_status status;
    sn_session session;
    sn_branch branch = {0};
    const sn_field *column;
    SN_CHECK(sn_session_open(&session, op, options->commit_timeout_ms, err));
    SN_CHECK(choose_column(session.start->metadata, options->column, &column, err));
    self.column_id = column->id;
    sn_json_set_text(op->receipt, "column", column->path);
    sn_json_set_text(op->receipt, "cutoff", sn_format_time(self.cutoff_ms).text);
    if (options->branch)
        sn_json_set_text(op->receipt, "branch", options->branch);
    SN_CHECK(sn_branch_open(&branch, &session, options->branch, err));
    status = expire(&self, &branch, err);
done:
    json_decref(self.figures);
    sn_branch_close(&branch);
    sn_session_close(&session);
    return status;
}
