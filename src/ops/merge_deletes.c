/*
 * M1. A data file's new deletes hold exactly the rows that its old ones deleted.
 * M2. Merged deletes keep the highest sequence number of those that they replace.
 * M3. Converted deletes are committed as a "delete", with the commit's own sequence number. Java's
 *     compaction looks for new position deletes only there. If it missed them it would replace the
 *     data files and, the equality deletes being gone, bring the rows back.
 * M4. An equality delete goes in the very commit that converts it for the last file that needs it.
 *     Conversions by earlier commits are not counted on, as they may have been rolled back.
 * M5. A data file has at most one deletion vector, so ours takes in any that has come since.
 */
#include "ops/merge_deletes.h"

#include "iceberg/write_properties.h"
#include "ops/job.h"
#include "rewrite/deletes.h"
#include "rewrite/position_deletes.h"

#include <strings.h>

#define SMALL_FILE_RATIO 0.75

/* The reason of a group whose position deletes are fine as they are. */
static const char only_equality[] = "equality deletes";

/* How many data files a position delete file of format v2 is for. */
typedef enum granularity {
    GRANULARITY_UNSET, /* One each if that makes for fewer delete files, else a whole partition. */
    GRANULARITY_FILE,
    GRANULARITY_PARTITION,
} granularity;

typedef struct merge_settings {
    bool convert_equality;
    granularity granularity;
    int64_t small_bytes;
} merge_settings;

/* Arrays have an item for each of the group's data files. */
typedef struct group_state {
    size_t count;
    sn_roaring *rows;  /* All that is deleted. */
    bool *has_matches; /* Whether equality deletes remove any row of it. */
    bool *is_replaced; /* Whether it gets new position deletes in place of its old ones. */
    int64_t converted_rows;
    bool converts;
    bool file_scoped;
} group_state;

static bool is_shared(const sn_live_file *delete)
{
    return !delete->delete->target;
}

static sn_status read_settings(merge_settings *self, const sn_metadata *metadata, sn_error *err)
{
    const char *name = sn_json_string(metadata->properties, "write.delete.granularity", NULL);
    if (name && strcasecmp(name, "file") != 0 && strcasecmp(name, "partition") != 0)
        return sn_fail(err, SN_INVALID,
                       "write.delete.granularity must be \"file\" or \"partition\", not \"%s\"",
                       name);
    if (name)
        self->granularity =
            strcasecmp(name, "file") == 0 ? GRANULARITY_FILE : GRANULARITY_PARTITION;

    sn_write_properties properties;
    SN_TRY(sn_write_properties_parse(metadata->properties, SN_CONTENT_POSITION_DELETES, &properties,
                                     err));
    self->small_bytes = (int64_t)((double)properties.target_file_size_bytes * SMALL_FILE_RATIO);
    return SN_OK;
}

/* Why the position deletes of a partition should be rewritten, or NULL. */
static const char *judge(sn_job *job, const sn_live_file_list *data,
                         const sn_live_file_list *deletes)
{
    const merge_settings *self = job->context;
    int64_t live_rows = 0, stored_rows = 0, small_count = 0;
    bool overlap = false, has_files = false, has_shared = false;
    for (size_t i = 0; i < data->count; i++) {
        sn_position_load load = sn_delete_index_position_load(job->head.index, data->items[i]);
        overlap |= load.file_count > 1;
        live_rows += load.row_count;
    }
    for (size_t i = 0; i < deletes->count; i++) {
        const sn_live_file *file = deletes->items[i];
        stored_rows += file->record_count;
        has_files |= !sn_live_file_is_vector(file);
        has_shared |= is_shared(file);
        small_count += file->size_bytes < self->small_bytes &&
                       (is_shared(file) || self->granularity == GRANULARITY_PARTITION);
    }
    if (job->head.session.table->metadata->format_version >= 3)
        return has_files ? "position delete files on format v3" : NULL;
    if (overlap || small_count > 1)
        return "several delete files";
    if (stored_rows > live_rows)
        return "deletes of files that are gone";
    return has_shared && self->granularity == GRANULARITY_FILE ? "shared delete files" : NULL;
}

