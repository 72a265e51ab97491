/* iceberg/manifest_pool.h: works through many manifests at once, with a reader for each thread. */
#ifndef SN_ICEBERG_MANIFEST_POOL_H
#define SN_ICEBERG_MANIFEST_POOL_H

#include "iceberg/manifest.h"

typedef sn_status (*sn_manifest_work_fn)(void *context, size_t item, sn_manifest_reader *reader,
                                         sn_error *err);

/* As sn_parallel_for, on as many threads as suit the cores, the memory and the table's storage. */
SN_MUST_USE sn_status sn_manifest_pool_run(const sn_env *env, const sn_metadata *metadata,
                                           sn_storage *storage, size_t count,
                                           sn_manifest_work_fn work, void *context, sn_error *err);

#endif
