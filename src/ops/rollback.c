/*
 * B1. A branch moves only from the head that the caller saw, so no commit is dropped unseen.
 * B2. It never moves to a snapshot whose files are gone.
 */
#include "ops/rollback.h"

#include "base/parallel.h"
#include "iceberg/table_threads.h"
#include "ops/live_report.h"
#include "ops/summary.h"
#include "ops/verify_file.h"

#include <inttypes.h>

typedef struct reset {
    sn_session *session;
    const char *branch;
    int64_t from_id;
    int64_t to_id;
    sn_live_file_list returning;
} reset;

sn_status sn_branch_history(const sn_metadata *metadata, const char *branch, sn_snapshots *out,
                            sn_error *err)
{
    const sn_snapshot *snapshot;
    SN_TRY(sn_branch_head(metadata, branch ? branch : SN_MAIN_BRANCH, &snapshot, err));
    /* The count ends a cycle of parents. */
    for (; snapshot && out->count < metadata->snapshot_count;
         snapshot = sn_metadata_snapshot(metadata, snapshot->parent_id))
        SN_VEC_PUSH(out, snapshot);
    return SN_OK;
}

static sn_status check_returning(void *context, size_t item, size_t worker, sn_error *err)
{
    (void)worker;
    const reset *self = context;
    const sn_live_file *file = self->returning.items[item];
    sn_status status =
        sn_check_stored_size(self->session->start->storage, file->path, file->size_bytes, err);
    return sn_context(err, status, "snapshot %" PRId64 " needs %s", self->to_id, file->path);
}

/* Appends the files of `files` that `others`, which may be NULL, lacks. */
static void subtract(const sn_live_files *files, const sn_live_files *others,
                     sn_live_file_list *out)
{
    const sn_live_file_list *lists[] = {&files->data, &files->deletes};
    for (size_t i = 0; i < SN_COUNT_OF(lists); i++)
        for (size_t j = 0; j < lists[i]->count; j++)
            if (!others || !sn_live_files_same(others, lists[i]->items[j]))
                SN_VEC_PUSH(out, lists[i]->items[j]);
}

static void describe_move(const reset *self, const sn_live_files *before,
                          const sn_live_files *after)
{
    const sn_op *op = self->session->op;
    sn_live_file_list leaving = {0};
    if (before) {
        sn_totals totals = sn_totals_of(before);
        sn_receipt_set_totals(op->receipt, "before", &totals);
        subtract(before, after, &leaving);
    }
    sn_totals totals = sn_totals_of(after);
    sn_receipt_set_totals(op->receipt, "after", &totals);
    sn_account_live_files(op, "restore", "restored", &self->returning);
    sn_account_live_files(op, "drop", "dropped", &leaving);
    SN_VEC_CLEAR(&leaving);
    sn_json_set_int(op->receipt, "from_snapshot_id", self->from_id);
    sn_json_set_int(op->receipt, "to_snapshot_id", self->to_id);
    sn_receipt_mark_work(op->receipt);
}

static bool has_moved(void *context, const sn_table *table)
{
    const reset *self = context;
    sn_snapshots history = {0};
    sn_error ignored;
    bool moved = false;
    /* A writer may have built on the target already. */
    if (sn_branch_history(table->metadata, self->branch, &history, &ignored) == SN_OK) {
        for (size_t i = 0; i < history.count && !moved; i++) {
            moved = history.items[i]->id == self->to_id;
            if (sn_metadata_snapshot(self->session->start->metadata, history.items[i]->id))
                break;
        }
    }
    SN_VEC_CLEAR(&history);
    return moved;
}

static sn_status build_move(void *context, const sn_table *table, sn_change *change, sn_error *err)
{
    const reset *self = context;
    const sn_ref *ref = sn_metadata_ref(table->metadata, self->branch);
    if ((ref ? ref->snapshot_id : SN_NO_SNAPSHOT) != self->from_id)
        return sn_fail(err, SN_CONFLICT,
                       "another writer committed meanwhile, and moving back would drop that commit "
                       "too; nothing was changed");
    if (!sn_metadata_snapshot(table->metadata, self->to_id))
        return sn_fail(err, SN_NOT_FOUND, "snapshot %" PRId64 " expired meanwhile", self->to_id);
    sn_change_require_ref(change, table->metadata, self->branch);
    sn_change_move_branch(change, table->metadata, self->branch, self->to_id);
    return SN_OK;
}

