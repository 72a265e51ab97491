/* ops/op.h: what every operation on one table is given. */
#ifndef SN_OPS_OP_H
#define SN_OPS_OP_H

#include "base/env.h"
#include "iceberg/ledger.h"
#include "ops/receipt.h"

/*
 * An operation fills in the receipt as it goes, so that it is true whatever happens next. It
 * returns a failure when it could not go on, SN_INVALID if its options do not fit the table. A
 * part that failed while the rest ran is a shortfall in the receipt, and the result is SN_OK.
 */
typedef struct sn_op {
    const sn_env *env;
    struct sn_catalog *catalog;
    const struct sn_table_id *table_id;
    struct sn_state *state;
    bool dry_run; /* Say what would be done; change neither the lake nor the state. */
    sn_receipt *receipt;
    json_t
        *memo; /* An object for facts about the catalog that the next table can reuse, or NULL. */
    struct sn_worklist *worklist; /* For a dry run of a rewrite to fill in, or NULL. */
} sn_op;

/* Adds to a dry run's "files", or to the count "unlisted_files" once memory allows no more. */
void sn_op_list_file(const sn_op *op, const char *action, sn_file_kind kind, const char *path,
                     int64_t size_bytes);

#endif
