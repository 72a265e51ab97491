#include "parquet/delta.h"

static sn_status next_miniblock(sn_pq_delta *self, sn_error *err)
{
    if (self->widths.size == 0) {
        SN_TRY(sn_cursor_varint(&self->in, &self->min_delta, err));
        self->min_delta = (uint64_t)sn_zigzag_decode(self->min_delta);
        SN_TRY(sn_cursor_read(&self->in, self->miniblock_count, &self->widths, err));
    }
    self->width = *self->widths.data++;
    self->widths.size--;
    self->packed = self->in.at;
    self->packed_used = 0;
    self->packed_count = SN_MIN(self->miniblock_values, self->values_left);

    /* The last miniblock should be padded to its full size, but not every writer does so. */
    size_t left_bytes = sn_cursor_remaining(&self->in);
    if (self->width > 64 || (self->packed_count * self->width + 7) / 8 > left_bytes)
        return sn_fail(err, SN_CORRUPT, "delta-encoded values are cut off or too wide");
    self->in.at += SN_MIN(self->miniblock_values * self->width / 8, left_bytes);
    return SN_OK;
}

sn_status sn_pq_delta_init(sn_pq_delta *delta, sn_cursor *in, sn_error *err)
{
    uint64_t block_values, miniblock_count, count, first;
    SN_TRY(sn_cursor_varint(in, &block_values, err));
    SN_TRY(sn_cursor_varint(in, &miniblock_count, err));
    SN_TRY(sn_cursor_varint(in, &count, err));
    SN_TRY(sn_cursor_varint(in, &first, err));
    if (block_values == 0 || block_values > INT32_MAX || count > INT32_MAX ||
        miniblock_count == 0 || miniblock_count > block_values ||
        block_values % (miniblock_count * 8) != 0)
        return sn_fail(err, SN_CORRUPT, "the header of delta-encoded values is damaged");
    *delta = (sn_pq_delta){.in = *in,
                           .miniblock_count = miniblock_count,
                           .miniblock_values = block_values / miniblock_count,
                           .values_left = count,
                           .at_start = true,
                           .last = (uint64_t)sn_zigzag_decode(first)};

    sn_pq_delta walker = *delta;
    for (walker.values_left -= count > 0; walker.values_left > 0;
         walker.values_left -= walker.packed_count)
        SN_TRY(next_miniblock(&walker, err));
    *in = walker.in;
    return SN_OK;
}

static inline __attribute__((always_inline)) void add_deltas(sn_pq_delta *self, size_t count,
                                                             size_t item_bytes, uint8_t *out)
{
    const uint8_t *packed = self->packed;
    unsigned width = self->width;
    uint64_t mask = width == 64 ? UINT64_MAX : ((uint64_t)1 << width) - 1;
    uint64_t last = self->last, min_delta = self->min_delta;
    for (size_t i = 0, bit = self->packed_used * width; i < count; i++, bit += width) {
        uint64_t word = sn_load_u64(packed + bit / 8) >> (bit % 8);
        if (width > 56)
            word |= (uint64_t)packed[bit / 8 + 8] << (63 - bit % 8) << 1;
        last += min_delta + (word & mask);
        memcpy(out + i * item_bytes, &last, item_bytes);
    }
    self->last = last;
    self->packed_used += count;
}

sn_status sn_pq_delta_read(sn_pq_delta *delta, size_t count, size_t item_bytes, void *out,
                           sn_error *err)
{
    if (count > delta->values_left)
        return sn_fail(err, SN_CORRUPT, "delta-encoded values end early");
    uint8_t *to = out;
    while (count > 0) {
        size_t step = 1;
        if (delta->at_start) {
            memcpy(to, &delta->last, item_bytes);
            delta->at_start = false;
        } else {
            if (delta->packed_used == delta->packed_count)
                SN_TRY(next_miniblock(delta, err));
            step = SN_MIN(count, delta->packed_count - delta->packed_used);
            if (item_bytes == 4)
                add_deltas(delta, step, 4, to);
            else
                add_deltas(delta, step, 8, to);
        }
        delta->values_left -= step;
        to += step * item_bytes;
        count -= step;
    }
    return SN_OK;
}
