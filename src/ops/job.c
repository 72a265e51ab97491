/*
 * J1. A batch's work starts from one version of the table: schema, files and deletes alike.
 * J2. Every attempt checks every group against the head again.
 * J3. A group that fails or conflicts leaves the commit; the others stay in it.
 * J4. A delete is dropped only if the delete index finds no file in the RESULTING snapshot, new
 *     ones included, that needs it.
 * J5. After an unknown outcome the batch's files are kept and the job stops.
 */
#include "ops/job.h"

#include "iceberg/name_mapping.h"
#include "ops/job_work.h"
#include "ops/worklist.h"

#define DEFAULT_COMMIT_SIZE_BYTES (8 * SN_GIB)
#define MAX_DEFAULT_COMMITS 100
#define MAX_REPLANS 3
#define MAX_LISTED_GROUPS 100

/* An input's entry, footer and bookkeeping, with a wide margin. */
#define MEMORY_PER_FILE_BYTES ((size_t)(32 * SN_KIB))
#define MIN_BATCH_FILES 64
#define MAX_BATCH_FILES 100000

/* All about the table that a group's output depends on. */
typedef struct table_shape {
    int format_version;
    int32_t schema_id;
    int32_t spec_id;
    char *name_mapping;
} table_shape;

typedef struct batch {
    sn_job *job;
    SN_VEC(sn_group *) groups; /* Those that are not open have left it. */
    sn_map partitions;
    sn_live_files *base;
    table_shape shape;
    int64_t dead_delete_count; /* In the last edit. */
} batch;

sn_status sn_job_open(sn_job *job, const sn_op *op, const sn_rewrite_scope *scope,
                      const sn_job_kind *kind, void *context, sn_error *err)
{
    *job = (sn_job){.op = op, .kind = kind, .context = context};
    job->commit_size_bytes = scope->commit_size_bytes;
    SN_TRY(sn_head_open(&job->head, op, scope, err));
    sn_receipt_set_totals(op->receipt, "before", &job->head.branch.totals);
    if (scope->branch)
        sn_json_set_text(op->receipt, "branch", scope->branch);

    static const char *const figures[] = {"groups", "commit_attempts", "removed_delete_files",
                                          "added_delete_files"};
    for (size_t i = 0; i < SN_COUNT_OF(figures); i++)
        sn_json_add_int(op->receipt, figures[i], 0);
    size_t affordable = sn_budget_available(op->env->budget) / MEMORY_PER_FILE_BYTES;
    job->max_batch_files = SN_MIN(SN_MAX(affordable, MIN_BATCH_FILES), MAX_BATCH_FILES);
    return SN_OK;
}

bool sn_job_admit(sn_job *job, const sn_live_file_list *partition)
{
    if (job->op->worklist) {
        sn_worklist_inspect(job->op->worklist, &job->head, partition);
        return true;
    }
    sn_error why;
    if (sn_head_check_readable(&job->head, partition, &why) == SN_OK)
        return true;
    sn_head_report(&job->head, SN_SKIPPED, partition->items[0]->partition, partition->count,
                   why.message);
    job->has_shortfalls = true;
    return false;
}

void sn_job_add(sn_job *job, sn_group group)
{
    sn_group *added = SN_NEW(sn_group);
    *added = group;
    SN_VEC_PUSH(&job->queue, added);
}

void sn_job_drop_deletes(sn_job *job, sn_group *group)
{
    sn_job_settle_result(job, &group->deletes, false);
}

static void free_queue(sn_job *job)
{
    for (size_t i = 0; i < job->queue.count; i++) {
        SN_VEC_CLEAR(&job->queue.items[i]->files);
        free(job->queue.items[i]);
    }
    SN_VEC_CLEAR(&job->queue);
}

void sn_job_close(sn_job *job, const char *idle_reason)
{
    sn_receipt *receipt = job->op->receipt;
    if (job->head.files && !job->op->dry_run)
        sn_receipt_set_totals(receipt, "after", &job->head.branch.totals);
    if (idle_reason && !job->has_shortfalls && !sn_receipt_has_work(receipt))
        sn_receipt_set_reason(receipt, "%s", idle_reason);
    free_queue(job);
    sn_head_close(&job->head);
}

static void close_group(sn_job *job, sn_group *group, bool keep_outputs)
{
    if (job->kind->release)
        job->kind->release(group);
    sn_job_settle_result(job, &group->data, keep_outputs);
    sn_job_settle_result(job, &group->deletes, keep_outputs);
    sn_drift_clear(&group->drift);
    sn_file_view_clear(&group->base);
    free((void *)group->entries);
    free((void *)group->dropped);
    free(group->error);
    group->error = NULL;
    group->is_open = false;
}

