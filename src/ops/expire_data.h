/* ops/expire_data.h: drops whole partitions by age. The one operation that removes rows. */
#ifndef SN_OPS_EXPIRE_DATA_H
#define SN_OPS_EXPIRE_DATA_H

#include "ops/op.h"

typedef struct sn_expire_data_options {
    int64_t older_than_ms; /* Required: SN_INVALID unless it is above 0. */
    const char *column;    /* NULL: the only time column that the table is partitioned by. */
    const char *branch;
    int64_t commit_timeout_ms;
} sn_expire_data_options;

SN_MUST_USE sn_status sn_expire_data(const sn_op *op, const sn_expire_data_options *options,
                                     sn_error *err);

#endif
