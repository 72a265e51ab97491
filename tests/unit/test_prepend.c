#include "codec/prepend.h"
#include "support/check.h"

#include "base/random.h"

#include <zstd.h>

#define TEXT_BYTES 400000
#define MAX_PREFIX_BYTES 70000

/* The sizes at which one of the formats changes a header or needs another block. */
static const size_t prefix_sizes[] = {1, 60, 61, 1024, 1025, 65535, 65536, MAX_PREFIX_BYTES};
static const size_t body_sizes[] = {1, 255, 256, 65791, 65792, TEXT_BYTES - MAX_PREFIX_BYTES};

static uint8_t text[TEXT_BYTES];

static int make_text(void **state)
{
    (void)state;
    sn_rng rng = {test_seed()};
    for (size_t i = 0; i < TEXT_BYTES; i++) {
        uint64_t draw = sn_rng_next(&rng);
        text[i] = i >= 900 && draw % 16 ? text[i - 900] : (uint8_t)(draw >> 8);
    }
    return 0;
}

static sn_slice body_of(size_t size_bytes)
{
    return sn_slice_of(text + MAX_PREFIX_BYTES, size_bytes);
}

static void check_prepending(sn_codec codec, sn_slice compressed, size_t size_bytes)
{
    sn_error err;
    sn_compressor *compressor = sn_compressor_new();
    assert_true(sn_can_prepend(codec, compressed, size_bytes));
    for (size_t i = 0; i < SN_COUNT_OF(prefix_sizes); i++) {
        sn_slice prefix = sn_slice_of(text + MAX_PREFIX_BYTES - prefix_sizes[i], prefix_sizes[i]);
        sn_buffer joined = {0}, plain = {0};
        assert_ok(sn_prepend(codec, prefix, compressed, size_bytes, &joined, &err));
        assert_ok(sn_decompress(compressor, codec, sn_buffer_slice(&joined),
                                prefix.size + size_bytes, &plain, &err));
        assert_memory_equal(plain.data, prefix.data, plain.size);
        sn_buffer_clear(&plain);
        sn_buffer_clear(&joined);
    }
    sn_compressor_free(compressor);
}

static void compress_into(sn_codec codec, sn_slice bytes, sn_buffer *out)
{
    sn_error err;
    sn_compressor *compressor = sn_compressor_new();
    assert_ok(sn_compress(compressor, codec, SN_LEVEL_DEFAULT, bytes, out, &err));
    sn_compressor_free(compressor);
}

static void the_library_reads_the_prefix_and_then_the_body(void **state)
{
    (void)state;
    static const sn_codec codecs[] = {SN_CODEC_NONE, SN_CODEC_SNAPPY, SN_CODEC_GZIP, SN_CODEC_ZSTD};
    for (size_t codec = 0; codec < SN_COUNT_OF(codecs); codec++) {
        for (size_t i = 0; i < SN_COUNT_OF(body_sizes); i++) {
            sn_buffer compressed = {0};
            compress_into(codecs[codec], body_of(body_sizes[i]), &compressed);
            check_prepending(codecs[codec], sn_buffer_slice(&compressed), body_sizes[i]);
            assert_false(sn_can_prepend(codecs[codec], sn_buffer_slice(&compressed), 7));
            sn_buffer_clear(&compressed);
        }
    }
}

static void zstd_frames_may_have_a_checksum_a_small_window_and_no_size(void **state)
{
    (void)state;
    static uint8_t frame[2 * TEXT_BYTES];
    for (int flags = 0; flags < 8; flags++) {
        for (size_t i = 0; i < SN_COUNT_OF(body_sizes); i++) {
            ZSTD_CCtx *context = ZSTD_createCCtx();
            ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, flags & 1);
            ZSTD_CCtx_setParameter(context, ZSTD_c_contentSizeFlag, flags >> 1 & 1);
            ZSTD_CCtx_setParameter(context, ZSTD_c_windowLog, flags & 4 ? 10 : 0);
            sn_slice body = body_of(body_sizes[i]);
            size_t size_bytes = ZSTD_compress2(context, frame, sizeof frame, body.data, body.size);
            ZSTD_freeCCtx(context);
            check_prepending(SN_CODEC_ZSTD, sn_slice_of(frame, size_bytes), body.size);
        }
    }
}

static void several_frames_or_members_are_refused(void **state)
{
    (void)state;
    static const sn_codec codecs[] = {SN_CODEC_GZIP, SN_CODEC_ZSTD};
    for (size_t codec = 0; codec < SN_COUNT_OF(codecs); codec++) {
        for (size_t first_bytes = 0; first_bytes <= 1000; first_bytes += 500) {
            sn_buffer both = {0};
            compress_into(codecs[codec], body_of(first_bytes), &both);
            compress_into(codecs[codec], body_of(1000 - first_bytes), &both);
            assert_false(sn_can_prepend(codecs[codec], sn_buffer_slice(&both), 1000));
            sn_buffer_clear(&both);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_library_reads_the_prefix_and_then_the_body),
        cmocka_unit_test(zstd_frames_may_have_a_checksum_a_small_window_and_no_size),
        cmocka_unit_test(several_frames_or_members_are_refused),
    };
    return cmocka_run_group_tests(tests, make_text, NULL);
}