static void plan_partition(sn_job *job, const sn_live_file_list *files)
{
    const merge_settings *self = job->context;
    sn_delete_index *index = job->head.index;
    sn_group group = {0};
    sn_live_file_list found = {0};
    bool has_equality = false;
    for (size_t i = 0; i < files->count; i++) {
        found.count = 0;
        if (self->convert_equality)
            sn_delete_index_find(index, &files->items[i], 1, SN_DELETES_BY_EQUALITY, 1, &found);
        has_equality |= found.count > 0;
        group.size_bytes += found.count ? files->items[i]->size_bytes : 0;
        if (found.count || sn_delete_index_position_load(index, files->items[i]).file_count)
            SN_VEC_PUSH(&group.files, files->items[i]);
    }
    found.count = 0;
    sn_delete_index_find(index, files->items, files->count, SN_DELETES_BY_POSITION, SIZE_MAX,
                         &found);
    for (size_t i = 0; i < found.count; i++)
        group.size_bytes += sn_live_file_content_bytes(found.items[i]);

    group.reason = judge(job, &group.files, &found);
    if (!group.reason && has_equality)
        group.reason = only_equality;
    if (group.reason && sn_job_admit(job, files))
        sn_job_add(job, group);
    else
        SN_VEC_CLEAR(&group.files);
    SN_VEC_CLEAR(&found);
}

static void plan(sn_job *job)
{
    const merge_settings *self = job->context;
    const sn_live_file_list *deletes = &job->head.files->deletes;
    for (size_t i = 0; self->convert_equality && i < deletes->count; i++) {
        if (deletes->items[i]->content == SN_CONTENT_EQUALITY_DELETES &&
            deletes->items[i]->partition->unpartitioned) {
            job->commit_size_bytes = INT64_MAX; /* M4: it may span every group. */
            job->max_batch_files = SIZE_MAX;
        }
    }
    sn_partition_files partitions = {0};
    if (deletes->count)
        sn_head_list_partitions(&job->head, &partitions);
    for (size_t i = 0; i < partitions.count; i++)
        plan_partition(job, &partitions.items[i]);
    sn_partition_files_clear(&partitions);
}

static void release_group(sn_group *group)
{
    group_state *state = group->state;
    if (!state)
        return;
    sn_row_sets_free(state->rows, state->count);
    free(state->has_matches);
    free(state->is_replaced);
    free(state);
    group->state = NULL;
}

static sn_status resolve(const sn_job *job, const sn_file_view *view, sn_delete_kinds kind,
                         const sn_env *env, size_t memory_bytes, sn_roaring *out, sn_error *err)
{
    const sn_table *table = job->head.session.table;
    sn_task_draft draft;
    sn_task_draft_init(&draft, table->metadata, env->budget);
    for (size_t i = 0; i < view->data.count; i++) {
        if (kind == SN_DELETES_BY_POSITION)
            sn_task_draft_add_viewed(&draft, view, i, NULL);
        else
            sn_task_draft_add_input(&draft, view->data.items[i], NULL, NULL, 0);
    }
    if (kind == SN_DELETES_BY_EQUALITY)
        sn_task_draft_add_equality(&draft, &view->equality);
    sn_status status = sn_deletes_resolve(env, table->storage, &draft.task, memory_bytes, out, err);
    sn_task_draft_clear(&draft);
    return status;
}

/* Marks the files that gain rows as replaced. */
static sn_status add_equality_matches(const sn_job *job, const sn_group *group, const sn_env *env,
                                      size_t memory_bytes, sn_error *err)
{
    group_state *state = group->state;
    sn_roaring *matches = sn_row_sets_new(state->count, env->budget);
    sn_status status =
        resolve(job, &group->base, SN_DELETES_BY_EQUALITY, env, memory_bytes, matches, err);
    for (size_t i = 0; i < state->count && status == SN_OK; i++) {
        uint64_t before = sn_roaring_cardinality(&state->rows[i]);
        status = sn_roaring_union(&state->rows[i], &matches[i], err);
        uint64_t gained = sn_roaring_cardinality(&state->rows[i]) - before;
        state->has_matches[i] = sn_roaring_cardinality(&matches[i]) > 0;
        state->is_replaced[i] = gained > 0;
        state->converted_rows += (int64_t)gained;
    }
    sn_row_sets_free(matches, state->count);
    return status;
}

