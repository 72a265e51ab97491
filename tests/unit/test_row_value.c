#include "state/row_value.h"
#include "support/check.h"

static void a_damaged_number_is_an_error_and_not_a_guess(void **state)
{
    (void)state;
    static const sn_row_value_kind kinds[] = {SN_AS_INT, SN_AS_BOOL, SN_AS_TIME, SN_AS_DAY};
    for (size_t i = 0; i < SN_COUNT_OF(kinds); i++) {
        sn_error err;
        json_t *row = json_object();
        assert_ok(sn_row_value_set(row, sn_slice_str("good"), kinds[i], "12", &err));
        assert_fails(sn_row_value_set(row, sn_slice_str("bad"), kinds[i], "12x", &err), SN_INVALID,
                     "not a whole number");
        assert_int_equal(json_object_size(row), 1);
        json_decref(row);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_damaged_number_is_an_error_and_not_a_guess),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
