/*
 * Works on a window of rows at a time. It finds each row's partition, then decodes one column at a
 * time, puts its rows in partition order and encodes a chunk for each partition.
 */
#include "rewrite/scatter.h"

#include "base/parallel.h"
#include "base/units.h"
#include "parquet/reader.h"
#include "parquet/writer.h"
#include "rewrite/conversion.h"

#define MAX_WINDOW_ROWS (1 << 20)

/* A decoded column, twice, and the codec's state. */
#define WORKER_BYTES (32 * (size_t)SN_MIB)

/* The window's rows in one partition. */
typedef struct share {
    size_t partition; /* Its place in the map. */
    size_t end;       /* In the window's `order`. */
    size_t row_count;
} share;

typedef struct window {
    sn_scatter *scatter;
    sn_input *input;
    const sn_pq_footer *footer;
    size_t row_group;
    int64_t first_row;
    size_t row_count;

    SN_VEC(share) shares;
    sn_buffer order;  /* uint32_t: the rows, share by share. */
    sn_buffer chunks; /* A pointer for each share and leaf. */
} window;

static sn_budget *budget_of(const window *self)
{
    return self->scatter->destination->env->budget;
}

static sn_status read_column(const window *self, size_t leaf, sn_compressor *compressor,
                             sn_pq_column *out, sn_error *err)
{
    sn_pq_reader *reader = sn_pq_reader_new(compressor, budget_of(self));
    sn_pq_reader_begin_input(reader, self->input, self->footer, self->row_group, leaf,
                             SN_PQ_READ_VALUES);
    sn_status status;
    SN_CHECK(sn_pq_reader_skip(reader, self->first_row, err));
    while (out->row_count < self->row_count) {
        sn_pq_batch batch;
        SN_CHECK(sn_pq_reader_next(reader, self->row_count - out->row_count, &batch, err));
        SN_CHECK(sn_pq_column_append(out, &batch, err));
    }
done:
    sn_pq_reader_free(reader);
    return status;
}

/* A partition field's source column, read row by row. */
typedef struct key_column {
    sn_pq_column column; /* Has no leaf if the field is void. */
    sn_pq_batch batch;
    size_t next_value;
} key_column;

static sn_status read_key(const window *self, const sn_partition_field *field, key_column *out,
                          sn_error *err)
{
    const sn_destination *to = self->scatter->destination;
    if (field->transform.kind == SN_TRANSFORM_VOID)
        return SN_OK;
    size_t leaf = sn_destination_leaf(to, field->source_id);
    if (leaf == SN_NO_LEAF || !field->source || field->source->repeated ||
        !sn_transform_accepts(&field->transform, &field->source->type))
        return sn_fail(err, SN_UNSUPPORTED, "partition field %s (%s) cannot be computed",
                       field->name, field->transform.text);
    sn_pq_column_init(&out->column, &to->layout.schema.leaves[leaf], budget_of(self));
    sn_compressor *compressor = sn_compressor_new();
    sn_status status = read_column(self, leaf, compressor, &out->column, err);
    sn_compressor_free(compressor);
    out->batch = sn_pq_column_batch(&out->column);
    return status;
}

static sn_status next_key(key_column *key, const sn_partition_field *field, size_t row,
                          sn_value *out, sn_error *err)
{
    const sn_pq_leaf *leaf = key->column.leaf;
    *out = (sn_value){0};
    if (!leaf || (key->batch.def && key->batch.def[row] != leaf->max_def))
        return SN_OK;
    sn_value value;
    sn_slice stored = sn_pq_batch_value(leaf, &key->batch, key->next_value++);
    SN_TRY(sn_leaf_value(leaf, &field->source->type, stored, &value, err));
    *out = sn_transform_apply(&field->transform, &field->source->type, &value);
    return SN_OK;
}

