/* ops/undo.h: takes back what an earlier run did, or says why that cannot be done. */
#ifndef SN_OPS_UNDO_H
#define SN_OPS_UNDO_H

#include "ops/op.h"

/* SN_NOT_FOUND unless the state store has the run, on this catalog. The caller owns `*out`. */
SN_MUST_USE sn_status sn_undo_find_run(struct sn_state *state, struct sn_catalog *catalog,
                                       const char *run_id, sn_receipt **out, sn_error *err);

/* `op` is for the run's table. It never drops a commit that is not the run's. */
SN_MUST_USE sn_status sn_undo(const sn_op *op, const char *run_id, int64_t commit_timeout_ms,
                              sn_error *err);

#endif
