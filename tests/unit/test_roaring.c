#include "base/alloc.h"
#include "base/random.h"
#include "codec/roaring.h"
#include "support/check.h"

/* The model covers a few blocks on each side of 2^32, where the 64-bit format starts a bitmap. */
#define SPAN ((uint64_t)5 << 16)
#define BASE (((uint64_t)1 << 32) - ((uint64_t)2 << 16))

static void add_random(sn_roaring *set, bool *model, sn_rng *rng)
{
    sn_error err;
    uint64_t longest = (uint64_t)1 << sn_rng_next(rng) % 6 * 3;
    uint64_t steps = 1 + sn_rng_next(rng) % (longest == 1 ? 30000 : 20);
    for (uint64_t step = 0; step < steps; step++) {
        uint64_t begin = sn_rng_next(rng) % SPAN, length = 1 + sn_rng_next(rng) % longest;
        length = SN_MIN(length, SPAN - begin);
        if (length == 1)
            assert_ok(sn_roaring_add(set, BASE + begin, &err));
        else
            assert_ok(sn_roaring_add_range(set, BASE + begin, BASE + begin + length, &err));
        memset(model + begin, true, length);
    }
}

static void assert_members(const sn_roaring *set, const bool *model)
{
    uint64_t positions[100], expected = 0, total = 0;
    size_t count;
    for (uint64_t from = 0;
         (count = sn_roaring_extract(set, from, positions, SN_COUNT_OF(positions)));
         from = positions[count - 1] + 1) {
        for (size_t i = 0; i < count; i++, expected++, total++) {
            while (expected < SPAN && !model[expected])
                expected++;
            assert_int_equal(positions[i], BASE + expected);
        }
    }
    assert_null(memchr(model + expected, true, SPAN - expected));
    assert_int_equal(sn_roaring_cardinality(set), total);
    assert_int_equal(sn_roaring_end(set), BASE + expected);
}

static void assert_window(const sn_roaring *set, const bool *model, uint64_t begin, size_t count)
{
    uint64_t *mask = sn_calloc((count + 63) / 64, sizeof *mask);
    memset(mask, 0xff, (count + 63) / 64 * sizeof *mask);
    size_t found = sn_roaring_to_mask(set, BASE + begin, count, mask), inside = 0, before = 0;
    for (size_t i = 0; i < (count + 63) / 64 * 64; i++) {
        bool member = i < count && model[begin + i];
        assert_int_equal(mask[i / 64] >> i % 64 & 1, member);
        inside += member;
    }
    for (uint64_t i = 0; i < begin; i++)
        before += model[i];
    assert_int_equal(found, inside);
    assert_int_equal(sn_roaring_rank(set, BASE + begin), before);
    assert_int_equal(sn_roaring_contains(set, BASE + begin), model[begin]);
    free(mask);
}

static void agrees_with_a_plain_array(void **state)
{
    (void)state;
    sn_error err;
    sn_rng rng = {test_seed()};
    sn_budget budget;
    sn_budget_init(&budget, SIZE_MAX / 2);
    for (int round = 0; round < 40; round++) {
        bool *model = sn_calloc(SPAN, sizeof *model);
        sn_roaring set = {.budget = &budget}, other = {0}, copy = {0};
        add_random(&set, model, &rng);
        add_random(&other, model, &rng);
        assert_ok(sn_roaring_union(&set, &other, &err));
        assert_members(&set, model);
        for (int i = 0; i < 4; i++) {
            uint64_t begin = sn_rng_next(&rng) % SPAN;
            assert_window(&set, model, begin, 1 + sn_rng_next(&rng) % (SPAN - begin));
        }

        sn_buffer bytes = {0};
        assert_ok(sn_roaring_write64(&set, &bytes, &err));
        sn_cursor in = sn_cursor_of(sn_buffer_slice(&bytes));
        assert_ok(sn_roaring_read64(&copy, &in, &err));
        assert_int_equal(sn_cursor_remaining(&in), 0);
        assert_members(&copy, model);

        sn_buffer_clear(&bytes);
        sn_roaring_clear(&set);
        sn_roaring_clear(&other);
        sn_roaring_clear(&copy);
        free(model);
        assert_int_equal(budget.used_bytes, 0);
    }
}

static void null_is_the_empty_set(void **state)
{
    (void)state;
    uint64_t word = 1;
    assert_false(sn_roaring_contains(NULL, 0));
    assert_int_equal(sn_roaring_end(NULL), 0);
    assert_int_equal(sn_roaring_extract(NULL, 0, &word, 1), 0);
    assert_int_equal(sn_roaring_to_mask(NULL, 0, 64, &word), 0);
    assert_int_equal(word, 0);
}

