/*
 * iceberg/reach.h: marks, in a ledger, every file that snapshots refer to. This is the one
 * definition of "in use", for expiry and orphan removal alike.
 */
#ifndef SN_ICEBERG_REACH_H
#define SN_ICEBERG_REACH_H

#include "iceberg/ledger.h"
#include "iceberg/metadata.h"

/* Remembers what it has read, so that a later version of the table costs only what is new in it. */
typedef struct sn_reach sn_reach;

/*
 * A missing or damaged manifest or list is an error, unless all its marks are among
 * `dispensable_marks`: expiry is the only way to be rid of a damaged snapshot.
 */
sn_reach *sn_reach_new(const sn_env *env, sn_ledger *ledger, uint32_t dispensable_marks);
void sn_reach_free(sn_reach *reach);

/* Passes over the snapshots of `base`, and the entries of manifests that they wrote. */
void sn_reach_only_after(sn_reach *reach, const sn_metadata *base);

/*
 * Gives `marks[i]` to the manifest list, manifests, live files and statistics of snapshot `i` of
 * `metadata`. A snapshot with no marks is passed over. Each manifest is read once.
 */
SN_MUST_USE sn_status sn_reach_snapshots(sn_reach *reach, const sn_metadata *metadata,
                                         sn_storage *storage, const uint32_t *marks, sn_error *err);

/*
 * Marks what the metadata itself names: its file, those in its log, the version hint, and
 * statistics of snapshots that it no longer has.
 */
SN_MUST_USE sn_status sn_reach_metadata_files(sn_reach *reach, const sn_metadata *metadata,
                                              uint32_t marks, sn_error *err);

/* The marks of the manifests written in this spec, and of equality deletes keyed on this field. */
uint32_t sn_reach_spec_marks(const sn_reach *reach, int32_t spec_id);
uint32_t sn_reach_key_marks(const sn_reach *reach, int32_t field_id);

#endif
