/*
 * An old file, less the rows deleted when it was replaced, holds what the run wrote for it. Putting
 * it back under its own sequence number is therefore right as long as:
 *
 * P1. Each file that the run added is still live, or was replaced by the run itself.
 * P2. The same positions are deleted from it as when it was added. Nothing records which old row a
 *     new one came from, so a later position delete cannot be carried back.
 * P3. Each equality delete that has reached it is still live.
 * P4. Each equality delete committed since reaches old and new files alike: it is newer than both,
 *     and no row has changed its partition.
 * P5. Its rows have ids only if the old ones had.
 */
#include "ops/restore_plan.h"

#include "ops/task_draft.h"
#include "rewrite/deletes.h"

#include <inttypes.h>

static const sn_env *env_of(const sn_restore_plan *plan)
{
    return plan->branch->session->op->env;
}

static sn_status load(const sn_restore_plan *plan, const sn_snapshot *snapshot,
                      sn_indexed_files *out, sn_error *err)
{
    const sn_table *table = plan->branch->session->table;
    SN_TRY(sn_live_files_load(plan->branch->cache, table->metadata, table->storage, snapshot,
                              &out->files, err));
    out->index = sn_delete_index_new(out->files, NULL, env_of(plan)->budget);
    return SN_OK;
}

static int compare_by_partition(const void *a, const void *b)
{
    const sn_live_file *left = *(const sn_live_file *const *)a;
    const sn_live_file *right = *(const sn_live_file *const *)b;
    if (left->partition != right->partition)
        return sn_live_partition_compare(left->partition, right->partition);
    return strcmp(left->path, right->path);
}

/* The data files of `files` that are neither in `others` nor named in `ignored`. */
static void list_missing(const sn_live_files *files, const sn_live_files *others,
                         const sn_map *ignored, sn_live_file_list *out)
{
    for (size_t i = 0; i < files->data.count; i++) {
        const sn_live_file *file = files->data.items[i];
        if (!sn_live_files_same(others, file) && !sn_map_find(ignored, sn_slice_str(file->path)))
            SN_VEC_PUSH(out, file);
    }
    sn_sort((void *)out->items, out->count, sizeof(sn_live_file *), compare_by_partition);
}

static sn_status load_step(sn_restore_plan *plan, const sn_snapshot *snapshot, sn_map *added_paths,
                           sn_error *err)
{
    const sn_snapshot *parent =
        sn_metadata_snapshot(plan->branch->session->table->metadata, snapshot->parent_id);
    SN_VEC_PUSH(&plan->steps, (sn_restore_step){0});
    sn_restore_step *step = &plan->steps.items[plan->steps.count - 1];
    SN_TRY(load(plan, parent, &step->before, err));
    SN_TRY(load(plan, snapshot, &step->after, err));
    list_missing(step->before.files, step->after.files, added_paths, &step->old);
    list_missing(step->after.files, step->before.files, added_paths, &step->added);
    for (size_t i = 0; i < step->added.count; i++)
        sn_map_put(added_paths, sn_slice_str(step->added.items[i]->path), NULL);
    return SN_OK;
}

static bool mixes_specs(const sn_restore_plan *plan)
{
    const sn_live_file *first = NULL;
    for (size_t i = 0; i < plan->steps.count; i++) {
        const sn_live_file_list *lists[] = {&plan->steps.items[i].old, &plan->steps.items[i].added};
        for (size_t j = 0; j < SN_COUNT_OF(lists); j++) {
            for (size_t k = 0; k < lists[j]->count; k++) {
                first = first ? first : lists[j]->items[k];
                if (lists[j]->items[k]->partition->spec_id != first->partition->spec_id)
                    return true;
            }
        }
    }
    return false;
}

sn_status sn_restore_plan_load(sn_restore_plan *plan, sn_branch *branch,
                               const sn_snapshots *snapshots, sn_error *err)
{
    *plan = (sn_restore_plan){.branch = branch};
    sn_map added_paths = {.arena.budget = env_of(plan)->budget};
    sn_status status = SN_OK;
    for (size_t i = snapshots->count; i-- > 0 && status == SN_OK;)
        status = load_step(plan, snapshots->items[i], &added_paths, err);
    sn_map_clear(&added_paths);
    plan->mixes_specs = mixes_specs(plan);
    return status;
}

void sn_restore_plan_clear(sn_restore_plan *plan)
{
    for (size_t i = 0; i < plan->steps.count; i++) {
        sn_restore_step *step = &plan->steps.items[i];
        SN_VEC_CLEAR(&step->old);
        SN_VEC_CLEAR(&step->added);
        sn_delete_index_free(step->before.index);
        sn_delete_index_free(step->after.index);
        sn_live_files_free(step->before.files);
        sn_live_files_free(step->after.files);
    }
    SN_VEC_CLEAR(&plan->steps);
}

