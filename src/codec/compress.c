#include "codec/compress.h"

#include "base/alloc.h"

#include <brotli/decode.h>
#include <brotli/encode.h>
#include <libdeflate.h>
#include <lz4.h>
#include <lz4frame.h>
#include <snappy-c.h>
#include <zstd.h>
#include <zstd_errors.h>

/* No LZ4 or Snappy block expands more. The other formats can, but must prove it step by step. */
#define TRUSTED_RATIO 256
#define TRUSTED_BYTES (1024 * 1024)
#define GUESSED_RATIO 8
#define HADOOP_HEADER_BYTES 8
/* Hadoop's decompressor has a buffer of 256 KiB by default, which a block must fit either way. */
#define HADOOP_BLOCK_BYTES ((size_t)128 * 1024)

struct sn_compressor {
    ZSTD_CCtx *zstd_encoder;
    ZSTD_DCtx *zstd_decoder;
    struct libdeflate_compressor *deflater;
    int deflater_level;
    struct libdeflate_decompressor *inflater;
};

/* Where a codec writes. It sets `size`. */
typedef struct target {
    uint8_t *data;
    size_t capacity;
    size_t size;
} target;

typedef enum outcome {
    DONE,
    NEEDS_ROOM,
    DAMAGED,
} outcome;

const char *sn_codec_name(sn_codec codec)
{
    static const char *const names[] = {
        [SN_CODEC_NONE] = "uncompressed",   [SN_CODEC_SNAPPY] = "snappy",
        [SN_CODEC_GZIP] = "gzip",           [SN_CODEC_DEFLATE] = "deflate",
        [SN_CODEC_BROTLI] = "brotli",       [SN_CODEC_ZSTD] = "zstd",
        [SN_CODEC_LZ4_RAW] = "lz4_raw",     [SN_CODEC_LZ4_HADOOP] = "lz4",
        [SN_CODEC_LZ4_FRAME] = "lz4 frame",
    };
    return names[codec];
}

sn_compressor *sn_compressor_new(void)
{
    return SN_NEW(sn_compressor);
}

void sn_compressor_free(sn_compressor *compressor)
{
    if (!compressor)
        return;
    ZSTD_freeCCtx(compressor->zstd_encoder);
    ZSTD_freeDCtx(compressor->zstd_decoder);
    libdeflate_free_compressor(compressor->deflater);
    libdeflate_free_decompressor(compressor->inflater);
    free(compressor);
}

static int pick_level(int level, int fallback, int lowest, int highest)
{
    return level == SN_LEVEL_DEFAULT ? fallback : SN_MIN(SN_MAX(level, lowest), highest);
}

static bool compress_zstd(sn_compressor *self, int level, sn_slice in, target *out)
{
    if (!self->zstd_encoder)
        self->zstd_encoder = ZSTD_createCCtx();
    SN_ASSERT(self->zstd_encoder);
    out->size = ZSTD_compressCCtx(self->zstd_encoder, out->data, out->capacity, in.data, in.size,
                                  pick_level(level, 1, ZSTD_minCLevel(), ZSTD_maxCLevel()));
    return !ZSTD_isError(out->size);
}

static bool compress_deflate(sn_compressor *self, sn_codec codec, int level, sn_slice in,
                             target *out)
{
    /* As in zlib, -1 asks for the usual level. */
    level = level == -1 ? 6 : pick_level(level, 2, 0, 12);
    if (!self->deflater || self->deflater_level != level) {
        libdeflate_free_compressor(self->deflater);
        self->deflater = libdeflate_alloc_compressor(level);
        self->deflater_level = level;
        SN_ASSERT(self->deflater);
    }
    out->size = (codec == SN_CODEC_GZIP ? libdeflate_gzip_compress : libdeflate_deflate_compress)(
        self->deflater, in.data, in.size, out->data, out->capacity);
    return out->size > 0;
}

static bool compress_lz4(sn_slice in, target *out)
{
    if (in.size > LZ4_MAX_INPUT_SIZE)
        return false;
    out->size = (size_t)LZ4_compress_default((const char *)in.data, (char *)out->data, (int)in.size,
                                             (int)SN_MIN(out->capacity, INT_MAX));
    return out->size > 0;
}

