/* rewrite/sort_scan.h: reads a column or the sort keys of an input, across its row groups. */
#ifndef SN_REWRITE_SORT_SCAN_H
#define SN_REWRITE_SORT_SCAN_H

#include "rewrite/bound_reader.h"
#include "rewrite/sort_key.h"
#include "rewrite/source.h"

/* Few enough rows to stay in the cache. */
#define SN_SCAN_ROWS ((size_t)4096)

/* Errors name the file and the column. */
typedef struct sn_leaf_scan {
    sn_bound_reader *reader;
    const sn_source *source;
    sn_chunk_source input;
    size_t leaf;
    size_t next_group;
    int64_t row;
    int64_t group_end;
    bool has_new_dictionary; /* Set with each row group, for the caller to reset. */
} sn_leaf_scan;

void sn_leaf_scan_init(sn_leaf_scan *self, sn_compressor *compressor, sn_budget *budget);
void sn_leaf_scan_clear(sn_leaf_scan *self);

SN_MUST_USE sn_status sn_leaf_scan_begin(sn_leaf_scan *self, const sn_source *source, size_t leaf,
                                         int64_t first_row, sn_error *err);

/* The next 1 to `max_rows` rows, which the file must have. The batch may have indices. */
SN_MUST_USE sn_status sn_leaf_scan_next(sn_leaf_scan *self, size_t max_rows, sn_pq_batch *out,
                                        sn_error *err);

/* Reads the keys of each field of the task's ordering. Keep one per worker. */
typedef struct sn_sort_key_reader {
    const sn_destination *destination;
    size_t field_count;
    sn_keys fields[SN_MAX_SORT_FIELDS]; /* Of the rows last read. */
    sn_leaf_scan scans[SN_MAX_SORT_FIELDS];
    sn_compressor *compressor;
} sn_sort_key_reader;

sn_sort_key_reader *sn_sort_key_reader_new(const sn_destination *destination);
void sn_sort_key_reader_free(sn_sort_key_reader *self);

SN_MUST_USE sn_status sn_sort_key_reader_begin(sn_sort_key_reader *self, const sn_source *source,
                                               int64_t first_row, sn_error *err);

/* Reads exactly `row_count` rows into `fields`, deleted ones among them. */
SN_MUST_USE sn_status sn_sort_key_reader_next(sn_sort_key_reader *self, size_t row_count,
                                              sn_error *err);

/*
 * Of up to SN_SCAN_ROWS rows from `position` on, which are numbered from `first_number`, lists
 * those that are not dropped. Returns how many.
 */
size_t sn_scan_kept_rows(const sn_roaring *dropped, int64_t position, size_t count,
                         uint32_t first_number, uint32_t *out);

/* Is given each stretch of an input's rows, with their keys in `reader->fields`. */
typedef sn_status (*sn_sort_keys_fn)(void *context, size_t input, int64_t position,
                                     const sn_sort_key_reader *reader, sn_error *err);

/* Reads the keys of all the task's inputs, each in order and several at once. */
SN_MUST_USE sn_status sn_scan_sort_keys(const sn_destination *destination, size_t memory_bytes,
                                        sn_sort_keys_fn visit, void *context, sn_error *err);

#endif
