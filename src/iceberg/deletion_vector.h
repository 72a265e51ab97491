/* iceberg/deletion_vector.h: the Puffin blob that holds one data file's deleted positions (v3). */
#ifndef SN_ICEBERG_DELETION_VECTOR_H
#define SN_ICEBERG_DELETION_VECTOR_H

#include "codec/roaring.h"

#define SN_DELETION_VECTOR_BLOB_TYPE "deletion-vector-v1"

/*
 * `blob` is the `content_size_in_bytes` bytes at `content_offset`, and `record_count` is the
 * manifest entry's. Adds the vector to `positions`, or nothing if the length, magic, checksum,
 * bitmap or count is wrong (SN_CORRUPT).
 */
SN_MUST_USE sn_status sn_deletion_vector_decode(sn_slice blob, int64_t record_count,
                                                sn_roaring *positions, sn_error *err);

/* Appends the blob, which Puffin stores uncompressed. */
SN_MUST_USE sn_status sn_deletion_vector_encode(const sn_roaring *positions, sn_buffer *out,
                                                sn_error *err);

#endif
