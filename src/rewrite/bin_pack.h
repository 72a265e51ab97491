/* rewrite/bin_pack.h: copies a task's rows, in their order, into the files of one partition. */
#ifndef SN_REWRITE_BIN_PACK_H
#define SN_REWRITE_BIN_PACK_H

#include "rewrite/destination.h"

/*
 * Writes every input row that `dropped` (one set for each input) does not hold, and adds the files
 * and the bytes by step to `result`. Reports the inputs' sizes as progress.
 */
SN_MUST_USE sn_status sn_bin_pack(const sn_destination *destination, const sn_value *partition,
                                  const sn_roaring *dropped, size_t memory_bytes,
                                  sn_task_result *result, sn_error *err);

#endif
