/* rewrite/position_deletes.h: reads and writes position delete files and deletion vectors. */
#ifndef SN_REWRITE_POSITION_DELETES_H
#define SN_REWRITE_POSITION_DELETES_H

#include "base/map.h"
#include "rewrite/task.h"
#include "storage/storage.h"

/* Some of the positions deleted from one data file, in no set order. Valid during the call. */
typedef sn_status (*sn_positions_fn)(void *context, sn_slice data_path, const int64_t *positions,
                                     size_t count, sn_error *err);

/* Keep one per thread: it reuses its buffers from file to file. */
typedef struct sn_position_reader sn_position_reader;

sn_position_reader *sn_position_reader_new(const sn_env *env, sn_storage *storage);
void sn_position_reader_free(sn_position_reader *reader);

/*
 * Visits all of a Parquet position delete file or a deletion vector, and checks it against its
 * entry's record count. SN_UNSUPPORTED for Avro and ORC. Errors name the file.
 */
SN_MUST_USE sn_status sn_position_reader_scan(sn_position_reader *reader, const sn_data_file *file,
                                              sn_positions_fn visit, void *context, sn_error *err);

/* Adds to `rows_by_path`, as `number`, how many rows the file has for each data file. */
SN_MUST_USE sn_status sn_position_deletes_targets(const sn_env *env, sn_storage *storage,
                                                  const sn_data_file *file, sn_map *rows_by_path,
                                                  sn_error *err);

typedef struct sn_deleted_rows {
    const sn_data_file *target;
    const sn_roaring *positions;
} sn_deleted_rows;

/*
 * Writes the deletes of distinct data files, passing over empty sets, and appends manifest-ready
 * entries to `result->outputs` and paths to `result->created`. Of `task` it uses only the format
 * version, table location, properties and specs.
 *
 * Format v3 gets one Puffin file, with an entry for each vector. Format v2 gets sorted Parquet
 * files: one for each target if `file_scoped`, which lets readers match by path; else one for each
 * partition, or more if they reach write.delete.target-file-size-bytes. A target is never split.
 */
SN_MUST_USE sn_status sn_position_deletes_write(const sn_env *env, sn_storage *storage,
                                                const sn_task *task, const sn_deleted_rows *rows,
                                                size_t count, bool file_scoped,
                                                sn_task_result *result, sn_error *err);

#endif
