/* cli/cleanup_print.h: the figures of commands that remove files or bring them back. */
#ifndef SN_CLI_CLEANUP_PRINT_H
#define SN_CLI_CLEANUP_PRINT_H

#include "cli/command.h"

#define SN_GRACE_FLAG                                                                       \
    {                                                                                       \
        "grace", SN_FLAG_DURATION, "AGE",                                                   \
            "delete files only on a run this much later (default: the policy's, else 0)", 0 \
    }

void sn_print_cleanup(const sn_receipt *receipt);

/* For rollback and undo. */
void sn_print_reversal(const sn_receipt *receipt);

/* The files that a dry run names. */
void sn_print_listed_files(const sn_receipt *receipt);

/* The figures NAME_files and NAME_bytes, unless there are no such files. */
void sn_print_files_total(const sn_receipt *receipt, const char *name, const char *label,
                          const char *remark);

#endif
