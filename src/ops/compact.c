/*
 * R1. Rows out equal rows in less rows deleted, or the group fails.
 * R2. New data files take the sequence number of the snapshot that they were made from. Every
 *     equality delete committed since then is newer, and so goes on applying to their rows.
 * R3. A position delete committed since then is translated to the new files, in the same commit.
 * R4. Any other change to which deletes apply is a conflict.
 * R5. A file names a sort order, in its entry or its tag, only if its rows are in that order.
 */
#include "ops/compact.h"

#include "base/random.h"
#include "ops/compact_plan.h"
#include "rewrite/position_deletes.h"
#include "rewrite/rewrite.h"

#include <inttypes.h>

/* Passes after the first do what a second run would otherwise find left to do. */
#define MAX_PASSES 8

typedef struct compaction {
    sn_compact_rules rules;
    sn_cluster cluster;
    bool verify_full;
    int64_t planned_sequence_number;
    sn_map written_partitions; /* By the pass at hand. */
    bool leaves_work;          /* That pass may have made files that are worth rewriting. */
} compaction;

typedef struct size_faults {
    size_t undersized_count;
    size_t oversized_count;
    int64_t possible_cuts; /* Between the rows of oversized files. */
} size_faults;

static void note_size(const sn_compact_rules *rules, int64_t size_bytes, int64_t record_count,
                      size_faults *faults)
{
    faults->undersized_count += size_bytes < rules->min_bytes;
    if (size_bytes > rules->max_bytes) {
        faults->oversized_count++;
        faults->possible_cuts += record_count - 1;
    }
}

static size_faults faults_of_outputs(const sn_compact_rules *rules, const sn_task_result *result)
{
    size_faults faults = {0};
    for (size_t i = 0; i < result->outputs.count; i++)
        note_size(rules, result->outputs.items[i].size_bytes, result->outputs.items[i].record_count,
                  &faults);
    return faults;
}

/*
 * A rewrite for size that improves nothing would be planned again on every run. A sorted group also
 * holds files of a good size, so one such output does not show a gain.
 */
static bool is_pointless(const sn_compact_rules *rules, const sn_group *group)
{
    if ((group->reason != sn_reason_small_files && group->reason != sn_reason_large_files) ||
        group->data.deleted_rows > 0)
        return false;
    size_faults before = {0}, after = faults_of_outputs(rules, &group->data);
    for (size_t i = 0; i < group->files.count; i++)
        note_size(rules, group->files.items[i]->size_bytes, group->files.items[i]->record_count,
                  &before);
    if (before.undersized_count == 0)
        return after.possible_cuts >= before.possible_cuts;
    return group->data.outputs.count == group->files.count &&
           after.undersized_count + after.oversized_count >=
               before.undersized_count + before.oversized_count;
}

/* R1, from the manifests' counts rather than the engine's. */
static sn_status check_row_counts(const sn_group *group, sn_error *err)
{
    int64_t rows_in = 0, rows_out = 0, rows_deleted = group->data.deleted_rows;
    for (size_t i = 0; i < group->base.data.count; i++)
        rows_in += group->base.data.items[i]->record_count;
    for (size_t i = 0; i < group->data.outputs.count; i++)
        rows_out += group->data.outputs.items[i].record_count;
    if (rows_out != rows_in - rows_deleted)
        return sn_fail(err, SN_CORRUPT,
                       "%" PRId64 " rows, %" PRId64 " of them deleted, became %" PRId64, rows_in,
                       rows_deleted, rows_out);
    return SN_OK;
}

/* R5 */
static void set_ordering(sn_task_draft *draft, const sn_ordering *ordering,
                         const sn_metadata *metadata)
{
    if (ordering->kind == SN_ORDERING_NONE)
        return;
    sn_text tag = {0};
    sn_ordering_tag(ordering, sn_random_u64(), &tag);
    draft->task.ordering = *ordering;
    draft->task.sort_order_id = sn_ordering_sort_order_id(ordering, metadata);
    draft->task.file_tag = sn_arena_strdup(&draft->arena, sn_text_str(&tag));
    sn_text_clear(&tag);
}

