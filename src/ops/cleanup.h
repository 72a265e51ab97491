/* ops/cleanup.h: what expiry and orphan removal share: permission, grace, and the receipt's counts.
 */
#ifndef SN_OPS_CLEANUP_H
#define SN_OPS_CLEANUP_H

#include "ops/commit.h"
#include "ops/discard.h"

/* More marks in the sweep's ledger, for condemned files. The lower bits are the caller's. */
#define SN_MARK_IN_GRACE (1u << 28)
#define SN_MARK_DUE (1u << 27)
#define SN_MARK_OWN_SENTENCE (1u << 26) /* An earlier run of this operation condemned it. */

typedef struct sn_cleanup {
    /* Set by the caller. */
    const char *operation;
    int64_t grace_ms;
    bool due_are_candidates; /* Else a due file must qualify again, as by being listed. */
    bool anywhere;           /* Delete outside `folders` too. */

    /* Set by sn_cleanup_open. */
    sn_session session;
    sn_sweep sweep;
    sn_strings folders; /* The table's location, data folder and metadata folder. */
    int64_t now_ms;
    int64_t condemned_count; /* By earlier runs. */
} sn_cleanup;

/*
 * Loads the table and its condemned files. Fails if gc.enabled is false. If the catalog keeps
 * deletion to itself, it says so in the receipt and `*allowed` is false. Close it either way.
 */
SN_MUST_USE sn_status sn_cleanup_open(sn_cleanup *cleanup, const sn_op *op,
                                      int64_t commit_timeout_ms, bool *allowed, sn_error *err);

/* SN_UNSUPPORTED if the table says that its files may belong to others. */
SN_MUST_USE sn_status sn_cleanup_check_allowed(const sn_metadata *metadata, sn_error *err);

/* Deletes or condemns the unused candidates or, in a dry run, lists them. */
SN_MUST_USE sn_status sn_cleanup_finish(sn_cleanup *cleanup, sn_error *err);

void sn_cleanup_close(sn_cleanup *cleanup);

/* Appends the folders in which a table keeps its files. */
void sn_table_folders(const sn_metadata *metadata, sn_strings *out);

bool sn_is_in_folders(const char *path, const sn_strings *folders);

#endif
