#include "parquet/values.h"

void sn_pq_values_init(sn_pq_values *values, sn_budget *budget)
{
    sn_buffer empty = {.budget = budget};
    *values = (sn_pq_values){.items = empty, .lengths = empty, .bytes = empty, .last = empty};
}

void sn_pq_values_clear(sn_pq_values *values)
{
    sn_buffer_clear(&values->items);
    sn_buffer_clear(&values->lengths);
    sn_buffer_clear(&values->bytes);
    sn_buffer_clear(&values->last);
}

void sn_pq_values_begin(sn_pq_values *values, const sn_pq_leaf *leaf, sn_pq_encoding encoding,
                        sn_slice bytes)
{
    values->leaf = leaf;
    values->encoding = encoding;
    values->in = sn_cursor_of(bytes);
    values->decoded_count = 0;
    values->last.size = 0;
}

static sn_status too_few(sn_error *err)
{
    return sn_fail(err, SN_CORRUPT, "it holds fewer values than its header says");
}

static sn_status read_plain_byte_arrays(sn_pq_values *self, size_t count, sn_error *err)
{
    size_t left_bytes = sn_cursor_remaining(&self->in);
    if (count > left_bytes / 4)
        return too_few(err);
    SN_TRY(sn_buffer_resize(&self->items, count, sizeof(sn_slice), err));

    sn_slice *out = (sn_slice *)self->items.data;
    const uint8_t *start = self->in.at;
    size_t at = 0;
    for (size_t i = 0; i < count; i++) {
        /* At the very end this reads padding, and the check then fails. */
        size_t size_bytes = sn_load_u32(start + at);
        out[i] = sn_slice_of(start + at + 4, size_bytes);
        at += 4 + size_bytes;
        if (at > left_bytes)
            return too_few(err);
    }
    self->in.at += at;
    return SN_OK;
}

static sn_status read_plain(sn_pq_values *self, size_t count, const void **out, sn_error *err)
{
    const sn_pq_leaf *leaf = self->leaf;
    if (leaf->type == SN_PQ_BYTE_ARRAY)
        return read_plain_byte_arrays(self, count, err);
    if (leaf->type == SN_PQ_BOOLEAN) {
        if (self->decoded_count + count > sn_cursor_remaining(&self->in) * 8)
            return too_few(err);
        SN_TRY(sn_buffer_resize(&self->items, count, 1, err));
        sn_pq_unpack_booleans(self->in.at, self->decoded_count, count, self->items.data);
        return SN_OK;
    }
    sn_slice bytes;
    if (sn_cursor_read(&self->in, count * leaf->value_bytes, &bytes, err) != SN_OK)
        return too_few(err);
    if ((uintptr_t)bytes.data % (leaf->value_bytes == 4 ? 4 : 8) == 0) {
        *out = bytes.data;
        return SN_OK;
    }
    self->items.size = 0;
    return sn_buffer_append(&self->items, bytes.data, bytes.size, err);
}

static sn_status read_indices(sn_pq_values *self, size_t count, sn_error *err)
{
    if (self->decoded_count == 0) {
        uint8_t width = 0;
        SN_TRY(sn_cursor_copy(&self->in, 1, &width, err));
        if (width > 32)
            return sn_fail(err, SN_CORRUPT, "its dictionary indices claim %u bits", width);
        self->rle = (sn_pq_rle){.in = self->in, .width = width};
    }
    SN_TRY(sn_buffer_resize(&self->items, count, sizeof(uint32_t), err));
    return sn_pq_rle_read_indices(&self->rle, count, (uint32_t *)self->items.data, err);
}

static sn_status read_rle_booleans(sn_pq_values *self, size_t count, sn_error *err)
{
    if (self->decoded_count == 0)
        SN_TRY(sn_pq_rle_init_sized(&self->rle, &self->in, 1, err));
    SN_TRY(sn_buffer_resize(&self->items, count, 1, err));
    return sn_pq_rle_read_levels(&self->rle, count, self->items.data, err);
}

static sn_status read_delta_numbers(sn_pq_values *self, size_t count, sn_error *err)
{
    if (self->decoded_count == 0)
        SN_TRY(sn_pq_delta_init(&self->numbers, &self->in, err));
    SN_TRY(sn_buffer_resize(&self->items, count, self->leaf->value_bytes, err));
    return sn_pq_delta_read(&self->numbers, count, self->leaf->value_bytes, self->items.data, err);
}

static sn_status read_lengths(sn_pq_values *self, sn_pq_delta *from, size_t count,
                              const uint32_t **out, sn_error *err)
{
    SN_TRY(sn_buffer_resize(&self->lengths, count, sizeof **out, err));
    *out = (const uint32_t *)self->lengths.data;
    return sn_pq_delta_read(from, count, sizeof **out, self->lengths.data, err);
}