/* With equality deletes among `kinds`, the files must be of one partition. */
static sn_status resolve(const sn_restore_plan *plan, const sn_indexed_files *in,
                         const sn_live_file *const *data, size_t count, sn_delete_kinds kinds,
                         sn_roaring *deleted, sn_error *err)
{
    const sn_env *env = env_of(plan);
    const sn_table *table = plan->branch->session->table;
    sn_status status = SN_OK;
    sn_live_file_list deletes = {0};
    sn_task_draft draft;
    sn_task_draft_init(&draft, table->metadata, env->budget);
    for (size_t i = 0; i < count; i++) {
        const char *doubt = sn_delete_index_doubt(in->index, data[i]);
        if (doubt)
            SN_CHECK(sn_fail(err, SN_UNSUPPORTED, "readers may disagree about %s: %s",
                             data[i]->path, doubt));
        deletes.count = 0;
        sn_delete_index_find(in->index, &data[i], 1, SN_DELETES_BY_POSITION, SIZE_MAX, &deletes);
        sn_task_draft_add_input(&draft, data[i], NULL, deletes.items, deletes.count);
    }
    deletes.count = 0;
    if (kinds & SN_DELETES_BY_EQUALITY)
        sn_delete_index_find(in->index, data, count, SN_DELETES_BY_EQUALITY, SIZE_MAX, &deletes);
    sn_task_draft_add_equality(&draft, &deletes);
    if (draft.task.delete_count)
        status = sn_deletes_resolve(env, table->storage, &draft.task,
                                    sn_budget_available(env->budget) / 2, deleted, err);
done:
    sn_task_draft_clear(&draft);
    SN_VEC_CLEAR(&deletes);
    return status;
}

sn_status sn_restore_plan_deleted_rows(const sn_restore_plan *plan, const sn_restore_step *step,
                                       sn_roaring *deleted, sn_error *err)
{
    const sn_live_file *const *old = step->old.items;
    for (size_t begin = 0, end = 0; begin < step->old.count; begin = end) {
        while (end < step->old.count && old[end]->partition == old[begin]->partition)
            end++;
        SN_TRY(resolve(plan, &step->before, old + begin, end - begin, SN_DELETES_ALL,
                       deleted + begin, err));
    }
    return SN_OK;
}

/* P2, for the same files in two snapshots. */
static sn_status check_positions(const sn_restore_plan *plan, const sn_indexed_files *first,
                                 const sn_indexed_files *last, const sn_live_file_list *files,
                                 sn_error *err)
{
    sn_roaring *then = sn_row_sets_new(files->count, env_of(plan)->budget);
    sn_roaring *now = sn_row_sets_new(files->count, env_of(plan)->budget);
    sn_status status;
    SN_CHECK(resolve(plan, first, files->items, files->count, SN_DELETES_BY_POSITION, then, err));
    SN_CHECK(resolve(plan, last, files->items, files->count, SN_DELETES_BY_POSITION, now, err));
    for (size_t i = 0; i < files->count; i++) {
        uint64_t count = sn_roaring_cardinality(&now[i]);
        bool same_count = count == sn_roaring_cardinality(&then[i]);
        SN_CHECK(sn_roaring_union(&now[i], &then[i], err));
        if (!same_count || sn_roaring_cardinality(&now[i]) != count)
            SN_CHECK(sn_fail(err, SN_UNSUPPORTED,
                             "a later commit changed which positions are deleted from %s, and "
                             "those rows cannot be told apart in the old files",
                             files->items[i]->path));
    }
done:
    sn_row_sets_free(then, files->count);
    sn_row_sets_free(now, files->count);
    return status;
}

/* P3 and P4, for the deletes of `in` that reach `files`. Those that `known` has are not new. */
static sn_status check_equality(const sn_restore_plan *plan, const sn_restore_step *step,
                                const sn_indexed_files *in, const sn_live_file_list *files,
                                const sn_live_files *known, sn_error *err)
{
    sn_live_file_list deletes = {0};
    sn_delete_index_find(in->index, files->items, files->count, SN_DELETES_BY_EQUALITY, SIZE_MAX,
                         &deletes);
    sn_status status = SN_OK;
    for (size_t i = 0; i < deletes.count && status == SN_OK; i++) {
        const sn_live_file *file = deletes.items[i];
        const char *problem = NULL;
        if (!sn_live_files_same(plan->branch->files, file))
            problem = "applied to its files, and have been dropped since";
        else if (sn_live_files_same(known, file))
            continue;
        else if (file->sequence_number <= step->after.files->sequence_number)
            problem = "came later but carry an earlier sequence number";
        else if (plan->mixes_specs && !file->partition->unpartitioned)
            problem = "are for one partition, and the run rewrote files of several specs";
        if (problem)
            status =
                sn_fail(err, SN_UNSUPPORTED, "the equality deletes in %s %s", file->path, problem);
    }
    SN_VEC_CLEAR(&deletes);
    return status;
}

