#include "layout/stock.h"

#include "base/hash.h"
#include "base/parallel.h"
#include "iceberg/filter.h"
#include "iceberg/manifest_pool.h"
#include "ops/snapshot.h"
#include "rewrite/metrics.h"
#include "rewrite/projection.h"

#include <pthread.h>

#define MAX_FILES 50000
#define MAX_FOOTERS 5000
#define MEMORY_SHARE 8
#define ENTRY_RANK_BITS 32

typedef struct loader {
    const sn_env *env;
    const sn_table *table;
    const sn_columns *columns;
    const sn_stock_scope *scope;
    sn_stock *stock;
    sn_filter *filter;
    sn_manifest_list list;
    uint64_t stride; /* One file in this many is kept. */
    sn_projection keys;
    SN_VEC(sn_stock_file *) unread; /* Those whose footers say more than their entries. */
    pthread_mutex_t lock;           /* For `stock`. */
} loader;

void sn_extent_widen(sn_extent *extent, const sn_extent *other)
{
    if (other->low.kind == SN_VALUE_NULL)
        return;
    if (extent->low.kind == SN_VALUE_NULL || sn_value_compare(&other->low, &extent->low) < 0)
        extent->low = other->low;
    if (sn_value_compare(&other->high, &extent->high) > 0)
        extent->high = other->high;
}

sn_extent sn_stock_file_extent(const sn_stock_file *file, size_t key)
{
    sn_extent extent = file->whole.extents[key];
    if (extent.low.kind == SN_VALUE_NULL)
        for (size_t i = 0; i < file->group_count; i++)
            sn_extent_widen(&extent, &file->groups[i].extents[key]);
    return extent;
}

static void set_bounds(sn_arena *arena, const sn_value *low, const sn_value *high, sn_extent *out)
{
    if (sn_value_is_nan(low) || sn_value_is_nan(high) || sn_value_compare(low, high) > 0)
        return;
    out->low = sn_value_copy(arena, low);
    out->high = sn_value_copy(arena, high);
}

static sn_extent extent_in_entry(sn_arena *arena, const sn_stock_file *owner,
                                 const sn_data_file *entry, const sn_field *field)
{
    sn_extent extent = {0};
    for (size_t i = 0; i < owner->spec->field_count; i++) {
        const sn_partition_field *partition = &owner->spec->fields[i];
        if (partition->source_id != field->id || partition->transform.kind != SN_TRANSFORM_IDENTITY)
            continue;
        extent.has_only_nulls = entry->partition[i].kind == SN_VALUE_NULL;
        extent.has_no_nulls = !extent.has_only_nulls;
        set_bounds(arena, &entry->partition[i], &entry->partition[i], &extent);
        return extent;
    }
    const sn_column_metrics *metrics = sn_data_file_column(entry, field->id);
    if (!metrics)
        return extent;
    if (metrics->null_count.present) {
        extent.has_no_nulls = metrics->null_count.value == 0;
        extent.has_only_nulls = metrics->null_count.value == entry->record_count;
    }
    sn_value low, high;
    sn_error ignored; /* A bound that cannot be read prunes nothing. */
    if (metrics->lower_bound.data && metrics->upper_bound.data &&
        sn_value_decode(&field->type, metrics->lower_bound, &low, &ignored) == SN_OK &&
        sn_value_decode(&field->type, metrics->upper_bound, &high, &ignored) == SN_OK)
        set_bounds(arena, &low, &high, &extent);
    return extent;
}

/* Returns whether the entry has the sizes. If not, the leaves get equal shares. */
static bool size_leaves(const sn_columns *columns, const sn_data_file *entry, float *leaf_bytes)
{
    bool is_known = false;
    for (size_t i = 0; i < entry->column_count; i++) {
        size_t leaf = sn_columns_leaf(columns, entry->columns[i].field_id);
        if (leaf != SN_NO_COLUMN && entry->columns[i].size_bytes.value > 0) {
            leaf_bytes[leaf] = (float)entry->columns[i].size_bytes.value;
            is_known = true;
        }
    }
    for (size_t leaf = 0; leaf < columns->leaf_count && !is_known; leaf++)
        leaf_bytes[leaf] = (float)entry->size_bytes / (float)columns->leaf_count;
    return is_known;
}

