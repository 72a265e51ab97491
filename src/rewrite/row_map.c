/*
 * A block is a list of ranges of origins. A range is the zigzag distance from the end of the one
 * before, shifted left to make room for a bit that says that a length other than 1 follows.
 */
#include "rewrite/row_map.h"

#include "base/alloc.h"
#include "base/spill.h"
#include "base/text.h"
#include "codec/crc.h"

#define MAX_RANGE_BYTES 20

/* Most origins are not wanted, which a bit for each remainder tells faster than the set can. */
#define FILTER_BITS ((uint64_t)1 << 20)

typedef struct block {
    int64_t row_count;
    sn_spill_block place; /* In `bytes` or in the spill file. */
    bool is_spilled;
    uint32_t crc;
} block;

struct sn_row_map {
    sn_env env;
    size_t memory_bytes;
    int64_t row_count;
    SN_VEC(block) blocks;
    sn_buffer bytes;
    sn_spill *spill;
};

sn_row_map *sn_row_map_new(const sn_env *env, size_t memory_bytes)
{
    sn_row_map *self = SN_NEW(sn_row_map);
    self->env = (sn_env){.threads = 1, .budget = env->budget, .spill_dir = env->spill_dir};
    self->memory_bytes = memory_bytes;
    self->bytes.budget = env->budget;
    return self;
}

void sn_row_map_free(sn_row_map *self)
{
    if (!self)
        return;
    SN_VEC_CLEAR(&self->blocks);
    sn_buffer_clear(&self->bytes);
    sn_spill_close(self->spill);
    free(self);
}

int64_t sn_row_map_row_count(const sn_row_map *self)
{
    return self->row_count;
}

static inline uint8_t *put_varint(uint8_t *to, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *to++ = (uint8_t)(value | 0x80);
    *to++ = (uint8_t)value;
    return to;
}

static inline uint8_t *put_range(uint8_t *to, int64_t distance, uint64_t count)
{
    to = put_varint(to, sn_zigzag_encode(distance) << 1 | (count != 1));
    return count == 1 ? to : put_varint(to, count);
}

/* The block lies between the end of `bytes` and `end`. */
static sn_status end_block(sn_row_map *self, const uint8_t *end, int64_t row_count, sn_error *err)
{
    const uint8_t *start = self->bytes.data + self->bytes.size;
    sn_slice bytes = sn_slice_of(start, (size_t)(end - start));
    block added = {row_count, {(int64_t)self->bytes.size, bytes.size}, false, sn_crc32(0, bytes)};
    if (self->bytes.size + bytes.size > self->memory_bytes) {
        if (!self->spill)
            SN_TRY(sn_spill_open(&self->env, &self->spill, err));
        SN_TRY(sn_spill_append(self->spill, bytes, &added.place.offset, err));
        added.is_spilled = true;
    } else {
        self->bytes.size += bytes.size;
    }
    SN_VEC_PUSH(&self->blocks, added);
    self->row_count += row_count;
    return SN_OK;
}

sn_status sn_row_map_add(sn_row_map *self, const int64_t *origins, size_t count, sn_error *err)
{
    SN_TRY(sn_buffer_reserve(&self->bytes, count * MAX_RANGE_BYTES / 2, err));
    uint8_t *to = self->bytes.data + self->bytes.size;
    int64_t last_end = 0;
    for (size_t i = 0, length; i < count; i += length) {
        for (length = 1; i + length < count && origins[i + length] == origins[i] + (int64_t)length;)
            length++;
        to = put_range(to, origins[i] - last_end, length);
        last_end = origins[i] + (int64_t)length;
    }
    return end_block(self, to, (int64_t)count, err);
}

sn_status sn_row_map_add_range(sn_row_map *self, int64_t first_origin, int64_t count, sn_error *err)
{
    SN_TRY(sn_buffer_reserve(&self->bytes, MAX_RANGE_BYTES, err));
    uint8_t *end = put_range(self->bytes.data + self->bytes.size, first_origin, (uint64_t)count);
    return end_block(self, end, count, err);
}

void sn_row_map_truncate(sn_row_map *self, int64_t row_count)
{
    while (self->row_count > row_count) {
        const block *last = &self->blocks.items[--self->blocks.count];
        self->row_count -= last->row_count;
        if (!last->is_spilled)
            self->bytes.size = (size_t)last->place.offset;
    }
    SN_ASSERT(self->row_count == row_count);
}

typedef struct search {
    const sn_roaring *origins;
    uint64_t *filter;
    sn_roaring *rows;
    uint64_t row;
    uint64_t found_count;
} search;

