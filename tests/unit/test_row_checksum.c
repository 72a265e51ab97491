#include "base/units.h"
#include "rewrite/row_checksum.h"
#include "support/check.h"
#include "support/sample_file.h"

#define FLAT "{'id': 1, 'name': 'a', 'type': 'long'}, {'id': 2, 'name': 'b', 'type': 'long'}"
#define LISTS                \
    "{'id': 1, 'name': 'l'," \
    " 'type': {'element-id': 2, 'element': {'element-id': 3, 'element': 'long'}}}"

static sn_status verify(samples *s, const sn_layout *layout, const sample_file *input,
                        const sn_roaring *deleted, const sn_data_file *outputs, size_t count,
                        sn_error *err)
{
    sn_verify_input source = {{.file = &input->file}, deleted};
    sn_binder *binder = sn_binder_new(layout, NULL, INT32_MAX, NULL);
    sn_verify_job job = {s->storage, layout, binder, &source, 1, outputs, count};
    sn_status status = sn_verify_rows(&s->env, &job, err);
    sn_binder_free(binder);
    return status;
}

static sample_file *write_pair(samples *s, const sn_layout *layout, sn_pq_batch a, sn_pq_batch b)
{
    return sample_write(s, layout, (sn_pq_batch[]){a, b});
}

static sample_file *write_original(samples *s, const sn_layout *layout)
{
    return write_pair(s, layout, sample_longs(s, NULL, "111", LONGS(1, 2, 3)),
                      sample_longs(s, NULL, "110", LONGS(10, 0)));
}

static void order_and_division_into_files_do_not_matter(void **state)
{
    samples *s = *state;
    sn_error err;
    const sn_layout *layout = sample_layout(s, FLAT);
    sn_data_file outputs[] = {
        write_pair(s, layout, sample_longs(s, NULL, "11", LONGS(3, 1)),
                   sample_longs(s, NULL, "01", LONGS(10)))
            ->file,
        write_pair(s, layout, sample_longs(s, NULL, "1", LONGS(2)),
                   sample_longs(s, NULL, "1", LONGS(0)))
            ->file,
    };
    const sample_file *input = write_original(s, layout);
    assert_ok(verify(s, layout, input, NULL, outputs, 2, &err));
    assert_fails(verify(s, layout, input, NULL, outputs, 1, &err), SN_CORRUPT,
                 "2 rows in the outputs but 3");

    sn_roaring right = {0}, wrong = {0};
    assert_ok(sn_roaring_add(&right, 1, &err));
    assert_ok(sn_roaring_add(&wrong, 2, &err));
    assert_ok(verify(s, layout, input, &right, outputs, 1, &err));
    assert_fails(verify(s, layout, input, &wrong, outputs, 1, &err), SN_CORRUPT, "differ");
    sn_roaring_clear(&right);
    sn_roaring_clear(&wrong);
}

static void swapped_values_are_caught(void **state)
{
    samples *s = *state;
    sn_error err;
    const sn_layout *layout = sample_layout(s, FLAT);
    const sample_file *input = write_original(s, layout);
    const sample_file *outputs[] = {
        /* Between rows, so that each column alone has the right values. */
        write_pair(s, layout, sample_longs(s, NULL, "111", LONGS(2, 1, 3)),
                   sample_longs(s, NULL, "110", LONGS(10, 0))),
        /* Between the columns of a row. */
        write_pair(s, layout, sample_longs(s, NULL, "111", LONGS(10, 2, 3)),
                   sample_longs(s, NULL, "110", LONGS(1, 0))),
        /* A zero and a null. */
        write_pair(s, layout, sample_longs(s, NULL, "111", LONGS(1, 2, 3)),
                   sample_longs(s, NULL, "101", LONGS(10, 0))),
    };
    for (size_t i = 0; i < SN_COUNT_OF(outputs); i++)
        assert_fails(verify(s, layout, input, NULL, &outputs[i]->file, 1, &err), SN_CORRUPT,
                     "differ");
}

static void a_change_of_nesting_is_caught(void **state)
{
    samples *s = *state;
    sn_error err;
    const sn_layout *layout = sample_layout(s, LISTS);
    sn_pq_batch columns[] = {
        sample_longs(s, "0210", "5550", LONGS(1, 2, 3)), /* [[1, 2], [3]], null */
        sample_longs(s, "0120", "5550", LONGS(1, 2, 3)), /* [[1], [2, 3]], null */
        sample_longs(s, "0210", "5550", LONGS(2, 1, 3)), /* [[2, 1], [3]], null */
        sample_longs(s, "0210", "5551", LONGS(1, 2, 3)), /* [[1, 2], [3]], [] */
    };
    const sample_file *input = sample_write(s, layout, columns);
    assert_ok(verify(s, layout, input, NULL, &input->file, 1, &err));
    for (size_t i = 1; i < SN_COUNT_OF(columns); i++)
        assert_fails(
            verify(s, layout, input, NULL, &sample_write(s, layout, &columns[i])->file, 1, &err),
            SN_CORRUPT, "differ");
}

static void an_output_with_other_field_ids_is_caught(void **state)
{
    samples *s = *state;
    sn_error err;
    const sn_layout *layout = sample_layout(s, FLAT);
    const sn_layout *other = sample_layout(s, "{'id': 2, 'name': 'a', 'type': 'long'},"
                                              "{'id': 1, 'name': 'b', 'type': 'long'}");
    assert_fails(verify(s, layout, write_original(s, layout), NULL, &write_original(s, other)->file,
                        1, &err),
                 SN_CORRUPT, "schema");
}

static void a_row_group_may_have_more_rows_than_memory_has_hashes(void **state)
{
    samples *s = *state;
    sn_error err;
    const size_t count = 2000000, deleted_row = 1500000;
    const sn_layout *layout = sample_layout(s, FLAT);
    int64_t *values = SN_ARENA_NEW(&s->arena, int64_t, count);
    for (size_t i = 0; i < count; i++)
        values[i] = (int64_t)i / 1000;
    sn_pq_batch all = sn_pq_batch_of(values, count), rest = sn_pq_batch_of(values, count - 1);
    const sample_file *input = write_pair(s, layout, all, all);
    values[deleted_row] = values[count - 1];
    const sample_file *output = write_pair(s, layout, rest, rest);

    sn_budget budget;
    sn_budget_init(&budget, 12 * SN_MIB);
    s->env.budget = &budget;
    sn_roaring deleted = {0};
    assert_ok(sn_roaring_add(&deleted, deleted_row, &err));
    assert_ok(verify(s, layout, input, &deleted, &output->file, 1, &err));
    assert_int_equal(budget.used_bytes, 0);
    s->env.budget = NULL;
    sn_roaring_clear(&deleted);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(order_and_division_into_files_do_not_matter),
        cmocka_unit_test(swapped_values_are_caught),
        cmocka_unit_test(a_change_of_nesting_is_caught),
        cmocka_unit_test(an_output_with_other_field_ids_is_caught),
        cmocka_unit_test(a_row_group_may_have_more_rows_than_memory_has_hashes),
    };
    return cmocka_run_group_tests(tests, samples_setup, samples_teardown);
}
