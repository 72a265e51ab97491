/*
 * codec/prepend.h: puts bytes in front of compressed data without decompressing it.
 *
 * These formats can store bytes as they are, and their matches count backwards from where they
 * stand. So what is inserted at the start disturbs nothing, and the result is an ordinary stream.
 */
#ifndef SN_CODEC_PREPEND_H
#define SN_CODEC_PREPEND_H

#include "codec/compress.h"

/* True for no compression, Snappy, and zstd and gzip as Parquet writers produce them. */
bool sn_can_prepend(sn_codec codec, sn_slice compressed, size_t size_bytes);

/*
 * Appends to `out` a stream that holds `prefix` and then the `size_bytes` of `compressed`, for
 * which sn_can_prepend is true. A zstd frame loses its own checksum, if it has one.
 */
SN_MUST_USE sn_status sn_prepend(sn_codec codec, sn_slice prefix, sn_slice compressed,
                                 size_t size_bytes, sn_buffer *out, sn_error *err);

#endif
