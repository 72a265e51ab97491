/* rewrite/repartition.h: moves a task's rows to the partitions of another spec. */
#ifndef SN_REWRITE_REPARTITION_H
#define SN_REWRITE_REPARTITION_H

#include "rewrite/destination.h"

/*
 * As sn_bin_pack, but each row goes to its own partition of the destination's spec. The rows pass
 * through the spill folder, which needs room for about the inputs' size.
 */
SN_MUST_USE sn_status sn_repartition(const sn_destination *destination, const sn_roaring *dropped,
                                     size_t memory_bytes, sn_task_result *result, sn_error *err);

#endif
