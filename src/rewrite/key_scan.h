/* rewrite/key_scan.h: reads and hashes one set of key columns from many files, in parallel. */
#ifndef SN_REWRITE_KEY_SCAN_H
#define SN_REWRITE_KEY_SCAN_H

#include "codec/roaring.h"
#include "rewrite/key_table.h"
#include "rewrite/projection.h"

typedef struct sn_key_file {
    sn_file_origin origin;
    sn_roaring *deleted; /* For a data file: where its matches go. */
} sn_key_file;

typedef SN_VEC(sn_key_file) sn_key_files;

/* Equality deletes with the same key columns, and the data files that one of them could touch. */
typedef struct sn_key_join {
    const sn_env *env;
    sn_storage *storage;
    sn_projection projection;
    sn_key_files deletes;
    sn_key_files data;
    size_t threads;
    size_t memory_bytes; /* Left for the join once the threads have their readers. */
} sn_key_join;

/* One file's batches come in order, on one thread. `worker` is below the join's `threads`. */
typedef sn_status (*sn_keys_fn)(void *context, size_t file, size_t worker, const sn_key_batch *keys,
                                sn_error *err);

SN_MUST_USE sn_status sn_key_scan(const sn_key_join *join, const sn_key_files *files,
                                  sn_keys_fn visit, void *context, sn_error *err);

#endif
