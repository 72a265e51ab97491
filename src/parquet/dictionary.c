/*
 * Open addressing with linear probing. A slot holds the top half of a value's hash and its index
 * plus one, so a probe seldom looks at a wrong value and growing hashes nothing again.
 */
#include "parquet/dictionary.h"

#include "base/random.h"
#include "parquet/kernels.h"

#define MIN_SLOT_BITS 10
/* Up to this size the table stays in cache, and is kept sparse to spare the branch predictor. */
#define SPARSE_SLOT_BITS 15
#define MAX_VALUES ((size_t)1 << 29)
/* Hashed together, so that their slots can be fetched ahead of the probes. */
#define BLOCK_VALUES 256
/* Set in the translation of a value not yet met. No index has this bit. */
#define UNTRANSLATED 0x80000000u
#define GOLDEN_RATIO 0x9e3779b97f4a7c15u

void sn_pq_dictionary_init(sn_pq_dictionary *dictionary, sn_budget *budget)
{
    sn_buffer empty = {.budget = budget};
    /* The seed keeps crafted values from colliding. It has no effect on the indices. */
    *dictionary = (sn_pq_dictionary){.seed = sn_random_u64(),
                                     .values = empty,
                                     .bytes.budget = budget,
                                     .slots = empty,
                                     .translation = empty};
}

void sn_pq_dictionary_clear(sn_pq_dictionary *dictionary)
{
    sn_buffer_clear(&dictionary->values);
    sn_arena_clear(&dictionary->bytes);
    sn_buffer_clear(&dictionary->slots);
    sn_buffer_clear(&dictionary->translation);
}

void sn_pq_dictionary_reset(sn_pq_dictionary *dictionary, const sn_pq_leaf *leaf)
{
    dictionary->leaf = leaf;
    dictionary->count = dictionary->plain_bytes = dictionary->values.size = 0;
    dictionary->slots.size = dictionary->slot_bits = 0;
    sn_arena_reset(&dictionary->bytes);
    sn_pq_dictionary_new_source(dictionary);
}

void sn_pq_dictionary_new_source(sn_pq_dictionary *dictionary)
{
    dictionary->translation.size = 0;
}

sn_pq_batch sn_pq_dictionary_batch(const sn_pq_dictionary *dictionary)
{
    return sn_pq_batch_of(dictionary->values.data, dictionary->count);
}

void sn_pq_dictionary_truncate(sn_pq_dictionary *dictionary, size_t count)
{
    dictionary->count = count;
    sn_pq_batch values = sn_pq_dictionary_batch(dictionary);
    dictionary->plain_bytes = sn_pq_batch_plain_bytes(dictionary->leaf, &values);
}

static sn_status rehash(sn_pq_dictionary *self, unsigned slot_bits, sn_error *err)
{
    /* The slots in use wait behind the new table. */
    size_t old_count = self->slots.size / sizeof(uint64_t), count = (size_t)1 << slot_bits;
    SN_TRY(sn_buffer_resize(&self->slots, count + self->count, sizeof(uint64_t), err));
    uint64_t *slots = (uint64_t *)self->slots.data, *waiting = slots + count;
    for (size_t i = 0, kept = 0; i < old_count; i++) {
        waiting[kept] = slots[i];
        kept += slots[i] != 0;
    }
    memset(slots, 0, count * sizeof *slots);
    for (size_t i = 0; i < self->count; i++) {
        size_t at = waiting[i] >> (64 - slot_bits);
        while (slots[at] != 0)
            at = (at + 1) & (count - 1);
        slots[at] = waiting[i];
    }
    self->slots.size = count * sizeof *slots;
    self->slot_bits = slot_bits;
    return SN_OK;
}

