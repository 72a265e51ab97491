/* rewrite/row_checksum.h: `--verify full`, which compares all rows before and after a rewrite. */
#ifndef SN_REWRITE_ROW_CHECKSUM_H
#define SN_REWRITE_ROW_CHECKSUM_H

#include "codec/roaring.h"
#include "rewrite/binding.h"

typedef struct sn_verify_input {
    sn_file_origin origin;
    const sn_roaring *deleted; /* May be NULL. */
} sn_verify_input;

typedef struct sn_verify_job {
    sn_storage *storage;
    const sn_layout *layout;
    sn_binder *binder; /* For that layout. */
    const sn_verify_input *inputs;
    size_t input_count;
    const sn_data_file *outputs; /* Finished. Only their paths and sizes are used. */
    size_t output_count;
} sn_verify_job;

/*
 * Reads every input and output from storage again, decodes every value, and sums a hash of each
 * whole row, so the order of rows and their division into files do not matter. SN_CORRUPT if the
 * outputs' rows are not the inputs' less those deleted, or if an output is not in the layout.
 */
SN_MUST_USE sn_status sn_verify_rows(const sn_env *env, const sn_verify_job *job, sn_error *err);

#endif
