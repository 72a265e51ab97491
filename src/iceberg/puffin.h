/* iceberg/puffin.h: the container for sketches and deletion vectors. */
#ifndef SN_ICEBERG_PUFFIN_H
#define SN_ICEBERG_PUFFIN_H

#include "base/arena.h"
#include "storage/storage.h"

typedef struct sn_puffin_blob {
    const char *type;
    const int32_t *field_ids;
    size_t field_count;
    int64_t snapshot_id;     /* -1 for a deletion vector. */
    int64_t sequence_number; /* Likewise. */
    int64_t offset;
    int64_t size_bytes;       /* As stored. */
    const char *codec;        /* "zstd", "lz4", or NULL for none. */
    const json_t *properties; /* An object of strings, or NULL. */
} sn_puffin_blob;

/* Its type, fields and snapshot, as both a footer and table metadata give them. A new reference. */
json_t *sn_puffin_blob_identity(const sn_puffin_blob *blob);

typedef struct sn_puffin_footer {
    const sn_puffin_blob *blobs;
    size_t blob_count;
    const json_t *properties;
    int64_t size_bytes; /* All of the footer, magic included. */

    /* Private. */
    json_t *json;
    sn_arena arena;
} sn_puffin_footer;

/* Clear `*out` afterwards, whatever the result. */
SN_MUST_USE sn_status sn_puffin_read_footer(sn_input *input, int64_t file_size_bytes,
                                            sn_budget *budget, sn_puffin_footer *out,
                                            sn_error *err);
void sn_puffin_footer_clear(sn_puffin_footer *footer);

/* Replaces the contents of `out` with the blob, decompressed. */
SN_MUST_USE sn_status sn_puffin_read_blob(sn_input *input, const sn_puffin_blob *blob,
                                          sn_buffer *out, sn_error *err);

typedef struct sn_puffin_writer sn_puffin_writer;

SN_MUST_USE sn_status sn_puffin_writer_open(sn_storage *storage, const char *path,
                                            sn_budget *budget, sn_puffin_writer **out,
                                            sn_error *err);

/* Writes `bytes`, compressed with `blob->codec` (NULL or "zstd"). Sets `offset` and `size_bytes`.
 */
SN_MUST_USE sn_status sn_puffin_writer_add(sn_puffin_writer *writer, sn_puffin_blob *blob,
                                           sn_slice bytes, sn_error *err);

SN_MUST_USE sn_status sn_puffin_writer_finish(sn_puffin_writer *writer, int64_t *file_size_bytes,
                                              int64_t *footer_size_bytes, sn_error *err);

/* Discards the file unless it was finished. */
void sn_puffin_writer_close(sn_puffin_writer *writer);

#endif
