#include "iceberg/packed_metrics.h"

#define HINT_SLOTS 4096

static sn_optional *count_of(sn_column_metrics *column, sn_metric metric)
{
    sn_optional *const counts[] = {&column->size_bytes, &column->value_count, &column->null_count,
                                   &column->nan_count};
    return counts[metric];
}

static sn_slice *bound_of(sn_column_metrics *column, sn_metric metric)
{
    return metric == SN_METRIC_LOWER_BOUND ? &column->lower_bound : &column->upper_bound;
}

static bool has_metric(sn_column_metrics column, sn_metric metric)
{
    return metric < SN_METRIC_LOWER_BOUND ? count_of(&column, metric)->present
                                          : bound_of(&column, metric)->data != NULL;
}

static void write_map(sn_avro_encoder *encoder, const sn_data_file *file, sn_metric metric)
{
    size_t count = 0;
    for (size_t i = 0; i < file->column_count; i++)
        count += has_metric(file->columns[i], metric);
    if (!sn_avro_write_presence(encoder, file->column_count > 0))
        return;
    sn_avro_begin_array(encoder, count);
    for (size_t i = 0; i < file->column_count; i++) {
        sn_column_metrics column = file->columns[i];
        if (!has_metric(column, metric))
            continue;
        sn_avro_write_long(encoder, column.field_id);
        if (metric < SN_METRIC_LOWER_BOUND)
            sn_avro_write_long(encoder, count_of(&column, metric)->value);
        else
            sn_avro_write_bytes(encoder, *bound_of(&column, metric));
    }
    sn_avro_end_array(encoder);
}

void sn_metrics_write(sn_avro_encoder *encoder, const sn_data_file *file)
{
    if (file->packed_metrics.size > 0) {
        sn_avro_write_fixed(encoder, file->packed_metrics);
        return;
    }
    for (sn_metric metric = 0; metric < SN_METRIC_COUNT; metric++)
        write_map(encoder, file, metric);
}

typedef struct column_table {
    sn_arena *arena;
    sn_column_metrics *columns;
    size_t count;
    size_t capacity;
    /* One more than the position of a column whose id falls in the slot; 0 if none does. */
    uint32_t hints[HINT_SLOTS];
} column_table;

static sn_status find_or_add(column_table *table, int32_t id, size_t upcoming,
                             sn_column_metrics **out, sn_error *err)
{
    uint32_t *hint = &table->hints[(uint32_t)id % HINT_SLOTS];
    size_t at = *hint ? *hint - 1 : table->count;
    if (at < table->count && table->columns[at].field_id != id) {
        for (at = 0; at < table->count && table->columns[at].field_id != id;)
            at++;
    }
    if (at == table->capacity) {
        table->capacity = SN_MAX(table->count * 2, table->count + upcoming);
        SN_TRY(sn_arena_check(table->arena, table->capacity, sizeof **out, err));
        sn_column_metrics *grown = SN_ARENA_NEW(table->arena, sn_column_metrics, table->capacity);
        if (table->count > 0)
            memcpy(grown, table->columns, table->count * sizeof *grown);
        table->columns = grown;
    }
    table->count += at == table->count;
    *hint = (uint32_t)at + 1;
    *out = &table->columns[at];
    (*out)->field_id = id;
    return SN_OK;
}

static sn_status read_map(sn_avro_decoder *in, column_table *table, sn_metric metric, sn_error *err)
{
    for (size_t count; (count = sn_avro_read_block(in)) > 0;) {
        for (; count > 0 && !in->failed; count--) {
            sn_column_metrics *column;
            SN_TRY(find_or_add(table, (int32_t)sn_avro_read_long(in), count, &column, err));
            if (metric < SN_METRIC_LOWER_BOUND)
                *count_of(column, metric) = sn_some(sn_avro_read_long(in));
            else
                *bound_of(column, metric) = sn_avro_read_bytes(in);
        }
    }
    return SN_OK;
}

sn_status sn_data_file_unpack_metrics(sn_arena *arena, sn_data_file *file, sn_error *err)
{
    if (file->packed_metrics.size == 0)
        return SN_OK;
    column_table table = {.arena = arena};
    sn_avro_decoder in = {.in = sn_cursor_of(file->packed_metrics)};
    for (sn_metric metric = 0; metric < SN_METRIC_COUNT; metric++) {
        if (sn_avro_read_long(&in))
            SN_TRY(read_map(&in, &table, metric, err));
    }
    if (in.failed)
        return sn_fail(err, SN_CORRUPT, "the column metrics of %s are damaged", file->path);
    file->columns = table.columns;
    file->column_count = table.count;
    return SN_OK;
}
