/* ops/live_report.h: puts lists of live files in a receipt. */
#ifndef SN_OPS_LIVE_REPORT_H
#define SN_OPS_LIVE_REPORT_H

#include "iceberg/live_files.h"
#include "ops/op.h"

/* Adds each to a dry run's list. */
void sn_list_live_files(const sn_op *op, const char *action, const sn_live_file_list *files);

/* Sets the receipt's NAME_files and NAME_bytes. A dry run also lists the files, under `action`. */
void sn_account_live_files(const sn_op *op, const char *action, const char *name,
                           const sn_live_file_list *files);

#endif
