/*
 * iceberg/live_files.h: the data and delete files of a snapshot, small enough to hold them all.
 *
 * A file takes about 100 bytes beside its path, because its column metrics are not kept.
 */
#ifndef SN_ICEBERG_LIVE_FILES_H
#define SN_ICEBERG_LIVE_FILES_H

#include "iceberg/key_range.h"
#include "iceberg/manifest.h"

/* A spec and a tuple. A cache makes each once, so their pointers can be compared. */
typedef struct sn_live_partition {
    size_t index; /* Counts from 0 within the cache, so that it can index an array. */
    int32_t spec_id;
    bool unpartitioned;
    const sn_value *tuple;
    size_t tuple_count;
} sn_live_partition;

/* A total order on the partitions of one cache: by spec, then by tuple. */
int sn_live_partition_compare(const sn_live_partition *a, const sn_live_partition *b);

/* What only delete files have. */
typedef struct sn_live_delete {
    const char *target; /* The one data file that it can name; NULL if the manifest does not say. */
    const int32_t *equality_ids;
    size_t equality_id_count;
    sn_optional content_offset;
    sn_optional content_size_bytes;
} sn_live_delete;

typedef struct sn_live_file {
    const char *path;
    const sn_live_partition *partition;
    const sn_live_delete *delete;   /* NULL for a data file. */
    const sn_key_range *key_ranges; /* Of columns that equality deletes use, where known. */
    const struct sn_live_manifest *manifest;
    int64_t size_bytes;
    int64_t record_count;
    int64_t sequence_number; /* The data sequence number. */
    sn_optional first_row_id;
    uint32_t hash;         /* Private. */
    int32_t sort_order_id; /* 0 if it has none. */
    uint8_t content;       /* An sn_file_content. */
    uint8_t format;        /* An sn_file_format. */
    uint8_t key_range_count;
    bool encrypted;
} sn_live_file;

typedef SN_VEC(const sn_live_file *) sn_live_file_list;

/* The live entries of one manifest, in its order. */
typedef struct sn_live_manifest {
    const char *identity; /* Its path, and all that its entries inherit from a list. */
    sn_live_file *files;
    size_t file_count;
} sn_live_manifest;

/* Immutable, so threads may share it. */
typedef struct sn_live_files {
    int64_t snapshot_id;     /* Or SN_NO_SNAPSHOT. */
    int64_t sequence_number; /* The snapshot's. */
    sn_live_file_list data;  /* From the last manifest to the first, so roughly oldest first. */
    sn_live_file_list deletes;
    size_t partition_count; /* Above the index of every partition here. */
    sn_manifest_list list;
    const sn_live_manifest **manifests; /* One for each of `list`. */
} sn_live_files;

/*
 * Shares manifests between the snapshots of one table that are loaded at the same time: load the
 * next before freeing the last, and only new manifests are read. One thread at a time.
 */
typedef struct sn_live_cache sn_live_cache;

sn_live_cache *sn_live_cache_new(const sn_env *env);

/* After all that was loaded through it. */
void sn_live_cache_free(sn_live_cache *cache);

/* Lives as long as the cache. */
const sn_live_partition *
sn_live_cache_partition(sn_live_cache *cache, const sn_partition_spec *spec, const sn_value *tuple);

/*
 * Reads manifests in parallel. A NULL `snapshot` has no files. `*out` borrows from neither
 * `metadata` nor `storage`.
 */
SN_MUST_USE sn_status sn_live_files_load(sn_live_cache *cache, const sn_metadata *metadata,
                                         sn_storage *storage, const sn_snapshot *snapshot,
                                         sn_live_files **out, sn_error *err);

/* `entry` is valid during the call. */
typedef sn_status (*sn_live_entry_fn)(void *context, const sn_live_file *file,
                                      const sn_manifest_entry *entry, sn_error *err);

/* Reads manifest `index` of `files` again, to visit its live entries with their packed metrics. */
SN_MUST_USE sn_status sn_live_files_reread(const sn_live_files *files, size_t index,
                                           const sn_metadata *metadata, sn_manifest_reader *reader,
                                           sn_live_entry_fn visit, void *context, sn_error *err);

/* Adds an owner. Each owner calls sn_live_files_free. */
sn_live_files *sn_live_files_share(sn_live_files *files);
void sn_live_files_free(sn_live_files *files);

/*
 * Finds a file by its path and, for a deletion vector, its offset. Returns how many entries there
 * are: more than one breaks the spec. `out` may be NULL.
 */
size_t sn_live_files_find(const sn_live_files *files, const char *path, sn_optional content_offset,
                          const sn_live_file **out);

/* The entry for a file of another snapshot. NULL unless there is one, equally old. */
const sn_live_file *sn_live_files_same(const sn_live_files *files, const sn_live_file *file);

static inline bool sn_live_file_is_vector(const sn_live_file *file)
{
    return file->content == SN_CONTENT_POSITION_DELETES && file->format == SN_FORMAT_PUFFIN;
}

/* The bytes that the entry stands for: a deletion vector is only a part of its Puffin file. */
int64_t sn_live_file_content_bytes(const sn_live_file *file);

/* All that a reader of the file needs, without metrics. Borrows from `file`. */
sn_data_file sn_live_file_describe(const sn_live_file *file);

#endif
