#include "rewrite/sort_cells.h"

void sn_cells_clear(sn_cells *cells)
{
    sn_buffer_clear(&cells->bytes);
    sn_buffer_clear(&cells->offsets);
}

SN_FOR_EACH_SIZE void put_fixed(uint8_t *to, uint8_t max_def, sn_pq_batch batch, size_t size_bytes)
{
    const uint8_t *values = batch.values;
    if (!batch.def && !batch.indices && max_def > 0) {
        for (size_t row = 0; row < batch.row_count; row++, to += 1 + size_bytes) {
            *to = max_def;
            memcpy(to + 1, values + row * size_bytes, size_bytes);
        }
        return;
    }
    for (size_t row = 0, next = 0; row < batch.row_count; row++, to += size_bytes) {
        uint8_t def = batch.def ? batch.def[row] : max_def;
        if (max_def > 0)
            *to++ = def;
        if (def == max_def) {
            memcpy(to, values + (batch.indices ? batch.indices[next] : next) * size_bytes,
                   size_bytes);
            next++;
        } else {
            memset(to, 0, size_bytes);
        }
    }
}

static inline uint8_t *put_value(uint8_t *to, sn_slice value, bool with_head)
{
    if (with_head) {
        sn_store_u32(to, (uint32_t)value.size);
        to += SN_CELL_HEAD_BYTES;
    }
    if (value.size > 0)
        memcpy(to, value.data, value.size);
    return to + value.size;
}

static size_t put_byte_arrays(const sn_cells *cells, uint32_t *offsets, uint8_t max_def,
                              sn_pq_batch batch)
{
    uint8_t *start = cells->bytes.data, *to = start + cells->bytes.size;
    const sn_slice *values = batch.values;
    for (size_t row = 0, next = 0; row < batch.row_count; row++) {
        offsets[row] = (uint32_t)(to - start);
        if (batch.def && batch.def[row] != max_def) {
            sn_store_u32(to, SN_CELL_NULL + batch.def[row]);
            to += SN_CELL_HEAD_BYTES;
        } else {
            to = put_value(to, values[batch.indices ? batch.indices[next] : next], true);
            next++;
        }
    }
    return (size_t)(to - start);
}

static size_t put_nested(const sn_cells *cells, uint32_t *offsets, const sn_pq_leaf *leaf,
                         const sn_pq_batch *batch)
{
    uint8_t *start = cells->bytes.data, *to = start + cells->bytes.size;
    for (size_t entry = 0, next = 0; entry < batch->entry_count;) {
        size_t count = 1;
        while (entry + count < batch->entry_count && batch->rep[entry + count] != 0)
            count++;
        uint8_t *head = to, *levels = head + 2 * SN_CELL_HEAD_BYTES;
        to = levels + 2 * count;
        for (size_t i = 0; i < count; i++, entry++) {
            uint8_t def = batch->def ? batch->def[entry] : leaf->max_def;
            levels[2 * i] = batch->rep[entry];
            levels[2 * i + 1] = def;
            if (def == leaf->max_def)
                to = put_value(to, sn_pq_batch_value(leaf, batch, next++),
                               leaf->type == SN_PQ_BYTE_ARRAY);
        }
        *offsets++ = (uint32_t)(head - start);
        sn_store_u32(head, (uint32_t)((size_t)(to - head) - SN_CELL_HEAD_BYTES));
        sn_store_u32(head + SN_CELL_HEAD_BYTES, (uint32_t)count);
    }
    return (size_t)(to - start);
}

static size_t most_bytes(const sn_pq_leaf *leaf, const sn_pq_batch *batch)
{
    size_t width = sn_cell_width(leaf);
    if (width)
        return batch->row_count * width;
    size_t size_bytes = sn_pq_batch_plain_bytes(leaf, batch);
    if (leaf->max_rep == 0)
        return size_bytes + (batch->row_count - batch->value_count) * SN_CELL_HEAD_BYTES;
    return size_bytes + 2 * (batch->row_count * SN_CELL_HEAD_BYTES + batch->entry_count);
}

