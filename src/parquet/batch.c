#include "parquet/batch.h"

#include "parquet/kernels.h"

/* Levels are counted in stretches of this many while a row's start is far off. */
#define SEARCH_ENTRIES 256

static size_t count_level(const uint8_t *levels, size_t count, uint8_t level)
{
    uint8_t greatest = 0;
    return sn_pq_kernels_best()->tally(levels, count, level, &greatest);
}

/* The entry at which row number `row`, which exists, starts. */
static size_t find_row(const sn_pq_batch *batch, size_t row)
{
    size_t at = 0;
    while (row >= SEARCH_ENTRIES / 8 && at + SEARCH_ENTRIES <= batch->entry_count) {
        size_t starts = count_level(batch->rep + at, SEARCH_ENTRIES, 0);
        if (starts > row)
            break;
        row -= starts;
        at += SEARCH_ENTRIES;
    }
    for (; batch->rep[at] != 0 || row > 0; at++)
        row -= batch->rep[at] == 0;
    return at;
}

sn_pq_batch sn_pq_batch_take(const sn_pq_leaf *leaf, sn_pq_batch *batch, size_t row_count)
{
    sn_pq_batch head = *batch;
    if (row_count < batch->row_count) {
        head.row_count = row_count;
        head.entry_count = batch->rep ? find_row(batch, row_count) : row_count;
        head.value_count =
            head.def ? count_level(head.def, head.entry_count, leaf->max_def) : head.entry_count;
    }
    batch->entry_count -= head.entry_count;
    batch->value_count -= head.value_count;
    batch->row_count -= head.row_count;
    if (batch->def)
        batch->def += head.entry_count;
    if (batch->rep)
        batch->rep += head.entry_count;
    if (batch->indices)
        batch->indices += head.value_count;
    else if (batch->values)
        batch->values = (const uint8_t *)batch->values + head.value_count * leaf->value_bytes;
    return head;
}

void sn_pq_scratch_init(sn_pq_scratch *scratch, sn_budget *budget)
{
    sn_buffer empty = {.budget = budget};
    *scratch = (sn_pq_scratch){empty, empty, empty, empty, empty};
}

void sn_pq_scratch_clear(sn_pq_scratch *scratch)
{
    sn_buffer_clear(&scratch->def);
    sn_buffer_clear(&scratch->rep);
    sn_buffer_clear(&scratch->values);
    sn_buffer_clear(&scratch->indices);
    sn_buffer_clear(&scratch->mask);
}

SN_FOR_EACH_SIZE size_t keep_items(const uint8_t *in, size_t item_bytes, const uint8_t *keep,
                                   size_t count, uint8_t *out)
{
    const size_t word = sizeof(uint64_t);
    size_t kept = 0;
    for (size_t i = 0; i < count;) {
        size_t end = SN_MIN(i + word, count);
        if (end - i == word && sn_load_u64(keep + i) == 0x0101010101010101u) {
            memcpy(out + kept * item_bytes, in + i * item_bytes, word * item_bytes);
            kept += word;
            i = end;
        }
        for (; i < end; i++) {
            memcpy(out + kept * item_bytes, in + i * item_bytes, item_bytes);
            kept += keep[i];
        }
    }
    return kept;
}

/* Leaves the items that are kept in `out`. */
static sn_status filter_items(const void *in, size_t item_bytes, const uint8_t *keep, size_t count,
                              sn_buffer *out, sn_error *err)
{
    SN_TRY(sn_buffer_resize(out, count, item_bytes, err));
    size_t kept;
    if (item_bytes == 1)
        kept = keep_items(in, 1, keep, count, out->data);
    else if (item_bytes == 4 && count > 0)
        kept = sn_pq_kernels_best()->filter(in, keep, count, (uint32_t *)out->data);
    else if (item_bytes == 8)
        kept = keep_items(in, 8, keep, count, out->data);
    else if (item_bytes == 16)
        kept = keep_items(in, 16, keep, count, out->data);
    else
        kept = keep_items(in, item_bytes, keep, count, out->data);
    out->size = kept * item_bytes;
    return SN_OK;
}

