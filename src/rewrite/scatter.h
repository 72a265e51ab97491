/* rewrite/scatter.h: divides rows by partition, into temporary Parquet files. */
#ifndef SN_REWRITE_SCATTER_H
#define SN_REWRITE_SCATTER_H

#include "rewrite/destination.h"

typedef struct sn_piece {
    const char *path;
    int64_t size_bytes;
    int64_t row_count;
} sn_piece;

typedef struct sn_scattered_partition {
    const sn_value *tuple;
    SN_VEC(sn_piece) pieces; /* In the order of their rows. */
} sn_scattered_partition;

/* Initialise the first three members, and the map's budget. */
typedef struct sn_scatter {
    const sn_destination *destination; /* Rows go to the partitions of its spec. */
    sn_storage *pieces;
    size_t memory_bytes;
    sn_map partitions; /* Each value is an sn_scattered_partition. */
    size_t piece_count;
} sn_scatter;

void sn_scatter_clear(sn_scatter *self);

/* Adds the rows of a file that has exactly the destination's layout. */
SN_MUST_USE sn_status sn_scatter_file(sn_scatter *self, sn_storage *storage,
                                      const sn_data_file *file, sn_error *err);

#endif
