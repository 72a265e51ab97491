/* support/parquet_files.h: puts whole files through the Parquet layer. */
#ifndef SN_TESTS_PARQUET_FILES_H
#define SN_TESTS_PARQUET_FILES_H

#include "parquet/chunk_writer.h"

typedef enum parquet_route {
    PARQUET_BY_VALUES,
    PARQUET_BY_INDICES,
    PARQUET_BY_PAGES, /* Copies those that can be, and keeps each chunk's codec. */
} parquet_route;

typedef struct parquet_copy_options {
    parquet_route route;
    sn_pq_write_options write;
    size_t batch_rows;
    /* Not by pages. Of each row group: rows left off the front, and a period to drop rows by. */
    int64_t skip_rows;
    int64_t drop_every;
} parquet_copy_options;

/* Appends a file with the same schema and row groups to `out`. */
SN_MUST_USE sn_status parquet_copy(sn_slice file, const parquet_copy_options *options,
                                   sn_budget *budget, sn_buffer *out, sn_error *err);

/*
 * Decodes every page. SN_INVALID if the statistics that the reader believes, a page index or a
 * bloom filter is untrue of the values.
 */
SN_MUST_USE sn_status parquet_audit(sn_slice file, sn_budget *budget, sn_error *err);

#endif
