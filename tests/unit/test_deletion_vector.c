/* tests/interop/test_format_v3.py compares these blobs with Java's, byte for byte. */
#include "iceberg/deletion_vector.h"
#include "support/check.h"

static sn_buffer encoded_sample(void)
{
    sn_error err;
    sn_roaring set = {0};
    sn_buffer blob = {0};
    assert_ok(sn_roaring_add(&set, 7, &err));
    assert_ok(sn_roaring_add_range(&set, 70000, 71000, &err));
    assert_ok(sn_deletion_vector_encode(&set, &blob, &err));
    sn_roaring_clear(&set);
    return blob;
}

static void decoding_adds_to_what_is_there(void **state)
{
    (void)state;
    sn_error err;
    sn_buffer blob = encoded_sample();
    sn_roaring set = {0};
    assert_ok(sn_roaring_add_range(&set, 6, 8, &err));
    assert_ok(sn_deletion_vector_decode(sn_buffer_slice(&blob), 1001, &set, &err));
    assert_int_equal(sn_roaring_cardinality(&set), 1002);
    assert_int_equal(sn_roaring_end(&set), 71000);
    sn_roaring_clear(&set);
    sn_buffer_clear(&blob);
}

static void any_damage_is_refused_and_adds_nothing(void **state)
{
    (void)state;
    sn_error err;
    sn_buffer blob = encoded_sample();
    sn_slice whole = sn_buffer_slice(&blob);
    sn_roaring set = {0};
    for (size_t i = 0; i < blob.size; i++) {
        assert_fails(sn_deletion_vector_decode(sn_slice_of(blob.data, i), 1001, &set, &err),
                     SN_CORRUPT, "deletion vector");
        blob.data[i] ^= 1;
        assert_fails(sn_deletion_vector_decode(whole, 1001, &set, &err), SN_CORRUPT,
                     "deletion vector");
        blob.data[i] ^= 1;
    }
    assert_fails(sn_deletion_vector_decode(whole, 1000, &set, &err), SN_CORRUPT,
                 "holds 1001 positions but the manifest says 1000");
    assert_int_equal(sn_roaring_cardinality(&set), 0);
    sn_buffer_clear(&blob);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(decoding_adds_to_what_is_there),
        cmocka_unit_test(any_damage_is_refused_and_adds_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