static bool has_old_rows_without_ids(const sn_restore_plan *plan)
{
    for (size_t i = 0; i < plan->steps.count; i++)
        for (size_t j = 0; j < plan->steps.items[i].old.count; j++)
            if (!plan->steps.items[i].old.items[j]->first_row_id.present)
                return true;
    return false;
}

/* Follows the files that step `index` added to where each was last seen. */
static sn_status check_added(const sn_restore_plan *plan, size_t index,
                             const sn_indexed_files *head, sn_live_file_list *replaced,
                             sn_error *err)
{
    const sn_restore_step *step = &plan->steps.items[index];
    sn_live_file_list ending = {0};
    bool *has_ended = sn_calloc(step->added.count, sizeof *has_ended);
    sn_status status;
    SN_CHECK(check_equality(plan, step, &step->after, &step->added, step->after.files, err));
    for (size_t later = index + 1; later <= plan->steps.count; later++) {
        const sn_restore_step *next = later < plan->steps.count ? &plan->steps.items[later] : NULL;
        const sn_indexed_files *last = next ? &next->before : head;
        ending.count = 0;
        for (size_t i = 0; i < step->added.count; i++) {
            if (has_ended[i])
                continue;
            const sn_live_file *file = sn_live_files_same(last->files, step->added.items[i]);
            if (!file)
                SN_CHECK(sn_fail(err, SN_UNSUPPORTED, "a later commit removed or rewrote %s",
                                 step->added.items[i]->path));
            has_ended[i] = !next || !sn_live_files_same(next->after.files, file);
            if (has_ended[i])
                SN_VEC_PUSH(&ending, file);
            if (!next)
                SN_VEC_PUSH(replaced, file);
        }
        SN_CHECK(check_positions(plan, &step->after, last, &ending, err));
        SN_CHECK(check_equality(plan, step, last, &ending, step->after.files, err));
    }
done:
    free(has_ended);
    SN_VEC_CLEAR(&ending);
    return status;
}

static sn_status check_old(const sn_restore_plan *plan, const sn_restore_step *step,
                           const sn_indexed_files *head, sn_error *err)
{
    for (size_t i = 0; i < step->old.count; i++)
        if (sn_live_files_find(head->files, step->old.items[i]->path, (sn_optional){0}, NULL))
            return sn_fail(err, SN_UNSUPPORTED, "a later commit added %s again",
                           step->old.items[i]->path);
    return check_equality(plan, step, head, &step->old, step->before.files, err);
}

/* Adds the position deletes that only the data files in `replaced` need. */
static void add_dead_deletes(const sn_indexed_files *head, sn_live_file_list *replaced)
{
    sn_map going = {0};
    sn_live_file_list staying = {0}, deletes = {0};
    sn_delete_index_find(head->index, replaced->items, replaced->count, SN_DELETES_BY_POSITION,
                         SIZE_MAX, &deletes);
    for (size_t i = 0; i < replaced->count; i++)
        sn_map_put_address(&going, replaced->items[i], NULL);
    for (size_t i = 0; i < deletes.count; i++)
        sn_map_put_address(&going, deletes.items[i], NULL);
    for (size_t i = 0; i < head->files->data.count; i++)
        if (!sn_map_find_address(&going, head->files->data.items[i]))
            SN_VEC_PUSH(&staying, head->files->data.items[i]);

    deletes.count = 0;
    sn_delete_index_find_unused(head->index, staying.items, staying.count, SN_DELETES_BY_POSITION,
                                &deletes);
    for (size_t i = 0; i < deletes.count; i++)
        if (sn_map_find_address(&going, deletes.items[i]))
            SN_VEC_PUSH(replaced, deletes.items[i]);
    SN_VEC_CLEAR(&deletes);
    SN_VEC_CLEAR(&staying);
    sn_map_clear(&going);
}

sn_status sn_restore_plan_check(const sn_restore_plan *plan, sn_live_file_list *replaced,
                                sn_error *err)
{
    sn_live_files *files = plan->branch->files;
    sn_indexed_files head = {files, sn_delete_index_new(files, NULL, env_of(plan)->budget)};
    sn_status status = SN_OK;
    for (size_t i = 0; i < plan->steps.count; i++) {
        SN_CHECK(check_added(plan, i, &head, replaced, err));
        SN_CHECK(check_old(plan, &plan->steps.items[i], &head, err));
    }
    if (replaced->count && replaced->items[0]->first_row_id.present &&
        has_old_rows_without_ids(plan))
        SN_CHECK(sn_fail(err, SN_UNSUPPORTED,
                         "the rows have been given ids since, which the old files lack"));
    add_dead_deletes(&head, replaced);
done:
    sn_delete_index_free(head.index);
    return status;
}