/* A delete file that is one data file's only one, and only its, is as cheap as it can be. */
static void choose_replacements(const sn_job *job, const sn_group *group)
{
    const merge_settings *self = job->context;
    const sn_file_view *view = &group->base;
    group_state *state = group->state;
    bool wants_vectors = job->head.session.table->metadata->format_version >= 3;
    sn_map old_files = {0};
    size_t new_count = 0;
    for (size_t i = 0; i < state->count; i++) {
        size_t count = view->starts[i + 1] - view->starts[i];
        const sn_live_file *first = count ? view->position.items[view->starts[i]] : NULL;
        if (first && wants_vectors)
            state->is_replaced[i] |= !sn_live_file_is_vector(first);
        else if (first)
            state->is_replaced[i] |=
                count > 1 || is_shared(first) || self->granularity == GRANULARITY_PARTITION;
        new_count += state->is_replaced[i];
        for (size_t j = 0; state->is_replaced[i] && j < count; j++)
            sn_map_put_address(&old_files, view->position.items[view->starts[i] + j], NULL);
    }
    size_t old_count = old_files.count + (state->converts ? view->equality.count : 0);
    state->file_scoped = self->granularity == GRANULARITY_UNSET
                             ? new_count < old_count
                             : self->granularity == GRANULARITY_FILE;
    sn_map_clear(&old_files);
}

/* `late` may be NULL. */
static sn_status write_deletes(const sn_job *job, sn_group *group, const sn_env *env,
                               const sn_roaring *late, sn_error *err)
{
    const sn_table *table = job->head.session.table;
    const group_state *state = group->state;
    sn_data_file *targets = sn_calloc(state->count, sizeof *targets);
    sn_deleted_rows *rows = sn_calloc(state->count, sizeof *rows);
    sn_roaring *unions = sn_row_sets_new(state->count, env->budget);
    sn_task_draft draft;
    sn_task_draft_init(&draft, table->metadata, env->budget);

    sn_status status;
    size_t count = 0;
    for (size_t i = 0; i < state->count; i++) {
        if (!state->is_replaced[i])
            continue;
        targets[i] = sn_live_file_describe(group->base.data.items[i]);
        rows[count] = (sn_deleted_rows){&targets[i], &state->rows[i]};
        if (late && sn_roaring_cardinality(&late[i])) {
            SN_CHECK(sn_roaring_union(&unions[i], &state->rows[i], err));
            SN_CHECK(sn_roaring_union(&unions[i], &late[i], err));
            rows[count].positions = &unions[i];
        }
        count++;
    }
    status = sn_position_deletes_write(env, table->storage, &draft.task, rows, count,
                                       state->file_scoped, &group->deletes, err);
done:
    sn_task_draft_clear(&draft);
    sn_row_sets_free(unions, state->count);
    free(rows);
    free(targets);
    return status;
}

static sn_status run_group(const sn_job *job, sn_group *group, const sn_env *env,
                           size_t memory_bytes, sn_error *err)
{
    const merge_settings *self = job->context;
    group_state *state = group->state = SN_NEW(group_state);
    state->count = group->base.data.count;
    state->rows = sn_row_sets_new(state->count, env->budget);
    state->has_matches = sn_calloc(state->count, sizeof(bool));
    state->is_replaced = sn_calloc(state->count, sizeof(bool));
    state->converts = self->convert_equality && group->base.equality.count > 0;

    SN_TRY(resolve(job, &group->base, SN_DELETES_BY_POSITION, env, memory_bytes, state->rows, err));
    if (state->converts)
        SN_TRY(add_equality_matches(job, group, env, memory_bytes, err));
    /* Equality deletes that another partition still needs must not cause a rewrite on every run. */
    if (state->converted_rows > 0 || group->reason != only_equality)
        choose_replacements(job, group);
    for (size_t i = 0; i < state->count; i++)
        group->dropped[i] = state->is_replaced[i] ? &state->rows[i] : NULL;
    SN_TRY(write_deletes(job, group, env, NULL, err));
    sn_progress(env, group->size_bytes, 0);
    return SN_OK;
}