static bool compress_hadoop(sn_slice in, target *out)
{
    size_t done = 0;
    do {
        sn_slice part = sn_slice_of(in.data + done, SN_MIN(in.size - done, HADOOP_BLOCK_BYTES));
        uint8_t *header = out->data + out->size;
        target block = {.data = header + HADOOP_HEADER_BYTES,
                        .capacity = out->capacity - out->size - HADOOP_HEADER_BYTES};
        if (!compress_lz4(part, &block))
            return false;
        sn_store_u32(header, __builtin_bswap32((uint32_t)part.size));
        sn_store_u32(header + 4, __builtin_bswap32((uint32_t)block.size));
        out->size += HADOOP_HEADER_BYTES + block.size;
        done += part.size;
    } while (done < in.size);
    return true;
}

static bool compress_once(sn_compressor *self, sn_codec codec, int level, sn_slice in, target *out)
{
    switch (codec) {
    case SN_CODEC_NONE:
        memcpy(out->data, in.data, in.size);
        out->size = in.size;
        return true;
    case SN_CODEC_SNAPPY:
        out->size = out->capacity;
        return snappy_compress((const char *)in.data, in.size, (char *)out->data, &out->size) ==
               SNAPPY_OK;
    case SN_CODEC_GZIP:
    case SN_CODEC_DEFLATE:
        return compress_deflate(self, codec, level, in, out);
    case SN_CODEC_BROTLI:
        out->size = out->capacity;
        return BrotliEncoderCompress(pick_level(level, 1, BROTLI_MIN_QUALITY, BROTLI_MAX_QUALITY),
                                     BROTLI_DEFAULT_WINDOW, BROTLI_MODE_GENERIC, in.size, in.data,
                                     &out->size, out->data);
    case SN_CODEC_ZSTD:
        return compress_zstd(self, level, in, out);
    case SN_CODEC_LZ4_RAW:
        return compress_lz4(in, out);
    case SN_CODEC_LZ4_HADOOP:
        return compress_hadoop(in, out);
    case SN_CODEC_LZ4_FRAME: {
        LZ4F_preferences_t preferences = {.frameInfo.contentSize = in.size};
        out->size = LZ4F_compressFrame(out->data, out->capacity, in.data, in.size, &preferences);
        return !LZ4F_isError(out->size);
    }
    }
    return false;
}

/* Not every library accepts a null pointer for no bytes. */
static sn_slice never_null(sn_slice bytes)
{
    return bytes.data ? bytes : sn_slice_str("");
}

sn_status sn_compress(sn_compressor *compressor, sn_codec codec, int level, sn_slice in,
                      sn_buffer *out, sn_error *err)
{
    size_t worst_bytes = codec == SN_CODEC_SNAPPY ? snappy_max_compressed_length(in.size)
                                                  : in.size + in.size / 128 + 256;
    SN_TRY(sn_buffer_reserve(out, worst_bytes, err));
    target room = {.data = out->data + out->size, .capacity = worst_bytes};
    if (!compress_once(compressor, codec, level, never_null(in), &room))
        return sn_fail(err, SN_UNSUPPORTED, "%s cannot compress a block of %zu bytes",
                       sn_codec_name(codec), in.size);
    out->size += room.size;
    return SN_OK;
}

static outcome expand_snappy(sn_slice in, target *out)
{
    if (snappy_uncompressed_length((const char *)in.data, in.size, &out->size) != SNAPPY_OK ||
        out->size / TRUSTED_RATIO > in.size)
        return DAMAGED;
    if (out->size > out->capacity)
        return NEEDS_ROOM;
    snappy_status status =
        snappy_uncompress((const char *)in.data, in.size, (char *)out->data, &out->size);
    return status == SNAPPY_OK ? DONE : DAMAGED;
}