static bool footer_says_more(const sn_columns *columns, const sn_stock_file *file,
                             const sn_data_file *entry)
{
    for (size_t key = 0; key < columns->key_count; key++)
        if (file->whole.extents[key].low.kind == SN_VALUE_NULL &&
            !file->whole.extents[key].has_only_nulls)
            return true;
    return entry->split_offset_count != 1;
}

static sn_status keep_file(loader *self, const sn_manifest_entry *entry, size_t age_rank,
                           sn_error *err)
{
    const sn_columns *columns = self->columns;
    sn_arena *arena = &self->stock->arena;
    SN_TRY(sn_arena_check(arena, columns->key_count + 1, sizeof(sn_stock_file), err));
    sn_data_file bare = entry->file;
    bare.column_count = 0;
    bare.packed_metrics = (sn_slice){0};

    sn_extent *extents = SN_ARENA_NEW(arena, sn_extent, columns->key_count);
    float *leaf_bytes = SN_ARENA_NEW(arena, float, columns->leaf_count);
    sn_stock_file *file = SN_ARENA_NEW(arena, sn_stock_file, 1);
    *file = (sn_stock_file){
        .file = sn_data_file_copy(arena, &bare),
        .spec = sn_metadata_spec(self->table->metadata, bare.spec_id),
        .sequence_number = entry->sequence_number,
        .age_rank = age_rank,
        .whole = {bare.record_count, extents, leaf_bytes},
        .groups = &file->whole,
        .group_count = 1,
    };
    for (size_t key = 0; key < columns->key_count; key++)
        extents[key] = extent_in_entry(arena, file, &entry->file, columns->keys[key].field);
    bool has_sizes = size_leaves(columns, &entry->file, leaf_bytes);
    SN_VEC_PUSH(&self->stock->files, file);
    if (bare.format == SN_FORMAT_PARQUET && !bare.key_metadata.data &&
        (!has_sizes || footer_says_more(columns, file, &entry->file)))
        SN_VEC_PUSH(&self->unread, file);
    return SN_OK;
}

static bool is_recent(const loader *self, const sn_manifest_entry *entry)
{
    const sn_metadata *metadata = self->table->metadata;
    if (metadata->format_version > 1)
        return entry->file_sequence_number.value > self->scope->recent_sequence_number;
    const sn_snapshot *snapshot = sn_metadata_snapshot(metadata, entry->snapshot_id);
    return snapshot && snapshot->timestamp_ms > self->scope->recent_ms;
}

static sn_status take_entry(loader *self, const sn_manifest_entry *entry, size_t age_rank,
                            sn_error *err)
{
    const sn_data_file *file = &entry->file;
    if (entry->status == SN_ENTRY_DELETED || file->record_count <= 0 || file->size_bytes <= 0 ||
        !sn_filter_matches_file(self->filter, file) ||
        (self->scope->only_recent && !is_recent(self, entry)))
        return SN_OK;
    sn_status status = SN_OK;
    sn_stock *stock = self->stock;
    pthread_mutex_lock(&self->lock);
    stock->file_count++;
    if (__builtin_add_overflow(stock->size_bytes, file->size_bytes, &stock->size_bytes) ||
        __builtin_add_overflow(stock->row_count, file->record_count, &stock->row_count)) {
        status = sn_fail(err, SN_CORRUPT, "the manifests give %s an impossible size", file->path);
    } else {
        stock->recent_bytes += is_recent(self, entry) ? file->size_bytes : 0;
        if (sn_xxh64(sn_slice_str(file->path)) % self->stride == 0)
            status = keep_file(self, entry, age_rank, err);
    }
    pthread_mutex_unlock(&self->lock);
    return status;
}