static sn_status rebase_group(sn_job *job, sn_group *group, bool moved, sn_error *err)
{
    const group_state *state = group->state;
    /* Such a file counts on its old position deletes to stand in for the equality deletes. */
    for (size_t i = 0; i < state->count; i++)
        if (group->drift.changed[i] && state->has_matches[i] && !state->is_replaced[i])
            return sn_fail(err, SN_CONFLICT, "another writer changed the deletes of %s",
                           group->base.data.items[i]->path);
    if (!moved || job->head.session.table->metadata->format_version < 3)
        return SN_OK;
    sn_job_drop_deletes(job, group);
    return write_deletes(job, group, job->op->env, group->drift.late, err); /* M5 */
}

static void edit_group(sn_job *job, const sn_group *group, sn_job_edit *edit)
{
    const group_state *state = group->state;
    bool wants_vectors = job->head.session.table->metadata->format_version >= 3;
    const sn_file_view *merged = wants_vectors ? &group->drift.view : &group->base;
    edit->keeps_later_deletes = !wants_vectors;

    int64_t sequence_number = 0;
    for (size_t i = 0; i < state->count; i++) {
        const sn_live_file *file = group->drift.view.data.items[i];
        if (state->converts)
            sn_file_set_add(&edit->free_of_equality, file);
        if (!state->is_replaced[i])
            continue;
        sn_file_set_add(&edit->free_of_position, file);
        sequence_number = SN_MAX(sequence_number, file->sequence_number);
        for (size_t j = merged->starts[i]; j < merged->starts[i + 1]; j++) /* M2 */
            sequence_number = SN_MAX(sequence_number, merged->position.items[j]->sequence_number);
    }
    if (state->converts) { /* M3 */
        sequence_number = SN_SEQUENCE_INHERIT;
        edit->snapshot->operation = "delete";
        edit->snapshot->keeps_rows = true;
    }
    for (size_t i = 0; i < group->deletes.outputs.count; i++)
        SN_VEC_PUSH(&edit->snapshot->added,
                    (sn_added_file){&group->deletes.outputs.items[i], sequence_number});
}

static void account_group(sn_job *job, const sn_group *group)
{
    const group_state *state = group->state;
    if (state)
        sn_json_add_int(job->op->receipt, "converted_deletes", state->converted_rows);
}

sn_status sn_merge_deletes(const sn_op *op, const sn_merge_deletes_options *options, sn_error *err)
{
    const sn_job_kind kind = {
        .applies_equality = options->convert_equality,
        .run = run_group,
        .rebase = rebase_group,
        .edit = edit_group,
        .account = account_group,
        .release = release_group,
    };
    merge_settings self = {.convert_equality = options->convert_equality};
    const char *idle_reason = NULL;
    sn_job job;
    sn_status status;
    SN_CHECK(sn_job_open(&job, op, &options->scope, &kind, &self, err));
    SN_CHECK(read_settings(&self, job.head.session.table->metadata, err));
    if (!op->dry_run)
        sn_json_set_int(op->receipt, "converted_deletes", 0);
    plan(&job);
    SN_CHECK(sn_job_run(&job, err));
    if (job.head.files->deletes.count == 0)
        idle_reason = "there are no delete files";
    else if (options->convert_equality)
        idle_reason = "no delete file can be merged, converted or dropped";
    else
        idle_reason =
            "no delete file can be merged or dropped; equality deletes are only converted "
            "with --convert-equality";

done:
    sn_job_close(&job, idle_reason);
    return status;
}