sn_status sn_branch_reset(sn_session *session, const char *branch, const sn_snapshot *from,
                          const sn_snapshot *to, sn_error *err)
{
    const sn_op *op = session->op;
    const sn_metadata *metadata = session->start->metadata;
    sn_storage *storage = session->start->storage;
    reset self = {
        session, branch ? branch : SN_MAIN_BRANCH, from ? from->id : SN_NO_SNAPSHOT, to->id, {0}};
    sn_live_cache *cache = sn_live_cache_new(op->env);
    sn_live_files *before = NULL, *after = NULL;
    sn_status status;
    SN_CHECK(sn_live_files_load(cache, metadata, storage, to, &after, err));
    /* A damaged head is one of the reasons to roll back. */
    if (sn_live_files_load(cache, metadata, storage, from, &before, err) != SN_OK)
        sn_receipt_warn(op->receipt, "the head that is left cannot be read: %s", err->message);
    subtract(after, before, &self.returning);
    size_t threads = sn_table_threads(op->env, metadata, storage, 0);
    SN_CHECK(sn_parallel_for(op->env, threads, self.returning.count, check_returning, &self, err));

    bool committed;
    if (!op->dry_run)
        SN_CHECK(
            sn_commit(session, &(sn_change_source){build_move, has_moved, &self}, &committed, err));
    describe_move(&self, before, after);
done:
    SN_VEC_CLEAR(&self.returning);
    sn_live_files_free(before);
    sn_live_files_free(after);
    sn_live_cache_free(cache);
    return status;
}

/* Gives the target's place in `history`, which is its length for a target outside it. */
static sn_status find_target(const sn_metadata *metadata, const sn_rollback_options *options,
                             const sn_snapshots *history, const sn_snapshot **out, size_t *place,
                             sn_error *err)
{
    int64_t id = options->snapshot_id.value;
    for (*place = 0; *place < history->count; ++*place) {
        *out = history->items[*place];
        if (options->snapshot_id.present ? (*out)->id == id
                                         : (*out)->timestamp_ms <= options->time_ms)
            return SN_OK;
    }
    if (!options->snapshot_id.present && history->count == 0)
        return sn_fail(err, SN_NOT_FOUND, "the branch has no snapshot");
    if (!options->snapshot_id.present)
        return sn_fail(err, SN_NOT_FOUND, "the branch's history goes back only to %s",
                       sn_format_time(history->items[history->count - 1]->timestamp_ms).text);
    *out = sn_metadata_snapshot(metadata, id);
    if (!*out)
        return sn_fail(err, SN_NOT_FOUND, "it has no snapshot %" PRId64 "; that may have expired",
                       id);
    if (!options->force)
        return sn_fail(err, SN_UNSUPPORTED,
                       "snapshot %" PRId64
                       " is not in the branch's history; --force moves the branch there anyway",
                       id);
    return SN_OK;
}

sn_status sn_rollback(const sn_op *op, const sn_rollback_options *options, sn_error *err)
{
    sn_status status;
    sn_session session;
    sn_snapshots history = {0};
    const sn_snapshot *target;
    size_t place;
    SN_CHECK(sn_session_open(&session, op, options->commit_timeout_ms, err));
    SN_CHECK(sn_branch_history(session.start->metadata, options->branch, &history, err));
    SN_CHECK(find_target(session.start->metadata, options, &history, &target, &place, err));
    if (options->branch)
        sn_json_set_text(op->receipt, "branch", options->branch);
    const sn_snapshot *head = history.count ? history.items[0] : NULL;
    if (head && target == head) {
        sn_receipt_set_reason(op->receipt, "snapshot %" PRId64 " is the head already", target->id);
        goto done;
    }
    SN_ASSERT(target);
    SN_CHECK(sn_branch_reset(&session, options->branch, head, target, err));
    if (place < history.count)
        sn_json_set_int(op->receipt, "dropped_snapshots", (int64_t)place);
done:
    SN_VEC_CLEAR(&history);
    sn_session_close(&session);
    return status;
}
