/* base/buffer.h: owned, growable bytes whose size depends on input, charged to a budget. */
#ifndef SN_BASE_BUFFER_H
#define SN_BASE_BUFFER_H

#include "base/budget.h"
#include "base/slice.h"

/* This many bytes past the capacity may be read and overwritten, so kernels need no tail loop. */
#define SN_BUFFER_PADDING 64

/* Initialise as `{.budget = budget}`. Set `size` to 0 to reuse the memory. */
typedef struct sn_buffer {
    uint8_t *data;
    size_t size;
    size_t capacity;
    sn_budget *budget;
} sn_buffer;

SN_MUST_USE sn_status sn_buffer_grow(sn_buffer *buffer, size_t extra_bytes, sn_error *err);

/* Makes room for `extra_bytes` after `size`. On success `data` is not NULL. */
SN_MUST_USE static inline sn_status sn_buffer_reserve(sn_buffer *buffer, size_t extra_bytes,
                                                      sn_error *err)
{
    if (buffer->data && extra_bytes <= buffer->capacity - buffer->size)
        return SN_OK;
    return sn_buffer_grow(buffer, extra_bytes, err);
}

SN_MUST_USE static inline sn_status sn_buffer_append(sn_buffer *buffer, const void *data,
                                                     size_t size_bytes, sn_error *err)
{
    SN_TRY(sn_buffer_reserve(buffer, size_bytes, err));
    if (size_bytes)
        memcpy(buffer->data + buffer->size, data, size_bytes);
    buffer->size += size_bytes;
    return SN_OK;
}

/* Sets the size to `count * item_bytes`, checking for overflow. New bytes are not initialised. */
SN_MUST_USE sn_status sn_buffer_resize(sn_buffer *buffer, size_t count, size_t item_bytes,
                                       sn_error *err);

/* Unsigned LEB128. */
SN_MUST_USE sn_status sn_buffer_append_varint(sn_buffer *buffer, uint64_t value, sn_error *err);

static inline sn_slice sn_buffer_slice(const sn_buffer *buffer)
{
    return sn_slice_of(buffer->data, buffer->size);
}

/* Frees the memory. The buffer stays usable, with the same budget. */
void sn_buffer_clear(sn_buffer *buffer);

#endif
