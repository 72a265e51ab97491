/* ops/merge_deletes.h: rewrites delete files into fewer and cheaper ones, leaving data alone. */
#ifndef SN_OPS_MERGE_DELETES_H
#define SN_OPS_MERGE_DELETES_H

#include "ops/op.h"
#include "ops/scope.h"

typedef struct sn_merge_deletes_options {
    sn_rewrite_scope scope;
    bool convert_equality; /* Turn equality deletes into position deletes too. */
} sn_merge_deletes_options;

/* Merges position deletes, into deletion vectors on format v3, and drops dead deletes. */
SN_MUST_USE sn_status sn_merge_deletes(const sn_op *op, const sn_merge_deletes_options *options,
                                       sn_error *err);

#endif
