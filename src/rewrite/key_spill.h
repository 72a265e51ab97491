/* rewrite/key_spill.h: matches equality deletes whose keys do not fit in memory. */
#ifndef SN_REWRITE_KEY_SPILL_H
#define SN_REWRITE_KEY_SPILL_H

#include "rewrite/key_scan.h"

/* Adds each data file's deleted rows to its set. Reads every file once. */
SN_MUST_USE sn_status sn_key_join_spilling(const sn_key_join *join, sn_error *err);

#endif
