/* rewrite/rewrite.h: runs a task. Files in, files out; it knows no catalog and deletes nothing. */
#ifndef SN_REWRITE_REWRITE_H
#define SN_REWRITE_REWRITE_H

#include "rewrite/task.h"
#include "storage/storage.h"

/*
 * Writes the inputs' rows, less the deleted ones, to new files, and checks them. On success the
 * outputs are durable. `result` is initialised and empty; see its `created` for what a failure
 * leaves behind.
 *
 * It uses `env->threads` cores, and sizes its work to `memory_bytes`, its share of `env->budget`.
 * Several tasks may run at once if their shares add up to no more than the budget has free.
 * Progress is reported as done bytes, which on success add up to the inputs' sizes.
 *
 * SN_CORRUPT names a damaged input. SN_UNSUPPORTED names one that cannot be rewritten safely.
 */
SN_MUST_USE sn_status sn_rewrite(const sn_env *env, sn_storage *storage, const sn_task *task,
                                 size_t memory_bytes, sn_task_result *result, sn_error *err);

#endif