/* Filters the levels. `*keep` has a byte for each row on entry, and for each value on return. */
static sn_status filter_levels(const sn_pq_leaf *leaf, sn_pq_batch *batch, const uint8_t **keep,
                               sn_pq_scratch *scratch, sn_error *err)
{
    const uint8_t *rep = batch->rep, *def = batch->def, *kept = *keep;
    size_t count = batch->entry_count;
    SN_TRY(sn_buffer_resize(&scratch->mask, count, 1, err));
    uint8_t *mask = scratch->mask.data;

    if (rep) {
        SN_ASSERT(rep[0] == 0);
        for (size_t i = 0, rows = 0; i < count; i++) {
            rows += rep[i] == 0;
            mask[i] = kept[rows - 1];
        }
        kept = mask;
        SN_TRY(filter_items(rep, 1, kept, count, &scratch->rep, err));
        batch->rep = scratch->rep.data;
        batch->entry_count = scratch->rep.size;
    }
    if (def) {
        SN_TRY(filter_items(def, 1, kept, count, &scratch->def, err));
        batch->def = scratch->def.data;
        batch->entry_count = scratch->def.size;
        uint8_t max_def = leaf->max_def;
        for (size_t i = 0, values = 0; i < count; i++) {
            mask[values] = kept[i];
            values += def[i] == max_def;
        }
    }
    *keep = mask;
    return SN_OK;
}

sn_status sn_pq_batch_filter(const sn_pq_leaf *leaf, sn_pq_batch *batch, const uint8_t *keep,
                             sn_pq_scratch *scratch, sn_error *err)
{
    size_t row_count = batch->row_count ? count_level(keep, batch->row_count, 1) : 0;
    if (row_count == batch->row_count)
        return SN_OK;
    if (batch->rep || batch->def)
        SN_TRY(filter_levels(leaf, batch, &keep, scratch, err));
    else
        batch->entry_count = row_count;
    batch->row_count = row_count;

    if (batch->indices) {
        SN_TRY(filter_items(batch->indices, 4, keep, batch->value_count, &scratch->indices, err));
        batch->indices = (const uint32_t *)scratch->indices.data;
        batch->value_count = scratch->indices.size / 4;
    } else {
        SN_TRY(filter_items(batch->values, leaf->value_bytes, keep, batch->value_count,
                            &scratch->values, err));
        batch->values = scratch->values.data;
        batch->value_count = scratch->values.size / leaf->value_bytes;
    }
    return SN_OK;
}

SN_FOR_EACH_SIZE void gather(const sn_pq_batch *batch, size_t item_bytes, uint8_t *out)
{
    const uint8_t *values = batch->values;
    const uint32_t *indices = batch->indices;
    for (size_t i = 0, count = batch->value_count; i < count; i++)
        memcpy(out + i * item_bytes, values + indices[i] * item_bytes, item_bytes);
}

void sn_pq_batch_copy_values(const sn_pq_leaf *leaf, const sn_pq_batch *batch, void *out)
{
    if (batch->value_count == 0)
        return;
    if (!batch->indices)
        memcpy(out, batch->values, batch->value_count * leaf->value_bytes);
    else if (leaf->value_bytes == 4 && leaf->type != SN_PQ_FIXED)
        sn_pq_kernels_best()->translate(batch->values, batch->dictionary_count, batch->indices,
                                        batch->value_count, out);
    else if (leaf->value_bytes == 8)
        gather(batch, 8, out);
    else if (leaf->value_bytes == 16)
        gather(batch, 16, out);
    else
        gather(batch, leaf->value_bytes, out);
}

sn_status sn_pq_batch_materialise(const sn_pq_leaf *leaf, sn_pq_batch *batch,
                                  sn_pq_scratch *scratch, sn_error *err)
{
    if (!batch->indices)
        return SN_OK;
    SN_TRY(sn_buffer_resize(&scratch->values, batch->value_count, leaf->value_bytes, err));
    sn_pq_batch_copy_values(leaf, batch, scratch->values.data);
    batch->values = scratch->values.data;
    batch->indices = NULL;
    batch->dictionary_count = 0;
    return SN_OK;
}

