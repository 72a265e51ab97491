/*
 * U1. An old file comes back under a new path. Java's expiry deletes a path that a commit removed,
 *     even if it is live again.
 * U2. A copy keeps its sequence number, first row id and metrics.
 * U3. Whatever was deleted from it comes back as position deletes. Old equality deletes do not,
 *     as they could reach other files.
 * U4. Every attempt checks the plan against the head again.
 */
#include "ops/restore.h"

#include "base/parallel.h"
#include "base/random.h"
#include "iceberg/location.h"
#include "iceberg/manifest_pool.h"
#include "iceberg/table_threads.h"
#include "ops/live_report.h"
#include "ops/restore_plan.h"
#include "ops/task_draft.h"
#include "ops/verify_file.h"
#include "rewrite/position_deletes.h"

#include <pthread.h>

#define COPY_BLOCK_BYTES (4 * SN_MIB)
#define COPY_THREAD_BYTES ((size_t)(48 * SN_MIB)) /* Uploads buffer their parts too. */

typedef struct restore {
    const sn_op *op;
    sn_session *session;
    const char *run_id;
    sn_branch branch;
    sn_restore_plan plan;
    sn_live_file_list old; /* Of all steps. */
    sn_data_file *copies;  /* One for each of `old`. A path is set once it may exist. */
    sn_task_result deletes;
    sn_live_file_list replaced; /* By the last edit. */

    const sn_live_files *reading; /* The snapshot whose entries are being fetched. */
    sn_map places;                /* Old file to its index. */
    pthread_mutex_t lock;         /* Guards the arena. */
    sn_arena arena;
} restore;

static sn_status keep_entry(void *context, const sn_live_file *file, const sn_manifest_entry *entry,
                            sn_error *err)
{
    restore *self = context;
    const sn_map_entry *place = sn_map_find_address(&self->places, file);
    if (!place)
        return SN_OK;
    if (entry->unknown_field)
        return sn_fail(err, SN_UNSUPPORTED, "the entry for %s has the unknown field %s", file->path,
                       entry->unknown_field);
    pthread_mutex_lock(&self->lock);
    self->copies[place->number] = sn_data_file_copy(&self->arena, &entry->file);
    self->copies[place->number].path = NULL;
    sn_status status = sn_arena_check(&self->arena, 0, 0, err);
    pthread_mutex_unlock(&self->lock);
    return status;
}

static sn_status read_entries(void *context, size_t item, sn_manifest_reader *reader, sn_error *err)
{
    restore *self = context;
    if (!sn_map_find_address(&self->places, self->reading->manifests[item]))
        return SN_OK;
    return sn_live_files_reread(self->reading, item, self->session->start->metadata, reader,
                                keep_entry, self, err);
}

/* U2. Live files hold no metrics, so the entries are read again. */
static sn_status fetch_entries(restore *self, sn_error *err)
{
    const sn_table *table = self->session->start;
    int64_t place = 0;
    for (size_t i = 0; i < self->plan.steps.count; i++) {
        const sn_restore_step *step = &self->plan.steps.items[i];
        sn_map_clear(&self->places);
        for (size_t j = 0; j < step->old.count; j++) {
            sn_map_put_address(&self->places, step->old.items[j], NULL)->number = place++;
            sn_map_put_address(&self->places, step->old.items[j]->manifest, NULL);
        }
        self->reading = step->before.files;
        SN_TRY(sn_manifest_pool_run(self->op->env, table->metadata, table->storage,
                                    self->reading->list.count, read_entries, self, err));
    }
    return SN_OK;
}

static sn_status check_original(void *context, size_t item, size_t worker, sn_error *err)
{
    (void)worker;
    const restore *self = context;
    const sn_live_file *file = self->old.items[item];
    sn_status status =
        sn_check_stored_size(self->session->start->storage, file->path, file->size_bytes, err);
    return sn_context(err, status, "the old file %s", file->path);
}

