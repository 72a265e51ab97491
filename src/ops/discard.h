/* ops/discard.h: the only routine that deletes from storage. */
#ifndef SN_OPS_DISCARD_H
#define SN_OPS_DISCARD_H

#include "catalog/catalog.h"
#include "iceberg/reach.h"
#include "ops/op.h"

/* Marks in a sweep's ledger. The lower bits are the caller's. */
#define SN_MARK_CANDIDATE (1u << 31)
#define SN_MARK_IN_USE (1u << 30)
#define SN_MARK_LISTED (1u << 29) /* Seen in a listing of the storage. */

/* Candidates for deletion, set against what a table uses. Callers add to `ledger` and `reach`. */
typedef struct sn_sweep {
    const sn_op *op;
    const sn_metadata *base;
    sn_ledger *ledger;
    sn_reach *reach;
    bool metadata_only; /* The candidates are table metadata files, which no snapshot can hold. */
} sn_sweep;

/* `base` is any version of the table, and must outlive the sweep. */
void sn_sweep_init(sn_sweep *sweep, const sn_op *op, const sn_metadata *base);
void sn_sweep_clear(sn_sweep *sweep);

/* SN_NOT_FOUND if `later`, loaded under the same name, is another table than `base`. */
SN_MUST_USE sn_status sn_check_same_table(const sn_metadata *base, const sn_metadata *later,
                                          sn_error *err);

/* Marks everything that this version of the table uses. Any unreadable manifest is a failure. */
SN_MUST_USE sn_status sn_sweep_keep(sn_sweep *sweep, const sn_table *table, sn_error *err);

typedef struct sn_verdict {
    const sn_ledger_file *file;
    bool unused; /* A candidate that is not in use and has no twin. */
    /* For a candidate that is not in use: a file in use that may be the same, spelled otherwise. */
    const sn_ledger_file *twin;
    bool approved; /* Set by the judge. It counts only if `unused`. */
} sn_verdict;

typedef struct sn_sweep_judge {
    /* Called for every file in the ledger. A failure stops the sweep. */
    sn_status (*decide)(void *context, sn_verdict *verdict, sn_error *err);
    /* Called for each approved file, once deleting it was tried. May be NULL. */
    sn_status (*settle)(void *context, const sn_ledger_file *file, bool gone, sn_error *err);
    void *context;
} sn_sweep_judge;

/* Shows the judge the ledger as it stands, and deletes nothing. */
SN_MUST_USE sn_status sn_sweep_preview(sn_sweep *sweep, const sn_sweep_judge *judge, sn_error *err);

/*
 * Loads the table afresh, keeps all that it uses, and deletes the unused candidates that the judge
 * approves. Any doubt, such as an unreadable manifest or another table under the same name, is a
 * failure with nothing deleted. Not for dry runs.
 */
SN_MUST_USE sn_status sn_sweep_delete(sn_sweep *sweep, const sn_sweep_judge *judge, sn_error *err);

/* What the candidates are, which decides where references to them could be. */
typedef enum sn_discard_kind {
    /* Written by this operation after it loaded `base`: only later snapshots can hold them. */
    SN_DISCARD_UNCOMMITTED,
    /* Table metadata files: only the catalog's pointer and the metadata log can hold them. */
    SN_DISCARD_OLD_METADATA,
} sn_discard_kind;

/* A whole sweep, for a few files of our own. */
SN_MUST_USE sn_status sn_discard(const sn_op *op, const sn_metadata *base, sn_discard_kind kind,
                                 const sn_strings *paths, sn_error *err);

#endif
