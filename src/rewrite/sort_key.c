/*
 * A key is a byte that places nulls, then the value: a number in big-endian with its sign bit
 * flipped, or bytes with each 0 written as 0 255 and 0 0 at the end. A descending field has the
 * value's bits inverted.
 */
#include "rewrite/sort_key.h"

#include "rewrite/conversion.h"

enum {
    NULL_FIRST,
    NOT_NULL,
    NULL_LAST
};

#define MAX_NUMBER_KEY_BYTES (1 + sizeof(sn_int128))
#define MAX_LONG_DECIMAL_PRECISION 18
#define SIGN_BIT ((uint64_t)1 << 63)

/* Keys are mostly short, so they are copied in steps that may run into a buffer's padding. */
#define COPY_STEP_BYTES 16

void sn_keys_init(sn_keys *keys, sn_budget *budget)
{
    *keys = (sn_keys){.bytes.budget = budget, .offsets.budget = budget};
}

void sn_keys_clear(sn_keys *keys)
{
    sn_buffer_clear(&keys->bytes);
    sn_buffer_clear(&keys->offsets);
    keys->count = 0;
}

size_t sn_key_common_bytes(sn_slice a, sn_slice b)
{
    size_t size = 0;
    while (size < SN_MIN(a.size, b.size) && a.data[size] == b.data[size])
        size++;
    return size;
}

/* Makes room for `count` keys of at most `size_bytes` together. */
static sn_status reserve(sn_keys *keys, size_t count, size_t size_bytes, sn_error *err)
{
    if (size_bytes > UINT32_MAX - keys->bytes.size)
        return sn_fail(err, SN_OVER_BUDGET, "the sort keys are too long");
    SN_TRY(sn_buffer_reserve(&keys->bytes, size_bytes, err));
    SN_TRY(sn_buffer_resize(&keys->offsets, keys->count + count + 1, sizeof(uint32_t), err));
    sn_store_u32(keys->offsets.data, 0);
    return SN_OK;
}

/* Where the ends of the next keys go. */
static inline uint32_t *next_ends(const sn_keys *keys)
{
    return (uint32_t *)keys->offsets.data + keys->count + 1;
}

static inline void end_key(sn_keys *keys, const uint8_t *end)
{
    keys->bytes.size = (size_t)(end - keys->bytes.data);
    *next_ends(keys) = (uint32_t)keys->bytes.size;
    keys->count++;
}

sn_status sn_keys_add(sn_keys *keys, sn_slice key, sn_error *err)
{
    SN_TRY(reserve(keys, 1, key.size, err));
    uint8_t *to = keys->bytes.data + keys->bytes.size;
    end_key(keys, (uint8_t *)memcpy(to, key.data, key.size) + key.size);
    return SN_OK;
}

/* Writes the word's first `size_bytes`, and may overwrite up to eight. */
static inline uint8_t *put_word(uint8_t *to, uint64_t word, size_t size_bytes)
{
    sn_store_u64(to, __builtin_bswap64(word));
    return to + size_bytes;
}

sn_status sn_keys_add_words(sn_keys *keys, const uint64_t *words, size_t count, sn_error *err)
{
    SN_TRY(reserve(keys, count, count * sizeof *words, err));
    for (size_t i = 0; i < count; i++)
        end_key(keys, put_word(keys->bytes.data + keys->bytes.size, words[i], sizeof *words));
    return SN_OK;
}

static uint8_t *put_bytes(uint8_t *to, sn_slice bytes, bool inverted)
{
    uint8_t *start = to;
    if (bytes.size > 0 && !memchr(bytes.data, 0, bytes.size)) {
        to = (uint8_t *)memcpy(to, bytes.data, bytes.size) + bytes.size;
    } else {
        for (size_t i = 0; i < bytes.size; i++) {
            *to++ = bytes.data[i];
            if (bytes.data[i] == 0)
                *to++ = UINT8_MAX;
        }
    }
    *to++ = 0;
    *to++ = 0;
    for (; inverted && start < to; start += sizeof(uint64_t))
        sn_store_u64(start, ~sn_load_u64(start));
    return to;
}

static size_t number_bytes(const sn_sort_field *field, const sn_type *source)
{
    sn_type type = sn_transform_result_type(&field->transform, source);
    if (type.kind == SN_TYPE_BOOLEAN || type.kind == SN_TYPE_INT || type.kind == SN_TYPE_DATE)
        return sizeof(int32_t);
    return type.kind == SN_TYPE_DECIMAL && type.precision > MAX_LONG_DECIMAL_PRECISION
               ? sizeof(sn_int128)
               : sizeof(int64_t);
}

static inline uint8_t *put_integer(uint8_t *to, int64_t value, size_t size_bytes, uint64_t flips)
{
    return put_word(to, (uint64_t)value << (64 - 8 * size_bytes) ^ SIGN_BIT ^ flips, size_bytes);
}

static uint8_t null_marker(const sn_sort_field *field)
{
    return field->nulls_first ? NULL_FIRST : NULL_LAST;
}

