/* rewrite/equality_deletes.h: the part of rewrite/deletes.h that matches rows by their keys. */
#ifndef SN_REWRITE_EQUALITY_DELETES_H
#define SN_REWRITE_EQUALITY_DELETES_H

#include "rewrite/task.h"
#include "storage/storage.h"

SN_MUST_USE sn_status sn_equality_deletes_resolve(const sn_env *env, sn_storage *storage,
                                                  const sn_task *task, size_t memory_bytes,
                                                  sn_roaring *deleted, sn_error *err);

#endif
