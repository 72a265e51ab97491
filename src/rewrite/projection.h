/* rewrite/projection.h: reads a few flat columns of Parquet files, row by row in step. */
#ifndef SN_REWRITE_PROJECTION_H
#define SN_REWRITE_PROJECTION_H

#include "rewrite/binding.h"

#define SN_PROJECTION_MAX_ROWS 2048

/* Which columns to read. Several threads may share it. */
typedef struct sn_projection {
    sn_arena arena;
    sn_layout layout;
    sn_binder *binder;
} sn_projection;

/*
 * `fields` are as for sn_layout_of_fields; `properties` hold the table's name mapping, and may be
 * NULL. The projection must not move. Clear it even after a failure.
 */
SN_MUST_USE sn_status sn_projection_init(sn_projection *projection, const sn_field *const *fields,
                                         size_t count, const json_t *properties, sn_budget *budget,
                                         sn_error *err);
void sn_projection_clear(sn_projection *projection);

/* One batch for each field, all of the same rows. They may have dictionary indices. */
typedef sn_status (*sn_rows_fn)(void *context, int64_t first_row, const sn_pq_batch *columns,
                                sn_error *err);

/* Keep one per worker: it reuses its buffers from file to file. */
typedef struct sn_projection_reader sn_projection_reader;

sn_projection_reader *sn_projection_reader_new(const sn_env *env, sn_storage *storage,
                                               const sn_projection *projection);
void sn_projection_reader_free(sn_projection_reader *reader);

/*
 * Visits every row, and checks their number against the manifest's. A data file may lack a column,
 * which then reads as a query would see it; a delete file may not. Errors name the file.
 */
SN_MUST_USE sn_status sn_projection_scan(sn_projection_reader *reader, sn_file_origin origin,
                                         sn_rows_fn visit, void *context, sn_error *err);

/* Whether the rows being visited are a row group's first, so that the dictionaries are new. */
bool sn_projection_starts_row_group(const sn_projection_reader *reader);

/* How many threads should scan files like this one, given `memory_bytes` for their buffers. */
size_t sn_projection_threads(const sn_env *env, sn_storage *storage, const char *path,
                             size_t memory_bytes);

#endif
