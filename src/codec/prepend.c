#include "codec/prepend.h"

#include "codec/crc.h"

#include <zlib.h>
#include <zstd.h>

/* With the prefix, sizes must still fit the 32 bits that all three formats have for them. */
#define MAX_BYTES ((size_t)INT32_MAX)

/* RFC 8878, section 3.1.1.1. */
#define ZSTD_DICTIONARY_FLAGS 0x03
#define ZSTD_CHECKSUM_FLAG 0x04
#define ZSTD_SINGLE_SEGMENT_FLAG 0x20
#define ZSTD_FOUR_BYTE_SIZE 0x80
#define ZSTD_CHECKSUM_BYTES 4
#define ZSTD_SMALLEST_WINDOW_BYTES 1024 /* No block may be larger than the window. */

/* RFC 1952, and RFC 1951 section 3.2.4. */
#define GZIP_HEADER_BYTES 10
#define GZIP_TRAILER_BYTES 8
#define DEFLATE_STORED_BYTES 0xffff

#define SNAPPY_SHORT_LITERAL_BYTES 60

static bool is_one_zstd_frame(sn_slice in, size_t size_bytes)
{
    if (in.size < 5 || sn_load_u32(in.data) != ZSTD_MAGICNUMBER ||
        in.data[4] & ZSTD_DICTIONARY_FLAGS)
        return false;
    unsigned long long stated = ZSTD_getFrameContentSize(in.data, in.size);
    return (stated == size_bytes || stated == ZSTD_CONTENTSIZE_UNKNOWN) &&
           ZSTD_findFrameCompressedSize(in.data, in.size) == in.size;
}

static sn_status prepend_zstd(sn_slice prefix, sn_slice in, size_t size_bytes, sn_buffer *out,
                              sn_error *err)
{
    uint8_t flags = in.data[4];
    size_t window_bytes = flags & ZSTD_SINGLE_SEGMENT_FLAG ? 0 : 1;
    size_t stated_bytes = flags >> 6 ? (size_t)1 << (flags >> 6) : 1 - window_bytes;
    size_t begin = 5 + window_bytes + stated_bytes;
    size_t end = in.size - (flags & ZSTD_CHECKSUM_FLAG ? ZSTD_CHECKSUM_BYTES : 0);

    uint8_t header[10];
    memcpy(header, in.data, 5 + window_bytes);
    header[4] = (flags & ZSTD_SINGLE_SEGMENT_FLAG) | ZSTD_FOUR_BYTE_SIZE;
    sn_store_u32(header + 5 + window_bytes, (uint32_t)(prefix.size + size_bytes));
    SN_TRY(sn_buffer_append(out, header, 9 + window_bytes, err));
    for (size_t at = 0; at < prefix.size; at += ZSTD_SMALLEST_WINDOW_BYTES) {
        size_t step = SN_MIN(prefix.size - at, ZSTD_SMALLEST_WINDOW_BYTES);
        uint32_t raw_block = (uint32_t)step << 3;
        SN_TRY(sn_buffer_append(out, &raw_block, 3, err));
        SN_TRY(sn_buffer_append(out, prefix.data + at, step, err));
    }
    return sn_buffer_append(out, in.data + begin, end - begin, err);
}

/* The last member states the whole size, so any before it would be empty, and end in zeros. */
static bool is_one_gzip_member(sn_slice in, size_t size_bytes)
{
    static const uint8_t plain_header[] = {0x1f, 0x8b, Z_DEFLATED, 0};
    static const uint8_t after_empty_member[] = {[GZIP_TRAILER_BYTES] = 0x1f, 0x8b};
    return in.size > GZIP_HEADER_BYTES + GZIP_TRAILER_BYTES &&
           memcmp(in.data, plain_header, sizeof plain_header) == 0 &&
           sn_load_u32(in.data + in.size - 4) == size_bytes &&
           !memmem(in.data, in.size, after_empty_member, sizeof after_empty_member);
}