static sn_status run_group(const sn_job *job, sn_group *group, const sn_env *env,
                           size_t memory_bytes, sn_error *err)
{
    const compaction *self = job->context;
    const sn_table *table = job->head.session.table;
    if (sn_ordering_check(&self->cluster.ordering, table->metadata->schema, err) != SN_OK)
        return sn_context(err, SN_CONFLICT, "another writer changed the schema");
    sn_task_draft draft;
    sn_task_draft_init(&draft, table->metadata, env->budget);
    set_ordering(&draft, &self->cluster.ordering, table->metadata);
    for (size_t i = 0; i < group->base.data.count; i++)
        sn_task_draft_add_viewed(&draft, &group->base, i, group->entries[i]);
    sn_task_draft_add_equality(&draft, &group->base.equality);

    sn_task *task = &draft.task;
    const sn_live_partition *partition = group->base.data.items[0]->partition;
    task->repartition = group->migrates;
    if (!group->migrates) {
        task->spec_id = partition->spec_id;
        task->partition = partition->tuple;
        task->partition_count = partition->tuple_count;
    }
    task->target_file_bytes = self->rules.target_bytes;
    task->min_file_bytes = self->rules.min_bytes;
    task->max_file_bytes = self->rules.max_bytes;
    task->verify_full = self->verify_full;
    sn_status status = sn_rewrite(env, table->storage, task, memory_bytes, &group->data, err);
    sn_task_draft_clear(&draft);
    SN_TRY(status);

    for (size_t i = 0; i < group->data.move_count; i++)
        group->dropped[i] = &group->data.moves[i].deleted;
    group->is_pointless = is_pointless(&self->rules, group);
    return check_row_counts(group, err);
}

/* R4: an equality delete that the work has not applied must be newer than the outputs. */
static sn_status check_input_deletes(const sn_group *group, sn_error *err)
{
    const sn_live_file_list *deletes = &group->drift.view.equality;
    for (size_t i = 0; i < deletes->count; i++) {
        const sn_live_file *file = deletes->items[i];
        if (file->sequence_number <= group->base.snapshot->sequence_number &&
            !sn_live_files_same(group->base.snapshot, file))
            return sn_fail(err, SN_CONFLICT,
                           "another writer added equality deletes that are too old to apply to the "
                           "new files: %s",
                           file->path);
    }
    return SN_OK;
}

/* The outputs lack dropped columns, so such a delete would find only nulls there. */
static bool has_dropped_key(const sn_schema *schema, const sn_live_file *file)
{
    for (size_t i = 0; i < file->delete->equality_id_count; i++)
        if (!sn_schema_field(schema, file->delete->equality_ids[i]))
            return true;
    return false;
}

/* R4: an equality delete that reaches the outputs must match the rows that it did in the inputs. */
static sn_status check_output_deletes(sn_job *job, const sn_group *group, sn_error *err)
{
    sn_live_file_list deletes = {0};
    for (size_t i = 0; i < group->data.outputs.count; i++) {
        const sn_data_file *output = &group->data.outputs.items[i];
        const sn_live_file moved = {.path = output->path,
                                    .partition = sn_branch_partition(&job->head.branch, output),
                                    .sequence_number = group->base.snapshot->sequence_number};
        const sn_live_file *file = &moved;
        sn_delete_index_find(job->head.index, &file, 1, SN_DELETES_BY_EQUALITY, SIZE_MAX, &deletes);
    }
    sn_status status = SN_OK;
    for (size_t i = 0; i < deletes.count && status == SN_OK; i++) {
        const sn_live_file *file = deletes.items[i];
        if (group->migrates && !file->partition->unpartitioned)
            status = sn_fail(err, SN_CONFLICT,
                             "another writer added equality deletes to a partition that rows are "
                             "moving to: %s",
                             file->path);
        else if (has_dropped_key(job->head.session.table->metadata->schema, file))
            status = sn_fail(err, SN_CONFLICT,
                             "another writer added equality deletes on a column that has been "
                             "dropped: %s",
                             file->path);
    }
    SN_VEC_CLEAR(&deletes);
    return status;
}

