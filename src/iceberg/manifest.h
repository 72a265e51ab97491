/* iceberg/manifest.h: reads and writes manifests and manifest lists, for data and for deletes. */
#ifndef SN_ICEBERG_MANIFEST_H
#define SN_ICEBERG_MANIFEST_H

#include "iceberg/metadata.h"

/* A sequence number that the commit assigns, so that a manifest survives a retry. */
#define SN_SEQUENCE_INHERIT ((int64_t)-1)

typedef enum sn_manifest_content {
    SN_MANIFEST_DATA,
    SN_MANIFEST_DELETES,
} sn_manifest_content;

/* The values of one partition field across a manifest. */
typedef struct sn_field_summary {
    bool contains_null;
    sn_optional contains_nan;
    sn_slice lower_bound; /* Binary single values; absent if `data` is NULL. */
    sn_slice upper_bound;
} sn_field_summary;

/* An entry of a manifest list. Owns nothing. */
typedef struct sn_manifest_file {
    const char *path;
    int64_t size_bytes;
    int32_t spec_id;
    sn_manifest_content content;
    int64_t sequence_number;     /* SN_SEQUENCE_INHERIT until it is in a list; 0 for v1. */
    int64_t min_sequence_number; /* Of live entries. May be SN_SEQUENCE_INHERIT likewise. */
    int64_t added_snapshot_id;
    int64_t added_files;
    int64_t existing_files;
    int64_t deleted_files;
    int64_t added_rows;
    int64_t existing_rows;
    int64_t deleted_rows;
    const sn_field_summary *partitions; /* NULL if the list has none. */
    size_t partition_count;
    sn_optional first_row_id;
    /* The name of a field that had a value we cannot carry, or NULL. Writers refuse it. */
    const char *unknown_field;
} sn_manifest_file;

typedef struct sn_manifest_list {
    sn_manifest_file *manifests;
    size_t count;
    int64_t size_bytes; /* Of the list's own file, if it was read from one. */
} sn_manifest_list;

typedef enum sn_entry_status {
    SN_ENTRY_EXISTING,
    SN_ENTRY_ADDED,
    SN_ENTRY_DELETED,
} sn_entry_status;

/* Readers resolve all that is inherited: the three numbers here, and `file.first_row_id`. */
typedef struct sn_manifest_entry {
    sn_entry_status status;
    int64_t snapshot_id;
    int64_t sequence_number;          /* The data sequence number; 0 for v1. */
    sn_optional file_sequence_number; /* Absent where an early v2 writer did not record it. */
    sn_data_file file;
    /* The name of a field that had a value we cannot carry, or NULL. Writers refuse it. */
    const char *unknown_field;
} sn_manifest_entry;

/* A deep copy in `arena`. */
sn_manifest_file sn_manifest_file_copy(sn_arena *arena, const sn_manifest_file *manifest);

typedef enum sn_metrics_detail {
    SN_METRICS_SKIPPED, /* The least memory, but entries cannot be written back as live. */
    SN_METRICS_PACKED,  /* Only `packed_metrics`: nearly as fast, and enough to write back. */
    SN_METRICS_DECODED, /* `columns` too. */
} sn_metrics_detail;

/*
 * Reads one file at a time. Keep one for each thread and reuse it: it keeps its buffers, and parses
 * each distinct Avro schema once. `storage` and `budget` must outlive it.
 */
typedef struct sn_manifest_reader sn_manifest_reader;

sn_manifest_reader *sn_manifest_reader_new(sn_storage *storage, sn_budget *budget);
void sn_manifest_reader_free(sn_manifest_reader *reader);

/*
 * Reads a snapshot's manifests into `arena`, and ends any manifest that `reader` has open. Where an
 * old v1 snapshot has no list, or its list no counts, the manifests are read to supply them.
 * SN_CORRUPT if the snapshot's summary and its parent's list show that manifests are missing.
 */
SN_MUST_USE sn_status sn_manifest_list_read(sn_manifest_reader *reader, const sn_metadata *metadata,
                                            const sn_snapshot *snapshot, sn_arena *arena,
                                            sn_manifest_list *out, sn_error *err);

