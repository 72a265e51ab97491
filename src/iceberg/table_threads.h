/* iceberg/table_threads.h: how many of a table's files to work on at once. */
#ifndef SN_ICEBERG_TABLE_THREADS_H
#define SN_ICEBERG_TABLE_THREADS_H

#include "iceberg/metadata.h"

/*
 * Enough threads to keep both the cores and the table's storage busy, as far as the budget has
 * `thread_bytes` for each, and at least one. 0 bytes is for work that takes next to no memory.
 */
size_t sn_table_threads(const sn_env *env, const sn_metadata *metadata, sn_storage *storage,
                        size_t thread_bytes);

#endif