sn_status sn_cells_add(sn_cells *cells, const sn_pq_leaf *leaf, const sn_pq_batch *batch,
                       size_t limit_bytes, sn_error *err)
{
    size_t size_bytes = most_bytes(leaf, batch);
    if (cells->bytes.size + size_bytes > SN_MIN(limit_bytes, SN_CELL_NULL))
        return sn_fail(err, SN_OVER_BUDGET, "column %s has a row that is too large to sort",
                       sn_pq_node_path(leaf->node).text);
    SN_TRY(sn_buffer_reserve(&cells->bytes, size_bytes, err));
    if (sn_cell_width(leaf)) {
        uint8_t *to = cells->bytes.data + cells->bytes.size;
        if (leaf->value_bytes == 4)
            put_fixed(to, leaf->max_def, *batch, 4);
        else if (leaf->value_bytes == 8)
            put_fixed(to, leaf->max_def, *batch, 8);
        else
            put_fixed(to, leaf->max_def, *batch, leaf->value_bytes);
        cells->bytes.size += size_bytes;
        return SN_OK;
    }
    SN_TRY(sn_buffer_reserve(&cells->offsets, batch->row_count * sizeof(uint32_t), err));
    uint32_t *offsets = (uint32_t *)(cells->offsets.data + cells->offsets.size);
    cells->offsets.size += batch->row_count * sizeof(uint32_t);
    cells->bytes.size = leaf->max_rep > 0 ? put_nested(cells, offsets, leaf, batch)
                                          : put_byte_arrays(cells, offsets, leaf->max_def, *batch);
    return SN_OK;
}

sn_status sn_cells_add_codes(sn_cells *cells, const sn_pq_leaf *leaf, const sn_pq_batch *batch,
                             const uint32_t *indices, sn_error *err)
{
    size_t count = batch->row_count;
    SN_TRY(sn_buffer_reserve(&cells->bytes, count * SN_CODE_BYTES, err));
    uint16_t *codes = (uint16_t *)(cells->bytes.data + cells->bytes.size);
    const uint8_t *def = batch->def, max_def = leaf->max_def;
    cells->bytes.size += count * SN_CODE_BYTES;
    if (batch->value_count == count) {
        for (size_t row = 0; row < count; row++)
            codes[row] = (uint16_t)(indices[row] + max_def);
        return SN_OK;
    }
    size_t row = 0;
    for (size_t next = 0; next < batch->value_count; row++) {
        uint32_t present = def[row] == max_def;
        codes[row] = (uint16_t)(def[row] + (indices[next] & -present));
        next += present;
    }
    for (; row < count; row++)
        codes[row] = def[row];
    return SN_OK;
}

/* Each of these fills in the levels and the values, and returns how many values there are. */

static size_t get_codes(const uint8_t *const *cells, size_t count, uint8_t max_def, uint8_t *def,
                        uint32_t *indices)
{
    size_t values = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t code = sn_cell_code(cells[i]);
        def[i] = (uint8_t)SN_MIN(code, max_def);
        indices[values] = code - max_def;
        values += code >= max_def;
    }
    return values;
}

SN_FOR_EACH_SIZE size_t get_fixed(const uint8_t *const *cells, size_t count, uint8_t max_def,
                                  uint8_t *def, uint8_t *out, size_t size_bytes)
{
    if (max_def == 0) {
        for (size_t i = 0; i < count; i++)
            memcpy(out + i * size_bytes, cells[i], size_bytes);
        return count;
    }
    size_t values = 0;
    for (size_t i = 0; i < count; i++) {
        const uint8_t *cell = cells[i], level = *cell;
        def[i] = level;
        memcpy(out + values * size_bytes, cell + 1, size_bytes);
        values += level == max_def;
    }
    return values;
}

