/* The processor's own kernels agree with the scalar ones, and those with the format. */
#include "base/random.h"
#include "parquet/kernels.h"
#include "support/check.h"

#define MAX_COUNT 200
#define ROOM (MAX_COUNT + 32)

static const sn_pq_kernels *const scalar = &sn_pq_kernels_scalar;

static void fill(sn_rng *rng, uint32_t *values, uint64_t limit)
{
    for (size_t i = 0; i < ROOM; i++)
        values[i] = (uint32_t)(sn_rng_next(rng) % limit);
}

static void packing_puts_the_lowest_bit_first(void **state)
{
    (void)state;
    const uint32_t values[] = {0, 1, 2, 3, 4, 5, 6, 7};
    uint8_t packed[ROOM];
    scalar->pack(values, 3, 1, packed);
    assert_memory_equal(packed, "\x88\xc6\xfa", 3);
}

static void every_width_packs_and_unpacks_alike(void **state)
{
    const size_t groups = MAX_COUNT / SN_PQ_GROUP_SIZE;
    for (unsigned width = 0; width <= 32; width++) {
        uint32_t values[ROOM], unpacked[ROOM];
        uint8_t expected[ROOM * 4] = {0}, packed[ROOM * 4] = {0};
        fill(*state, values, (uint64_t)1 << width);
        scalar->pack(values, width, groups, expected);
        sn_pq_kernels_best()->pack(values, width, groups, packed);
        assert_memory_equal(packed, expected, groups * width);
        scalar->unpack(packed, width, groups, unpacked);
        assert_memory_equal(unpacked, values, MAX_COUNT * 4);
        memset(unpacked, 0xff, sizeof unpacked);
        sn_pq_kernels_best()->unpack(packed, width, groups, unpacked);
        assert_memory_equal(unpacked, values, MAX_COUNT * 4);
    }
}

static void translating_filtering_and_tallying_agree_at_every_length(void **state)
{
    const sn_pq_kernels *best = sn_pq_kernels_best();
    for (size_t count = 0; count <= MAX_COUNT; count++) {
        uint32_t table[ROOM], indices[ROOM], expected[ROOM], actual[ROOM];
        uint8_t keep[ROOM], levels[ROOM];
        fill(*state, table, (uint64_t)1 << 32);
        size_t table_count = count % 20 + 1;
        fill(*state, indices, table_count);
        for (size_t i = 0; i < ROOM; i++) {
            keep[i] = table[i] >> 9 & 1;
            levels[i] = (uint8_t)(keep[i] ? 7 : table[i]);
        }
        assert_int_equal(best->translate(table, table_count, indices, count, actual),
                         scalar->translate(table, table_count, indices, count, expected));
        assert_memory_equal(actual, expected, count * 4);

        size_t kept = scalar->filter(table, keep, count, expected);
        assert_int_equal(best->filter(table, keep, count, actual), kept);
        assert_memory_equal(actual, expected, kept * 4);

        uint8_t max[2] = {3, 3};
        assert_int_equal(best->tally(levels, count, 7, &max[0]),
                         scalar->tally(levels, count, 7, &max[1]));
        assert_int_equal(max[0], max[1]);
    }
}

static void ranges_agree_for_signed_unsigned_and_floating_keys(void **state)
{
    const sn_pq_kernels *best = sn_pq_kernels_best();
    const sn_pq_key_flips narrow[] = {{0, 0}, {1u << 31, 0}, {0, INT32_MAX}};
    const sn_pq_key_flips wide[] = {{0, 0}, {(uint64_t)1 << 63, 0}, {0, INT64_MAX}};
    for (size_t count = 0; count <= MAX_COUNT / 2; count++) {
        uint32_t values[ROOM];
        fill(*state, values, (uint64_t)1 << 32);
        for (size_t kind = 0; kind < SN_COUNT_OF(wide); kind++) {
            sn_pq_key_range actual[] = {best->range32(values, count, narrow[kind]),
                                        best->range64(values, count, wide[kind])};
            sn_pq_key_range expected[] = {scalar->range32(values, count, narrow[kind]),
                                          scalar->range64(values, count, wide[kind])};
            assert_memory_equal(actual, expected, sizeof expected);
        }
    }
}

static void bloom_filters_get_the_same_bits(void **state)
{
    uint32_t expected[32 * SN_PQ_GROUP_SIZE] = {0}, actual[32 * SN_PQ_GROUP_SIZE] = {0};
    uint64_t hashes[MAX_COUNT];
    for (size_t i = 0; i < MAX_COUNT; i++)
        hashes[i] = sn_rng_next(*state);
    scalar->bloom_insert(expected, 32, hashes, MAX_COUNT);
    sn_pq_kernels_best()->bloom_insert(actual, 32, hashes, MAX_COUNT);
    assert_memory_equal(actual, expected, sizeof expected);
}

int main(void)
{
    sn_rng rng = {test_seed()};
    print_message("kernels: %s\n", sn_pq_kernels_best()->name);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(packing_puts_the_lowest_bit_first),
        cmocka_unit_test_prestate(every_width_packs_and_unpacks_alike, &rng),
        cmocka_unit_test_prestate(translating_filtering_and_tallying_agree_at_every_length, &rng),
        cmocka_unit_test_prestate(ranges_agree_for_signed_unsigned_and_floating_keys, &rng),
        cmocka_unit_test_prestate(bloom_filters_get_the_same_bits, &rng),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
