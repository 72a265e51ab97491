/*
 * A snapshot that calls itself an append is not taken at its word: the files before and after each
 * run of appends are compared. That a "replace" changes no row cannot be checked so cheaply.
 */
#include "ops/stats_history.h"

/* Each run costs a pass over the table's list of files. */
#define MAX_APPEND_RUNS 64

typedef struct append_run {
    const sn_snapshot *before;
    const sn_snapshot *last;
} append_run;

typedef struct history {
    append_run runs[MAX_APPEND_RUNS]; /* The newest first. */
    size_t run_count;
} history;

static const sn_statistics_file *walk_back(const sn_metadata *metadata, const sn_snapshot *at,
                                           history *out)
{
    sn_map bases = {0};
    for (size_t i = 0; i < metadata->statistics_count; i++) {
        const sn_statistics_file *entry = &metadata->statistics[i];
        if (sn_statistics_has_own_sketch(entry))
            sn_map_put_address(&bases, sn_metadata_snapshot(metadata, entry->snapshot_id), NULL)
                ->number = (int64_t)i;
    }
    const sn_map_entry *found = NULL;
    /* The limit ends a cycle of parents. */
    for (size_t steps = 0; !found && steps < metadata->snapshot_count; steps++) {
        const sn_snapshot *parent = sn_metadata_snapshot(metadata, at->parent_id);
        bool appends = sn_str_equal(at->operation, "append");
        if (!parent || (!appends && !sn_str_equal(at->operation, "replace")))
            break;
        if (appends && out->run_count && out->runs[out->run_count - 1].before == at)
            out->runs[out->run_count - 1].before = parent;
        else if (appends && out->run_count == MAX_APPEND_RUNS)
            break;
        else if (appends)
            out->runs[out->run_count++] = (append_run){parent, at};
        at = parent;
        found = sn_map_find_address(&bases, at);
    }
    const sn_statistics_file *base = found ? &metadata->statistics[found->number] : NULL;
    sn_map_clear(&bases);
    return base;
}

static bool has_all(const sn_live_files *files, const sn_live_file_list *wanted)
{
    for (size_t i = 0; i < wanted->count; i++)
        if (!sn_live_files_same(files, wanted->items[i]))
            return false;
    return true;
}

/* False unless `after` only adds data files, which are too new for any delete. */
static bool add_difference(sn_stats_increment *increment, const sn_live_files *before,
                           const sn_live_files *after, int64_t *spare_bytes)
{
    if (after->deletes.count != before->deletes.count || !has_all(after, &before->deletes) ||
        !has_all(after, &before->data))
        return false;
    for (size_t i = 0; i < after->data.count; i++) {
        const sn_live_file *file = after->data.items[i];
        if (sn_live_files_same(before, file))
            continue;
        if ((after->deletes.count && file->sequence_number <= before->sequence_number) ||
            file->format != SN_FORMAT_PARQUET || file->encrypted || file->size_bytes > *spare_bytes)
            return false;
        *spare_bytes -= file->size_bytes;
        sn_data_file described = sn_live_file_describe(file);
        SN_VEC_PUSH(&increment->appended,
                    (sn_profile_input){.file = sn_data_file_copy(&increment->arena, &described)});
    }
    return true;
}

/* Frees the old files last, so that the manifests that they share are not read again. */
static sn_status reload(sn_branch *branch, const sn_snapshot *snapshot, sn_live_files **files,
                        sn_error *err)
{
    const sn_table *table = branch->session->table;
    sn_live_files *loaded;
    SN_TRY(
        sn_live_files_load(branch->cache, table->metadata, table->storage, snapshot, &loaded, err));
    sn_live_files_free(*files);
    *files = loaded;
    return SN_OK;
}

sn_status sn_stats_increment_find(sn_stats_increment *increment, sn_branch *branch, sn_error *err)
{
    const sn_metadata *metadata = branch->session->table->metadata;
    history past = {0};
    const sn_statistics_file *base =
        walk_back(metadata, sn_metadata_snapshot(metadata, branch->files->snapshot_id), &past);

    sn_status status = SN_OK;
    sn_live_files *before = NULL, *after = NULL;
    int64_t spare_bytes = branch->totals.data_bytes;
    for (size_t i = 0; base && i < past.run_count; i++) {
        SN_CHECK(reload(branch, past.runs[i].last, &after, err));
        SN_CHECK(reload(branch, past.runs[i].before, &before, err));
        if (!add_difference(increment, before, after, &spare_bytes))
            base = NULL;
        SN_CHECK(sn_arena_check(&increment->arena, increment->appended.count,
                                sizeof(sn_profile_input), err));
    }
    increment->base = base;
done:
    sn_live_files_free(before);
    sn_live_files_free(after);
    if (!increment->base)
        sn_stats_increment_clear(increment);
    return status;
}

void sn_stats_increment_clear(sn_stats_increment *increment)
{
    SN_VEC_CLEAR(&increment->appended);
    sn_arena_clear(&increment->arena);
}
