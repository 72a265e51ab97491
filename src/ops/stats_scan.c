#include "ops/stats_scan.h"

#include "ops/task_draft.h"
#include "rewrite/deletes.h"

/* About what a file of a batch takes, beside a bit for each row that may be deleted. */
#define FILE_BYTES 1024

typedef struct batch {
    sn_head *head;
    const sn_profile_scan *scan;
    bool *has_own_equality; /* By partition index: deletes that apply to no other partition. */
    sn_live_file_list files;
    size_t size_bytes;
} batch;

static sn_status resolve(const batch *self, sn_live_file_list files, sn_roaring *deleted,
                         sn_error *err)
{
    const sn_profile_scan *scan = self->scan;
    sn_status status;
    sn_file_view view = {0};
    sn_task_draft draft;
    sn_task_draft_init(&draft, scan->metadata, scan->env->budget);
    SN_CHECK(sn_file_view_take(&view, self->head, &files, err));
    for (size_t i = 0; i < view.data.count; i++)
        sn_task_draft_add_viewed(&draft, &view, i, NULL);
    sn_task_draft_add_equality(&draft, &view.equality);
    status = sn_deletes_resolve(scan->env, scan->storage, &draft.task,
                                sn_budget_available(scan->env->budget) / 2, deleted, err);
done:
    sn_task_draft_clear(&draft);
    sn_file_view_clear(&view);
    return status;
}

/* A task applies each of its equality deletes to all of its older files. */
static bool may_share_task(const batch *self, const sn_live_file *a, const sn_live_file *b)
{
    return a->partition == b->partition || !(self->has_own_equality[a->partition->index] ||
                                             self->has_own_equality[b->partition->index]);
}

static sn_status flush(batch *self, sn_error *err)
{
    sn_status status;
    size_t count = self->files.count;
    const sn_live_file **files = self->files.items;
    sn_roaring *deleted = sn_row_sets_new(count, self->scan->env->budget);
    sn_profile_input *inputs = sn_calloc(count, sizeof *inputs);
    for (size_t i = 0, first = 0; i < count; i++) {
        inputs[i] = (sn_profile_input){sn_live_file_describe(files[i]), &deleted[i]};
        if (i + 1 < count && may_share_task(self, files[i], files[i + 1]))
            continue;
        sn_live_file_list task = {.items = files + first, .count = i + 1 - first};
        SN_CHECK(resolve(self, task, deleted + first, err));
        first = i + 1;
    }
    status = sn_profile_scan_run(self->scan, inputs, count, err);
done:
    free(inputs);
    sn_row_sets_free(deleted, count);
    self->files.count = self->size_bytes = 0;
    return status;
}

sn_status sn_stats_scan_head(sn_head *head, const sn_profile_scan *scan, sn_error *err)
{
    const sn_live_file_list *deletes = &head->files->deletes;
    batch self = {.head = head,
                  .scan = scan,
                  .has_own_equality = sn_calloc(head->files->partition_count, sizeof(bool))};
    for (size_t i = 0; i < deletes->count; i++) {
        const sn_live_file *file = deletes->items[i];
        if (file->content == SN_CONTENT_EQUALITY_DELETES && !file->partition->unpartitioned)
            self.has_own_equality[file->partition->index] = true;
    }

    sn_status status;
    sn_partition_files partitions = {0};
    sn_head_list_partitions(head, &partitions);
    size_t limit_bytes = sn_budget_available(scan->env->budget) / 4;
    for (size_t i = 0; i < partitions.count; i++) {
        for (size_t j = 0; j < partitions.items[i].count; j++) {
            const sn_live_file *file = partitions.items[i].items[j];
            SN_VEC_PUSH(&self.files, file);
            self.size_bytes += FILE_BYTES + (deletes->count ? (size_t)file->record_count / 8 : 0);
            if (self.size_bytes >= limit_bytes)
                SN_CHECK(flush(&self, err));
        }
    }
    status = flush(&self, err);
done:
    sn_partition_files_clear(&partitions);
    SN_VEC_CLEAR(&self.files);
    free(self.has_own_equality);
    return status;
}