static size_t find_partition(sn_scatter *self, const sn_value *tuple, sn_text *key)
{
    const sn_partition_spec *spec = self->destination->spec;
    bool added;
    key->size = 0;
    sn_partition_key(spec->id, tuple, spec->field_count, key);
    sn_map_entry *entry = sn_map_put(&self->partitions, sn_slice_of(key->data, key->size), &added);
    if (added) {
        sn_arena *arena = &self->partitions.arena;
        sn_scattered_partition *partition = SN_ARENA_NEW(arena, sn_scattered_partition, 1);
        partition->tuple = sn_partition_copy(arena, tuple, spec->field_count);
        entry->value = partition;
    }
    return (size_t)(entry - self->partitions.entries);
}

static sn_status find_partitions(const window *self, uint32_t *partitions, sn_error *err)
{
    const sn_partition_spec *spec = self->scatter->destination->spec;
    key_column *keys = sn_calloc(spec->field_count, sizeof *keys);
    sn_value *tuple = sn_calloc(spec->field_count, sizeof *tuple);
    sn_text key = {0};
    sn_status status = SN_OK;
    for (size_t i = 0; i < spec->field_count; i++)
        SN_CHECK(read_key(self, &spec->fields[i], &keys[i], err));
    for (size_t row = 0; row < self->row_count; row++) {
        for (size_t i = 0; i < spec->field_count; i++)
            SN_CHECK(next_key(&keys[i], &spec->fields[i], row, &tuple[i], err));
        partitions[row] = (uint32_t)find_partition(self->scatter, tuple, &key);
        SN_CHECK(sn_arena_check(&self->scatter->partitions.arena, 0, 0, err));
    }
done:
    for (size_t i = 0; i < spec->field_count; i++)
        sn_pq_column_clear(&keys[i].column);
    sn_text_clear(&key);
    free(tuple);
    free(keys);
    return status;
}

/* A counting sort, which keeps the order of each partition's rows. */
static sn_status order_rows(window *self, sn_error *err)
{
    sn_buffer row_partitions = {.budget = budget_of(self)}, counts = {.budget = budget_of(self)};
    sn_status status;
    SN_CHECK(sn_buffer_resize(&row_partitions, self->row_count, sizeof(uint32_t), err));
    uint32_t *partitions = (uint32_t *)row_partitions.data;
    SN_CHECK(find_partitions(self, partitions, err));

    size_t partition_count = self->scatter->partitions.count;
    SN_CHECK(sn_buffer_resize(&counts, partition_count, sizeof(uint32_t), err));
    SN_CHECK(sn_buffer_resize(&self->order, self->row_count, sizeof(uint32_t), err));
    uint32_t *next = memset(counts.data, 0, counts.size), end = 0;
    for (size_t row = 0; row < self->row_count; row++)
        next[partitions[row]]++;
    for (size_t i = 0; i < partition_count; i++) {
        uint32_t count = next[i];
        next[i] = end;
        end += count;
        if (count)
            SN_VEC_PUSH(&self->shares, (share){i, end, count});
    }
    for (uint32_t row = 0; row < self->row_count; row++)
        ((uint32_t *)self->order.data)[next[partitions[row]]++] = row;
done:
    sn_buffer_clear(&counts);
    sn_buffer_clear(&row_partitions);
    return status;
}

typedef struct row_start {
    size_t entry;
    size_t value;
} row_start;

/* Gives each row a start, and one more for the end. */
static sn_status find_row_starts(const sn_pq_leaf *leaf, const sn_pq_batch *batch, sn_buffer *out,
                                 sn_error *err)
{
    SN_TRY(sn_buffer_resize(out, batch->row_count + 1, sizeof(row_start), err));
    row_start *starts = (row_start *)out->data;
    size_t value = 0;
    for (size_t entry = 0; entry < batch->entry_count; entry++) {
        if (!batch->rep || batch->rep[entry] == 0)
            *starts++ = (row_start){entry, value};
        value += !batch->def || batch->def[entry] == leaf->max_def;
    }
    *starts = (row_start){batch->entry_count, value};
    return SN_OK;
}