/* R4: in whatever partition, such a delete shows a writer whose next ones would miss moved rows. */
static sn_status check_old_spec_deletes(const sn_job *job, const sn_group *group, sn_error *err)
{
    const compaction *self = job->context;
    const sn_live_files *head = job->head.files;
    int64_t seen = SN_MIN(self->planned_sequence_number, group->base.snapshot->sequence_number);
    for (size_t i = 0; i < head->list.count; i++) {
        const sn_manifest_file *listed = &head->list.manifests[i];
        if (listed->content != SN_MANIFEST_DELETES || listed->sequence_number <= seen ||
            listed->spec_id == job->head.session.table->metadata->spec->id)
            continue;
        for (size_t j = 0; j < head->manifests[i]->file_count; j++) {
            const sn_live_file *file = &head->manifests[i]->files[j];
            if (file->content == SN_CONTENT_EQUALITY_DELETES && file->sequence_number > seen &&
                !file->partition->unpartitioned)
                return sn_fail(
                    err, SN_CONFLICT,
                    "another writer added equality deletes under an old partition spec: %s",
                    file->path);
        }
    }
    return SN_OK;
}

/* R3 */
static sn_status translate_deletes(sn_job *job, sn_group *group, sn_error *err)
{
    const sn_env *env = job->op->env;
    const sn_table *table = job->head.session.table;
    size_t output_count = group->data.outputs.count;
    sn_roaring *by_output = sn_row_sets_new(output_count, env->budget);
    sn_deleted_rows *rows = sn_calloc(output_count, sizeof *rows);
    sn_task_draft draft;
    sn_task_draft_init(&draft, table->metadata, env->budget);

    sn_status status;
    SN_CHECK(sn_task_result_translate(&group->data, group->drift.late, by_output, err));
    for (size_t i = 0; i < output_count; i++)
        rows[i] = (sn_deleted_rows){&group->data.outputs.items[i], &by_output[i]};
    sn_job_drop_deletes(job, group);
    status = sn_position_deletes_write(env, table->storage, &draft.task, rows, output_count, true,
                                       &group->deletes, err);
done:
    sn_task_draft_clear(&draft);
    free(rows);
    sn_row_sets_free(by_output, output_count);
    return status;
}

static sn_status rebase_group(sn_job *job, sn_group *group, bool moved, sn_error *err)
{
    SN_TRY(check_input_deletes(group, err));
    SN_TRY(check_output_deletes(job, group, err));
    if (group->migrates)
        SN_TRY(check_old_spec_deletes(job, group, err));
    if (!moved)
        return SN_OK;
    if (group->data.move_count == 0)
        return sn_fail(err, SN_CONFLICT,
                       "another writer changed the deletes of rows that were being moved to other "
                       "partitions");
    return translate_deletes(job, group, err);
}

static void edit_group(sn_job *job, const sn_group *group, sn_job_edit *edit)
{
    (void)job;
    const sn_live_file_list *inputs = &group->drift.view.data;
    for (size_t i = 0; i < inputs->count; i++) {
        SN_VEC_PUSH(&edit->snapshot->removed, inputs->items[i]);
        sn_file_set_add(&edit->free_of_position, inputs->items[i]);
        sn_file_set_add(&edit->free_of_equality, inputs->items[i]);
    }
    int64_t sequence_number = group->base.snapshot->sequence_number; /* R2 */
    for (size_t i = 0; i < group->data.outputs.count; i++)
        SN_VEC_PUSH(&edit->snapshot->added,
                    (sn_added_file){&group->data.outputs.items[i], sequence_number});
    for (size_t i = 0; i < group->deletes.outputs.count; i++)
        SN_VEC_PUSH(&edit->snapshot->added,
                    (sn_added_file){&group->deletes.outputs.items[i], SN_SEQUENCE_INHERIT});
}

