/*
 * ops/manifest_set.h: the manifests of a snapshot being made. It remembers what it has written, so
 * that a retry writes only what the other writer's commit has changed.
 */
#ifndef SN_OPS_MANIFEST_SET_H
#define SN_OPS_MANIFEST_SET_H

#include "ops/snapshot.h"

typedef struct sn_manifest_set sn_manifest_set;

typedef struct sn_manifest_counts {
    int64_t created;
    int64_t kept;
    int64_t replaced;
} sn_manifest_counts;

/* File names start with `name_prefix`, which must outlive the set. */
sn_manifest_set *sn_manifest_set_new(sn_branch *branch, const char *name_prefix);

/* The manifests of the branch's head after `edit`. `*out` holds until the next call. */
SN_MUST_USE sn_status sn_manifest_set_build(sn_manifest_set *set, const sn_snapshot_edit *edit,
                                            sn_manifest_list *out, sn_manifest_counts *counts,
                                            sn_error *err);

/* Abandons what it wrote, but for the manifests of the last build if `keep_last`. */
void sn_manifest_set_free(sn_manifest_set *set, bool keep_last);

#endif
