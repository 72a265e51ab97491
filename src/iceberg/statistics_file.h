/* iceberg/statistics_file.h: a snapshot's Puffin file of sketches, and its entry in the metadata.
 */
#ifndef SN_ICEBERG_STATISTICS_FILE_H
#define SN_ICEBERG_STATISTICS_FILE_H

#include "iceberg/metadata.h"
#include "iceberg/puffin.h"

#define SN_THETA_BLOB "apache-datasketches-theta-v1"

/* Marks a sketch as ours, and names the type that its values were hashed as. */
#define SN_BLOB_TYPE_PROPERTY "sinter.type"

/* Blob properties that start so stay in the Puffin file, out of the table's metadata. */
#define SN_BLOB_DETAIL_PREFIX "sinter.detail."

/* The snapshot's entry in "statistics" or "partition-statistics", or NULL. */
const sn_statistics_file *sn_statistics_find(const sn_statistics_file *entries, size_t count,
                                             int64_t snapshot_id);

/* Whether the entry lists a sketch of ours. */
bool sn_statistics_has_own_sketch(const sn_statistics_file *entry);

/* Whether the blob is the Theta sketch of a single column. */
bool sn_blob_is_sketch(const sn_puffin_blob *blob);

/* A statistics file in memory. It must not move. */
typedef struct sn_statistics_reader {
    sn_input input; /* For sn_puffin_read_blob. */
    sn_puffin_footer footer;
    sn_buffer bytes;
} sn_statistics_reader;

/* Fetches the file in one request. Close the reader even after a failure. Errors name the file. */
SN_MUST_USE sn_status sn_statistics_reader_open(sn_statistics_reader *reader, sn_storage *storage,
                                                const sn_statistics_file *entry, sn_budget *budget,
                                                sn_error *err);
void sn_statistics_reader_close(sn_statistics_reader *reader);

/* `{0}` may be closed. */
typedef struct sn_statistics_writer {
    char *path;    /* The file may exist once finishing has been tried. */
    json_t *entry; /* For the metadata. Complete after finishing. */
    sn_puffin_writer *puffin;
} sn_statistics_writer;

/* Starts a new file in the table's metadata folder. Close the writer even after a failure. */
SN_MUST_USE sn_status sn_statistics_writer_open(sn_statistics_writer *writer,
                                                const sn_metadata *metadata, int64_t snapshot_id,
                                                sn_storage *storage, sn_budget *budget,
                                                sn_error *err);

/* `bytes` are not compressed. They are stored with zstd if `blob` names any codec. */
SN_MUST_USE sn_status sn_statistics_writer_add(sn_statistics_writer *writer, sn_puffin_blob blob,
                                               sn_slice bytes, sn_error *err);
SN_MUST_USE sn_status sn_statistics_writer_finish(sn_statistics_writer *writer, sn_error *err);
void sn_statistics_writer_close(sn_statistics_writer *writer);

#endif
