#include "parquet/rle.h"

#include "parquet/kernels.h"

#define GROUP ((size_t)SN_PQ_GROUP_SIZE)
/* As other writers do, so that a header takes one byte. */
#define MAX_PACKED_GROUPS 63
/* A run must save this many bits to be worth two more headers, and a reader's change of mode. */
#define MIN_RUN_BITS 64

/* Spreads eight packed values over the bytes of a word by halving three times, and back. */
static void unpack_bytes(const uint8_t *in, unsigned width, size_t group_count, uint8_t *out)
{
    uint64_t fours = ((uint64_t)1 << width * 4) - 1;
    uint64_t twos = (((uint64_t)1 << width * 2) - 1) * 0x0000000100000001u;
    uint64_t ones = (((uint64_t)1 << width) - 1) * 0x0001000100010001u;
    for (size_t i = 0; i < group_count; i++) {
        uint64_t word = sn_load_u64(in + i * width);
        word = (word & fours) | (word >> width * 4 & fours) << 32;
        word = (word & twos) | (word >> width * 2 & twos) << 16;
        sn_store_u64(out + i * GROUP, (word & ones) | (word >> width & ones) << 8);
    }
}

static void pack_bytes(const uint8_t *in, unsigned width, size_t group_count, uint8_t *out)
{
    for (size_t i = 0; i < group_count; i++) {
        uint64_t word = sn_load_u64(in + i * GROUP);
        word = (word & 0x00ff00ff00ff00ffu) | (word >> 8 & 0x00ff00ff00ff00ffu) << width;
        word = (word & 0x0000ffff0000ffffu) | (word >> 16 & 0x0000ffff0000ffffu) << width * 2;
        sn_store_u64(out + i * width, (word & UINT32_MAX) | word >> 32 << width * 4);
    }
}

/* Levels and indices share their logic, which is compiled once for each `item_bytes`. */
SN_FOR_EACH_SIZE void unpack(const uint8_t *in, unsigned width, size_t group_count, void *out,
                             size_t item_bytes)
{
    if (item_bytes == 1)
        unpack_bytes(in, width, group_count, out);
    else
        sn_pq_kernels_best()->unpack(in, width, group_count, out);
}

/* Unpacks `count` values, passing over the first `skip` of the group at `in`. */
SN_FOR_EACH_SIZE void unpack_from(const uint8_t *in, unsigned width, size_t skip, size_t count,
                                  uint8_t *out, size_t item_bytes)
{
    if (skip > 0) {
        uint32_t group[GROUP];
        size_t head = SN_MIN(count, GROUP - skip);
        unpack(in, width, 1, group, item_bytes);
        memcpy(out, (uint8_t *)group + skip * item_bytes, head * item_bytes);
        in += width;
        out += head * item_bytes;
        count -= head;
    }
    unpack(in, width, (count + GROUP - 1) / GROUP, out, item_bytes);
}

sn_status sn_pq_rle_init_sized(sn_pq_rle *rle, sn_cursor *in, unsigned width, sn_error *err)
{
    uint32_t size_bytes = 0;
    sn_slice bytes;
    SN_TRY(sn_cursor_copy(in, sizeof size_bytes, &size_bytes, err));
    SN_TRY(sn_cursor_read(in, size_bytes, &bytes, err));
    *rle = (sn_pq_rle){.in = sn_cursor_of(bytes), .width = width};
    return SN_OK;
}

