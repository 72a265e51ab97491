/* The layout is length, magic, bitmap, CRC-32. Length and CRC are big-endian and cover the rest. */
#include "iceberg/deletion_vector.h"

#include "codec/crc.h"

#include <inttypes.h>

static const uint8_t MAGIC[4] = {0xd1, 0xd3, 0x39, 0x64};
#define FRAME_BYTES (2 * sizeof(uint32_t))

static sn_status unframe(sn_slice blob, sn_cursor *bitmap, sn_error *err)
{
    if (blob.size < FRAME_BYTES + sizeof MAGIC)
        return sn_fail(err, SN_CORRUPT, "%zu bytes are too few", blob.size);
    sn_slice body = sn_slice_of(blob.data + sizeof(uint32_t), blob.size - FRAME_BYTES);
    uint32_t length = __builtin_bswap32(sn_load_u32(blob.data));
    if (length != body.size)
        return sn_fail(err, SN_CORRUPT, "its length is %" PRIu32 " but the manifest implies %zu",
                       length, body.size);
    if (memcmp(body.data, MAGIC, sizeof MAGIC) != 0)
        return sn_fail(err, SN_CORRUPT, "the magic number is wrong");
    if (__builtin_bswap32(sn_load_u32(body.data + body.size)) != sn_crc32(0, body))
        return sn_fail(err, SN_CORRUPT, "the checksum does not match");
    *bitmap = sn_cursor_of(sn_slice_of(body.data + sizeof MAGIC, body.size - sizeof MAGIC));
    return SN_OK;
}

sn_status sn_deletion_vector_decode(sn_slice blob, int64_t record_count, sn_roaring *positions,
                                    sn_error *err)
{
    sn_status status;
    sn_roaring vector = {.budget = positions->budget};
    sn_cursor bitmap;
    SN_CHECK(unframe(blob, &bitmap, err));
    SN_CHECK(sn_roaring_read64(&vector, &bitmap, err));

    uint64_t count = sn_roaring_cardinality(&vector);
    if (sn_cursor_remaining(&bitmap))
        status = sn_fail(err, SN_CORRUPT, "bytes follow the bitmap");
    else if (count != (uint64_t)record_count)
        status = sn_fail(err, SN_CORRUPT,
                         "it holds %" PRIu64 " positions but the manifest says %" PRId64, count,
                         record_count);
    else
        status = sn_roaring_union(positions, &vector, err);

done:
    sn_roaring_clear(&vector);
    return sn_context(err, status, "decoding a deletion vector");
}

sn_status sn_deletion_vector_encode(const sn_roaring *positions, sn_buffer *out, sn_error *err)
{
    uint32_t word = 0;
    SN_TRY(sn_buffer_append(out, &word, sizeof word, err));
    size_t start = out->size;
    SN_TRY(sn_buffer_append(out, MAGIC, sizeof MAGIC, err));
    SN_TRY(sn_roaring_write64(positions, out, err));

    sn_slice body = sn_slice_of(out->data + start, out->size - start);
    if (body.size > INT32_MAX - FRAME_BYTES)
        return sn_fail(err, SN_UNSUPPORTED, "a deletion vector cannot exceed 2 GiB");
    sn_store_u32(out->data + start - sizeof word, __builtin_bswap32((uint32_t)body.size));
    word = __builtin_bswap32(sn_crc32(0, body));
    return sn_buffer_append(out, &word, sizeof word, err);
}
