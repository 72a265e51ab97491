/* ops/stats_scan.h: profiles every live row at the head of a branch. */
#ifndef SN_OPS_STATS_SCAN_H
#define SN_OPS_STATS_SCAN_H

#include "ops/head.h"
#include "rewrite/profile_scan.h"

/* Applies deletes, a batch of files at a time. SN_UNSUPPORTED if a file's rows are in doubt. */
SN_MUST_USE sn_status sn_stats_scan_head(sn_head *head, const sn_profile_scan *scan, sn_error *err);

#endif
