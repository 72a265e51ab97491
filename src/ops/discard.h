/* ops/discard.h: the only routine that deletes from storage. */
#ifndef SN_OPS_DISCARD_H
#define SN_OPS_DISCARD_H

#include "catalog/catalog.h"
#include "ops/op.h"

/* What the candidates are, which decides where references to them could be. */
typedef enum sn_discard_kind {
    /* Written by this operation after it loaded `base`: only later snapshots can hold them. */
    SN_DISCARD_UNCOMMITTED,
    /* Table metadata files: only the catalog's pointer and the metadata log can hold them. */
    SN_DISCARD_OLD_METADATA,
} sn_discard_kind;

typedef struct sn_discard_result {
    int64_t deleted_count;
    int64_t spared_count; /* Candidates that the table turned out to use. */
} sn_discard_result;

/*
 * Loads the table afresh and deletes those of `paths` that it does not use. Any doubt, such as an
 * unreadable manifest or another table under the same name, is a failure with nothing deleted.
 * After a failure to delete, `*out` still counts what is gone. Not for dry runs.
 */
SN_MUST_USE sn_status sn_discard(const sn_op *op, const sn_metadata *base, sn_discard_kind kind,
                                 const sn_strings *paths, sn_discard_result *out, sn_error *err);

#endif
