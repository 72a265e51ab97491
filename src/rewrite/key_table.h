/* rewrite/key_table.h: equality keys as flat records, and an exact hash table of them. */
#ifndef SN_REWRITE_KEY_TABLE_H
#define SN_REWRITE_KEY_TABLE_H

#include "base/buffer.h"

#define SN_KEY_BATCH_ROWS 2048

/* The keys of consecutive rows. Equal keys have equal cells, and so equal hashes. */
typedef struct sn_key_batch {
    int64_t first_row;
    size_t row_count;
    size_t column_count;
    const sn_slice *cells; /* `[column * SN_KEY_BATCH_ROWS + row]`; `data` is NULL for a null. */
    const uint64_t *hashes;
} sn_key_batch;

/* A key with a number: a delete's sequence number, or a data row's. The same in memory and spilt.
 */
typedef struct sn_key_record {
    uint64_t hash;
    int64_t number;
    sn_slice key;
} sn_key_record;

SN_MUST_USE sn_status sn_key_record_append(sn_buffer *records, const sn_key_batch *batch,
                                           size_t row, int64_t number, sn_error *err);

/* Reads the record at `*offset`, and advances. `records` came from sn_key_record_append. */
sn_key_record sn_key_record_read(sn_slice records, size_t *offset);

/*
 * Maps each key to the highest number seen with it. Initialise the two buffers with a budget.
 * Several threads may look up while none adds.
 */
typedef struct sn_key_table {
    sn_buffer records;
    sn_buffer slots;
    size_t count;
} sn_key_table;

/* Adds every record of `records`. */
SN_MUST_USE sn_status sn_key_table_add(sn_key_table *table, sn_slice records, sn_error *err);

/* False means that no key has this hash. It is far cheaper than building the record to ask. */
bool sn_key_table_may_have(const sn_key_table *table, uint64_t hash);

/* INT64_MIN if the key is absent. */
int64_t sn_key_table_get(const sn_key_table *table, const sn_key_record *record);

/* The memory that it would take after growing once more. */
size_t sn_key_table_peak_bytes(const sn_key_table *table);

void sn_key_table_clear(sn_key_table *table);

#endif