static outcome expand_deflate(sn_compressor *self, sn_codec codec, sn_slice in, target *out)
{
    if (!self->inflater)
        self->inflater = libdeflate_alloc_decompressor();
    SN_ASSERT(self->inflater);

    bool is_gzip = codec == SN_CODEC_GZIP && in.size > 0 && in.data[0] == 0x1f;
    __typeof__(libdeflate_gzip_decompress_ex) *inflate = is_gzip ? libdeflate_gzip_decompress_ex
                                                         : codec == SN_CODEC_GZIP
                                                             ? libdeflate_zlib_decompress_ex
                                                             : libdeflate_deflate_decompress_ex;
    /* Bytes after a raw stream are let pass: Python's Avro writers leave some of a zlib trailer. */
    do {
        size_t used_bytes, made_bytes;
        enum libdeflate_result result =
            inflate(self->inflater, in.data, in.size, out->data + out->size,
                    out->capacity - out->size, &used_bytes, &made_bytes);
        if (result != LIBDEFLATE_SUCCESS)
            return result == LIBDEFLATE_INSUFFICIENT_SPACE ? NEEDS_ROOM : DAMAGED;
        in = sn_slice_of(in.data + used_bytes, in.size - used_bytes);
        out->size += made_bytes;
    } while (is_gzip && in.size > 0);
    return DONE;
}

static outcome expand_brotli(sn_slice in, target *out)
{
    BrotliDecoderState *state = BrotliDecoderCreateInstance(NULL, NULL, NULL);
    SN_ASSERT(state);
    uint8_t *at = out->data;
    size_t room_bytes = out->capacity;
    BrotliDecoderResult result =
        BrotliDecoderDecompressStream(state, &in.size, &in.data, &room_bytes, &at, NULL);
    BrotliDecoderDestroyInstance(state);
    out->size = out->capacity - room_bytes;
    if (result == BROTLI_DECODER_RESULT_SUCCESS)
        return DONE;
    return result == BROTLI_DECODER_RESULT_NEEDS_MORE_OUTPUT ? NEEDS_ROOM : DAMAGED;
}

static outcome expand_zstd(sn_compressor *self, sn_slice in, target *out)
{
    if (!self->zstd_decoder)
        self->zstd_decoder = ZSTD_createDCtx();
    SN_ASSERT(self->zstd_decoder);
    out->size = ZSTD_decompressDCtx(self->zstd_decoder, out->data, out->capacity, in.data, in.size);
    if (!ZSTD_isError(out->size))
        return DONE;
    return ZSTD_getErrorCode(out->size) == ZSTD_error_dstSize_tooSmall ? NEEDS_ROOM : DAMAGED;
}

/* Appends one block. */
static outcome expand_lz4(sn_slice in, target *out)
{
    if (in.size > INT_MAX)
        return DAMAGED;
    int made_bytes =
        LZ4_decompress_safe((const char *)in.data, (char *)out->data + out->size, (int)in.size,
                            (int)SN_MIN(out->capacity - out->size, INT_MAX));
    if (made_bytes < 0)
        return DAMAGED;
    out->size += (size_t)made_bytes;
    return DONE;
}

static bool take_big_endian(sn_slice *in, size_t *out)
{
    if (in->size < 4)
        return false;
    *out = __builtin_bswap32(sn_load_u32(in->data));
    *in = sn_slice_of(in->data + 4, in->size - 4);
    return true;
}

/* Each frame is its expanded size, then blocks, each after its stored size, that add up to it. */
static outcome expand_hadoop_frames(sn_slice in, target *out)
{
    while (in.size > 0) {
        size_t frame_bytes, block_bytes;
        if (!take_big_endian(&in, &frame_bytes))
            return DAMAGED;
        size_t frame_end = out->size + frame_bytes;
        do {
            if (!take_big_endian(&in, &block_bytes) || block_bytes > in.size ||
                expand_lz4(sn_slice_of(in.data, block_bytes), out) != DONE)
                return DAMAGED;
            in = sn_slice_of(in.data + block_bytes, in.size - block_bytes);
        } while (out->size < frame_end);
        if (out->size != frame_end)
            return DAMAGED;
    }
    return DONE;
}