/* `*out` lives in `scratch`, and its byte arrays point where those of `from` do. */
static sn_status gather(const sn_pq_leaf *leaf, const sn_pq_batch *from, const row_start *starts,
                        const uint32_t *rows, size_t row_count, sn_pq_scratch *scratch,
                        sn_pq_batch *out, sn_error *err)
{
    size_t width = leaf->value_bytes;
    scratch->def.size = scratch->rep.size = scratch->values.size = 0;
    *out = (sn_pq_batch){.row_count = row_count};
    for (size_t i = 0, run; i < row_count; i += run) {
        for (run = 1; i + run < row_count && rows[i + run] == rows[i] + run;)
            run++;
        row_start begin = starts[rows[i]], end = starts[rows[i] + run];
        size_t entries = end.entry - begin.entry, values = end.value - begin.value;
        if (from->def)
            SN_TRY(sn_buffer_append(&scratch->def, from->def + begin.entry, entries, err));
        if (from->rep)
            SN_TRY(sn_buffer_append(&scratch->rep, from->rep + begin.entry, entries, err));
        if (values)
            SN_TRY(sn_buffer_append(&scratch->values,
                                    (const uint8_t *)from->values + begin.value * width,
                                    values * width, err));
        out->entry_count += entries;
        out->value_count += values;
    }
    out->def = from->def ? scratch->def.data : NULL;
    out->rep = from->rep ? scratch->rep.data : NULL;
    out->values = scratch->values.data;
    return SN_OK;
}

static sn_pq_chunk **chunks_of(const window *self, size_t share_index)
{
    return (sn_pq_chunk **)self->chunks.data + share_index * self->footer->schema.leaf_count;
}

static sn_status scatter_column(void *context, size_t index, size_t worker, sn_error *err)
{
    (void)worker;
    const window *self = context;
    const sn_destination *to = self->scatter->destination;
    const sn_pq_leaf *leaf = &to->layout.schema.leaves[index];
    sn_pq_write_options options = to->columns[index].options;
    options.bloom_max_bytes = 0;
    sn_compressor *compressor = sn_compressor_new();
    sn_pq_chunk_writer *writer = sn_pq_chunk_writer_new(compressor, budget_of(self));
    sn_buffer starts = {.budget = budget_of(self)};
    sn_pq_column column;
    sn_pq_scratch scratch;
    sn_pq_column_init(&column, leaf, budget_of(self));
    sn_pq_scratch_init(&scratch, budget_of(self));

    sn_status status;
    SN_CHECK(read_column(self, index, compressor, &column, err));
    sn_pq_batch all = sn_pq_column_batch(&column);
    SN_CHECK(find_row_starts(leaf, &all, &starts, err));
    for (size_t i = 0; i < self->shares.count; i++) {
        const share *part = &self->shares.items[i];
        const uint32_t *rows = (const uint32_t *)self->order.data + part->end - part->row_count;
        sn_pq_batch batch;
        SN_CHECK(gather(leaf, &all, (const row_start *)starts.data, rows, part->row_count, &scratch,
                        &batch, err));
        sn_pq_chunk_begin(writer, leaf, &options);
        SN_CHECK(sn_pq_chunk_write(writer, &batch, err));
        SN_CHECK(sn_pq_chunk_finish(writer, &chunks_of(self, i)[index], err));
    }
done:
    sn_pq_scratch_clear(&scratch);
    sn_pq_column_clear(&column);
    sn_buffer_clear(&starts);
    sn_pq_chunk_writer_free(writer);
    sn_compressor_free(compressor);
    return status;
}

static sn_status encode_window(window *self, sn_error *err)
{
    const sn_env *env = self->scatter->destination->env;
    size_t leaf_count = self->footer->schema.leaf_count;
    SN_TRY(order_rows(self, err));
    SN_TRY(sn_buffer_resize(&self->chunks, self->shares.count * leaf_count, sizeof(void *), err));
    memset(self->chunks.data, 0, self->chunks.size);
    size_t threads = SN_MIN(env->threads, self->scatter->memory_bytes / 2 / WORKER_BYTES);
    return sn_parallel_for(env, SN_MAX(threads, 1), leaf_count, scatter_column, self, err);
}

