/* iceberg/file_set.h: a set of live files, at a byte for each file of the manifests it touches. */
#ifndef SN_ICEBERG_FILE_SET_H
#define SN_ICEBERG_FILE_SET_H

#include "iceberg/live_files.h"

/* Zero-initialise it. Several threads may query while none adds. */
typedef struct sn_file_set {
    sn_map masks;
} sn_file_set;

void sn_file_set_add(sn_file_set *set, const sn_live_file *file);

/* For each live file of the manifest, whether it is in the set. NULL if none is. */
const bool *sn_file_set_mask(const sn_file_set *set, const sn_live_manifest *manifest);

bool sn_file_set_contains(const sn_file_set *set, const sn_live_file *file);

void sn_file_set_clear(sn_file_set *set);

#endif
