/* codec/compress.h: block compression in every format that Iceberg's files use. */
#ifndef SN_CODEC_COMPRESS_H
#define SN_CODEC_COMPRESS_H

#include "base/buffer.h"

#include <limits.h>

typedef enum sn_codec {
    SN_CODEC_NONE,
    SN_CODEC_SNAPPY,  /* The raw format, without framing or checksum. */
    SN_CODEC_GZIP,    /* Reading accepts several members, or a zlib stream. */
    SN_CODEC_DEFLATE, /* RFC 1951, as in Avro. */
    SN_CODEC_BROTLI,
    SN_CODEC_ZSTD, /* Frames are written with their content size. Reading accepts several. */
    SN_CODEC_LZ4_RAW,
    SN_CODEC_LZ4_HADOOP, /* Reading also accepts a raw block, as old Parquet writers made. */
    SN_CODEC_LZ4_FRAME,  /* As in Puffin. */
} sn_codec;

/* A level that favours speed. Other levels are clamped to what the codec has. */
#define SN_LEVEL_DEFAULT INT_MIN

/* In lower case, for messages. */
const char *sn_codec_name(sn_codec codec);

/* The libraries' contexts, each made when first needed and then reused. One thread at a time. */
typedef struct sn_compressor sn_compressor;

sn_compressor *sn_compressor_new(void);
void sn_compressor_free(sn_compressor *compressor);

/* Appends to `out`. */
SN_MUST_USE sn_status sn_compress(sn_compressor *compressor, sn_codec codec, int level, sn_slice in,
                                  sn_buffer *out, sn_error *err);

/*
 * Appends exactly `size_bytes` to `out`, or fails with SN_CORRUPT. An unlikely size is not
 * allocated until the data has shown that it needs it.
 */
SN_MUST_USE sn_status sn_decompress(sn_compressor *compressor, sn_codec codec, sn_slice in,
                                    size_t size_bytes, sn_buffer *out, sn_error *err);

/*
 * Appends whatever `in` holds to `out`; SN_CORRUPT if that is more than `limit_bytes`. Not for
 * SN_CODEC_LZ4_RAW and SN_CODEC_LZ4_HADOOP.
 */
SN_MUST_USE sn_status sn_decompress_bounded(sn_compressor *compressor, sn_codec codec, sn_slice in,
                                            size_t limit_bytes, sn_buffer *out, sn_error *err);

#endif