size_t sn_pq_batch_plain_bytes(const sn_pq_leaf *leaf, const sn_pq_batch *batch)
{
    if (leaf->type != SN_PQ_BYTE_ARRAY)
        return batch->value_count * leaf->value_bytes;
    const sn_slice *values = batch->values;
    size_t size_bytes = batch->value_count * sizeof(uint32_t);
    for (size_t i = 0; i < batch->value_count; i++)
        size_bytes += values[batch->indices ? batch->indices[i] : i].size;
    return size_bytes;
}

void sn_pq_column_init(sn_pq_column *column, const sn_pq_leaf *leaf, sn_budget *budget)
{
    sn_buffer empty = {.budget = budget};
    *column = (sn_pq_column){
        .leaf = leaf, .def = empty, .rep = empty, .values = empty, .bytes.budget = budget};
}

void sn_pq_column_reset(sn_pq_column *column, const sn_pq_leaf *leaf)
{
    column->leaf = leaf;
    column->entry_count = column->value_count = column->row_count = 0;
    column->def.size = column->rep.size = column->values.size = 0;
    sn_arena_reset(&column->bytes);
}

void sn_pq_column_clear(sn_pq_column *column)
{
    sn_buffer_clear(&column->def);
    sn_buffer_clear(&column->rep);
    sn_buffer_clear(&column->values);
    sn_arena_clear(&column->bytes);
    sn_pq_column_reset(column, column->leaf);
}

sn_status sn_pq_column_append_levels(sn_pq_column *column, const sn_pq_batch *batch, sn_error *err)
{
    size_t entry_count = column->entry_count + batch->entry_count;
    if (column->leaf->max_rep > 0)
        SN_TRY(sn_buffer_append(&column->rep, batch->rep, batch->entry_count, err));

    /* Definition levels are kept only once there is a null. */
    if (column->def.size > 0 || batch->value_count < batch->entry_count) {
        size_t known = column->def.size;
        size_t implied_end = batch->def ? column->entry_count : entry_count;
        SN_TRY(sn_buffer_resize(&column->def, entry_count, 1, err));
        memset(column->def.data + known, column->leaf->max_def, implied_end - known);
        if (batch->def)
            memcpy(column->def.data + implied_end, batch->def, batch->entry_count);
    }
    column->entry_count = entry_count;
    column->value_count += batch->value_count;
    column->row_count += batch->row_count;
    return SN_OK;
}

static sn_status own_bytes(sn_arena *arena, sn_slice *values, size_t count, sn_error *err)
{
    size_t size_bytes = 0;
    for (size_t i = 0; i < count; i++)
        size_bytes += values[i].size;
    SN_TRY(sn_arena_check(arena, size_bytes, 1, err));
    uint8_t *to = sn_arena_alloc(arena, size_bytes, 1);
    for (size_t i = 0; i < count; i++) {
        if (values[i].size > 0)
            memcpy(to, values[i].data, values[i].size);
        values[i].data = to;
        to += values[i].size;
    }
    return SN_OK;
}

sn_status sn_pq_column_append(sn_pq_column *column, const sn_pq_batch *batch, sn_error *err)
{
    const sn_pq_leaf *leaf = column->leaf;
    size_t size_bytes = batch->value_count * leaf->value_bytes;
    SN_TRY(sn_buffer_reserve(&column->values, size_bytes, err));
    void *added = column->values.data + column->values.size;
    sn_pq_batch_copy_values(leaf, batch, added);
    if (leaf->type == SN_PQ_BYTE_ARRAY)
        SN_TRY(own_bytes(&column->bytes, added, batch->value_count, err));
    column->values.size += size_bytes;
    return sn_pq_column_append_levels(column, batch, err);
}

sn_pq_batch sn_pq_column_batch(const sn_pq_column *column)
{
    return (sn_pq_batch){.entry_count = column->entry_count,
                         .value_count = column->value_count,
                         .row_count = column->row_count,
                         .def = column->def.size > 0 ? column->def.data : NULL,
                         .rep = column->leaf->max_rep > 0 ? column->rep.data : NULL,
                         .values = column->values.data};
}
