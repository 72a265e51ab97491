/*
 * rewrite/output.h: turns one partition's column chunks, however they were built, into data files.
 * One thread at a time.
 */
#ifndef SN_REWRITE_OUTPUT_H
#define SN_REWRITE_OUTPUT_H

#include "parquet/writer.h"
#include "rewrite/destination.h"

/*
 * Sizes are planned from estimates. A file that comes out too large, or for which memory runs out,
 * is begun again with smaller row groups, up to this many times.
 */
#define SN_MAX_RESTARTS 5
/* Readers count a row group's rows in 32 bits. */
#define SN_MAX_GROUP_ROWS 100000000

/* Initialise the first four members. What they point to must outlive it. */
typedef struct sn_partition_output {
    const sn_destination *destination;
    const sn_value *partition; /* A tuple of the destination's spec. */
    sn_task_result *result;    /* Finished files join its `outputs` and `created`. */
    size_t footer_bytes; /* A file ends early if its footer takes more memory. 0 for no limit. */

    int oversize_count; /* How often the open file has come out too large. The caller counts. */

    char *path; /* Of the open file. NULL if there is none. */
    sn_output *file;
    sn_pq_writer *writer;
} sn_partition_output;

/* Gives up the open file, if any. The output stays usable. */
void sn_partition_output_discard(sn_partition_output *self);

/* Of the open file; 0 if there is none. */
int64_t sn_partition_output_size_bytes(const sn_partition_output *self);

/*
 * Ask between row groups: whether to finish the open file before the next one. Both sizes are
 * estimates: of that row group, and of all that is left, which includes it.
 */
bool sn_partition_output_is_full(const sn_partition_output *self, int64_t next_bytes,
                                 int64_t remaining_bytes);

/* The size to plan row groups to, which halves each time that the open file is too large. */
int64_t sn_partition_output_group_bytes(const sn_partition_output *self);

/*
 * Ask after a row group of `row_count` rows: whether to begin the open file again, because the next
 * run would rewrite it for its size and smaller row groups can help.
 */
bool sn_partition_output_is_oversized(const sn_partition_output *self, int64_t row_count);

/* As sn_pq_writer_add_part and sn_pq_writer_add_chunk. They open a file if none is open. */
SN_MUST_USE sn_status sn_partition_output_add_part(sn_partition_output *self,
                                                   const sn_pq_chunk *part, sn_error *err);
SN_MUST_USE sn_status sn_partition_output_add(sn_partition_output *self, const sn_pq_chunk *chunk,
                                              sn_error *err);

/* Makes the open file, if any, durable, reads its footer back, and adds it to the result. */
SN_MUST_USE sn_status sn_partition_output_finish(sn_partition_output *self, sn_error *err);

#endif
