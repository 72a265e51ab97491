/* ops/manifest_plan.h: which manifests of a snapshot are worth rewriting. It reads no file. */
#ifndef SN_OPS_MANIFEST_PLAN_H
#define SN_OPS_MANIFEST_PLAN_H

#include "iceberg/live_files.h"

/* Manifests of one spec and content whose entries are to be sorted together. */
typedef struct sn_manifest_run {
    size_t begin; /* In the plan's `inputs`. */
    size_t end;
} sn_manifest_run;

typedef struct sn_manifest_plan {
    SN_VEC(size_t) inputs; /* Places in the snapshot's list. */
    SN_VEC(sn_manifest_run) runs;
    uint32_t *ranks; /* By a partition's index: its place in the order of specs and tuples. */
} sn_manifest_plan;

/*
 * Leaves a manifest alone if it is near the target size and its range of partitions overlaps no
 * other's. Under a streaming writer, that is all but the newest few.
 */
void sn_manifest_plan_make(const sn_live_files *files, int64_t target_bytes, bool rewrite_all,
                           sn_manifest_plan *out);
void sn_manifest_plan_clear(sn_manifest_plan *plan);

#endif