/* J3 */
static void give_up_group(sn_job *job, sn_group *group, sn_status status, const char *reason)
{
    sn_shortfall kind = status == SN_CONFLICT      ? SN_DEFERRED
                        : status == SN_UNSUPPORTED ? SN_SKIPPED
                                                   : SN_FAILED;
    sn_head_report(&job->head, kind, group->files.items[0]->partition, group->files.count, reason);
    job->has_shortfalls = true;
    close_group(job, group, false);
}

static void replan_group(sn_job *job, sn_group *group)
{
    if (group->replan_count == MAX_REPLANS) {
        give_up_group(job, group, SN_CONFLICT, "the table's schema or format keeps changing");
        return;
    }
    close_group(job, group, false);
    sn_job_add(job, (sn_group){.files = group->files,
                               .size_bytes = group->size_bytes,
                               .reason = group->reason,
                               .migrates = group->migrates,
                               .replan_count = group->replan_count + 1});
    group->files = (sn_live_file_list){0};
    sn_json_add_int(job->op->receipt, "replanned_groups", 1);
}

static const char *name_mapping_of(const sn_metadata *metadata)
{
    return sn_json_string(metadata->properties, SN_PROPERTY_NAME_MAPPING, NULL);
}

static bool is_stale(const batch *self, const sn_group *group)
{
    const sn_head *head = &self->job->head;
    const sn_metadata *metadata = head->session.table->metadata;
    if (metadata->format_version != self->shape.format_version ||
        metadata->schema->id != self->shape.schema_id ||
        (group->migrates && metadata->spec->id != self->shape.spec_id) ||
        !sn_str_equal(name_mapping_of(metadata), self->shape.name_mapping))
        return true;

    /* The first commit after an upgrade to v3 gives ids to rows that we copied without any. */
    for (size_t i = 0; metadata->format_version >= 3 && i < group->base.data.count; i++) {
        const sn_live_file *then = group->base.data.items[i];
        const sn_live_file *now = sn_live_files_same(head->files, then);
        if (now && (now->first_row_id.present != then->first_row_id.present ||
                    now->first_row_id.value != then->first_row_id.value))
            return true;
    }
    return false;
}

static void collect_survivors(const sn_live_files *files, const sn_file_set *freed,
                              sn_live_file_list *out)
{
    out->count = 0;
    for (size_t i = 0; i < files->data.count; i++)
        if (!sn_file_set_contains(freed, files->data.items[i]))
            SN_VEC_PUSH(out, files->data.items[i]);
}

/* J4. Old position deletes cannot name new files, but equality deletes may reach them. */
static void find_dead_deletes(const batch *self, const sn_job_edit *edit, sn_live_file_list *out)
{
    sn_head *head = &self->job->head;
    sn_live_file_list data = {0};
    collect_survivors(head->files, &edit->free_of_position, &data);
    sn_delete_index_find_unused(head->index, data.items, data.count, SN_DELETES_BY_POSITION, out);

    collect_survivors(head->files, &edit->free_of_equality, &data);
    sn_live_file *new_files = sn_calloc(edit->snapshot->added.count, sizeof *new_files);
    for (size_t i = 0; i < edit->snapshot->added.count; i++) {
        sn_added_file added = edit->snapshot->added.items[i];
        if (added.file->content != SN_CONTENT_DATA)
            continue;
        new_files[i] = (sn_live_file){.path = added.file->path,
                                      .partition = sn_branch_partition(&head->branch, added.file),
                                      .sequence_number = added.sequence_number};
        SN_VEC_PUSH(&data, &new_files[i]);
    }
    sn_delete_index_find_unused(head->index, data.items, data.count, SN_DELETES_BY_EQUALITY, out);
    free(new_files);
    SN_VEC_CLEAR(&data);
}

static void remove_dead_deletes(batch *self, const sn_job_edit *edit)
{
    sn_live_file_list dead = {0};
    if (self->job->head.files->deletes.count)
        find_dead_deletes(self, edit, &dead);
    self->dead_delete_count = 0;
    for (size_t i = 0; i < dead.count; i++) {
        const sn_live_file *file = dead.items[i];
        /* The work has not seen later equality deletes, so it frees no file of them. */
        bool is_accounted_for =
            sn_live_files_same(self->base, file) ||
            (file->content == SN_CONTENT_POSITION_DELETES && !edit->keeps_later_deletes);
        bool is_in_scope = sn_head_selects(&self->job->head, file) ||
                           sn_map_find_address(&self->partitions, file->partition);
        if (is_accounted_for && is_in_scope) {
            SN_VEC_PUSH(&edit->snapshot->removed, file);
            self->dead_delete_count++;
        }
    }
    SN_VEC_CLEAR(&dead);
}