static bool is_wanted(const loader *self, const sn_manifest_file *manifest)
{
    return manifest->content == SN_MANIFEST_DATA &&
           sn_filter_matches_manifest(self->filter, manifest);
}

static sn_status read_manifest(void *context, size_t item, sn_manifest_reader *reader,
                               sn_error *err)
{
    loader *self = context;
    const sn_manifest_file *manifest = &self->list.manifests[item];
    if (!is_wanted(self, manifest))
        return SN_OK;
    SN_TRY(
        sn_manifest_reader_open(reader, self->table->metadata, manifest, SN_METRICS_DECODED, err));
    for (size_t age_rank = (self->list.count - item) << ENTRY_RANK_BITS;; age_rank++) {
        const sn_manifest_entry *entry;
        SN_TRY(sn_manifest_reader_next(reader, &entry, err));
        if (!entry)
            return SN_OK;
        SN_TRY(take_entry(self, entry, age_rank, err));
    }
}

static sn_status read_manifests(loader *self, const sn_snapshot *snapshot, sn_error *err)
{
    const sn_table *table = self->table;
    sn_manifest_reader *reader = sn_manifest_reader_new(table->storage, self->env->budget);
    sn_status status = sn_manifest_list_read(reader, table->metadata, snapshot, &self->stock->arena,
                                             &self->list, err);
    sn_manifest_reader_free(reader);
    SN_TRY(status);

    uint64_t listed = 0;
    for (size_t i = 0; i < self->list.count; i++)
        if (is_wanted(self, &self->list.manifests[i]))
            listed += (uint64_t)self->list.manifests[i].added_files +
                      (uint64_t)self->list.manifests[i].existing_files;
    size_t file_bytes = 2 * (sizeof(sn_stock_file) + self->columns->key_count * sizeof(sn_extent) +
                             self->columns->leaf_count * sizeof(float));
    size_t affordable = sn_budget_available(self->env->budget) / MEMORY_SHARE / file_bytes;
    self->stride = listed / SN_MIN(affordable + 1, MAX_FILES) + 1;
    return sn_manifest_pool_run(self->env, table->metadata, table->storage, self->list.count,
                                read_manifest, self, err);
}

static sn_extent extent_in_footer(loader *self, const sn_bound_file *bound, size_t group,
                                  size_t key)
{
    sn_extent extent = {0};
    size_t leaf = sn_bound_identical_leaf(bound, group, key);
    /* A projection's levels are all optional, so a required column is not identical to it. */
    if (leaf == SN_NO_LEAF && bound->leaves[key].match == SN_LEAF_CONVERTED &&
        bound->footer->schema.leaves[bound->leaves[key].source].type ==
            bound->layout->schema.leaves[key].type)
        leaf = bound->leaves[key].source;
    if (leaf == SN_NO_LEAF)
        return extent;
    const sn_pq_chunk_info *chunk = &bound->footer->row_groups[group].chunks[leaf];
    const sn_pq_leaf *stored = &bound->footer->schema.leaves[leaf];
    const sn_type *type = &self->columns->keys[key].field->type;
    extent.has_no_nulls = chunk->stats.null_count == 0;
    extent.has_only_nulls = chunk->stats.null_count == chunk->entry_count;
    sn_value low, high;
    sn_error ignored;
    if (chunk->stats.has_bounds &&
        stored->node->logical.unit == bound->layout->schema.leaves[key].node->logical.unit &&
        sn_leaf_value(stored, type, chunk->stats.min, &low, &ignored) == SN_OK &&
        sn_leaf_value(stored, type, chunk->stats.max, &high, &ignored) == SN_OK)
        set_bounds(&self->stock->arena, &low, &high, &extent);
    return extent;
}

