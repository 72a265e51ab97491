/* ops/rewrite_manifests.h: regroups a branch's manifest entries by partition. No file moves. */
#ifndef SN_OPS_REWRITE_MANIFESTS_H
#define SN_OPS_REWRITE_MANIFESTS_H

#include "ops/op.h"

/* `{0}` is main, with defaults. */
typedef struct sn_rewrite_manifests_options {
    const char *branch;
    int64_t target_bytes;
    bool rewrite_all;
    int64_t commit_timeout_ms;
} sn_rewrite_manifests_options;

SN_MUST_USE sn_status sn_rewrite_manifests(const sn_op *op,
                                           const sn_rewrite_manifests_options *options,
                                           sn_error *err);

#endif