/* Makes sure that `count` values can be added without a check. */
static sn_status make_room(sn_pq_dictionary *self, size_t count, sn_error *err)
{
    size_t total = self->count + count;
    if (total > MAX_VALUES)
        return sn_fail(err, SN_OVER_BUDGET, "a dictionary of %zu values is too large", total);
    unsigned bits = SN_MAX(self->slot_bits, MIN_SLOT_BITS);
    while (total * (bits < SPARSE_SLOT_BITS ? 4 : 2) > (size_t)1 << bits)
        bits++;
    if (bits != self->slot_bits)
        SN_TRY(rehash(self, bits, err));
    self->values.size = self->count * self->leaf->value_bytes;
    SN_TRY(sn_arena_check(&self->bytes, 1, 1, err));
    return sn_buffer_reserve(&self->values, count * self->leaf->value_bytes, err);
}

/* Up to 16 bytes as two words that, with the size, tell them from all others. */
static inline void load_short(sn_slice bytes, uint64_t words[2])
{
    const uint8_t *at = bytes.data;
    size_t size = bytes.size;
    if (size >= 8) {
        words[0] = sn_load_u64(at);
        words[1] = sn_load_u64(at + size - 8);
    } else if (size >= 4) {
        words[0] = sn_load_u32(at);
        words[1] = sn_load_u32(at + size - 4);
    } else {
        words[0] = size ? at[0] | (uint64_t)at[size / 2] << 8 : 0;
        words[1] = size ? at[size - 1] : 0;
    }
}

/* Only the top half is used. `fixed_bytes` is 4, 8, or 0 for any other kind of value. */
SN_FOR_EACH_SIZE uint64_t hash_value(sn_slice value, size_t fixed_bytes, uint64_t seed)
{
    if (fixed_bytes == 4)
        return (sn_load_u32(value.data) + seed) * GOLDEN_RATIO;
    if (fixed_bytes == 8)
        return sn_hash_mix(sn_load_u64(value.data) + seed);
    if (value.size > 16)
        return sn_hash(value, seed);
    uint64_t words[2];
    load_short(value, words);
    return sn_hash_mix(sn_hash_mix(words[0] + seed * (value.size + 1)) ^ words[1]);
}

SN_FOR_EACH_SIZE bool same_value(sn_slice a, sn_slice b, size_t fixed_bytes)
{
    if (fixed_bytes)
        return memcmp(a.data, b.data, fixed_bytes) == 0;
    if (a.size != b.size || a.size > 16)
        return sn_slice_equal(a, b);
    uint64_t x[2], y[2];
    load_short(a, x);
    load_short(b, y);
    return ((x[0] ^ y[0]) | (x[1] ^ y[1])) == 0;
}

SN_FOR_EACH_SIZE sn_slice value_at(const sn_pq_leaf *leaf, const void *values, size_t index,
                                   size_t fixed_bytes)
{
    if (fixed_bytes)
        return sn_slice_of((const uint8_t *)values + index * fixed_bytes, fixed_bytes);
    return sn_pq_batch_value(leaf, &(sn_pq_batch){.values = values}, index);
}

SN_FOR_EACH_SIZE void add_value(sn_pq_dictionary *self, sn_slice value, size_t fixed_bytes)
{
    if (!fixed_bytes && self->leaf->type == SN_PQ_BYTE_ARRAY) {
        ((sn_slice *)self->values.data)[self->count] = sn_arena_copy(&self->bytes, value);
        self->plain_bytes += sizeof(uint32_t);
    } else {
        memcpy(self->values.data + self->count * value.size, value.data, value.size);
    }
    self->plain_bytes += value.size;
    self->count++;
}

