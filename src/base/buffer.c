#include "base/buffer.h"

#include <stdlib.h>

#define MIN_CAPACITY_BYTES 64
#define MAX_CAPACITY_BYTES (SIZE_MAX / 4)

sn_status sn_buffer_grow(sn_buffer *buffer, size_t extra_bytes, sn_error *err)
{
    if (extra_bytes > MAX_CAPACITY_BYTES - buffer->size)
        return sn_fail(err, SN_OVER_BUDGET, "a buffer of %zu bytes is too large", extra_bytes);

    size_t needed = SN_MAX(buffer->size + extra_bytes, MIN_CAPACITY_BYTES);
    size_t slack = SN_MIN(buffer->capacity / 2, sn_budget_available(buffer->budget) / 2);
    size_t capacity = SN_MAX(needed, buffer->capacity + slack);
    SN_TRY(sn_budget_charge(buffer->budget, capacity - buffer->capacity, err));

    uint8_t *data = realloc(buffer->data, capacity + SN_BUFFER_PADDING);
    if (!data) {
        sn_budget_release(buffer->budget, capacity - buffer->capacity);
        return sn_fail(err, SN_OVER_BUDGET, "the system refused %zu bytes of memory", capacity);
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return SN_OK;
}

sn_status sn_buffer_resize(sn_buffer *buffer, size_t count, size_t item_bytes, sn_error *err)
{
    size_t size_bytes;
    if (__builtin_mul_overflow(count, item_bytes, &size_bytes))
        return sn_fail(err, SN_OVER_BUDGET, "a buffer of %zu items is too large", count);
    SN_TRY(sn_buffer_reserve(buffer, size_bytes - SN_MIN(size_bytes, buffer->size), err));
    buffer->size = size_bytes;
    return SN_OK;
}

sn_status sn_buffer_append_varint(sn_buffer *buffer, uint64_t value, sn_error *err)
{
    SN_TRY(sn_buffer_reserve(buffer, 10, err));
    for (; value >= 0x80; value >>= 7)
        buffer->data[buffer->size++] = (uint8_t)(value | 0x80);
    buffer->data[buffer->size++] = (uint8_t)value;
    return SN_OK;
}

void sn_buffer_clear(sn_buffer *buffer)
{
    free(buffer->data);
    sn_budget_release(buffer->budget, buffer->capacity);
    *buffer = (sn_buffer){.budget = buffer->budget};
}
