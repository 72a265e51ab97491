/* rewrite/source.h: an input file, opened, bound to the destination and checked against its entry.
 */
#ifndef SN_REWRITE_SOURCE_H
#define SN_REWRITE_SOURCE_H

#include "rewrite/chunk_source.h"
#include "rewrite/destination.h"

/* It keeps no file open, and threads may share it. */
typedef struct sn_source {
    const sn_destination *destination;
    const sn_data_file *file;
    sn_pq_footer footer;
    sn_bound_file bound;
    const bool *has_no_nan; /* For each leaf of the layout: whether the manifest says so. */
    sn_buffer bytes;        /* The whole file, or nothing. */
    sn_arena arena;
} sn_source;

/*
 * Reads the footer of one of the task's inputs or, if `whole`, all of it in one request.
 * Errors name the file.
 */
SN_MUST_USE sn_status sn_source_open(const sn_destination *destination, size_t input, bool whole,
                                     sn_source **out, sn_error *err);
void sn_source_free(sn_source *self);

size_t sn_source_memory_bytes(const sn_source *self);

/* For reading its chunks. The caller closes `out->input`, which is NULL for a file in memory. */
SN_MUST_USE sn_status sn_source_begin_reading(const sn_source *self, sn_chunk_source *out,
                                              sn_error *err);

/* Makes the message name the file and, if it is damaged or missing, say what to do. */
SN_MUST_USE sn_status sn_source_blame(const sn_source *self, sn_status status, sn_error *err);

#endif
