#include "ops/cluster.h"

#include "iceberg/manifest_pool.h"
#include "ops/task_draft.h"
#include "rewrite/order_check.h"

typedef struct described_manifest {
    size_t index; /* In the head's list. */
    sn_arena arena;
    sn_overlap_file *files;
} described_manifest;

typedef struct load {
    const sn_cluster *cluster;
    const sn_head *head;
    const sn_overlap_rules *rules;
} load;

typedef struct visit {
    const sn_overlap_rules *rules;
    described_manifest *manifest;
    sn_arena scratch;
} visit;

/* The metadata that a declared ordering borrows from is replaced after each commit. */
static sn_ordering copy_ordering(sn_arena *arena, const sn_ordering *ordering)
{
    sn_sort_field *fields = SN_ARENA_NEW(arena, sn_sort_field, ordering->field_count);
    for (size_t i = 0; i < ordering->field_count; i++) {
        fields[i] = ordering->fields[i];
        fields[i].transform.text = sn_arena_strdup(arena, fields[i].transform.text);
    }
    return (sn_ordering){ordering->kind, fields, ordering->field_count};
}

sn_status sn_cluster_choose(sn_cluster *self, const sn_op *op, const sn_compact_options *options,
                            const sn_metadata *metadata, sn_error *err)
{
    self->arena.budget = self->checked.arena.budget = op->env->budget;
    if (options->order_by) {
        sn_status status = sn_ordering_parse(&self->arena, metadata->schema, options->order_kind,
                                             options->order_by, &self->ordering, err);
        SN_TRY(sn_context(err, status, "--%s-by", sn_ordering_kind_name(options->order_kind)));
    } else if (!options->no_sort) {
        sn_ordering declared;
        sn_error why;
        if (sn_ordering_declared(&self->arena, metadata, &declared, &why) != SN_OK)
            sn_receipt_warn(op->receipt, "rows are not sorted: %s", why.message);
        self->ordering = copy_ordering(&self->arena, &declared);
        self->is_declared = true;
    }
    if (self->ordering.kind != SN_ORDERING_NONE) {
        sn_text text = {0};
        sn_ordering_format(&self->ordering, metadata->schema, &text);
        sn_json_set_text(op->receipt, "ordering", sn_text_str(&text));
        sn_text_clear(&text);
    }
    return SN_OK;
}

static sn_status describe_entry(void *context, const sn_live_file *file,
                                const sn_manifest_entry *entry, sn_error *err)
{
    visit *self = context;
    sn_data_file unpacked = entry->file;
    sn_arena_reset(&self->scratch);
    SN_TRY(sn_data_file_unpack_metrics(&self->scratch, &unpacked, err));
    SN_TRY(sn_arena_check(&self->manifest->arena, 1, sizeof(sn_overlap_file), err));
    self->manifest->files[file - file->manifest->files] =
        sn_overlap_describe(&self->manifest->arena, self->rules, &unpacked);
    return SN_OK;
}

static sn_status describe_manifest(void *context, size_t item, sn_manifest_reader *reader,
                                   sn_error *err)
{
    const load *self = context;
    const sn_live_files *live = self->head->files;
    described_manifest *manifest = self->cluster->loaded.entries[item].value;
    size_t count = live->manifests[manifest->index]->file_count;
    SN_TRY(sn_arena_check(&manifest->arena, count, sizeof(sn_overlap_file), err));
    manifest->files = SN_ARENA_NEW(&manifest->arena, sn_overlap_file, count);

    visit each = {self->rules, manifest, {.budget = self->head->env->budget}};
    sn_status status = sn_live_files_reread(live, manifest->index, self->rules->metadata, reader,
                                            describe_entry, &each, err);
    sn_arena_clear(&each.scratch);
    return status;
}

