/* ops/orphans.h: removes files in a table's folders that nothing refers to. */
#ifndef SN_OPS_ORPHANS_H
#define SN_OPS_ORPHANS_H

#include "base/alloc.h"
#include "base/units.h"
#include "ops/op.h"

#define SN_DEFAULT_ORPHAN_AGE_MS (7 * SN_DAY_MS)

/* A younger file may belong to a write in progress. */
#define SN_SAFE_ORPHAN_AGE_MS SN_DAY_MS

typedef struct sn_orphan_options {
    int64_t older_than_ms;
    int64_t grace_ms;
    bool force;          /* Allows an unsafe age, and deleting more than half of the bytes. */
    bool whole_location; /* Not just the data and metadata folders. */
    /* Folders outside the location that hold this table's files and no other's. */
    const char *const *owned_folders;
    size_t owned_folder_count;
} sn_orphan_options;

/* SN_INVALID if the age needs `force`. */
SN_MUST_USE sn_status sn_orphan_options_check(const sn_orphan_options *options, sn_error *err);

SN_MUST_USE sn_status sn_remove_orphans(const sn_op *op, const sn_orphan_options *options,
                                        sn_error *err);

#endif
