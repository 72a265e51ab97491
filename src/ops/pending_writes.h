/*
 * ops/pending_writes.h: keeps what a stopped Flink job has written but not committed. Its savepoint
 * names manifests in the table's metadata folder, and no snapshot does.
 */
#ifndef SN_OPS_PENDING_WRITES_H
#define SN_OPS_PENDING_WRITES_H

#include "ops/discard.h"

/* Whether the file's name has the form "<Flink job id>-....avro". */
bool sn_may_be_pending_manifest(const char *path);

/* Marks as in use those of `paths` that a job known to the table wrote, and the files they list. */
SN_MUST_USE sn_status sn_keep_pending_writes(sn_sweep *sweep, const sn_table *table,
                                             const sn_strings *paths, sn_error *err);

#endif