static sn_status prepend_gzip(sn_slice prefix, sn_slice in, size_t size_bytes, sn_buffer *out,
                              sn_error *err)
{
    SN_TRY(sn_buffer_append(out, in.data, GZIP_HEADER_BYTES, err));
    for (size_t at = 0; at < prefix.size; at += DEFLATE_STORED_BYTES) {
        uint32_t step = (uint32_t)SN_MIN(prefix.size - at, DEFLATE_STORED_BYTES);
        uint8_t stored_block[5] = {0};
        sn_store_u32(stored_block + 1, step | ~step << 16);
        SN_TRY(sn_buffer_append(out, stored_block, sizeof stored_block, err));
        SN_TRY(sn_buffer_append(out, prefix.data + at, step, err));
    }
    size_t end = in.size - GZIP_TRAILER_BYTES;
    SN_TRY(sn_buffer_append(out, in.data + GZIP_HEADER_BYTES, end - GZIP_HEADER_BYTES, err));
    uLong crc = crc32_combine(sn_crc32(0, prefix), sn_load_u32(in.data + end), (z_off_t)size_bytes);
    uint32_t trailer[] = {(uint32_t)crc, (uint32_t)(prefix.size + size_bytes)};
    return sn_buffer_append(out, trailer, sizeof trailer, err);
}

/* Leaves the cursor after the size that a Snappy block starts with. */
static bool has_snappy_size(sn_cursor *in, size_t size_bytes)
{
    uint64_t stated;
    sn_error unused;
    return sn_cursor_varint(in, &stated, &unused) == SN_OK && stated == size_bytes;
}

static sn_status prepend_snappy(sn_slice prefix, sn_slice in, size_t size_bytes, sn_buffer *out,
                                sn_error *err)
{
    sn_cursor rest = sn_cursor_of(in);
    SN_ASSERT(has_snappy_size(&rest, size_bytes));
    SN_TRY(sn_buffer_append_varint(out, prefix.size + size_bytes, err));
    for (size_t at = 0; at < prefix.size; at += SNAPPY_SHORT_LITERAL_BYTES) {
        size_t step = SN_MIN(prefix.size - at, SNAPPY_SHORT_LITERAL_BYTES);
        uint8_t literal = (uint8_t)((step - 1) << 2);
        SN_TRY(sn_buffer_append(out, &literal, 1, err));
        SN_TRY(sn_buffer_append(out, prefix.data + at, step, err));
    }
    return sn_buffer_append(out, rest.at, sn_cursor_remaining(&rest), err);
}

bool sn_can_prepend(sn_codec codec, sn_slice compressed, size_t size_bytes)
{
    sn_cursor in = sn_cursor_of(compressed);
    if (size_bytes > MAX_BYTES)
        return false;
    switch (codec) {
    case SN_CODEC_NONE:
        return compressed.size == size_bytes;
    case SN_CODEC_SNAPPY:
        return has_snappy_size(&in, size_bytes);
    case SN_CODEC_GZIP:
        return is_one_gzip_member(compressed, size_bytes);
    case SN_CODEC_ZSTD:
        return is_one_zstd_frame(compressed, size_bytes);
    default:
        return false;
    }
}

sn_status sn_prepend(sn_codec codec, sn_slice prefix, sn_slice compressed, size_t size_bytes,
                     sn_buffer *out, sn_error *err)
{
    SN_ASSERT(prefix.size <= MAX_BYTES && sn_can_prepend(codec, compressed, size_bytes));
    if (codec == SN_CODEC_ZSTD)
        return prepend_zstd(prefix, compressed, size_bytes, out, err);
    if (codec == SN_CODEC_GZIP)
        return prepend_gzip(prefix, compressed, size_bytes, out, err);
    if (codec == SN_CODEC_SNAPPY)
        return prepend_snappy(prefix, compressed, size_bytes, out, err);
    SN_TRY(sn_buffer_append(out, prefix.data, prefix.size, err));
    return sn_buffer_append(out, compressed.data, compressed.size, err);
}