/* Columns without ids are found by name, but only at the top level. */
static size_t leaf_of_chunk(const loader *self, const sn_pq_leaf *leaf)
{
    const sn_pq_node *node = leaf->node;
    while (!node->has_field_id && node->parent->parent)
        node = node->parent;
    if (node->has_field_id)
        return sn_columns_leaf(self->columns, node->field_id);
    const sn_field *field = sn_schema_find(self->table->metadata->schema, node->name);
    return field ? sn_columns_leaf(self->columns, field->id) : SN_NO_COLUMN;
}

static sn_status take_footer(loader *self, sn_stock_file *file, const sn_pq_footer *footer,
                             const sn_bound_file *bound, sn_error *err)
{
    const sn_columns *columns = self->columns;
    sn_arena *arena = &self->stock->arena;
    size_t count = footer->row_group_count;
    SN_TRY(sn_arena_check(arena, count,
                          columns->key_count * sizeof(sn_extent) + columns->leaf_count * 4, err));
    sn_stock_group *groups = SN_ARENA_NEW(arena, sn_stock_group, count);
    sn_extent *extents = SN_ARENA_NEW(arena, sn_extent, count * columns->key_count);
    float *leaf_bytes = SN_ARENA_NEW(arena, float, count * columns->leaf_count);
    for (size_t i = 0; i < count; i++) {
        groups[i] =
            (sn_stock_group){footer->row_groups[i].row_count, extents + i * columns->key_count,
                             leaf_bytes + i * columns->leaf_count};
        for (size_t key = 0; key < columns->key_count; key++)
            extents[i * columns->key_count + key] = extent_in_footer(self, bound, i, key);
    }
    for (size_t chunk = 0; chunk < footer->schema.leaf_count; chunk++) {
        size_t leaf = leaf_of_chunk(self, &footer->schema.leaves[chunk]);
        for (size_t i = 0; i < count && leaf != SN_NO_COLUMN; i++)
            leaf_bytes[i * columns->leaf_count + leaf] +=
                (float)footer->row_groups[i].chunks[chunk].pages.size_bytes;
    }
    file->groups = groups;
    file->group_count = count;
    return SN_OK;
}

static sn_status read_footer(void *context, size_t item, size_t worker, sn_error *err)
{
    (void)worker;
    loader *self = context;
    sn_stock_file *file = self->unread.items[item];
    sn_storage *storage = self->table->storage;
    sn_arena arena = {.budget = self->env->budget};
    sn_input *input = NULL;
    sn_pq_footer footer;
    sn_bound_file bound = {0};
    sn_status status;
    SN_CHECK(storage->ops->open(storage, file->file.path, &input, err));
    SN_CHECK(sn_pq_footer_read(input, file->file.size_bytes, &arena, &footer, err));
    if (self->keys.binder)
        SN_CHECK(sn_binder_bind(self->keys.binder, &footer,
                                (sn_file_origin){&file->file, file->spec, file->sequence_number},
                                &bound, err));
    pthread_mutex_lock(&self->lock);
    status = take_footer(self, file, &footer, &bound, err);
    pthread_mutex_unlock(&self->lock);
done:
    sn_input_close(input);
    sn_arena_clear(&arena);
    return sn_context(err, status, "reading the footer of %s", file->file.path);
}

static int compare_largest_first(const void *a, const void *b)
{
    const sn_stock_file *left = *(sn_stock_file *const *)a, *right = *(sn_stock_file *const *)b;
    if (left->file.size_bytes != right->file.size_bytes)
        return left->file.size_bytes < right->file.size_bytes ? 1 : -1;
    return SN_COMPARE(left->age_rank, right->age_rank);
}