static inline sn_status start_run(sn_pq_rle *rle, sn_error *err)
{
    uint64_t header;
    if (sn_cursor_varint(&rle->in, &header, err) != SN_OK || header > UINT32_MAX)
        return sn_fail(err, SN_CORRUPT, "run-length encoded values end early");
    size_t left_bytes = sn_cursor_remaining(&rle->in);
    rle->run_left = header >> 1;

    if (header & 1) {
        size_t size_bytes = rle->run_left * rle->width;
        /* Some writers leave off the unused end of the last group. */
        rle->run_left =
            size_bytes <= left_bytes ? rle->run_left * GROUP : left_bytes * 8 / rle->width;
        rle->packed = rle->in.at;
        rle->group_used = 0;
        rle->in.at += SN_MIN(size_bytes, left_bytes);
        return SN_OK;
    }
    size_t size_bytes = (rle->width + 7) / 8;
    uint64_t value = sn_load_u32(rle->in.at) & (((uint64_t)1 << size_bytes * 8) - 1);
    if (size_bytes > left_bytes || value >> rle->width)
        return sn_fail(err, SN_CORRUPT, "a run's value is cut off or too wide");
    rle->repeated = (uint32_t)value;
    rle->packed = NULL;
    rle->in.at += size_bytes;
    return SN_OK;
}

SN_FOR_EACH_SIZE void fill(uint8_t *out, uint32_t value, size_t count, size_t item_bytes)
{
    if (item_bytes == 1) {
        memset(out, (int)value, count);
        return;
    }
    uint32_t group[GROUP] = {value, value, value, value, value, value, value, value};
    for (size_t i = 0; i < count; i += GROUP)
        memcpy(out + i * item_bytes, group, sizeof group);
}

SN_FOR_EACH_SIZE sn_status read_items(sn_pq_rle *rle, size_t count, uint8_t *out, size_t item_bytes,
                                      sn_error *err)
{
    while (count > 0) {
        if (rle->run_left == 0)
            SN_TRY(start_run(rle, err));
        size_t step = SN_MIN(count, rle->run_left);
        if (rle->packed) {
            unpack_from(rle->packed, rle->width, rle->group_used, step, out, item_bytes);
            rle->packed += (rle->group_used + step) / GROUP * rle->width;
            rle->group_used = (rle->group_used + step) % GROUP;
        } else {
            fill(out, rle->repeated, step, item_bytes);
        }
        rle->run_left -= step;
        out += step * item_bytes;
        count -= step;
    }
    return SN_OK;
}

sn_status sn_pq_rle_read_levels(sn_pq_rle *rle, size_t count, uint8_t *out, sn_error *err)
{
    return read_items(rle, count, out, sizeof *out, err);
}

sn_status sn_pq_rle_read_indices(sn_pq_rle *rle, size_t count, uint32_t *out, sn_error *err)
{
    return read_items(rle, count, (uint8_t *)out, sizeof *out, err);
}

bool sn_pq_rle_skip_run(sn_pq_rle *rle, uint32_t value, size_t count)
{
    sn_pq_rle ahead = *rle;
    sn_error unused;
    if (ahead.run_left == 0 && start_run(&ahead, &unused) != SN_OK)
        return false;
    if (ahead.packed || ahead.repeated != value || ahead.run_left < count)
        return false;
    ahead.run_left -= count;
    *rle = ahead;
    return true;
}

void sn_pq_unpack_booleans(const uint8_t *in, size_t first, size_t count, uint8_t *out)
{
    unpack_from(in + first / GROUP, 1, first % GROUP, count, out, 1);
}

SN_FOR_EACH_SIZE void pack(const void *in, unsigned width, size_t group_count, uint8_t *out,
                           size_t item_bytes)
{
    if (item_bytes == 1)
        pack_bytes(in, width, group_count, out);
    else
        sn_pq_kernels_best()->pack(in, width, group_count, out);
}

/* Fills a last, partial group with zeros. */
SN_FOR_EACH_SIZE sn_status append_packed(const uint8_t *in, size_t count, unsigned width,
                                         size_t item_bytes, sn_buffer *out, sn_error *err)
{
    size_t whole = count / GROUP;
    SN_TRY(sn_buffer_reserve(out, (whole + 1) * width, err));
    pack(in, width, whole, out->data + out->size, item_bytes);
    out->size += whole * width;
    if (count % GROUP) {
        uint32_t group[GROUP] = {0};
        memcpy(group, in + whole * GROUP * item_bytes, count % GROUP * item_bytes);
        pack(group, width, 1, out->data + out->size, item_bytes);
        out->size += width;
    }
    return SN_OK;
}

