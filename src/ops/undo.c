#include "ops/undo.h"

#include "ops/restore.h"
#include "state/condemned.h"
#include "state/runs.h"

#include <inttypes.h>

typedef struct undo {
    const sn_op *op;
    const char *run_id;
    sn_receipt *run;
    const char *branch;
    sn_session session;
    sn_snapshots history;
    sn_snapshots own; /* Those of `history` that the run made. */
} undo;

static sn_status find_receipt(sn_state *state, const char *run_id, const char *source,
                              sn_receipt **out, sn_error *err)
{
    json_t *found = json_array();
    sn_runs_filter filter = {.id = run_id, .source = source, .limit = 1};
    sn_status status = sn_runs_list(state, &filter, found, err);
    *out = status == SN_OK ? json_incref(json_array_get(found, 0)) : NULL;
    json_decref(found);
    return status;
}

sn_status sn_undo_find_run(sn_state *state, sn_catalog *catalog, const char *run_id,
                           sn_receipt **out, sn_error *err)
{
    char *source = sn_catalog_source(catalog);
    sn_status status = find_receipt(state, run_id, source, out, err);
    free(source);
    if (status != SN_OK || *out)
        return status;

    sn_receipt *elsewhere;
    SN_TRY(find_receipt(state, run_id, NULL, &elsewhere, err));
    if (!elsewhere)
        return sn_fail(err, SN_NOT_FOUND, "there is no run '%s'; `sinter runs` lists them", run_id);
    sn_error_set(err, "run %s was on another catalog, named '%s'; give the flags that it had",
                 run_id, sn_json_string(elsewhere, "catalog", ""));
    json_decref(elsewhere);
    return SN_NOT_FOUND;
}

static bool names_run(const undo *self, const sn_snapshot *snapshot, const char *key)
{
    return sn_str_equal(sn_json_string(snapshot->summary, key, NULL), self->run_id);
}

/* Another engine's commits do not name the run, so only the receipt knows them. */
static bool is_by_run(const undo *self, const sn_snapshot *snapshot)
{
    const json_t *ids = json_object_get(self->run, "snapshot_ids");
    for (size_t i = 0; json_object_get(self->run, "jobs") && i < json_array_size(ids); i++)
        if (json_integer_value(json_array_get(ids, i)) == snapshot->id)
            return true;
    return names_run(self, snapshot, SN_SUMMARY_RUN);
}

static bool is_in_history(const undo *self, int64_t id)
{
    for (size_t i = 0; i < self->history.count; i++)
        if (self->history.items[i]->id == id)
            return true;
    return false;
}

static sn_status need_snapshot(const undo *self, int64_t id, const char *role,
                               const sn_snapshot **out, sn_error *err)
{
    *out = sn_metadata_snapshot(self->session.start->metadata, id);
    return *out ? SN_OK
                : sn_fail(err, SN_UNSUPPORTED, "snapshot %" PRId64 ", %s, has expired", id, role);
}

static sn_status reset_to(undo *self, const sn_snapshot *target, sn_error *err)
{
    SN_TRY(sn_branch_reset(&self->session, self->branch, self->history.items[0], target, err));
    sn_json_set_text(self->op->receipt, "method", "rollback");
    return SN_OK;
}

/* For a run that moved the branch and made no snapshot. */
static sn_status reverse_move(undo *self, sn_error *err)
{
    int64_t from_id = sn_json_int(self->run, "from_snapshot_id", SN_NO_SNAPSHOT);
    int64_t to_id = sn_json_int(self->run, "to_snapshot_id", SN_NO_SNAPSHOT);
    int64_t head_id = self->history.count ? self->history.items[0]->id : SN_NO_SNAPSHOT;
    if (head_id == from_id) {
        sn_receipt_set_reason(self->op->receipt, "the branch is back where it was already");
        return SN_OK;
    }
    if (head_id != to_id)
        return sn_fail(err, SN_UNSUPPORTED,
                       "the branch has moved since, and moving it back would lose commits");
    const sn_snapshot *target;
    SN_TRY(need_snapshot(self, from_id, "which was the head before it", &target, err));
    return reset_to(self, target, err);
}

/* The run's snapshots are off the branch. That is proved only by a history with no gap there. */
static sn_status explain_absence(const undo *self, const sn_snapshot *any, sn_error *err)
{
    const sn_metadata *metadata = self->session.start->metadata;
    for (size_t i = 0; any && i < metadata->snapshot_count; i++) {
        if (is_in_history(self, any->parent_id)) {
            sn_receipt_set_reason(self->op->receipt, "none of its commits is on the branch");
            return SN_OK;
        }
        any = sn_metadata_snapshot(metadata, any->parent_id);
    }
    return sn_fail(err, SN_UNSUPPORTED,
                   "its commits are not in the branch's history, as far back as that is kept");
}

