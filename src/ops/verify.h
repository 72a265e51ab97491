/* ops/verify.h: checks a table's files against what its metadata says of them. It only reads. */
#ifndef SN_OPS_VERIFY_H
#define SN_OPS_VERIFY_H

#include "ops/op.h"

typedef struct sn_verify_options {
    bool deep;         /* Also decode every page, and compare bounds and counts with the values. */
    bool current_only; /* Only the snapshots that branches and tags point to. */
} sn_verify_options;

/* SN_CORRUPT if the receipt names faults. Any other failure leaves the question open. */
SN_MUST_USE sn_status sn_verify(const sn_op *op, const sn_verify_options *options, sn_error *err);

#endif