/* Fetches a manifest. `metadata` and `manifest` must stay valid while its entries are read. */
SN_MUST_USE sn_status sn_manifest_reader_open(sn_manifest_reader *reader,
                                              const sn_metadata *metadata,
                                              const sn_manifest_file *manifest,
                                              sn_metrics_detail detail, sn_error *err);

/*
 * Gives every entry, DELETED ones too, then NULL. `*out` is valid until the reader's next call.
 * SN_CORRUPT at the end if there were fewer live entries than the list says. Errors name the file.
 */
SN_MUST_USE sn_status sn_manifest_reader_next(sn_manifest_reader *reader,
                                              const sn_manifest_entry **out, sn_error *err);

/* Builds one manifest in memory, in the table's format version. */
typedef struct sn_manifest_writer sn_manifest_writer;

/* `snapshot_id` is the snapshot being made. `metadata` must outlive the writer. */
SN_MUST_USE sn_status sn_manifest_writer_new(const sn_metadata *metadata, int32_t spec_id,
                                             sn_manifest_content content, int64_t snapshot_id,
                                             sn_budget *budget, sn_manifest_writer **out,
                                             sn_error *err);

/*
 * Writes an ADDED entry. `sequence_number` is its data sequence number, or SN_SEQUENCE_INHERIT for
 * the commit's own. The file sequence number is always the commit's.
 */
SN_MUST_USE sn_status sn_manifest_writer_add(sn_manifest_writer *writer, const sn_data_file *file,
                                             int64_t sequence_number, sn_error *err);

/* Writes a live entry that was read as EXISTING, with every inherited value explicit. */
SN_MUST_USE sn_status sn_manifest_writer_keep(sn_manifest_writer *writer,
                                              const sn_manifest_entry *entry, sn_error *err);

/*
 * The same in two steps, so that entries can be reordered as plain bytes. The first appends the
 * record to `out`, and threads may share the writer for it. The second takes a record from any
 * writer of the same format version, spec and content, with the entry's file (which needs no
 * metrics) and data sequence number.
 */
SN_MUST_USE sn_status sn_manifest_writer_encode_kept(const sn_manifest_writer *writer,
                                                     const sn_manifest_entry *entry, sn_buffer *out,
                                                     sn_error *err);
SN_MUST_USE sn_status sn_manifest_writer_keep_encoded(sn_manifest_writer *writer, sn_slice record,
                                                      const sn_data_file *file,
                                                      int64_t sequence_number, sn_error *err);

/* Writes a live entry that was read as DELETED by the writer's snapshot. */
SN_MUST_USE sn_status sn_manifest_writer_delete(sn_manifest_writer *writer,
                                                const sn_manifest_entry *entry, sn_error *err);

/* About how large the file would be if it were finished now. */
int64_t sn_manifest_writer_size_bytes(const sn_manifest_writer *writer);

/* Exactly how large, at the price of ending the block being compressed. */
SN_MUST_USE sn_status sn_manifest_writer_measure(sn_manifest_writer *writer, int64_t *size_bytes,
                                                 sn_error *err);

/* Stores the file, once, and describes what was written. `*out` lives in `arena`. */
SN_MUST_USE sn_status sn_manifest_writer_finish(sn_manifest_writer *writer, sn_storage *storage,
                                                const char *path, sn_arena *arena,
                                                sn_manifest_file *out, sn_error *err);

void sn_manifest_writer_free(sn_manifest_writer *writer);

/*
 * Stores the list of a new snapshot. Of `snapshot` it uses `manifest_list` (the path), `id`,
 * `parent_id` and `sequence_number`, which new manifests inherit. On format v3 it gives row ids,
 * from the table's next one, to data manifests that have none, and sets the snapshot's
 * `first_row_id` and `added_rows`. `list` is not changed, so a retry can pass it again.
 */
SN_MUST_USE sn_status sn_manifest_list_write(const sn_metadata *metadata, sn_snapshot *snapshot,
                                             const sn_manifest_list *list, sn_storage *storage,
                                             sn_budget *budget, sn_error *err);

#endif
