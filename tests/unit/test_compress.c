#include "base/random.h"
#include "codec/compress.h"
#include "codec/crc.h"
#include "support/check.h"

#include <stdlib.h>

typedef struct fixture {
    sn_compressor *compressor;
    sn_buffer packed;
    sn_buffer unpacked;
} fixture;

static int setup(void **state)
{
    fixture *self = calloc(1, sizeof *self);
    self->compressor = sn_compressor_new();
    *state = self;
    return 0;
}

static int teardown(void **state)
{
    fixture *self = *state;
    sn_compressor_free(self->compressor);
    sn_buffer_clear(&self->packed);
    sn_buffer_clear(&self->unpacked);
    free(self);
    return 0;
}

static sn_slice pack(fixture *self, sn_codec codec, sn_slice bytes)
{
    sn_error err;
    assert_ok(sn_compress(self->compressor, codec, SN_LEVEL_DEFAULT, bytes, &self->packed, &err));
    return sn_buffer_slice(&self->packed);
}

static void assert_unpacks(fixture *self, sn_codec codec, sn_slice packed, sn_slice expected)
{
    sn_error err;
    sn_buffer_clear(&self->unpacked);
    assert_ok(sn_decompress(self->compressor, codec, packed, expected.size, &self->unpacked, &err));
    assert_true(sn_slice_equal(sn_buffer_slice(&self->unpacked), expected));
    if (codec == SN_CODEC_LZ4_RAW || codec == SN_CODEC_LZ4_HADOOP)
        return;
    sn_buffer_clear(&self->unpacked);
    assert_ok(
        sn_decompress_bounded(self->compressor, codec, packed, SIZE_MAX, &self->unpacked, &err));
    assert_true(sn_slice_equal(sn_buffer_slice(&self->unpacked), expected));
}

static void every_codec_restores_nothing_noise_and_zeros(void **state)
{
    fixture *self = *state;
    static uint8_t noise[300000], zeros[3000000];
    sn_rng rng = {test_seed()};
    for (size_t i = 0; i < sizeof noise; i++)
        noise[i] = (uint8_t)sn_rng_next(&rng);
    const sn_slice inputs[] = {{0}, {noise, 1}, {noise, sizeof noise}, {zeros, sizeof zeros}};

    for (sn_codec codec = SN_CODEC_NONE; codec <= SN_CODEC_LZ4_FRAME; codec++) {
        for (size_t i = 0; i < SN_COUNT_OF(inputs); i++) {
            self->packed.size = 0;
            assert_unpacks(self, codec, pack(self, codec, inputs[i]), inputs[i]);
        }
    }
}

static void joined_streams_read_as_one(void **state)
{
    fixture *self = *state;
    const sn_codec codecs[] = {SN_CODEC_GZIP, SN_CODEC_ZSTD, SN_CODEC_LZ4_HADOOP};
    for (size_t i = 0; i < SN_COUNT_OF(codecs); i++) {
        self->packed.size = 0;
        pack(self, codecs[i], sn_slice_str("one, "));
        assert_unpacks(self, codecs[i], pack(self, codecs[i], sn_slice_str("two")),
                       sn_slice_str("one, two"));
    }
}

static void the_forms_of_old_writers_are_accepted(void **state)
{
    fixture *self = *state;
    sn_slice text = sn_slice_str("abc");
    /* From Python's zlib.compress. */
    sn_slice zlib = sn_slice_of("\x78\x9c\x4b\x4c\x4a\x06\x00\x02\x4d\x01\x27", 11);
    assert_unpacks(self, SN_CODEC_GZIP, zlib, text);
    assert_unpacks(self, SN_CODEC_DEFLATE, sn_slice_of(zlib.data + 2, zlib.size - 3), text);
    self->packed.size = 0;
    assert_unpacks(self, SN_CODEC_LZ4_HADOOP, pack(self, SN_CODEC_LZ4_RAW, text), text);
}

static void wrong_sizes_and_cut_streams_are_corrupt_within_a_small_budget(void **state)
{
    fixture *self = *state;
    sn_error err;
    sn_budget budget;
    sn_budget_init(&budget, 2 << 20);
    sn_buffer out = {.budget = &budget};
    sn_slice text = sn_slice_str("the same words, the same words, the same words");

    for (sn_codec codec = SN_CODEC_NONE; codec <= SN_CODEC_LZ4_FRAME; codec++) {
        self->packed.size = 0;
        sn_slice packed = pack(self, codec, text);
        const size_t claims[] = {text.size - 1, text.size + 1, INT32_MAX};
        for (size_t i = 0; i < SN_COUNT_OF(claims); i++)
            assert_fails(sn_decompress(self->compressor, codec, packed, claims[i], &out, &err),
                         SN_CORRUPT, sn_codec_name(codec));
        packed.size -= 2;
        assert_fails(sn_decompress(self->compressor, codec, packed, text.size, &out, &err),
                     SN_CORRUPT, sn_codec_name(codec));
    }
    self->packed.size = 0;
    assert_fails(sn_decompress_bounded(self->compressor, SN_CODEC_GZIP,
                                       pack(self, SN_CODEC_GZIP, text), 10, &out, &err),
                 SN_CORRUPT, "more than 10 bytes");
    sn_buffer_clear(&out);
}

static void the_crc_has_its_check_value_in_any_number_of_parts(void **state)
{
    (void)state;
    uint32_t crc = sn_crc32(sn_crc32(0, sn_slice_str("1234")), (sn_slice){0});
    assert_int_equal(sn_crc32(crc, sn_slice_str("56789")), 0xcbf43926);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_codec_restores_nothing_noise_and_zeros),
        cmocka_unit_test(joined_streams_read_as_one),
        cmocka_unit_test(the_forms_of_old_writers_are_accepted),
        cmocka_unit_test(wrong_sizes_and_cut_streams_are_corrupt_within_a_small_budget),
        cmocka_unit_test(the_crc_has_its_check_value_in_any_number_of_parts),
    };
    return cmocka_run_group_tests(tests, setup, teardown);
}