/* NULL makes the figures 0, so that a receipt has them even if there was no work. */
static void add_figures(sn_receipt *receipt, bool dry_run, const sn_group *group)
{
    static const sn_group none = {0};
    const sn_group *from = group ? group : &none;
    int64_t rows = 0, added_bytes = 0, added_rows = 0, translated_rows = 0;
    for (size_t i = 0; i < from->files.count; i++)
        rows += from->files.items[i]->record_count;
    sn_json_add_int(receipt, "rewritten_data_files", (int64_t)from->files.count);
    sn_json_add_int(receipt, "rewritten_bytes", from->size_bytes);
    sn_json_add_int(receipt, "rewritten_records", rows);
    if (dry_run)
        return;

    for (size_t i = 0; i < from->data.outputs.count; i++) {
        added_bytes += from->data.outputs.items[i].size_bytes;
        added_rows += from->data.outputs.items[i].record_count;
    }
    for (size_t i = 0; i < from->deletes.outputs.count; i++)
        translated_rows += from->deletes.outputs.items[i].record_count;
    sn_json_add_int(receipt, "added_data_files", (int64_t)from->data.outputs.count);
    sn_json_add_int(receipt, "added_bytes", added_bytes);
    sn_json_add_int(receipt, "added_records", added_rows);
    sn_json_add_int(receipt, "deleted_records", rows - added_rows);
    sn_json_add_int(receipt, "translated_deletes", translated_rows);
    json_t *steps = sn_json_ensure_object(receipt, "steps");
    sn_json_add_int(steps, "spliced_bytes", from->data.step_bytes.spliced);
    sn_json_add_int(steps, "remapped_bytes", from->data.step_bytes.remapped);
    sn_json_add_int(steps, "recoded_bytes", from->data.step_bytes.recoded);
}

static void add_sort_figures(sn_receipt *receipt, const sn_sort_figures *figures)
{
    json_t *sort = sn_json_ensure_object(receipt, "sort");
    sn_json_add_int(sort, "sorted_records", figures->sorted_rows);
    sn_json_add_int(sort, "merged_records", figures->merged_rows);
    sn_json_add_int(sort, "spliced_records", figures->spliced_rows);
    sn_json_add_int(sort, "spilled_bytes", figures->spilled_bytes);
}

/* The size of an output is estimated while it is written, so it can miss. */
static bool misses_sizes(const sn_compact_rules *rules, const sn_task_result *result)
{
    size_faults faults = faults_of_outputs(rules, result);
    return faults.oversized_count > 0 || faults.undersized_count > 1;
}

static void account_group(sn_job *job, const sn_group *group)
{
    compaction *self = job->context;
    add_figures(job->op->receipt, job->op->dry_run, group);
    if (self->cluster.ordering.kind && !job->op->dry_run)
        add_sort_figures(job->op->receipt, &group->data.sort);
    self->leaves_work |= misses_sizes(&self->rules, &group->data);
    if (job->op->dry_run)
        sn_json_add_int(job->op->receipt, "estimated_data_files",
                        sn_compact_expected_files(&self->rules, group->size_bytes));
    for (size_t i = 0; i < group->data.outputs.count; i++)
        sn_map_put_address(&self->written_partitions,
                           sn_branch_partition(&job->head.branch, &group->data.outputs.items[i]),
                           NULL);
}

static const sn_job_kind data_rewrite = {
    .needs_metrics = true,
    .applies_equality = true,
    .run = run_group,
    .rebase = rebase_group,
    .edit = edit_group,
    .account = account_group,
};