sn_status sn_pq_pack_booleans(const uint8_t *values, size_t count, sn_buffer *out, sn_error *err)
{
    return count ? append_packed(values, count, 1, 1, out, err) : SN_OK;
}

sn_status sn_pq_rle_write_run(uint32_t value, size_t count, unsigned width, sn_buffer *out,
                              sn_error *err)
{
    SN_TRY(sn_buffer_append_varint(out, count << 1, err));
    return sn_buffer_append(out, &value, (width + 7) / 8, err);
}

SN_FOR_EACH_SIZE sn_status write_packed(const uint8_t *in, size_t count, unsigned width,
                                        size_t item_bytes, sn_buffer *out, sn_error *err)
{
    while (count > 0) {
        size_t step = SN_MIN(count, MAX_PACKED_GROUPS * GROUP);
        SN_TRY(sn_buffer_append_varint(out, (step + GROUP - 1) / GROUP << 1 | 1, err));
        SN_TRY(append_packed(in, step, width, item_bytes, out, err));
        in += step * item_bytes;
        count -= step;
    }
    return SN_OK;
}

SN_FOR_EACH_SIZE uint32_t item_at(const uint8_t *in, size_t index, size_t item_bytes)
{
    return item_bytes == 1 ? in[index] : sn_load_u32(in + index * item_bytes);
}

/* Without a branch, as values from a small set agree too often to predict. */
SN_FOR_EACH_SIZE bool group_equals(const uint8_t *group, uint32_t value, size_t item_bytes)
{
    if (item_bytes == 1)
        return sn_load_u64(group) == value * 0x0101010101010101u;
    uint64_t pair = value * 0x0000000100000001u;
    return ((sn_load_u64(group) ^ pair) | (sn_load_u64(group + 8) ^ pair) |
            (sn_load_u64(group + 16) ^ pair) | (sn_load_u64(group + 24) ^ pair)) == 0;
}

/* Packed values come in whole groups, so a run is looked for only where a group would start. */
SN_FOR_EACH_SIZE sn_status write_items(const uint8_t *in, size_t count, unsigned width,
                                       size_t item_bytes, sn_buffer *out, sn_error *err)
{
    size_t written = 0;
    /* Any run long enough covers a group at a multiple of this stride. */
    size_t min_run = (MIN_RUN_BITS / SN_MAX(width, 1) + GROUP - 1) / GROUP * GROUP;
    for (size_t probe = 0; probe + GROUP <= count;) {
        uint32_t value = item_at(in, probe, item_bytes);
        if (!group_equals(in + probe * item_bytes, value, item_bytes)) {
            probe += min_run;
            continue;
        }
        size_t at = probe, end = probe + GROUP;
        while (at > written && group_equals(in + (at - GROUP) * item_bytes, value, item_bytes))
            at -= GROUP;
        while (end + GROUP <= count && group_equals(in + end * item_bytes, value, item_bytes))
            end += GROUP;
        if (end - at < min_run) {
            probe = end;
            continue;
        }
        while (end < count && item_at(in, end, item_bytes) == value)
            end++;
        SN_TRY(write_packed(in + written * item_bytes, at - written, width, item_bytes, out, err));
        SN_TRY(sn_pq_rle_write_run(value, end - at, width, out, err));
        written = probe = end;
    }
    if (written == count)
        return SN_OK;
    return write_packed(in + written * item_bytes, count - written, width, item_bytes, out, err);
}

sn_status sn_pq_rle_write_levels(const uint8_t *levels, size_t count, unsigned width,
                                 sn_buffer *out, sn_error *err)
{
    return write_items(levels, count, width, sizeof *levels, out, err);
}

sn_status sn_pq_rle_write_indices(const uint32_t *indices, size_t count, unsigned width,
                                  sn_buffer *out, sn_error *err)
{
    return write_items((const uint8_t *)indices, count, width, sizeof *indices, out, err);
}