/* Looks up `values[from[i]]`, or `values[i]`, and puts the result at the same place in `out`. */
SN_FOR_EACH_SIZE void look_up_block(sn_pq_dictionary *self, const void *values,
                                    const uint32_t *from, size_t first, size_t count,
                                    size_t fixed_bytes, uint32_t *out)
{
    const sn_pq_leaf *leaf = self->leaf;
    const void *known = self->values.data;
    uint64_t *slots = (uint64_t *)self->slots.data;
    unsigned shift = 64 - self->slot_bits;
    size_t last_slot = ((size_t)1 << self->slot_bits) - 1;

    uint64_t tags[BLOCK_VALUES];
    for (size_t i = 0; i < count; i++) {
        sn_slice value = value_at(leaf, values, from ? from[first + i] : first + i, fixed_bytes);
        tags[i] = hash_value(value, fixed_bytes, self->seed) >> 32 << 32;
        __builtin_prefetch(&slots[tags[i] >> shift]);
    }
    for (size_t i = 0; i < count; i++) {
        size_t place = from ? from[first + i] : first + i;
        sn_slice value = value_at(leaf, values, place, fixed_bytes);
        size_t at = tags[i] >> shift;
        for (;; at = (at + 1) & last_slot) {
            uint64_t index = (slots[at] ^ tags[i]) - 1;
            if (index < UINT32_MAX &&
                same_value(value, value_at(leaf, known, index, fixed_bytes), fixed_bytes))
                break;
            if (slots[at] == 0) {
                add_value(self, value, fixed_bytes);
                slots[at] = tags[i] | self->count;
                break;
            }
        }
        out[place] = (uint32_t)slots[at] - 1;
    }
}

static sn_status look_up(sn_pq_dictionary *self, const void *values, const uint32_t *from,
                         size_t count, uint32_t *out, sn_error *err)
{
    for (size_t first = 0; first < count; first += BLOCK_VALUES) {
        size_t step = SN_MIN(count - first, BLOCK_VALUES);
        SN_TRY(make_room(self, step, err));
        if (self->leaf->value_bytes == 4)
            look_up_block(self, values, from, first, step, 4, out);
        else if (self->leaf->value_bytes == 8)
            look_up_block(self, values, from, first, step, 8, out);
        else
            look_up_block(self, values, from, first, step, 0, out);
    }
    return SN_OK;
}

/* Fills the gaps in `out`, adding the source's values that these indices are the first to use. */
static sn_status translate_newcomers(sn_pq_dictionary *self, const void *source,
                                     const uint32_t *indices, size_t count, uint32_t *out,
                                     sn_error *err)
{
    uint32_t *translation = (uint32_t *)self->translation.data;
    uint32_t gaps[BLOCK_VALUES] = {0}, newcomers[BLOCK_VALUES] = {0};
    size_t gap_count = 0, newcomer_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        gaps[gap_count] = i;
        gap_count += out[i] / UNTRANSLATED;
    }
    for (size_t i = 0; i < gap_count; i++) {
        uint32_t index = indices[gaps[i]];
        newcomers[newcomer_count] = index;
        newcomer_count += translation[index] / UNTRANSLATED;
        translation[index] = 0;
    }
    SN_TRY(look_up(self, source, newcomers, newcomer_count, translation, err));
    for (size_t i = 0; i < gap_count; i++)
        out[gaps[i]] = translation[indices[gaps[i]]];
    return SN_OK;
}

sn_status sn_pq_dictionary_encode(sn_pq_dictionary *dictionary, const sn_pq_batch *batch,
                                  uint32_t *out, sn_error *err)
{
    if (!batch->indices || batch->value_count == 0)
        return look_up(dictionary, batch->values, NULL, batch->value_count, out, err);

    sn_buffer *translation = &dictionary->translation;
    if (translation->size == 0) {
        SN_TRY(sn_buffer_resize(translation, batch->dictionary_count, sizeof *out, err));
        memset(translation->data, 0xff, translation->size);
    }
    SN_ASSERT(translation->size == batch->dictionary_count * sizeof *out);

    const sn_pq_kernels *kernels = sn_pq_kernels_best();
    for (size_t first = 0; first < batch->value_count; first += BLOCK_VALUES) {
        const uint32_t *indices = batch->indices + first;
        size_t count = SN_MIN(batch->value_count - first, BLOCK_VALUES);
        uint32_t seen = kernels->translate((const uint32_t *)translation->data,
                                           batch->dictionary_count, indices, count, out + first);
        if (seen & UNTRANSLATED)
            SN_TRY(
                translate_newcomers(dictionary, batch->values, indices, count, out + first, err));
    }
    return SN_OK;
}
