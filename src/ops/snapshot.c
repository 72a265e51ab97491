/*
 * S1. A snapshot keeps its id across attempts, so finding the id in the table proves the commit.
 * S2. What the last attempt wrote is abandoned only if that attempt certainly failed.
 * S3. A path that is live already is never added.
 */
#include "ops/snapshot.h"

#include "base/random.h"
#include "iceberg/location.h"
#include "iceberg/update.h"
#include "ops/stats_carry.h"
#include "ops/summary.h"

#include <inttypes.h>

typedef struct producer {
    sn_branch *branch;
    sn_snapshot_editor editor;
    void *context;
    int64_t snapshot_id;
    sn_uuid name;
    int attempt_count;
    sn_manifest_set *manifests;
    char *list_path;       /* The last attempt's, if it got that far. */
    char *statistics_path; /* Likewise, if it carried sketches over. */
    bool omits_statistics;
    sn_totals after;
} producer;

sn_status sn_branch_open(sn_branch *branch, sn_session *session, const char *name, sn_error *err)
{
    *branch = (sn_branch){
        .session = session,
        .name = name ? name : SN_MAIN_BRANCH,
        .cache = sn_live_cache_new(session->op->env),
    };
    return sn_branch_follow(branch, err);
}

sn_status sn_branch_head(const sn_metadata *metadata, const char *name, const sn_snapshot **out,
                         sn_error *err)
{
    const sn_ref *ref = sn_metadata_ref(metadata, name);
    if (ref && ref->is_tag)
        return sn_fail(err, SN_INVALID, "\"%s\" is a tag, and only a branch can be changed", name);
    if (!ref && strcmp(name, SN_MAIN_BRANCH) != 0)
        return sn_fail(err, SN_INVALID, "the table has no branch \"%s\"", name);
    *out = ref ? sn_metadata_snapshot(metadata, ref->snapshot_id) : NULL;
    return SN_OK;
}

sn_status sn_branch_follow(sn_branch *branch, sn_error *err)
{
    const sn_table *table = branch->session->table;
    const sn_snapshot *head;
    SN_TRY(sn_branch_head(table->metadata, branch->name, &head, err));
    int64_t head_id = head ? head->id : SN_NO_SNAPSHOT;
    if (!branch->files || branch->files->snapshot_id != head_id) {
        sn_live_files *files;
        SN_TRY(
            sn_live_files_load(branch->cache, table->metadata, table->storage, head, &files, err));
        sn_live_files_free(branch->files);
        branch->files = files;
        branch->totals = sn_totals_of(files);
    }
    return SN_OK;
}

const sn_live_partition *sn_branch_partition(sn_branch *branch, const sn_data_file *file)
{
    const sn_partition_spec *spec =
        sn_metadata_spec(branch->session->table->metadata, file->spec_id);
    SN_ASSERT(spec && spec->field_count == file->partition_count);
    return sn_live_cache_partition(branch->cache, spec, file->partition);
}

void sn_branch_close(sn_branch *branch)
{
    sn_live_files_free(branch->files);
    sn_live_cache_free(branch->cache);
    *branch = (sn_branch){0};
}

static sn_status check_added(const sn_branch *branch, const sn_snapshot_edit *edit, sn_error *err)
{
    for (size_t i = 0; i < edit->added.count; i++) {
        const sn_data_file *file = edit->added.items[i].file;
        if (sn_live_files_find(branch->files, file->path, file->content_offset, NULL))
            return sn_fail(err, SN_CONFLICT, "%s is in the table already", file->path);
        if (!sn_metadata_spec(branch->session->table->metadata, file->spec_id))
            return sn_fail(err, SN_CONFLICT, "partition spec %d has been removed", file->spec_id);
    }
    return SN_OK;
}

/*
 * A snapshot from the future blocks Java's writers until their clocks catch up. The table cannot
 * show that our clock is fast, but the time that the store gave a file just written can.
 */
static sn_status check_clock(sn_branch *branch, const char *path, int64_t now_ms, sn_error *err)
{
    sn_storage *storage = branch->session->table->storage;
    sn_file_info info;
    if (branch->clock_checked)
        return SN_OK;
    SN_TRY(storage->ops->stat(storage, path, &info, err));
    if (info.modified_ms && now_ms - info.modified_ms > SN_MAX_CLOCK_SKEW_MS)
        return sn_fail(err, SN_UNSUPPORTED,
                       "this machine's clock is %s ahead of the storage's, and a commit from the "
                       "future would block other writers; correct the clock",
                       sn_format_duration(now_ms - info.modified_ms).text);
    branch->clock_checked = true;
    return SN_OK;
}

static void abandon_attempt(producer *self)
{
    if (self->list_path)
        sn_session_abandon(self->branch->session, self->list_path);
    if (self->statistics_path)
        sn_session_abandon(self->branch->session, self->statistics_path);
    free(self->list_path);
    free(self->statistics_path);
    self->list_path = self->statistics_path = NULL;
}