static outcome expand_lz4_frame(sn_slice in, target *out)
{
    LZ4F_dctx *context;
    SN_ASSERT(!LZ4F_isError(LZ4F_createDecompressionContext(&context, LZ4F_VERSION)));
    size_t used_bytes = in.size;
    out->size = out->capacity;
    size_t wanted = LZ4F_decompress(context, out->data, &out->size, in.data, &used_bytes, NULL);
    LZ4F_freeDecompressionContext(context);
    if (wanted == 0)
        return used_bytes == in.size ? DONE : DAMAGED;
    return !LZ4F_isError(wanted) && out->size == out->capacity ? NEEDS_ROOM : DAMAGED;
}

static outcome expand_once(sn_compressor *self, sn_codec codec, sn_slice in, target *out)
{
    switch (codec) {
    case SN_CODEC_NONE:
        if (in.size > out->capacity)
            return NEEDS_ROOM;
        memcpy(out->data, in.data, in.size);
        out->size = in.size;
        return DONE;
    case SN_CODEC_SNAPPY:
        return expand_snappy(in, out);
    case SN_CODEC_GZIP:
    case SN_CODEC_DEFLATE:
        return expand_deflate(self, codec, in, out);
    case SN_CODEC_BROTLI:
        return expand_brotli(in, out);
    case SN_CODEC_ZSTD:
        return expand_zstd(self, in, out);
    case SN_CODEC_LZ4_RAW:
        return expand_lz4(in, out);
    case SN_CODEC_LZ4_HADOOP:
        if (expand_hadoop_frames(in, out) == DONE)
            return DONE;
        out->size = 0;
        return expand_lz4(in, out);
    case SN_CODEC_LZ4_FRAME:
        return expand_lz4_frame(in, out);
    }
    return DAMAGED;
}

/* Starts again with more room until the output fits, so that memory follows the real size. */
static sn_status expand(sn_compressor *self, sn_codec codec, sn_slice in, size_t first_bytes,
                        size_t limit_bytes, sn_buffer *out, sn_error *err)
{
    for (size_t room_bytes = first_bytes;; room_bytes *= 2) {
        room_bytes = SN_MIN(room_bytes, limit_bytes);
        SN_TRY(sn_buffer_reserve(out, room_bytes, err));
        target room = {.data = out->data + out->size,
                       .capacity = SN_MIN(out->capacity - out->size, limit_bytes)};
        outcome result = expand_once(self, codec, never_null(in), &room);
        if (result == DONE) {
            out->size += room.size;
            return SN_OK;
        }
        if (result == DAMAGED)
            return sn_fail(err, SN_CORRUPT, "the %s data is damaged", sn_codec_name(codec));
        if (room.capacity == limit_bytes)
            return sn_fail(err, SN_CORRUPT, "the %s data holds more than %zu bytes",
                           sn_codec_name(codec), limit_bytes);
        room_bytes = room.capacity;
    }
}

sn_status sn_decompress(sn_compressor *compressor, sn_codec codec, sn_slice in, size_t size_bytes,
                        sn_buffer *out, sn_error *err)
{
    /* Some writers store nothing at all for nothing, which is not a valid stream in most formats.
     */
    if (in.size == 0 && size_bytes == 0)
        return sn_buffer_reserve(out, 0, err);

    size_t start = out->size;
    SN_TRY(expand(compressor, codec, in, TRUSTED_BYTES + in.size * TRUSTED_RATIO, size_bytes, out,
                  err));
    if (out->size - start != size_bytes)
        return sn_fail(err, SN_CORRUPT, "the %s data holds %zu bytes, not the %zu claimed",
                       sn_codec_name(codec), out->size - start, size_bytes);
    return SN_OK;
}

sn_status sn_decompress_bounded(sn_compressor *compressor, sn_codec codec, sn_slice in,
                                size_t limit_bytes, sn_buffer *out, sn_error *err)
{
    SN_ASSERT(codec != SN_CODEC_LZ4_RAW && codec != SN_CODEC_LZ4_HADOOP);
    size_t first_bytes = codec == SN_CODEC_NONE ? in.size : in.size * GUESSED_RATIO;
    return expand(compressor, codec, in, first_bytes + 4096, limit_bytes, out, err);
}
