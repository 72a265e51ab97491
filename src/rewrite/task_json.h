/*
 * rewrite/task_json.h: a task and its result as JSON, for running a task in another process.
 *
 * No command does that. This is how tests/drivers/run_task.c runs the engine without a catalog,
 * which also proves that a task is self-contained and could be sent to another machine.
 */
#ifndef SN_REWRITE_TASK_JSON_H
#define SN_REWRITE_TASK_JSON_H

#include "rewrite/task.h"

/* A new reference. */
json_t *sn_task_to_json(const sn_task *task);

/* `*out` lives in `arena` and borrows from `json`. */
SN_MUST_USE sn_status sn_task_from_json(sn_arena *arena, const json_t *json, sn_task *out,
                                        sn_error *err);

/* The caller owns `*out`. It has no `moves` if the reordering was too large to stay in memory. */
SN_MUST_USE sn_status sn_task_result_to_json(const sn_task_result *result, json_t **out,
                                             sn_error *err);

/* `result` is initialised and empty. It borrows nothing from `json`. */
SN_MUST_USE sn_status sn_task_result_from_json(const json_t *json, sn_task_result *result,
                                               sn_error *err);

#endif