static sn_status run_passes(sn_job *job, compaction *self, sn_error *err)
{
    self->planned_sequence_number = job->head.files->sequence_number;
    SN_TRY(sn_compact_plan(job, &self->rules, &self->cluster, NULL, &self->leaves_work, err));
    if (self->cluster.max_depth)
        sn_json_set_int(job->op->receipt, "overlap_depth", self->cluster.max_depth);
    SN_TRY(sn_job_run(job, err));

    sn_compact_rules rules = self->rules;
    rules.rewrite_all = rules.migrate_spec = false;
    rules.last_sequence_number = sn_some(self->planned_sequence_number);
    for (int pass = 1; pass < MAX_PASSES && self->leaves_work && !rules.only_deletes &&
                       self->written_partitions.count && !job->has_shortfalls;
         pass++) {
        SN_TRY(sn_session_refresh(&job->head.session, err));
        if (sn_ordering_check(&self->cluster.ordering, job->head.session.table->metadata->schema,
                              err) != SN_OK)
            break;
        SN_TRY(sn_head_follow(&job->head, &self->written_partitions, err));
        SN_TRY(sn_compact_plan(job, &rules, &self->cluster, &self->written_partitions,
                               &self->leaves_work, err));
        sn_map_clear(&self->written_partitions);
        if (job->queue.count)
            SN_TRY(sn_job_run(job, err));
    }
    return SN_OK;
}

static char *explain_idleness(const sn_job *job, const compaction *self)
{
    const sn_compact_rules *rules = &self->rules;
    const sn_live_file_list *data = &job->head.files->data;
    bool selects_any = false;
    for (size_t i = 0; i < data->count && !selects_any; i++)
        selects_any = sn_head_selects(&job->head, data->items[i]);
    if (!selects_any)
        return sn_strdup(data->count ? "no partition matches --where" : "there are no data files");
    if (rules->only_deletes)
        return sn_strdup("there are no delete files to apply");
    if (self->cluster.max_depth > 1)
        return sn_strf("up to %" PRId64 " sorted runs overlap, but the smaller ones are still too "
                       "small to be worth merging into the larger",
                       self->cluster.max_depth);
    if (self->cluster.max_depth)
        return sn_strdup(
            "no files overlap, are out of order, or are due for their size or deletes");
    return sn_strf("no partition would gain: none has %" PRId64
                   " files under %s that fit in fewer, "
                   "a file that can be split below %s, or many deletes",
                   SN_MAX(rules->min_input_files, 2), sn_format_size(rules->min_bytes).text,
                   sn_format_size(rules->max_bytes).text);
}

static sn_status rewrite_data(const sn_op *op, const sn_compact_options *options, bool only_deletes,
                              sn_error *err)
{
    compaction self = {.verify_full = options->verify_full};
    char *idle_reason = NULL;
    sn_job job;
    sn_status status;
    SN_CHECK(sn_job_open(&job, op, &options->scope, &data_rewrite, &self, err));
    SN_CHECK(sn_compact_rules_make(options, job.head.session.table->metadata, &self.rules, err));
    SN_CHECK(sn_cluster_choose(&self.cluster, op, options, job.head.session.table->metadata, err));
    self.rules.only_deletes = only_deletes;
    sn_json_set_int(op->receipt, "target_file_size_bytes", self.rules.target_bytes);
    add_figures(op->receipt, op->dry_run, NULL);
    SN_CHECK(run_passes(&job, &self, err));
    idle_reason = explain_idleness(&job, &self);

done:
    sn_job_close(&job, idle_reason);
    sn_map_clear(&self.written_partitions);
    sn_cluster_clear(&self.cluster);
    free(idle_reason);
    return status;
}

sn_status sn_compact(const sn_op *op, const sn_compact_options *options, sn_error *err)
{
    return rewrite_data(op, options, false, err);
}

sn_status sn_convert_deletes(const sn_op *op, const sn_compact_options *options, sn_error *err)
{
    return rewrite_data(op, options, true, err);
}
