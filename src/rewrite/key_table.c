#include "rewrite/key_table.h"

/* A record is the hash, the number, the key's size in four bytes, and the key. */
#define NUMBER_AT 8
#define SIZE_AT 16
#define KEY_AT 20

/* A slot has a tag from the hash above a record's offset plus one. Zero is empty. */
#define OFFSET_BITS 40
#define OFFSET_MASK ((UINT64_C(1) << OFFSET_BITS) - 1)

/* Most look-ups miss, and end sooner in a sparse table, so a small one is kept very sparse. */
#define SPARSE_SLOTS ((size_t)1 << 17)
#define MIN_SLOTS 1024

sn_status sn_key_record_append(sn_buffer *records, const sn_key_batch *batch, size_t row,
                               int64_t number, sn_error *err)
{
    size_t start = records->size;
    SN_TRY(sn_buffer_resize(records, start + KEY_AT, 1, err));
    for (size_t column = 0; column < batch->column_count; column++) {
        sn_slice cell = batch->cells[column * SN_KEY_BATCH_ROWS + row];
        SN_TRY(sn_buffer_append_varint(records, cell.data ? cell.size + 1 : 0, err));
        SN_TRY(sn_buffer_append(records, cell.data, cell.size, err));
    }
    size_t key_bytes = records->size - start - KEY_AT;
    if (key_bytes > UINT32_MAX)
        return sn_fail(err, SN_UNSUPPORTED, "an equality key is longer than 4 GiB");
    sn_store_u64(records->data + start, batch->hashes[row]);
    sn_store_u64(records->data + start + NUMBER_AT, (uint64_t)number);
    sn_store_u32(records->data + start + SIZE_AT, (uint32_t)key_bytes);
    return SN_OK;
}

sn_key_record sn_key_record_read(sn_slice records, size_t *offset)
{
    const uint8_t *at = records.data + *offset;
    sn_key_record record = {sn_load_u64(at), (int64_t)sn_load_u64(at + NUMBER_AT),
                            sn_slice_of(at + KEY_AT, sn_load_u32(at + SIZE_AT))};
    *offset += KEY_AT + record.key.size;
    return record;
}

static size_t slot_count(const sn_key_table *table)
{
    return table->slots.size / sizeof(uint64_t);
}

static uint64_t *slot_at(const sn_key_table *table, uint64_t index)
{
    return (uint64_t *)table->slots.data + (index & (slot_count(table) - 1));
}

static bool tag_matches(uint64_t slot, uint64_t hash)
{
    return (slot ^ hash) >> OFFSET_BITS == 0;
}

static uint64_t make_slot(uint64_t hash, size_t offset)
{
    return (hash & ~OFFSET_MASK) | (offset + 1);
}

static sn_key_record record_of(const sn_key_table *table, uint64_t slot)
{
    size_t offset = (slot & OFFSET_MASK) - 1;
    return sn_key_record_read(sn_buffer_slice(&table->records), &offset);
}

/* The key's slot, or the empty one where it belongs. */
static uint64_t *find_slot(const sn_key_table *table, const sn_key_record *record)
{
    for (uint64_t index = record->hash;; index++) {
        uint64_t *slot = slot_at(table, index);
        if (*slot == 0 || (tag_matches(*slot, record->hash) &&
                           sn_slice_equal(record_of(table, *slot).key, record->key)))
            return slot;
    }
}

static bool is_crowded(const sn_key_table *table)
{
    return table->count * (slot_count(table) < SPARSE_SLOTS ? 8 : 2) >= slot_count(table);
}

/* The records hold their hashes, so the old slots can go before the new ones are made. */
static sn_status grow(sn_key_table *table, sn_error *err)
{
    size_t count = SN_MAX(slot_count(table) * 2, MIN_SLOTS);
    sn_buffer_clear(&table->slots);
    SN_TRY(sn_buffer_resize(&table->slots, count, sizeof(uint64_t), err));
    memset(table->slots.data, 0, table->slots.size);
    for (size_t next = 0; next < table->records.size;) {
        size_t offset = next;
        sn_key_record record = sn_key_record_read(sn_buffer_slice(&table->records), &next);
        *find_slot(table, &record) = make_slot(record.hash, offset);
    }
    return SN_OK;
}

sn_status sn_key_table_add(sn_key_table *table, sn_slice records, sn_error *err)
{
    for (size_t next = 0; next < records.size;) {
        size_t start = next;
        sn_key_record record = sn_key_record_read(records, &next);
        if (is_crowded(table))
            SN_TRY(grow(table, err));
        uint64_t *slot = find_slot(table, &record);
        if (*slot == 0) {
            size_t offset = table->records.size;
            SN_ASSERT(offset < OFFSET_MASK);
            SN_TRY(sn_buffer_append(&table->records, records.data + start, next - start, err));
            *slot = make_slot(record.hash, offset);
            table->count++;
        } else if (record.number > record_of(table, *slot).number) {
            sn_store_u64(table->records.data + (*slot & OFFSET_MASK) - 1 + NUMBER_AT,
                         (uint64_t)record.number);
        }
    }
    return SN_OK;
}

bool sn_key_table_may_have(const sn_key_table *table, uint64_t hash)
{
    if (table->count == 0)
        return false;
    for (uint64_t index = hash;; index++) {
        uint64_t slot = *slot_at(table, index);
        if (slot == 0)
            return false;
        if (tag_matches(slot, hash))
            return true;
    }
}

int64_t sn_key_table_get(const sn_key_table *table, const sn_key_record *record)
{
    uint64_t slot = table->count ? *find_slot(table, record) : 0;
    return slot ? record_of(table, slot).number : INT64_MIN;
}

size_t sn_key_table_peak_bytes(const sn_key_table *table)
{
    return table->records.size + table->records.size / 2 + table->slots.size * 2;
}

void sn_key_table_clear(sn_key_table *table)
{
    sn_buffer_clear(&table->records);
    sn_buffer_clear(&table->slots);
    table->count = 0;
}
