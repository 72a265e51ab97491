/*
 * iceberg/update.h: makes a table's next metadata file from changes in the REST protocol's shape,
 * for catalogs that only store a pointer.
 */
#ifndef SN_ICEBERG_UPDATE_H
#define SN_ICEBERG_UPDATE_H

#include "iceberg/metadata.h"

/* Java refuses metadata whose times run backwards by more than this. */
#define SN_MAX_CLOCK_SKEW_MS 60000

/* Zero-initialise it. Nothing has been written: see sn_next_metadata_write. */
typedef struct sn_next_metadata {
    json_t *json;   /* Shares members with the base and the updates. */
    char *location; /* A new, unique path with the next version number. */
} sn_next_metadata;

/*
 * `requirements` is an array of "assert-..." objects, or NULL. SN_CONFLICT if one does not hold,
 * SN_UNSUPPORTED for a type we do not know.
 */
SN_MUST_USE sn_status sn_metadata_check(const sn_metadata *metadata, const json_t *requirements,
                                        sn_error *err);

/*
 * Applies an array of updates, in order: add-snapshot, set-snapshot-ref, remove-snapshot-ref,
 * remove-snapshots, set-statistics, remove-statistics, set-partition-statistics,
 * remove-partition-statistics, set-properties, remove-properties, add-sort-order,
 * set-default-sort-order, add-spec, set-default-spec, remove-schemas, remove-partition-specs.
 *
 * SN_CONFLICT if a snapshot's sequence number or first row id has been taken meanwhile, so that it
 * must be made again. SN_INVALID if an update makes no sense, or the clock is too far behind.
 */
SN_MUST_USE sn_status sn_metadata_apply(const sn_metadata *base, const json_t *updates,
                                        int64_t now_ms, sn_next_metadata *out, sn_error *err);

/*
 * The time to stamp on a new snapshot or metadata file: `now_ms`, but never before the table's last
 * entry. SN_INVALID if the clock is more than SN_MAX_CLOCK_SKEW_MS behind that entry.
 */
SN_MUST_USE sn_status sn_metadata_commit_time(const sn_metadata *metadata, int64_t now_ms,
                                              int64_t *out_ms, sn_error *err);

/* A positive id that none of the table's snapshots has. */
int64_t sn_metadata_new_snapshot_id(const sn_metadata *metadata);

typedef struct sn_table_definition {
    int format_version;
    const char *location;
    const json_t *schema;     /* With its field ids, which are kept. */
    const json_t *spec;       /* {"fields": [...]}, or NULL for none. */
    const json_t *properties; /* Or NULL. As in Java, the Parquet codec defaults to zstd. */
} sn_table_definition;

/* The first metadata of an empty table. */
SN_MUST_USE sn_status sn_metadata_create(const sn_table_definition *definition, int64_t now_ms,
                                         sn_next_metadata *out, sn_error *err);

/* Writes the file at `next->location`, gzipped if the table's properties ask for that. */
SN_MUST_USE sn_status sn_next_metadata_write(const sn_next_metadata *next, sn_storage *storage,
                                             sn_budget *budget, sn_error *err);

void sn_next_metadata_clear(sn_next_metadata *next);

#endif
