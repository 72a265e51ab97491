/* rewrite/partition_stats.h: the spec's partition statistics file, made from manifests alone. */
#ifndef SN_REWRITE_PARTITION_STATS_H
#define SN_REWRITE_PARTITION_STATS_H

#include "iceberg/manifest.h"

/* Whether any spec, old ones included, has a field that is not void. */
bool sn_partition_stats_apply(const sn_metadata *metadata);

typedef struct sn_partition_stats_file {
    int64_t partition_count; /* If 0, no file was written. */
    int64_t size_bytes;
} sn_partition_stats_file;

/*
 * Writes a Parquet file with one row for each partition that the manifests of `list` mention.
 * SN_UNSUPPORTED if a spec has a transform that we do not know.
 */
SN_MUST_USE sn_status sn_partition_stats_write(const sn_env *env, sn_storage *storage,
                                               const sn_metadata *metadata,
                                               const sn_manifest_list *list, const char *path,
                                               sn_partition_stats_file *out, sn_error *err);

#endif
