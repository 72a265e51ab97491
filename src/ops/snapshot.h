/* ops/snapshot.h: follows the head of a branch, and commits new snapshots to it. */
#ifndef SN_OPS_SNAPSHOT_H
#define SN_OPS_SNAPSHOT_H

#include "iceberg/live_files.h"
#include "ops/commit.h"

/* The key under which a snapshot's summary names the run that made it. */
#define SN_SUMMARY_RUN "sinter.run"

/* Callers may read the members. One thread at a time. */
typedef struct sn_branch {
    sn_session *session;
    const char *name;
    sn_live_cache *cache;
    sn_live_files *files; /* At the head last seen. Share it to keep it past the next call. */
    sn_totals totals;     /* At that head, or after our own commit if that came later. */
    bool clock_checked;   /* Private. */
} sn_branch;

/*
 * Loads the live files in the session's table. A NULL `name` is main, which may be empty; any other
 * must be a branch (SN_INVALID). Close it even after a failure, and before the session.
 */
SN_MUST_USE sn_status sn_branch_open(sn_branch *branch, sn_session *session, const char *name,
                                     sn_error *err);

/* NULL for an empty main. SN_INVALID for a tag, or any other name that the table lacks. */
SN_MUST_USE sn_status sn_branch_head(const sn_metadata *metadata, const char *name,
                                     const sn_snapshot **out, sn_error *err);

/* Brings `files` in line with the session's table, reading only manifests that are new. */
SN_MUST_USE sn_status sn_branch_follow(sn_branch *branch, sn_error *err);

/* The partition of a file that need not be live. The session's table must have its spec. */
const sn_live_partition *sn_branch_partition(sn_branch *branch, const sn_data_file *file);

void sn_branch_close(sn_branch *branch);

typedef struct sn_added_file {
    const sn_data_file *file;
    int64_t sequence_number; /* The data sequence number, or SN_SEQUENCE_INHERIT. */
} sn_added_file;

/* How a snapshot differs from its parent. What it points to must last until the next attempt. */
typedef struct sn_snapshot_edit {
    int64_t snapshot_id;       /* Given, and the same on every attempt. */
    const char *operation;     /* "append", "replace", "overwrite" or "delete". */
    bool keeps_rows;           /* It changes no row, although it is not a "replace". */
    sn_live_file_list removed; /* Data and delete files of `branch->files`, each once. */
    SN_VEC(sn_added_file) added;

    /* Manifests, by their place in `branch->files->list`, whose entries move to `new_manifests`.
     * The caller writes those, and abandons them if need be. No file of theirs may be removed. */
    SN_VEC(size_t) old_manifests;
    SN_VEC(sn_manifest_file) new_manifests;

    bool restores_files; /* A "replace" may then add more rows than it removes: deleted ones. */

    json_t *summary; /* Given empty, for strings to add to the standard ones. */
} sn_snapshot_edit;

/*
 * Fills in an empty edit against `branch->files` and `branch->session->table`, which are fresh.
 * This is where conflicts are found. Leaving the edit empty commits nothing.
 */
typedef sn_status (*sn_snapshot_editor)(void *context, sn_branch *branch, sn_snapshot_edit *edit,
                                        sn_error *err);

/*
 * Commits the edit with sn_commit, whose outcomes it shares, and notes the snapshot in the receipt.
 * It writes manifests once and reuses them on later attempts while they still fit. The files in
 * `added` stay the caller's to abandon. The commit also requires the current schema and default
 * spec that the editor saw. A snapshot that changes no row gets its parent's sketches.
 */
SN_MUST_USE sn_status sn_snapshot_commit(sn_branch *branch, sn_snapshot_editor editor,
                                         void *context, bool *committed, sn_error *err);

#endif