static sn_status read_delta_lengths(sn_pq_values *self, size_t count, sn_error *err)
{
    const uint32_t *lengths;
    if (self->decoded_count == 0)
        SN_TRY(sn_pq_delta_init(&self->numbers, &self->in, err));
    SN_TRY(read_lengths(self, &self->numbers, count, &lengths, err));
    SN_TRY(sn_buffer_resize(&self->items, count, sizeof(sn_slice), err));
    sn_slice *out = (sn_slice *)self->items.data;
    for (size_t i = 0; i < count; i++)
        SN_TRY(sn_cursor_read(&self->in, lengths[i], &out[i], err));
    return SN_OK;
}

/* Each value is a prefix of the one before, and a suffix stored as DELTA_LENGTH_BYTE_ARRAY. */
static sn_status read_delta_strings(sn_pq_values *self, size_t count, const void **out,
                                    sn_error *err)
{
    const uint32_t *prefixes;
    if (self->decoded_count == 0)
        SN_TRY(sn_pq_delta_init(&self->prefixes, &self->in, err));
    SN_TRY(read_delta_lengths(self, count, err));
    SN_TRY(read_lengths(self, &self->prefixes, count, &prefixes, err));

    sn_slice *items = (sn_slice *)self->items.data;
    bool is_fixed = self->leaf->type == SN_PQ_FIXED;
    size_t total_bytes = 0, last_bytes = self->last.size;
    for (size_t i = 0; i < count; i++) {
        if (prefixes[i] > last_bytes)
            return sn_fail(err, SN_CORRUPT, "a value's prefix is longer than the value before");
        last_bytes = prefixes[i] + items[i].size;
        if (is_fixed && last_bytes != self->leaf->value_bytes)
            return sn_fail(err, SN_CORRUPT, "a fixed-length value has the wrong length");
        total_bytes += last_bytes;
    }
    SN_TRY(sn_buffer_resize(&self->bytes, total_bytes, 1, err));

    uint8_t *to = self->bytes.data;
    sn_slice last = sn_buffer_slice(&self->last);
    for (size_t i = 0; i < count; i++) {
        if (prefixes[i] > 0)
            memcpy(to, last.data, prefixes[i]);
        memcpy(to + prefixes[i], items[i].data, items[i].size);
        last = items[i] = sn_slice_of(to, prefixes[i] + items[i].size);
        to += last.size;
    }
    if (is_fixed)
        *out = self->bytes.data;
    self->last.size = 0;
    return sn_buffer_append(&self->last, last.data, last.size, err);
}

static sn_status read_split_streams(sn_pq_values *self, size_t count, sn_error *err)
{
    size_t width = self->leaf->value_bytes;
    size_t stream_bytes = sn_cursor_remaining(&self->in) / width;
    if (sn_cursor_remaining(&self->in) % width != 0 || self->decoded_count + count > stream_bytes)
        return too_few(err);
    SN_TRY(sn_buffer_resize(&self->items, count, width, err));
    for (size_t byte = 0; byte < width; byte++) {
        const uint8_t *from = self->in.at + byte * stream_bytes + self->decoded_count;
        uint8_t *to = self->items.data + byte;
        for (size_t i = 0; i < count; i++)
            to[i * width] = from[i];
    }
    return SN_OK;
}

/* Leaves the result in `items`, unless it sets `*out`. */
static sn_status read_encoded(sn_pq_values *self, size_t count, const void **out, sn_error *err)
{
    sn_pq_type type = self->leaf->type;
    switch (self->encoding) {
    case SN_PQ_PLAIN:
        return read_plain(self, count, out, err);
    case SN_PQ_PLAIN_DICTIONARY:
    case SN_PQ_RLE_DICTIONARY:
        return read_indices(self, count, err);
    case SN_PQ_RLE:
        if (type == SN_PQ_BOOLEAN)
            return read_rle_booleans(self, count, err);
        break;
    case SN_PQ_DELTA_BINARY_PACKED:
        if (type == SN_PQ_INT32 || type == SN_PQ_INT64)
            return read_delta_numbers(self, count, err);
        break;
    case SN_PQ_DELTA_LENGTH_BYTE_ARRAY:
        if (type == SN_PQ_BYTE_ARRAY)
            return read_delta_lengths(self, count, err);
        break;
    case SN_PQ_DELTA_BYTE_ARRAY:
        if (type == SN_PQ_BYTE_ARRAY || type == SN_PQ_FIXED)
            return read_delta_strings(self, count, out, err);
        break;
    case SN_PQ_BYTE_STREAM_SPLIT:
        if (type != SN_PQ_BYTE_ARRAY && type != SN_PQ_BOOLEAN)
            return read_split_streams(self, count, err);
        break;
    default:
        return sn_fail(err, SN_UNSUPPORTED, "Parquet encoding %u is not supported", self->encoding);
    }
    return sn_fail(err, SN_CORRUPT, "encoding %u cannot hold %s values", self->encoding,
                   sn_pq_type_name(type));
}

sn_status sn_pq_values_read(sn_pq_values *values, size_t count, const void **out, sn_error *err)
{
    *out = NULL;
    /* A page of nulls may lack even its encoding's header. */
    if (count == 0)
        SN_TRY(sn_buffer_reserve(&values->items, 0, err));
    else
        SN_TRY(read_encoded(values, count, out, err));
    if (!*out)
        *out = values->items.data;
    values->decoded_count += count;
    return SN_OK;
}