/* J2 */
static sn_status rebase_group(batch *self, sn_group *group, sn_error *err)
{
    sn_job *job = self->job;
    if (is_stale(self, group)) {
        replan_group(job, group);
        return SN_OK;
    }
    bool moved;
    sn_status status =
        sn_drift_follow(&group->drift, &job->head, &group->base, group->dropped, &moved, err);
    if (status == SN_OK)
        status = job->kind->rebase(job, group, moved, err);
    if (status == SN_OK || status == SN_CANCELLED)
        return status;
    give_up_group(job, group, status, err->message);
    return SN_OK;
}

static sn_status edit_snapshot(void *context, sn_branch *branch, sn_snapshot_edit *snapshot,
                               sn_error *err)
{
    (void)branch;
    batch *self = context;
    sn_job *job = self->job;
    SN_TRY(sn_head_follow(&job->head, &self->partitions, err));
    for (size_t i = 0; i < self->groups.count; i++)
        if (self->groups.items[i]->is_open)
            SN_TRY(rebase_group(self, self->groups.items[i], err));

    sn_job_edit edit = {.snapshot = snapshot};
    snapshot->operation = "replace";
    size_t open_count = 0;
    for (size_t i = 0; i < self->groups.count; i++) {
        if (self->groups.items[i]->is_open) {
            job->kind->edit(job, self->groups.items[i], &edit);
            open_count++;
        }
    }
    if (open_count || self->groups.count == 0)
        remove_dead_deletes(self, &edit);
    sn_file_set_clear(&edit.free_of_position);
    sn_file_set_clear(&edit.free_of_equality);
    return SN_OK;
}

static sn_status open_group(sn_job *job, sn_group *group, sn_error *err)
{
    sn_budget *budget = job->op->env->budget;
    group->is_open = true;
    group->entries = (const sn_data_file **)sn_calloc(group->files.count, sizeof(sn_data_file *));
    group->dropped = (const sn_roaring **)sn_calloc(group->files.count, sizeof(sn_roaring *));
    sn_task_result_init(&group->data, budget);
    sn_task_result_init(&group->deletes, budget);
    SN_TRY(sn_file_view_take(&group->base, &job->head, &group->files, err));
    return sn_head_check_readable(&job->head, &group->base.data, err);
}

/* J1 */
static sn_status start_batch(batch *self, sn_error *err)
{
    sn_job *job = self->job;
    for (size_t i = 0; i < self->groups.count; i++)
        sn_map_put_address(&self->partitions, self->groups.items[i]->files.items[0]->partition,
                           NULL);
    SN_TRY(sn_head_follow(&job->head, &self->partitions, err));

    const sn_metadata *metadata = job->head.session.table->metadata;
    self->base = sn_live_files_share(job->head.files);
    self->shape = (table_shape){metadata->format_version, metadata->schema->id, metadata->spec->id,
                                sn_strdup(name_mapping_of(metadata))};
    return SN_OK;
}

static sn_status work_on_batch(batch *self, sn_error *err)
{
    sn_job *job = self->job;
    SN_VEC(sn_group *) ready = {0};
    for (size_t i = 0; i < self->groups.count; i++) {
        sn_group *group = self->groups.items[i];
        sn_status status = open_group(job, group, err);
        if (status == SN_OK)
            SN_VEC_PUSH(&ready, group);
        else
            give_up_group(job, group, status, err->message);
    }
    sn_status status = sn_job_work(job, ready.items, ready.count, err);
    for (size_t i = 0; i < ready.count && status == SN_OK; i++) {
        sn_group *group = ready.items[i];
        if (group->status != SN_OK)
            give_up_group(job, group, group->status, group->error);
        else if (group->is_pointless)
            close_group(job, group, false);
    }
    SN_VEC_CLEAR(&ready);
    return status;
}

static void account_group(sn_job *job, const sn_group *group)
{
    sn_json_add_int(job->op->receipt, "groups", 1);
    sn_json_add_int(job->op->receipt, "added_delete_files", (int64_t)group->deletes.outputs.count);
    job->kind->account(job, group);
}

static sn_status finish_batch(batch *self, sn_status outcome, bool committed, const sn_error *err)
{
    sn_job *job = self->job;
    if (committed)
        sn_json_add_int(job->op->receipt, "removed_delete_files", self->dead_delete_count);
    if (outcome == SN_CONFLICT && self->groups.count == 0) {
        sn_receipt_add_shortfall(job->op->receipt, SN_DEFERRED, NULL, self->dead_delete_count,
                                 err->message);
        job->has_shortfalls = true;
    }
    for (size_t i = 0; i < self->groups.count; i++) {
        sn_group *group = self->groups.items[i];
        if (!group->is_open)
            continue;
        if (committed)
            account_group(job, group);
        if (outcome == SN_CONFLICT)
            give_up_group(job, group, outcome, err->message);
        else
            close_group(job, group, committed || outcome == SN_COMMIT_UNKNOWN); /* J5 */
    }
    SN_VEC_CLEAR(&self->groups);
    sn_map_clear(&self->partitions);
    sn_live_files_free(self->base);
    free(self->shape.name_mapping);
    return outcome == SN_CONFLICT ? SN_OK : outcome;
}

