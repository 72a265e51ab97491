/* ops/summary.h: counts files as a snapshot's summary does, under Java's keys. */
#ifndef SN_OPS_SUMMARY_H
#define SN_OPS_SUMMARY_H

#include "ops/manifest_set.h"

sn_totals sn_totals_of(const sn_live_files *files);

/*
 * Adds the standard keys to `edit->summary` and gives the totals after the edit. Totals are counted
 * from the live files, not carried over from the parent. SN_CORRUPT if the edit is one that no
 * operation may make, such as a "replace" that gains rows.
 */
SN_MUST_USE sn_status sn_summary_fill(sn_branch *branch, const sn_snapshot_edit *edit,
                                      const sn_manifest_list *list,
                                      const sn_manifest_counts *manifests, sn_totals *after,
                                      sn_error *err);

#endif
