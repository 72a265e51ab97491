/* ops/sketches.h: brings the sketches of a branch's head up to date, short of committing them. */
#ifndef SN_OPS_SKETCHES_H
#define SN_OPS_SKETCHES_H

#include "iceberg/statistics_file.h"
#include "ops/head.h"

/*
 * Reuses what it can, unless `recompute`, and reads the rest. It notes in the receipt what it read
 * and found. If there is anything new it finishes a file with `writer`, which starts as `{0}`; a
 * dry run only lists what it would read. The branch is not empty.
 */
SN_MUST_USE sn_status sn_sketches_update(sn_head *head, const sn_field *const *fields,
                                         size_t field_count, bool recompute,
                                         sn_statistics_writer *writer, sn_error *err);

#endif