static void describe_change(const producer *self, const sn_metadata *metadata,
                            const sn_snapshot *snapshot, sn_change *change)
{
    sn_change_require_ref(change, metadata, self->branch->name);
    sn_json_set_int(sn_change_require(change, "assert-current-schema-id"), "current-schema-id",
                    metadata->schema->id);
    sn_json_set_int(sn_change_require(change, "assert-default-spec-id"), "default-spec-id",
                    metadata->spec->id);
    json_object_set_new(sn_change_update(change, "add-snapshot"), "snapshot",
                        sn_snapshot_to_json(snapshot, metadata->format_version));
    sn_change_move_branch(change, metadata, self->branch->name, snapshot->id);
}

static sn_status write_snapshot(producer *self, const sn_table *table, const sn_snapshot_edit *edit,
                                sn_change *change, sn_error *err)
{
    const sn_metadata *metadata = table->metadata;
    const sn_env *env = self->branch->session->op->env;
    sn_manifest_list list;
    sn_manifest_counts counts;
    SN_TRY(check_added(self->branch, edit, err));
    SN_TRY(sn_manifest_set_build(self->manifests, edit, &list, &counts, err));
    SN_TRY(sn_summary_fill(self->branch, edit, &list, &counts, &self->after, err));

    char *name = sn_strf("snap-%" PRId64 "-%d-%s.avro", self->snapshot_id, ++self->attempt_count,
                         self->name.text);
    self->list_path = sn_location_metadata_file(metadata->location, metadata->properties, name);
    free(name);
    sn_snapshot snapshot = {
        .id = self->snapshot_id,
        .parent_id = self->branch->files->snapshot_id,
        .sequence_number = metadata->format_version > 1 ? metadata->last_sequence_number + 1 : 0,
        .manifest_list = self->list_path,
        .operation = edit->operation,
        .summary = edit->summary,
        .schema_id = sn_some(metadata->schema->id),
    };
    int64_t now_ms = sn_clock_now_ms(env->clock);
    if (sn_metadata_commit_time(metadata, now_ms, &snapshot.timestamp_ms, err) != SN_OK)
        return SN_UNSUPPORTED; /* The clock is to blame, not the user's options. */
    SN_TRY(sn_manifest_list_write(metadata, &snapshot, &list, table->storage, env->budget, err));
    SN_TRY(check_clock(self->branch, self->list_path, now_ms, err));
    describe_change(self, metadata, &snapshot, change);
    if ((edit->keeps_rows || strcmp(edit->operation, "replace") == 0) && !self->omits_statistics)
        self->statistics_path = sn_stats_carry(self->branch->session, &snapshot, change);
    return SN_OK;
}

static sn_status build_snapshot(void *context, const sn_table *table, sn_change *change,
                                sn_error *err)
{
    producer *self = context;
    abandon_attempt(self);
    SN_TRY(sn_branch_follow(self->branch, err));

    sn_snapshot_edit edit = {.snapshot_id = self->snapshot_id, .summary = json_object()};
    sn_status status = self->editor(self->context, self->branch, &edit, err);
    if (status == SN_OK && (edit.removed.count || edit.added.count || edit.old_manifests.count))
        status = write_snapshot(self, table, &edit, change, err);

    SN_VEC_CLEAR(&edit.removed);
    SN_VEC_CLEAR(&edit.added);
    SN_VEC_CLEAR(&edit.old_manifests);
    SN_VEC_CLEAR(&edit.new_manifests);
    json_decref(edit.summary);
    return status;
}

static bool snapshot_landed(void *context, const sn_table *table)
{
    const producer *self = context;
    return sn_metadata_snapshot(table->metadata, self->snapshot_id) != NULL;
}

/* A catalog may allow snapshots but not statistics, and the rewrite matters more. */
static sn_status commit_snapshot(producer *self, bool *committed, sn_error *err)
{
    sn_session *session = self->branch->session;
    sn_change_source source = {build_snapshot, snapshot_landed, self};
    sn_status status = sn_commit(session, &source, committed, err);
    if (!self->statistics_path || (status != SN_DENIED && status != SN_UNSUPPORTED))
        return status;
    sn_receipt_warn(session->op->receipt, "the statistics were not carried over: %s", err->message);
    self->omits_statistics = true;
    return sn_commit(session, &source, committed, err);
}

sn_status sn_snapshot_commit(sn_branch *branch, sn_snapshot_editor editor, void *context,
                             bool *committed, sn_error *err)
{
    producer self = {
        .branch = branch,
        .editor = editor,
        .context = context,
        .snapshot_id = sn_metadata_new_snapshot_id(branch->session->table->metadata),
        .name = sn_uuid_random(),
    };
    self.manifests = sn_manifest_set_new(branch, self.name.text);
    sn_status status = commit_snapshot(&self, committed, err);

    sn_receipt *receipt = branch->session->op->receipt;
    if (*committed && self.statistics_path)
        json_object_set_new(receipt, "carried_statistics", json_true());
    if (*committed) {
        branch->totals = self.after;
        sn_receipt_add_snapshot(receipt, self.snapshot_id);
    } else if (status == SN_COMMIT_UNKNOWN) {
        sn_json_set_int(receipt, "unconfirmed_snapshot_id", self.snapshot_id);
    } else {
        abandon_attempt(&self); /* S2 */
    }
    sn_manifest_set_free(self.manifests, *committed || status == SN_COMMIT_UNKNOWN);
    free(self.list_path);
    free(self.statistics_path);
    return status;
}
