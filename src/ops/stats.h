/* ops/stats.h: computes a snapshot's column sketches and partition statistics. */
#ifndef SN_OPS_STATS_H
#define SN_OPS_STATS_H

#include "base/alloc.h"
#include "ops/op.h"

/* `{0}` is every top-level primitive column at the head of main. */
typedef struct sn_stats_options {
    const char *branch;
    sn_strings columns;
    bool recompute; /* Use nothing that is stored. */
    int64_t commit_timeout_ms;
} sn_stats_options;

/*
 * Both files go in one commit, which makes no snapshot. They belong to the snapshot that was the
 * head at the start, even if the branch has moved since.
 */
SN_MUST_USE sn_status sn_compute_stats(const sn_op *op, const sn_stats_options *options,
                                       sn_error *err);

#endif
