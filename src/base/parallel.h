/* base/parallel.h: runs independent items on several threads. */
#ifndef SN_BASE_PARALLEL_H
#define SN_BASE_PARALLEL_H

#include "base/env.h"

/* `worker` is below the thread count and belongs to one thread, so it can index scratch space. */
typedef sn_status (*sn_parallel_fn)(void *context, size_t item, size_t worker, sn_error *err);

/*
 * Calls `run` for items 0 to `count - 1`, starting them in order, on up to `threads` threads, the
 * caller's among them. After a failure or cancellation no more items start; the first failure is
 * returned once the running ones end.
 */
SN_MUST_USE sn_status sn_parallel_for(const sn_env *env, size_t threads, size_t count,
                                      sn_parallel_fn run, void *context, sn_error *err);

#endif