static sn_status read_footers(loader *self, sn_error *err)
{
    const sn_columns *columns = self->columns;
    if (self->unread.count == 0)
        return SN_OK;
    const sn_field **fields =
        SN_ARENA_NEW(&self->stock->arena, const sn_field *, columns->key_count);
    for (size_t key = 0; key < columns->key_count; key++)
        fields[key] = columns->keys[key].field;
    if (columns->key_count)
        SN_TRY(sn_projection_init(&self->keys, fields, columns->key_count,
                                  self->table->metadata->properties, self->env->budget, err));
    sn_sort((void *)self->unread.items, self->unread.count, sizeof(sn_stock_file *),
            compare_largest_first);
    size_t threads =
        sn_projection_threads(self->env, self->table->storage, self->unread.items[0]->file.path,
                              sn_budget_available(self->env->budget) / 2);
    return sn_parallel_for(self->env, threads, SN_MIN(self->unread.count, MAX_FOOTERS), read_footer,
                           self, err);
}

static int compare_by_partition_and_age(const void *a, const void *b)
{
    const sn_stock_file *left = *(sn_stock_file *const *)a, *right = *(sn_stock_file *const *)b;
    if (left->spec != right->spec)
        return left->spec->id < right->spec->id ? -1 : 1;
    for (size_t i = 0; i < left->file.partition_count; i++) {
        int order = sn_value_compare(&left->file.partition[i], &right->file.partition[i]);
        if (order)
            return order;
    }
    if (left->sequence_number != right->sequence_number)
        return left->sequence_number < right->sequence_number ? -1 : 1;
    return SN_COMPARE(left->age_rank, right->age_rank);
}

static void sum_up(const loader *self)
{
    sn_stock *stock = self->stock;
    double kept_bytes = 0;
    sn_sort((void *)stock->files.items, stock->files.count, sizeof(sn_stock_file *),
            compare_by_partition_and_age);
    for (size_t i = 0; i < stock->files.count; i++)
        kept_bytes += (double)stock->files.items[i]->file.size_bytes;
    stock->weight = kept_bytes > 0 ? (double)stock->size_bytes / kept_bytes : 1;
    stock->is_exact = self->stride == 1 && self->unread.count <= MAX_FOOTERS;
    for (size_t i = 0; i < stock->files.count; i++) {
        const sn_stock_file *file = stock->files.items[i];
        for (size_t key = 0; key < self->columns->key_count; key++) {
            sn_extent extent = sn_stock_file_extent(file, key);
            sn_extent_widen(&stock->extents[key], &extent);
        }
        for (size_t group = 0; group < file->group_count; group++)
            for (size_t leaf = 0; leaf < self->columns->leaf_count; leaf++)
                stock->leaf_bytes[leaf] += file->groups[group].leaf_bytes[leaf] * stock->weight;
    }
}

sn_status sn_stock_load(const sn_env *env, const sn_table *table, const sn_columns *columns,
                        const sn_stock_scope *scope, sn_stock *out, sn_error *err)
{
    *out = (sn_stock){.arena.budget = env->budget};
    out->leaf_bytes = SN_ARENA_NEW(&out->arena, double, columns->leaf_count);
    out->extents = SN_ARENA_NEW(&out->arena, sn_extent, columns->key_count);
    loader self = {env, table, columns, scope, out, .stride = 1, .lock = PTHREAD_MUTEX_INITIALIZER};
    const sn_snapshot *snapshot;
    sn_status status;
    SN_CHECK(sn_branch_head(table->metadata, scope->branch ? scope->branch : SN_MAIN_BRANCH,
                            &snapshot, err));
    if (scope->where)
        SN_CHECK(sn_filter_parse(table->metadata, scope->where, &self.filter, err));
    if (snapshot)
        SN_CHECK(read_manifests(&self, snapshot, err));
    SN_CHECK(read_footers(&self, err));
    sum_up(&self);
done:
    sn_projection_clear(&self.keys);
    SN_VEC_CLEAR(&self.unread);
    sn_filter_free(self.filter);
    return status;
}

void sn_stock_clear(sn_stock *stock)
{
    SN_VEC_CLEAR(&stock->files);
    sn_arena_clear(&stock->arena);
}
