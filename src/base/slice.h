/* base/slice.h: borrowed bytes, and the bounds-checked cursor that every decoder reads through. */
#ifndef SN_BASE_SLICE_H
#define SN_BASE_SLICE_H

#include "base/status.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "only little-endian hosts are supported");

typedef struct sn_slice {
    const uint8_t *data;
    size_t size;
} sn_slice;

static inline sn_slice sn_slice_of(const void *data, size_t size)
{
    return (sn_slice){data, size};
}

static inline sn_slice sn_slice_str(const char *text)
{
    return sn_slice_of(text, strlen(text));
}

static inline bool sn_slice_equal(sn_slice a, sn_slice b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

/* Orders by unsigned bytes; a prefix comes first. */
static inline int sn_slice_compare(sn_slice a, sn_slice b)
{
    size_t common = SN_MIN(a.size, b.size);
    int order = common ? memcmp(a.data, b.data, common) : 0;
    return order ? order : SN_COMPARE(a.size, b.size);
}

static inline uint32_t sn_load_u32(const void *from)
{
    uint32_t value;
    memcpy(&value, from, sizeof value);
    return value;
}

static inline uint64_t sn_load_u64(const void *from)
{
    uint64_t value;
    memcpy(&value, from, sizeof value);
    return value;
}

static inline void sn_store_u32(void *to, uint32_t value)
{
    memcpy(to, &value, sizeof value);
}

static inline void sn_store_u64(void *to, uint64_t value)
{
    memcpy(to, &value, sizeof value);
}

static inline uint64_t sn_zigzag_encode(int64_t value)
{
    return ((uint64_t)value << 1) ^ (uint64_t)(value >> 63);
}

static inline int64_t sn_zigzag_decode(uint64_t value)
{
    return (int64_t)(value >> 1) ^ -(int64_t)(value & 1);
}

typedef struct sn_cursor {
    const uint8_t *at;
    const uint8_t *end;
} sn_cursor;

static inline sn_cursor sn_cursor_of(sn_slice bytes)
{
    return (sn_cursor){bytes.data, bytes.size ? bytes.data + bytes.size : bytes.data};
}

static inline size_t sn_cursor_remaining(const sn_cursor *in)
{
    return (size_t)(in->end - in->at);
}

/* `*out` borrows from the cursor's bytes. */
SN_MUST_USE static inline sn_status sn_cursor_read(sn_cursor *in, size_t size_bytes, sn_slice *out,
                                                   sn_error *err)
{
    if (size_bytes > sn_cursor_remaining(in))
        return sn_fail(err, SN_CORRUPT, "truncated: %zu bytes are needed but %zu are left",
                       size_bytes, sn_cursor_remaining(in));
    *out = sn_slice_of(in->at, size_bytes);
    if (size_bytes)
        in->at += size_bytes;
    return SN_OK;
}

/* Copies the next bytes, for example into a little-endian integer. */
SN_MUST_USE static inline sn_status sn_cursor_copy(sn_cursor *in, size_t size_bytes, void *out,
                                                   sn_error *err)
{
    sn_slice bytes;
    SN_TRY(sn_cursor_read(in, size_bytes, &bytes, err));
    if (size_bytes)
        memcpy(out, bytes.data, size_bytes);
    return SN_OK;
}

/* Unsigned LEB128, as Avro, Thrift, Parquet and protobuf use it. */
SN_MUST_USE static inline sn_status sn_cursor_varint(sn_cursor *in, uint64_t *out, sn_error *err)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && in->at < in->end; shift += 7) {
        uint8_t byte = *in->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            *out = value;
            return SN_OK;
        }
    }
    return sn_fail(err, SN_CORRUPT, "a variable-length integer is truncated or too long");
}

#endif