/* U1 */
static sn_status name_copy(const sn_metadata *metadata, sn_data_file *copy, sn_error *err)
{
    char *name =
        sn_lower(sn_strf("%s.%s", sn_uuid_random().text, sn_file_format_name(copy->format)));
    char *path = NULL;
    sn_status status = sn_location_data_file(metadata->location, metadata->properties,
                                             sn_metadata_spec(metadata, copy->spec_id),
                                             copy->partition, name, &path, err);
    free(name);
    copy->path = path;
    return status;
}

static sn_status copy_file(void *context, size_t item, size_t worker, sn_error *err)
{
    (void)worker;
    const restore *self = context;
    const sn_env *env = self->op->env;
    sn_storage *storage = self->session->start->storage;
    sn_data_file *copy = &self->copies[item];
    sn_input *input = NULL;
    sn_output *output = NULL;
    sn_buffer block = {.budget = env->budget};
    sn_status status;
    SN_CHECK(name_copy(self->session->start->metadata, copy, err));
    SN_CHECK(storage->ops->open(storage, self->old.items[item]->path, &input, err));
    SN_CHECK(storage->ops->create(storage, copy->path, &output, err));
    for (int64_t offset = 0; offset < copy->size_bytes; offset += COPY_BLOCK_BYTES) {
        size_t size_bytes = (size_t)SN_MIN(copy->size_bytes - offset, COPY_BLOCK_BYTES);
        SN_CHECK(sn_env_poll(env, err));
        SN_CHECK(sn_buffer_resize(&block, size_bytes, 1, err));
        SN_CHECK(input->read_at(input, offset, size_bytes, block.data, err));
        SN_CHECK(output->write(output, sn_buffer_slice(&block), err));
        sn_progress(env, (int64_t)size_bytes, 0);
    }
    status = output->finish(output, err);
done:
    sn_buffer_clear(&block);
    sn_output_close(output);
    sn_input_close(input);
    return sn_context(err, status, "copying %s", self->old.items[item]->path);
}

static sn_status for_each_old(restore *self, sn_parallel_fn work, sn_error *err)
{
    const sn_env *env = self->op->env;
    const sn_table *table = self->session->start;
    size_t threads = sn_table_threads(env, table->metadata, table->storage, COPY_THREAD_BYTES);
    return sn_parallel_for(env, threads, self->old.count, work, self, err);
}

/* U3 */
static sn_status write_deletes(restore *self, sn_error *err)
{
    const sn_env *env = self->op->env;
    const sn_table *table = self->session->start;
    sn_roaring *deleted = sn_row_sets_new(self->old.count, env->budget);
    sn_deleted_rows *rows = sn_calloc(self->old.count, sizeof *rows);
    sn_task_draft draft;
    sn_task_draft_init(&draft, table->metadata, env->budget);
    sn_status status = SN_OK;
    for (size_t i = 0, first = 0; i < self->plan.steps.count; i++) {
        const sn_restore_step *step = &self->plan.steps.items[i];
        SN_CHECK(sn_restore_plan_deleted_rows(&self->plan, step, deleted + first, err));
        first += step->old.count;
    }
    for (size_t i = 0; i < self->old.count; i++)
        rows[i] = (sn_deleted_rows){&self->copies[i], &deleted[i]};
    if (table->metadata->format_version > 1)
        status = sn_position_deletes_write(env, table->storage, &draft.task, rows, self->old.count,
                                           true, &self->deletes, err);
done:
    sn_task_draft_clear(&draft);
    free(rows);
    sn_row_sets_free(deleted, self->old.count);
    return status;
}

