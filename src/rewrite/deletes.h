/* rewrite/deletes.h: turns a task's delete files, of every kind, into row positions. */
#ifndef SN_REWRITE_DELETES_H
#define SN_REWRITE_DELETES_H

#include "rewrite/task.h"
#include "storage/storage.h"

/*
 * Adds to `deleted[i]` every row of input `i` that the task's deletes remove. Positions past the
 * end of an input are left out, as readers ignore them. Of the task it uses only the schemas,
 * specs, properties, inputs and deletes.
 *
 * Data files are opened only for equality deletes, and then only their key columns are decoded.
 * Keys that do not fit in `memory_bytes` spill to disk. Reports no progress.
 */
SN_MUST_USE sn_status sn_deletes_resolve(const sn_env *env, sn_storage *storage,
                                         const sn_task *task, size_t memory_bytes,
                                         sn_roaring *deleted, sn_error *err);

#endif
