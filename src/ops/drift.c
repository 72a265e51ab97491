/*
 * F1. While every delete that applied still does, every dropped row is still deleted.
 * F2. Once one is lost, whether to a newer vector, a merge or a rollback, that must be proved anew
 *     from the head's deletes alone.
 */
#include "ops/drift.h"

#include "rewrite/deletes.h"

typedef SN_VEC(size_t) index_list;

typedef struct step {
    sn_drift *drift;
    sn_head *head;
    const sn_file_view *before;
    sn_file_view now;
    index_list to_prove;
} step;

static bool loses_equality(const step *self)
{
    for (size_t i = 0; i < self->before->equality.count; i++)
        if (!sn_live_files_same(self->now.snapshot, self->before->equality.items[i]))
            return true;
    return false;
}

static bool loses_position(const step *self, size_t file)
{
    const sn_file_view *now = &self->now;
    bool has_vector = now->starts[file + 1] > now->starts[file] &&
                      sn_live_file_is_vector(now->position.items[now->starts[file]]);
    for (size_t i = self->before->starts[file]; i < self->before->starts[file + 1]; i++) {
        const sn_live_file *delete = self->before->position.items[i];
        if (!sn_live_files_same(now->snapshot, delete) ||
            sn_live_file_is_vector(delete) != has_vector)
            return true;
    }
    return false;
}

/* Adds the rows that the draft deletes from its input `i` to `into[files[i]]`. */
static sn_status resolve(const step *self, const sn_task_draft *draft, const index_list *files,
                         sn_roaring *into, sn_error *err)
{
    if (draft->task.delete_count == 0 || files->count == 0)
        return SN_OK;
    const sn_env *env = self->head->env;
    sn_roaring *found = sn_row_sets_new(files->count, env->budget);
    sn_status status = sn_deletes_resolve(env, self->head->session.table->storage, &draft->task,
                                          sn_budget_available(env->budget) / 2, found, err);
    for (size_t i = 0; i < files->count && status == SN_OK; i++)
        status = sn_roaring_union(&into[files->items[i]], &found[i], err);
    sn_row_sets_free(found, files->count);
    return status;
}

static sn_status read_changes(step *self, bool *moved, sn_error *err)
{
    const sn_file_view *now = &self->now;
    bool equality_lost = loses_equality(self);
    sn_task_draft draft;
    sn_task_draft_init(&draft, self->head->session.table->metadata, self->head->env->budget);
    index_list changed = {0};
    sn_live_file_list unread = {0};

    for (size_t file = 0; file < now->data.count; file++) {
        bool lost = equality_lost || loses_position(self, file);
        unread.count = 0;
        for (size_t i = now->starts[file]; i < now->starts[file + 1]; i++)
            if (lost || !sn_live_files_same(self->before->snapshot, now->position.items[i]))
                SN_VEC_PUSH(&unread, now->position.items[i]);
        if (lost) {
            sn_roaring_clear(&self->drift->late[file]);
            SN_VEC_PUSH(&self->to_prove, file);
        }
        if (lost || unread.count) {
            self->drift->changed[file] = true;
            SN_VEC_PUSH(&changed, file);
            sn_task_draft_add_input(&draft, now->data.items[file], NULL, unread.items,
                                    unread.count);
        }
    }
    *moved = changed.count > 0;
    sn_status status = resolve(self, &draft, &changed, self->drift->late, err);
    SN_VEC_CLEAR(&unread);
    SN_VEC_CLEAR(&changed);
    sn_task_draft_clear(&draft);
    return status;
}

/* Whether every one of `rows` is in `first` or `second`. */
static bool is_covered(const sn_roaring *rows, const sn_roaring *first, const sn_roaring *second)
{
    uint64_t positions[1024], from = 0;
    for (;;) {
        size_t count = sn_roaring_extract(rows, from, positions, SN_COUNT_OF(positions));
        for (size_t i = 0; i < count; i++)
            if (!sn_roaring_contains(first, positions[i]) &&
                !sn_roaring_contains(second, positions[i]))
                return false;
        if (count < SN_COUNT_OF(positions))
            return true;
        from = positions[count - 1] + 1;
    }
}

/* F2. Key columns are read only for files whose position deletes do not settle it. */
static sn_status prove_still_deleted(const step *self, const sn_roaring *const *dropped,
                                     sn_error *err)
{
    const sn_roaring *late = self->drift->late;
    sn_task_draft draft;
    sn_task_draft_init(&draft, self->head->session.table->metadata, self->head->env->budget);
    index_list unproved = {0};
    for (size_t i = 0; i < self->to_prove.count; i++) {
        size_t file = self->to_prove.items[i];
        if (is_covered(dropped[file], &late[file], NULL))
            continue;
        SN_VEC_PUSH(&unproved, file);
        sn_task_draft_add_input(&draft, self->now.data.items[file], NULL, NULL, 0);
    }
    if (unproved.count)
        sn_task_draft_add_equality(&draft, &self->now.equality);

    sn_roaring *matched = sn_row_sets_new(self->now.data.count, self->head->env->budget);
    sn_status status = resolve(self, &draft, &unproved, matched, err);
    for (size_t i = 0; i < unproved.count && status == SN_OK; i++) {
        size_t file = unproved.items[i];
        if (!is_covered(dropped[file], &late[file], &matched[file]))
            status = sn_fail(err, SN_CONFLICT, "another writer brought back deleted rows of %s",
                             self->now.data.items[file]->path);
    }
    sn_row_sets_free(matched, self->now.data.count);
    SN_VEC_CLEAR(&unproved);
    sn_task_draft_clear(&draft);
    return status;
}

sn_status sn_drift_follow(sn_drift *drift, sn_head *head, const sn_file_view *base,
                          const sn_roaring *const *dropped, bool *moved, sn_error *err)
{
    step self = {.drift = drift, .head = head, .before = drift->late ? &drift->view : base};
    sn_status status = sn_file_view_take(&self.now, head, &base->data, err);
    if (status != SN_OK) {
        sn_file_view_clear(&self.now);
        return status;
    }
    if (!drift->late) {
        drift->late = sn_row_sets_new(base->data.count, head->env->budget);
        drift->changed = sn_calloc(base->data.count, sizeof *drift->changed);
    }
    status = read_changes(&self, moved, err);
    if (status == SN_OK && self.to_prove.count)
        status = prove_still_deleted(&self, dropped, err);
    SN_VEC_CLEAR(&self.to_prove);
    sn_file_view_clear(&drift->view);
    drift->view = self.now;
    return status;
}

void sn_drift_clear(sn_drift *drift)
{
    sn_row_sets_free(drift->late, drift->view.data.count);
    free(drift->changed);
    sn_file_view_clear(&drift->view);
    *drift = (sn_drift){0};
}