static uint8_t *put_value(uint8_t *to, const sn_sort_field *field, size_t size_bytes,
                          const sn_value *value)
{
    uint64_t flips = field->descending ? UINT64_MAX : 0;
    *to++ = value->kind == SN_VALUE_NULL ? null_marker(field) : NOT_NULL;
    switch (value->kind) {
    case SN_VALUE_INTEGER:
        return put_integer(to, value->integer, size_bytes, flips);
    case SN_VALUE_REAL:
        return put_word(to, sn_real_order_bits(value->real) ^ flips, sizeof(uint64_t));
    case SN_VALUE_DECIMAL:
        if (size_bytes == sizeof(int64_t))
            return put_integer(to, (int64_t)value->decimal, size_bytes, flips);
        to = put_integer(to, (int64_t)(value->decimal >> 64), sizeof(int64_t), flips);
        return put_word(to, (uint64_t)value->decimal ^ flips, sizeof(uint64_t));
    case SN_VALUE_BYTES:
        return put_bytes(to, value->bytes, field->descending);
    default:
        return to;
    }
}

sn_status sn_keys_add_value(sn_keys *keys, const sn_sort_field *field, const sn_type *source,
                            const sn_value *value, sn_error *err)
{
    sn_value result = sn_transform_apply(&field->transform, source, value);
    size_t size_bytes = result.kind == SN_VALUE_BYTES ? 2 * result.bytes.size : 0;
    SN_TRY(reserve(keys, 1, size_bytes + MAX_NUMBER_KEY_BYTES, err));
    end_key(keys, put_value(keys->bytes.data + keys->bytes.size, field, number_bytes(field, source),
                            &result));
    return SN_OK;
}

/* For a leaf whose integers order as the field's values do. */
static inline __attribute__((always_inline)) void
add_integers(sn_keys *keys, const sn_sort_field *field, const sn_pq_leaf *leaf, sn_pq_batch batch,
             size_t stored_bytes, size_t size_bytes)
{
    uint64_t flips = field->descending ? UINT64_MAX : 0;
    uint8_t *start = keys->bytes.data, *to = start + keys->bytes.size, max_def = leaf->max_def;
    uint32_t *ends = next_ends(keys);
    for (size_t row = 0, next = 0; row < batch.row_count; row++) {
        if (batch.def && batch.def[row] != max_def) {
            *to++ = null_marker(field);
        } else {
            size_t at = batch.indices ? batch.indices[next] : next;
            int64_t value = stored_bytes == sizeof(int32_t) ? ((const int32_t *)batch.values)[at]
                                                            : ((const int64_t *)batch.values)[at];
            *to = NOT_NULL;
            to = put_integer(to + 1, value, size_bytes, flips);
            next++;
        }
        ends[row] = (uint32_t)(to - start);
    }
    keys->bytes.size = (size_t)(to - start);
    keys->count += batch.row_count;
}

sn_status sn_keys_add_batch(sn_keys *keys, const sn_sort_field *field, const sn_type *source,
                            const sn_pq_leaf *leaf, const sn_pq_batch *batch, sn_error *err)
{
    size_t most_bytes = batch->row_count * MAX_NUMBER_KEY_BYTES;
    if (sn_value_kind_of(source) == SN_VALUE_BYTES)
        most_bytes += 2 * sn_pq_batch_plain_bytes(leaf, batch);
    SN_TRY(reserve(keys, batch->row_count, most_bytes, err));

    size_t size_bytes = number_bytes(field, source);
    bool is_identity = field->transform.kind == SN_TRANSFORM_IDENTITY;
    if (is_identity && leaf->type == SN_PQ_INT32) {
        add_integers(keys, field, leaf, *batch, sizeof(int32_t), size_bytes);
        return SN_OK;
    }
    if (is_identity && leaf->type == SN_PQ_INT64) {
        add_integers(keys, field, leaf, *batch, sizeof(int64_t), sizeof(int64_t));
        return SN_OK;
    }
    for (size_t row = 0, next = 0; row < batch->row_count; row++) {
        sn_value value = {0};
        if (!batch->def || batch->def[row] == leaf->max_def) {
            value = sn_value_bytes(sn_pq_batch_value(leaf, batch, next++));
            if (leaf->type != SN_PQ_BYTE_ARRAY)
                SN_TRY(sn_leaf_value(leaf, source, value.bytes, &value, err));
        }
        if (!is_identity)
            value = sn_transform_apply(&field->transform, source, &value);
        end_key(keys, put_value(keys->bytes.data + keys->bytes.size, field, size_bytes, &value));
    }
    return SN_OK;
}

sn_status sn_keys_add_joined(sn_keys *keys, const sn_keys *fields, size_t field_count,
                             sn_error *err)
{
    size_t count = fields[0].count, size_bytes = 0;
    for (size_t f = 0; f < field_count; f++)
        size_bytes += fields[f].bytes.size;
    SN_TRY(reserve(keys, count, size_bytes, err));
    uint8_t *start = keys->bytes.data, *to = start + keys->bytes.size;
    uint32_t *ends = next_ends(keys);
    for (size_t row = 0; row < count; row++) {
        for (size_t f = 0; f < field_count; f++) {
            sn_slice part = sn_keys_at(&fields[f], row);
            for (size_t at = 0; at < part.size; at += COPY_STEP_BYTES)
                memcpy(to + at, part.data + at, COPY_STEP_BYTES);
            to += part.size;
        }
        ends[row] = (uint32_t)(to - start);
    }
    keys->bytes.size += size_bytes;
    keys->count += count;
    return SN_OK;
}
