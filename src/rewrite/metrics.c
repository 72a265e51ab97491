#include "rewrite/metrics.h"

#include "iceberg/column_metrics.h"

static sn_optional known_count(int64_t count)
{
    return count == SN_PQ_UNKNOWN_COUNT ? (sn_optional){0} : sn_some(count);
}

/* The bounds borrow from `sum`. */
static sn_status gather_facts(const sn_pq_footer *footer, size_t index, const sn_type *type,
                              sn_pq_stats_sum *sum, sn_column_facts *facts, sn_error *err)
{
    const sn_pq_leaf *leaf = &footer->schema.leaves[index];
    sn_pq_stats_sum_reset(sum);
    for (size_t group = 0; group < footer->row_group_count; group++) {
        const sn_pq_chunk_info *chunk = &footer->row_groups[group].chunks[index];
        facts->value_count += chunk->entry_count;
        SN_TRY(sn_pq_stats_sum_add(sum, leaf, &chunk->stats, chunk->entry_count, err));
    }
    facts->null_count = known_count(sum->stats.null_count);
    if (type->kind == SN_TYPE_FLOAT || type->kind == SN_TYPE_DOUBLE)
        facts->nan_count = known_count(sum->stats.nan_count);

    bool has_order = type->kind != SN_TYPE_UNKNOWN && type->kind < SN_TYPE_GEOMETRY;
    if (!has_order || !sum->stats.has_bounds)
        return SN_OK;
    SN_TRY(sn_leaf_value(leaf, type, sum->stats.min, &facts->min, err));
    return sn_leaf_value(leaf, type, sum->stats.max, &facts->max, err);
}

sn_status sn_metrics_describe(const sn_pq_footer *footer, const sn_destination_column *columns,
                              sn_arena *arena, sn_data_file *file, sn_error *err)
{
    int64_t *offsets = SN_ARENA_NEW(arena, int64_t, footer->row_group_count);
    for (size_t group = 0; group < footer->row_group_count; group++)
        offsets[group] = footer->row_groups[group].pages.offset;
    file->split_offsets = offsets;
    file->split_offset_count = footer->row_group_count;
    file->record_count = footer->row_count;
    file->size_bytes = footer->file_size_bytes;

    size_t leaf_count = footer->schema.leaf_count;
    sn_column_metrics *metrics = SN_ARENA_NEW(arena, sn_column_metrics, leaf_count);
    file->columns = metrics;
    file->column_count = 0;

    sn_status status = SN_OK;
    sn_pq_stats_sum sum;
    sn_pq_stats_sum_init(&sum, arena->budget);
    for (size_t leaf = 0; leaf < leaf_count;) {
        /* A variant has several leaves. The first, its metadata, is null exactly when it is. */
        const sn_destination_column *column = &columns[leaf];
        sn_column_facts facts = {0};
        SN_CHECK(gather_facts(footer, leaf, &column->field->type, &sum, &facts, err));
        for (; leaf < leaf_count && columns[leaf].field == column->field; leaf++)
            for (size_t group = 0; group < footer->row_group_count; group++)
                facts.size_bytes += footer->row_groups[group].chunks[leaf].pages.size_bytes;
        if (sn_column_metrics_make(arena, column->field, column->metrics, &facts,
                                   &metrics[file->column_count]))
            file->column_count++;
    }
done:
    sn_pq_stats_sum_clear(&sum);
    return status;
}