static sn_status write_piece(const window *self, size_t index, sn_error *err)
{
    sn_scatter *scatter = self->scatter;
    const sn_pq_schema *schema = &scatter->destination->layout.schema;
    const char *path =
        sn_arena_strf(&scatter->partitions.arena, "temporary piece %zu", scatter->piece_count++);
    sn_output *output;
    SN_TRY(scatter->pieces->ops->create(scatter->pieces, path, &output, err));
    sn_pq_writer *writer = sn_pq_writer_new(output, schema, budget_of(self));

    sn_status status;
    const sn_pq_footer *footer;
    for (size_t leaf = 0; leaf < schema->leaf_count; leaf++)
        SN_CHECK(sn_pq_writer_add_chunk(writer, chunks_of(self, index)[leaf], err));
    SN_CHECK(sn_pq_writer_finish(writer, &footer, err));
    SN_CHECK(output->finish(output, err));
    sn_scattered_partition *partition =
        scatter->partitions.entries[self->shares.items[index].partition].value;
    SN_VEC_PUSH(&partition->pieces, (sn_piece){path, footer->file_size_bytes, footer->row_count});
done:
    sn_pq_writer_free(writer);
    sn_output_close(output);
    return status;
}

static void empty_window(window *self)
{
    for (size_t i = 0; i < self->chunks.size / sizeof(void *); i++)
        sn_pq_chunk_free(chunks_of(self, 0)[i]);
    sn_buffer_clear(&self->chunks);
    sn_buffer_clear(&self->order);
    SN_VEC_CLEAR(&self->shares);
}

/* Decoded sizes cannot be told from a footer, so a window that does not fit is tried at half. */
static sn_status scatter_row_group(window *self, size_t *window_rows, sn_error *err)
{
    int64_t row_count = self->footer->row_groups[self->row_group].row_count;
    sn_status status = SN_OK;
    for (self->first_row = 0; status == SN_OK && self->first_row < row_count; empty_window(self)) {
        self->row_count = SN_MIN(*window_rows, (size_t)(row_count - self->first_row));
        status = encode_window(self, err);
        if (status == SN_OVER_BUDGET && self->row_count > 1) {
            *window_rows = self->row_count / 2;
            status = SN_OK;
            continue;
        }
        for (size_t i = 0; status == SN_OK && i < self->shares.count; i++)
            status = write_piece(self, i, err);
        self->first_row += (int64_t)self->row_count;
    }
    return status;
}

sn_status sn_scatter_file(sn_scatter *self, sn_storage *storage, const sn_data_file *file,
                          sn_error *err)
{
    sn_budget *budget = self->destination->env->budget;
    sn_arena arena = {.budget = budget};
    sn_pq_footer footer;
    window rows = {
        .scatter = self, .footer = &footer, .order.budget = budget, .chunks.budget = budget};
    size_t window_rows = MAX_WINDOW_ROWS;

    sn_status status;
    SN_CHECK(storage->ops->open(storage, file->path, &rows.input, err));
    SN_CHECK(sn_pq_footer_read(rows.input, file->size_bytes, &arena, &footer, err));
    for (; rows.row_group < footer.row_group_count; rows.row_group++)
        SN_CHECK(scatter_row_group(&rows, &window_rows, err));
done:
    sn_input_close(rows.input);
    sn_arena_clear(&arena);
    return status;
}

void sn_scatter_clear(sn_scatter *self)
{
    for (size_t i = 0; i < self->partitions.count; i++)
        SN_VEC_CLEAR(&((sn_scattered_partition *)self->partitions.entries[i].value)->pieces);
    sn_map_clear(&self->partitions);
}