static void writes_a_bucket_after_its_count_and_key(void **state)
{
    (void)state;
    static const uint16_t expected[] = {1, 0, 0, 0, 0, 0, 12346, 0, 1, 0, 2, 0, 16, 0, 5};
    sn_error err;
    sn_roaring set = {0};
    sn_buffer bytes = {0};
    assert_ok(sn_roaring_add(&set, (2 << 16) + 5, &err));
    assert_ok(sn_roaring_write64(&set, &bytes, &err));
    assert_true(sn_slice_equal(sn_buffer_slice(&bytes), sn_slice_of(expected, sizeof expected)));
    sn_buffer_clear(&bytes);
    sn_roaring_clear(&set);
}

static void refuses_negative_positions_and_stays_in_budget(void **state)
{
    (void)state;
    sn_error err;
    sn_budget budget;
    sn_budget_init(&budget, 100000);
    sn_roaring set = {.budget = &budget};
    assert_fails(sn_roaring_add(&set, (uint64_t)-1, &err), SN_CORRUPT, "-1 is not a row position");
    assert_int_equal(sn_roaring_add_range(&set, 0, SN_ROARING_LIMIT, &err), SN_OVER_BUDGET);
    assert_int_equal(sn_roaring_cardinality(&set), sn_roaring_end(&set));
    sn_roaring_clear(&set);
    assert_int_equal(budget.used_bytes, 0);
}

/* `bytes` are those of the bitmap's only bucket. */
static void assert_refused(const void *bytes, size_t size_bytes, const char *message)
{
    static const uint32_t count_and_key[] = {1, 0, 0};
    sn_error err;
    sn_roaring set = {0};
    sn_buffer bitmap = {0};
    assert_ok(sn_buffer_append(&bitmap, count_and_key, sizeof count_and_key, &err));
    assert_ok(sn_buffer_append(&bitmap, bytes, size_bytes, &err));
    sn_cursor in = sn_cursor_of(sn_buffer_slice(&bitmap));
    assert_fails(sn_roaring_read64(&set, &in, &err), SN_CORRUPT, message);
    sn_buffer_clear(&bitmap);
    sn_roaring_clear(&set);
}

static void refuses_inconsistent_headers_and_arrays(void **state)
{
    (void)state;
    static const struct {
        const char *message;
        size_t count;
        uint16_t words[14];
    } cases[] = {
        {"not a Roaring cookie", 4, {12345, 0, 0, 0}},
        {"claims 65537 containers", 4, {12346, 0, 1, 1}},
        {"truncated", 9, {12346, 0, 1, 0, 0, 1, 16, 0, 5}},
        {"members do not ascend", 10, {12346, 0, 1, 0, 0, 1, 16, 0, 5, 5}},
        {"not at its offset", 9, {12346, 0, 1, 0, 0, 0, 18, 0, 5}},
        {"keys do not ascend", 14, {12346, 0, 2, 0, 3, 0, 3, 0, 24, 0, 26, 0, 1, 2}},
    };
    for (size_t i = 0; i < SN_COUNT_OF(cases); i++)
        assert_refused(cases[i].words, 2 * cases[i].count, cases[i].message);
}

static void refuses_inconsistent_runs(void **state)
{
    (void)state;
    static const struct {
        const char *message;
        uint16_t words[7];
    } cases[] = {
        {"overlap", {0, 5, 2, 10, 2, 12, 2}},
        {"leaves its container", {0, 5, 2, 10, 2, 65534, 2}},
        {"claims 7 members but holds 6", {0, 6, 2, 10, 2, 20, 2}},
    };
    for (size_t i = 0; i < SN_COUNT_OF(cases); i++) {
        uint8_t bytes[5 + sizeof cases[i].words] = {0x3b, 0x30, 0, 0, 1};
        memcpy(bytes + 5, cases[i].words, sizeof cases[i].words);
        assert_refused(bytes, sizeof bytes, cases[i].message);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_a_plain_array),
        cmocka_unit_test(null_is_the_empty_set),
        cmocka_unit_test(writes_a_bucket_after_its_count_and_key),
        cmocka_unit_test(refuses_negative_positions_and_stays_in_budget),
        cmocka_unit_test(refuses_inconsistent_headers_and_arrays),
        cmocka_unit_test(refuses_inconsistent_runs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