static size_t get_byte_arrays(const uint8_t *const *cells, size_t count, uint8_t max_def,
                              uint8_t *def, sn_slice *out)
{
    size_t values = 0;
    for (size_t i = 0; i < count; i++) {
        const uint8_t *cell = cells[i];
        uint32_t head = sn_load_u32(cell);
        def[i] = head < SN_CELL_NULL ? max_def : (uint8_t)head;
        out[values] = sn_slice_of(cell + SN_CELL_HEAD_BYTES, head);
        values += head < SN_CELL_NULL;
    }
    return values;
}

static size_t get_nested(const uint8_t *const *cells, size_t count, const sn_pq_leaf *leaf,
                         const sn_pq_scratch *out)
{
    size_t entry = 0, values = 0, size_bytes = leaf->value_bytes;
    for (size_t i = 0; i < count; i++) {
        const uint8_t *levels = cells[i] + 2 * SN_CELL_HEAD_BYTES;
        const uint8_t *end = levels + 2 * (size_t)sn_load_u32(cells[i] + SN_CELL_HEAD_BYTES);
        for (const uint8_t *from = end; levels < end; levels += 2, entry++) {
            out->rep.data[entry] = levels[0];
            out->def.data[entry] = levels[1];
            if (levels[1] != leaf->max_def)
                continue;
            if (leaf->type == SN_PQ_BYTE_ARRAY) {
                sn_slice value = sn_slice_of(from + SN_CELL_HEAD_BYTES, sn_load_u32(from));
                ((sn_slice *)out->values.data)[values++] = value;
                from = value.data + value.size;
            } else {
                memcpy(out->values.data + values++ * size_bytes, from, size_bytes);
                from += size_bytes;
            }
        }
    }
    return values;
}

static size_t get_values(const uint8_t *const *cells, size_t count, const sn_pq_leaf *leaf,
                         const sn_pq_scratch *out)
{
    uint8_t *def = out->def.data, *values = out->values.data;
    if (leaf->max_rep > 0)
        return get_nested(cells, count, leaf, out);
    if (leaf->type == SN_PQ_BYTE_ARRAY)
        return get_byte_arrays(cells, count, leaf->max_def, def, (sn_slice *)values);
    if (leaf->value_bytes == 4)
        return get_fixed(cells, count, leaf->max_def, def, values, 4);
    if (leaf->value_bytes == 8)
        return get_fixed(cells, count, leaf->max_def, def, values, 8);
    return get_fixed(cells, count, leaf->max_def, def, values, leaf->value_bytes);
}

sn_status sn_cells_decode(const sn_pq_leaf *leaf, const sn_pq_batch *dictionary,
                          const uint8_t *const *cells, size_t count, sn_pq_scratch *scratch,
                          sn_pq_batch *out, sn_error *err)
{
    *out = (sn_pq_batch){.row_count = count, .entry_count = count};
    if (leaf->max_rep > 0) {
        out->entry_count = 0;
        for (size_t i = 0; i < count; i++)
            out->entry_count += sn_load_u32(cells[i] + SN_CELL_HEAD_BYTES);
        SN_TRY(sn_buffer_resize(&scratch->rep, out->entry_count, 1, err));
        out->rep = scratch->rep.data;
    }
    SN_TRY(sn_buffer_resize(&scratch->def, out->entry_count, 1, err));
    SN_TRY(sn_buffer_resize(&scratch->values, out->entry_count,
                            dictionary ? sizeof(uint32_t) : leaf->value_bytes, err));
    out->values = scratch->values.data;
    out->value_count = dictionary ? get_codes(cells, count, leaf->max_def, scratch->def.data,
                                              (uint32_t *)scratch->values.data)
                                  : get_values(cells, count, leaf, scratch);
    if (dictionary && out->value_count > 0) {
        out->indices = out->values;
        out->values = dictionary->values;
        out->dictionary_count = dictionary->value_count;
    }
    if (out->value_count < out->entry_count)
        out->def = scratch->def.data;
    return SN_OK;
}