sn_status sn_cluster_load(sn_cluster *self, const sn_head *head, const sn_overlap_rules *rules,
                          const sn_partition_files *partitions, sn_error *err)
{
    sn_cluster_unload(self);
    for (size_t i = 0; i < partitions->count; i++)
        for (size_t j = 0; j < partitions->items[i].count; j++)
            sn_map_put_address(&self->loaded, partitions->items[i].items[j]->manifest, NULL);
    for (size_t i = 0; i < head->files->list.count; i++) {
        sn_map_entry *entry = sn_map_find_address(&self->loaded, head->files->manifests[i]);
        if (entry && !entry->value) {
            described_manifest *manifest = entry->value = SN_NEW(described_manifest);
            *manifest = (described_manifest){.index = i, .arena.budget = head->env->budget};
        }
    }
    load context = {self, head, rules};
    return sn_manifest_pool_run(head->env, rules->metadata, head->session.table->storage,
                                self->loaded.count, describe_manifest, &context, err);
}

sn_overlap_file sn_cluster_describe(const sn_cluster *self, const sn_live_file *file)
{
    const described_manifest *manifest = sn_map_find_address(&self->loaded, file->manifest)->value;
    sn_overlap_file out = manifest->files[file - file->manifest->files];
    const sn_map_entry *known = sn_map_find(&self->checked, sn_slice_str(file->path));
    if (known)
        out.state = (sn_order_state)known->number;
    return out;
}

/*
 * Engines that follow a table's order often do not record it. Under that order, a full-sized file
 * of the bottom layer is taken on trust, or every run would read the keys of the whole table.
 */
static bool needs_check(const sn_cluster *self, const sn_overlap_rules *rules,
                        const sn_overlap_file *file)
{
    return file->state == SN_ORDER_UNKNOWN && !file->cause &&
           (!self->is_declared || file->layer || file->size_bytes < rules->small_bytes);
}

static sn_status check_files(sn_cluster *self, const sn_head *head, const sn_overlap_rules *rules,
                             const sn_live_file_list *files, sn_overlap_file *described,
                             bool *found_unsorted, sn_error *err)
{
    sn_task_draft draft;
    sn_task_draft_init(&draft, rules->metadata, head->env->budget);
    draft.task.ordering = self->ordering;
    for (size_t i = 0; i < files->count; i++)
        if (needs_check(self, rules, &described[i]))
            sn_task_draft_add_input(&draft, files->items[i], NULL, NULL, 0);
    bool *in_order = sn_calloc(draft.task.input_count, sizeof *in_order);
    sn_status status =
        sn_order_check(head->env, head->session.table->storage, &draft.task, in_order, err);

    *found_unsorted = false;
    for (size_t i = 0, next = 0; i < files->count && status == SN_OK; i++) {
        if (!needs_check(self, rules, &described[i]))
            continue;
        described[i].state = in_order[next++] ? SN_ORDER_KEPT : SN_ORDER_OTHER;
        *found_unsorted |= described[i].state == SN_ORDER_OTHER;
        sn_map_put(&self->checked, sn_slice_str(files->items[i]->path), NULL)->number =
            described[i].state;
    }
    free(in_order);
    sn_task_draft_clear(&draft);
    return status;
}

sn_status sn_cluster_plan(sn_cluster *self, const sn_head *head, const sn_overlap_rules *rules,
                          const sn_live_file_list *files, sn_overlap_file *described,
                          sn_overlap_work *out, sn_error *err)
{
    int64_t depth = sn_overlap_measure(rules, described, files->count).max;
    self->max_depth = SN_MAX(self->max_depth, depth);
    for (bool has_news = true; has_news;) {
        *out = sn_overlap_plan(rules, described, files->count);
        SN_TRY(check_files(self, head, rules, files, described, &has_news, err));
    }
    return SN_OK;
}

void sn_cluster_unload(sn_cluster *self)
{
    for (size_t i = 0; i < self->loaded.count; i++) {
        described_manifest *manifest = self->loaded.entries[i].value;
        sn_arena_clear(&manifest->arena);
        free(manifest);
    }
    sn_map_clear(&self->loaded);
}

void sn_cluster_clear(sn_cluster *self)
{
    sn_cluster_unload(self);
    sn_map_clear(&self->checked);
    sn_arena_clear(&self->arena);
}