static void fill_filter(const search *self)
{
    uint64_t origins[1024];
    for (uint64_t from = 0;; from = origins[SN_COUNT_OF(origins) - 1] + 1) {
        size_t count = sn_roaring_extract(self->origins, from, origins, SN_COUNT_OF(origins));
        for (size_t i = 0; i < count; i++)
            self->filter[origins[i] % FILTER_BITS / 64] |= (uint64_t)1 << origins[i] % 64;
        if (count < SN_COUNT_OF(origins))
            return;
    }
}

static sn_status search_block(search *self, sn_slice bytes, int64_t row_count, sn_error *err)
{
    uint64_t origin = 0, end_row = self->row + (uint64_t)row_count;
    for (sn_cursor in = sn_cursor_of(bytes); sn_cursor_remaining(&in) > 0;) {
        uint64_t head, length = 1;
        SN_TRY(sn_cursor_varint(&in, &head, err));
        if (head & 1)
            SN_TRY(sn_cursor_varint(&in, &length, err));
        if (length > end_row - self->row)
            return sn_fail(err, SN_CORRUPT, "it has too many rows");
        origin += (uint64_t)sn_zigzag_decode(head >> 1);
        for (; length > 0; length--, origin++, self->row++) {
            if (self->filter[origin % FILTER_BITS / 64] >> origin % 64 & 1 &&
                sn_roaring_contains(self->origins, origin)) {
                SN_TRY(sn_roaring_add(self->rows, self->row, err));
                self->found_count++;
            }
        }
    }
    return self->row == end_row ? SN_OK : sn_fail(err, SN_CORRUPT, "it has too few rows");
}

static sn_slice block_in_memory(const sn_row_map *self, const block *at)
{
    return sn_slice_of(self->bytes.data + at->place.offset, at->place.size_bytes);
}

sn_status sn_row_map_find(const sn_row_map *self, const sn_roaring *origins, sn_roaring *rows,
                          sn_error *err)
{
    search state = {origins, sn_calloc(FILTER_BITS / 64, sizeof(uint64_t)), rows, 0, 0};
    sn_buffer loaded = {.budget = self->env.budget};
    sn_status status = SN_OK;
    fill_filter(&state);
    for (size_t i = 0; i < self->blocks.count; i++) {
        const block *at = &self->blocks.items[i];
        if (at->is_spilled)
            SN_CHECK(sn_spill_load(self->spill, at->place, &loaded, err));
        sn_slice bytes = at->is_spilled ? sn_buffer_slice(&loaded) : block_in_memory(self, at);
        if (sn_crc32(0, bytes) != at->crc)
            SN_CHECK(sn_fail(err, SN_IO, "it came back changed from the spill folder"));
        SN_CHECK(search_block(&state, bytes, at->row_count, err));
    }
    if (state.found_count != sn_roaring_cardinality(origins))
        status = sn_fail(err, SN_CORRUPT, "it does not have each row once");
done:
    sn_buffer_clear(&loaded);
    free(state.filter);
    return sn_context(err, status, "reading the record of where sorted rows went");
}

json_t *sn_row_map_to_json(const sn_row_map *self)
{
    if (self->spill)
        return NULL;
    json_t *json = json_array();
    for (size_t i = 0; i < self->blocks.count; i++) {
        const block *at = &self->blocks.items[i];
        sn_text hex = {0};
        sn_text_hex(&hex, block_in_memory(self, at));
        json_array_append_new(json, json_pack("{s:I, s:s}", "row_count", (json_int_t)at->row_count,
                                              "origins", sn_text_str(&hex)));
        sn_text_clear(&hex);
    }
    return json;
}

static sn_status parse_block(sn_row_map *self, const json_t *json, sn_error *err)
{
    const char *hex;
    int64_t row_count;
    SN_TRY(sn_json_need_i64(json, "row_count", &row_count, err));
    SN_TRY(sn_json_need_string(json, "origins", &hex, err));
    size_t size_bytes = strlen(hex) / 2;
    SN_TRY(sn_buffer_reserve(&self->bytes, size_bytes, err));
    uint8_t *to = self->bytes.data + self->bytes.size;
    if (row_count < 0 || row_count > INT64_MAX - self->row_count ||
        !sn_hex_decode(hex, size_bytes, to))
        return sn_fail(err, SN_CORRUPT, "the order of its rows is malformed");
    return end_block(self, to + size_bytes, row_count, err);
}

sn_status sn_row_map_from_json(const json_t *json, sn_budget *budget, sn_row_map **out,
                               sn_error *err)
{
    *out = sn_row_map_new(&(sn_env){.budget = budget}, SIZE_MAX);
    for (size_t i = 0; i < json_array_size(json); i++)
        SN_TRY(parse_block(*out, json_array_get(json, i), err));
    return SN_OK;
}