static sn_status reverse_commits(undo *self, const sn_snapshot *any, sn_error *err)
{
    for (size_t i = 0; i < self->history.count; i++) {
        const sn_snapshot *snapshot = self->history.items[i];
        if (names_run(self, snapshot, SN_SUMMARY_UNDONE_RUN)) {
            sn_receipt_set_reason(self->op->receipt, "snapshot %" PRId64 " has undone it already",
                                  snapshot->id);
            return SN_OK;
        }
        if (is_by_run(self, snapshot))
            SN_VEC_PUSH(&self->own, snapshot);
    }
    if (self->own.count == 0)
        return explain_absence(self, any, err);
    if (self->own.count < json_array_size(json_object_get(self->run, "snapshot_ids")))
        sn_receipt_warn(self->op->receipt, "some of its commits are not in the branch's history, "
                                           "and are left as they are");

    const sn_snapshot *parent = NULL;
    bool only_rewrites = true, removes_rows = false;
    for (size_t i = 0; i < self->own.count; i++) {
        SN_TRY(need_snapshot(self, self->own.items[i]->parent_id, "which held the old files",
                             &parent, err));
        bool rewrites = sn_str_equal(self->own.items[i]->operation, "replace");
        only_rewrites &= rewrites;
        removes_rows |=
            !rewrites && sn_snapshot_count(self->own.items[i], "deleted-records", 0) > 0;
    }
    if (self->history.items[self->own.count - 1] == self->own.items[self->own.count - 1])
        return reset_to(self, parent, err);
    if (!only_rewrites)
        return sn_fail(err, SN_UNSUPPORTED,
                       "%s; `sinter rollback --snapshot %" PRId64
                       "` brings them back but drops the later commits",
                       removes_rows
                           ? "it removed rows, and later commits could not update or delete those"
                           : "it replaced delete files, which cannot return under later commits",
                       parent->id);
    SN_TRY(sn_restore(&self->session, self->branch, self->run_id, &self->own, err));
    sn_json_set_text(self->op->receipt, "method", "copy");
    return SN_OK;
}

static sn_status spare_files(undo *self, sn_error *err)
{
    sn_receipt *receipt = self->op->receipt;
    const char *operation = sn_json_string(self->run, "operation", "");
    int64_t file_count, size_bytes, deleted = sn_json_int(self->run, "deleted_files", 0);
    SN_TRY(sn_condemned_pardon(self->op->state, self->run_id, self->op->dry_run, &file_count,
                               &size_bytes, err));
    sn_json_set_int(receipt, "spared_files", file_count);
    sn_json_set_int(receipt, "spared_bytes", size_bytes);
    if (file_count > 0) {
        sn_receipt_mark_work(receipt);
        sn_receipt_warn(receipt,
                        "no snapshot refers to the spared files, so remove-orphans will find them "
                        "once their grace is over; expired snapshots stay expired");
        if (deleted > 0)
            sn_receipt_warn(receipt, "the %" PRId64 " files that it deleted are gone", deleted);
    } else if (deleted > 0) {
        return sn_fail(err, SN_UNSUPPORTED,
                       "the files that it deleted are gone; --grace leaves time to spare them");
    } else if (sn_json_int(self->run, "condemned_files", 0) > 0) {
        sn_receipt_set_reason(receipt, "none of its files is waiting: they have been spared, "
                                       "deleted, or condemned again by a later run");
    } else if (sn_receipt_has_work(self->run)) {
        return sn_fail(err, SN_UNSUPPORTED, "this %s made no snapshot and condemned no file",
                       operation);
    } else {
        sn_receipt_set_reason(receipt, "the run changed nothing");
    }
    return SN_OK;
}

/* For a killed run, whose receipt names no branch. `history` is main's, which is preferred. */
static sn_status find_branch(undo *self, const sn_snapshot *made, sn_error *err)
{
    const sn_metadata *metadata = self->session.start->metadata;
    for (size_t i = 0; i < metadata->ref_count && !is_in_history(self, made->id); i++) {
        if (metadata->refs[i].is_tag)
            continue;
        self->branch = metadata->refs[i].name;
        self->history.count = 0;
        SN_TRY(sn_branch_history(metadata, self->branch, &self->history, err));
    }
    return SN_OK;
}

static sn_status reverse(undo *self, sn_error *err)
{
    const sn_metadata *metadata = self->session.start->metadata;
    if (sn_str_equal(sn_json_string(self->run, "status", NULL), "running"))
        return sn_fail(err, SN_UNSUPPORTED, "it is still running");
    const json_t *ids = json_object_get(self->run, "snapshot_ids");
    const sn_snapshot *any = NULL;
    for (size_t i = 0; i < json_array_size(ids); i++)
        SN_TRY(need_snapshot(self, json_integer_value(json_array_get(ids, i)), "which it made",
                             &any, err));
    /* The receipt of a run that was killed does not have its snapshots. */
    for (size_t i = 0; i < metadata->snapshot_count && !any; i++)
        if (is_by_run(self, &metadata->snapshots[i]))
            any = &metadata->snapshots[i];
    if (!any && !json_object_get(self->run, "to_snapshot_id"))
        return spare_files(self, err);

    SN_TRY(sn_branch_history(metadata, self->branch, &self->history, err));
    if (any && !self->branch && json_array_size(ids) == 0)
        SN_TRY(find_branch(self, any, err));
    if (self->branch)
        sn_json_set_text(self->op->receipt, "branch", self->branch);
    return any ? reverse_commits(self, any, err) : reverse_move(self, err);
}

sn_status sn_undo(const sn_op *op, const char *run_id, int64_t commit_timeout_ms, sn_error *err)
{
    undo self = {.op = op, .run_id = run_id};
    SN_TRY(sn_undo_find_run(op->state, op->catalog, run_id, &self.run, err));
    self.branch = sn_json_string(self.run, "branch", NULL);
    sn_json_set_text(op->receipt, "undone_run", run_id);
    sn_status status = sn_session_open(&self.session, op, commit_timeout_ms, err);
    if (status == SN_OK)
        status = reverse(&self, err);
    SN_VEC_CLEAR(&self.own);
    SN_VEC_CLEAR(&self.history);
    sn_session_close(&self.session);
    json_decref(self.run);
    if (status == SN_COMMIT_UNKNOWN)
        return status;
    return sn_context(err, status == SN_INVALID ? SN_UNSUPPORTED : status, "cannot undo run %s",
                      run_id);
}
