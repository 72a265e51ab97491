/* rewrite/profile_scan.h: adds the rows of data files to the profiles of their columns. */
#ifndef SN_REWRITE_PROFILE_SCAN_H
#define SN_REWRITE_PROFILE_SCAN_H

#include "codec/roaring.h"
#include "iceberg/profile.h"

typedef struct sn_profile_input {
    sn_data_file file;
    const sn_roaring *deleted; /* Rows to leave out, or NULL. */
} sn_profile_input;

typedef struct sn_profile_scan {
    const sn_env *env;
    sn_storage *storage;
    const sn_metadata *metadata;
    sn_profile *const *profiles; /* Of top-level primitive columns. */
    size_t profile_count;
} sn_profile_scan;

/*
 * Reads in parallel, as a query would see the rows, with buffers for about half of the memory that
 * is left. Reports each file's bytes as progress. After a failure the profiles are of no use.
 */
SN_MUST_USE sn_status sn_profile_scan_run(const sn_profile_scan *scan,
                                          const sn_profile_input *inputs, size_t input_count,
                                          sn_error *err);

#endif