static sn_status edit_snapshot(void *context, sn_branch *branch, sn_snapshot_edit *edit,
                               sn_error *err)
{
    restore *self = context;
    const sn_metadata *metadata = branch->session->table->metadata;
    if (metadata->format_version != self->session->start->metadata->format_version)
        return sn_fail(err, SN_CONFLICT, "the table's format version changed meanwhile");
    self->replaced.count = 0;
    SN_TRY(sn_restore_plan_check(&self->plan, &self->replaced, err));

    edit->operation = "replace";
    edit->restores_files = true;
    sn_json_set_text(edit->summary, SN_SUMMARY_UNDONE_RUN, self->run_id);
    for (size_t i = 0; i < self->replaced.count; i++)
        SN_VEC_PUSH(&edit->removed, self->replaced.items[i]);
    for (size_t i = 0; i < self->old.count; i++)
        SN_VEC_PUSH(&edit->added,
                    (sn_added_file){&self->copies[i], self->old.items[i]->sequence_number});
    for (size_t i = 0; i < self->deletes.outputs.count; i++)
        SN_VEC_PUSH(&edit->added,
                    (sn_added_file){&self->deletes.outputs.items[i], SN_SEQUENCE_INHERIT});
    return SN_OK;
}

static sn_status copy_and_commit(restore *self, sn_error *err)
{
    for (size_t i = 0; i < self->old.count; i++)
        sn_progress(self->op->env, 0, self->old.items[i]->size_bytes);
    self->copies = sn_calloc(self->old.count, sizeof *self->copies);
    SN_TRY(fetch_entries(self, err));
    SN_TRY(for_each_old(self, copy_file, err));
    SN_TRY(write_deletes(self, err));
    bool committed;
    SN_TRY(sn_snapshot_commit(&self->branch, edit_snapshot, self, &committed, err));
    sn_receipt_set_totals(self->op->receipt, "after", &self->branch.totals);
    sn_json_set_int(self->op->receipt, "added_delete_files", (int64_t)self->deletes.outputs.count);
    return SN_OK;
}

static sn_status run(restore *self, const sn_snapshots *snapshots, sn_error *err)
{
    sn_receipt_set_totals(self->op->receipt, "before", &self->branch.totals);
    SN_TRY(sn_restore_plan_load(&self->plan, &self->branch, snapshots, err));
    for (size_t i = 0; i < self->plan.steps.count; i++)
        for (size_t j = 0; j < self->plan.steps.items[i].old.count; j++)
            SN_VEC_PUSH(&self->old, self->plan.steps.items[i].old.items[j]);
    if (self->old.count == 0)
        return sn_fail(err, SN_UNSUPPORTED,
                       "it replaced no data file, so only a rollback could reverse it, and that "
                       "would lose the commits made since");
    SN_TRY(sn_restore_plan_check(&self->plan, &self->replaced, err));
    SN_TRY(for_each_old(self, check_original, err));
    if (!self->op->dry_run)
        SN_TRY(copy_and_commit(self, err));
    sn_account_live_files(self->op, "copy", "restored", &self->old);
    sn_account_live_files(self->op, "drop", "dropped", &self->replaced);
    sn_receipt_mark_work(self->op->receipt);
    return SN_OK;
}

sn_status sn_restore(sn_session *session, const char *branch, const char *run_id,
                     const sn_snapshots *snapshots, sn_error *err)
{
    sn_budget *budget = session->op->env->budget;
    restore self = {.op = session->op,
                    .session = session,
                    .run_id = run_id,
                    .places.arena.budget = budget,
                    .lock = PTHREAD_MUTEX_INITIALIZER,
                    .arena.budget = budget};
    sn_task_result_init(&self.deletes, budget);
    sn_status status = sn_branch_open(&self.branch, session, branch, err);
    if (status == SN_OK)
        status = run(&self, snapshots, err);

    bool keep_files = status == SN_OK || status == SN_COMMIT_UNKNOWN;
    for (size_t i = 0; self.copies && i < self.old.count; i++) {
        if (self.copies[i].path && !keep_files)
            sn_session_abandon(session, self.copies[i].path);
        free((void *)self.copies[i].path);
    }
    for (size_t i = 0; !keep_files && i < self.deletes.created.count; i++)
        sn_session_abandon(session, self.deletes.created.items[i]);
    free(self.copies);
    sn_task_result_clear(&self.deletes);
    sn_arena_clear(&self.arena);
    sn_map_clear(&self.places);
    SN_VEC_CLEAR(&self.replaced);
    SN_VEC_CLEAR(&self.old);
    sn_restore_plan_clear(&self.plan);
    sn_branch_close(&self.branch);
    return status;
}