static sn_status run_batch(batch *self, bool *committed, sn_error *err)
{
    sn_status status;
    *committed = false;
    SN_CHECK(start_batch(self, err));
    SN_CHECK(work_on_batch(self, err));
    status = sn_snapshot_commit(&self->job->head.branch, edit_snapshot, self, committed, err);
done:
    return finish_batch(self, status, *committed, err);
}

/* Takes groups from `*next` on, and always at least one. */
static void fill_batch(batch *self, int64_t limit_bytes, size_t *next)
{
    const sn_job *job = self->job;
    int64_t size_bytes = 0;
    size_t file_count = 0;
    while (*next < job->queue.count && size_bytes < limit_bytes) {
        sn_group *group = job->queue.items[*next];
        file_count += group->files.count;
        if (self->groups.count && file_count > job->max_batch_files)
            break;
        size_bytes += group->size_bytes;
        SN_VEC_PUSH(&self->groups, group);
        ++*next;
    }
}

static sn_status run_queue(sn_job *job, sn_error *err)
{
    int64_t total_bytes = 0;
    for (size_t i = 0; i < job->queue.count; i++)
        total_bytes += job->queue.items[i]->size_bytes;
    sn_progress(job->op->env, 0, total_bytes);
    int64_t limit_bytes = job->commit_size_bytes ? job->commit_size_bytes
                                                 : SN_MAX(DEFAULT_COMMIT_SIZE_BYTES,
                                                          total_bytes / MAX_DEFAULT_COMMITS);

    bool committed, committed_any = false;
    for (size_t next = 0; next < job->queue.count;) {
        if (next > 0)
            SN_TRY(sn_session_refresh(&job->head.session, err));
        batch current = {.job = job};
        fill_batch(&current, limit_bytes, &next);
        SN_TRY(run_batch(&current, &committed, err));
        committed_any |= committed;
    }
    /* Each commit drops the dead deletes. If there was none, they need one of their own. */
    batch empty = {.job = job};
    return committed_any || job->head.files->deletes.count == 0 ||
                   sn_json_int(job->op->receipt, "deferred_count", 0) > 0
               ? SN_OK
               : run_batch(&empty, &committed, err);
}

static void describe_group(sn_job *job, const sn_group *group)
{
    if (job->op->worklist)
        sn_worklist_add(job->op->worklist, &job->head, &group->files, group->size_bytes,
                        group->is_burdened);
    account_group(job, group);
    json_t *plan = sn_json_ensure_array(job->op->receipt, "plan");
    if (json_array_size(plan) == MAX_LISTED_GROUPS)
        return;
    sn_text name = {0};
    sn_head_name_partition(&job->head, group->files.items[0]->partition, &name);
    json_t *entry = json_object();
    sn_json_set_text(entry, "partition", name.size ? sn_text_str(&name) : NULL);
    sn_json_set_int(entry, "files", (int64_t)group->files.count);
    sn_json_set_int(entry, "size_bytes", group->size_bytes);
    sn_json_set_text(entry, "reason", group->reason);
    json_array_append_new(plan, entry);
    sn_text_clear(&name);
}

static void describe_queue(sn_job *job)
{
    sn_snapshot_edit snapshot = {0};
    sn_job_edit edit = {.snapshot = &snapshot};
    sn_json_ensure_array(job->op->receipt, "plan");
    for (size_t i = 0; i < job->queue.count; i++) {
        const sn_group *group = job->queue.items[i];
        describe_group(job, group);
        for (size_t j = 0; j < group->files.count; j++) {
            sn_file_set_add(&edit.free_of_position, group->files.items[j]);
            if (job->kind->applies_equality)
                sn_file_set_add(&edit.free_of_equality, group->files.items[j]);
        }
    }
    batch whole = {.job = job, .base = job->head.files};
    remove_dead_deletes(&whole, &edit);
    sn_json_add_int(job->op->receipt, "removed_delete_files", whole.dead_delete_count);
    if (job->queue.count || whole.dead_delete_count)
        sn_receipt_mark_work(job->op->receipt);
    SN_VEC_CLEAR(&snapshot.removed);
    sn_file_set_clear(&edit.free_of_position);
    sn_file_set_clear(&edit.free_of_equality);
}

sn_status sn_job_run(sn_job *job, sn_error *err)
{
    /* The groups point into the snapshot that they were planned on. */
    sn_live_files *planned = sn_live_files_share(job->head.files);
    sn_status status = SN_OK;
    if (job->op->dry_run)
        describe_queue(job);
    else
        status = run_queue(job, err);
    free_queue(job);
    sn_live_files_free(planned);
    return status;
}
