#include "catalog/table_id.h"
#include "support/check.h"

static void any_name_survives_being_written_and_read(void **state)
{
    (void)state;
    static const char *const names[] = {"t",     "a.b",  "*",   "a?",   "`",
                                        "\"q\"", "x``y", "[1]", "a b\\"};
    sn_error err;
    for (size_t i = 0; i < SN_COUNT_OF(names); i++) {
        sn_namespace parent = {0};
        sn_strings_add(&parent, "db");
        sn_strings_add(&parent, names[i]);
        sn_table_id written = sn_table_id_of(&parent, names[i]), read;
        assert_ok(sn_table_id_parse(written.text, &read, &err));
        assert_int_equal(read.parent.count, 2);
        assert_string_equal(read.parent.items[1], names[i]);
        assert_string_equal(read.name, names[i]);
        sn_table_id_clear(&read);
        sn_table_id_clear(&written);
        sn_strings_clear(&parent);
    }
}

static void malformed_names_are_refused(void **state)
{
    (void)state;
    sn_error err;
    sn_table_id id;
    assert_fails(sn_table_id_parse("orders", &id, &err), SN_INVALID, "no namespace");
    assert_fails(sn_table_id_parse("", &id, &err), SN_INVALID, "empty");
    assert_fails(sn_table_id_parse("db.", &id, &err), SN_INVALID, "empty");
    assert_fails(sn_table_id_parse("db..t", &id, &err), SN_INVALID, "empty");
    assert_fails(sn_table_id_parse("db.`t", &id, &err), SN_INVALID, "not closed");
    assert_fails(sn_table_id_parse("db.t*", &id, &err), SN_INVALID, "one table");
}

static void wildcards_stay_within_a_part_and_outside_quotes(void **state)
{
    (void)state;
    static const struct {
        const char *pattern;
        const char *name;
        bool matches;
    } cases[] = {
        {"*", "a.b.c", true},        {"db.*", "db.raw.t", true},    {"db.*", "db2.t", false},
        {"db.t*", "db.t.u", false},  {"db.t*", "db.`t.u`", true},   {"*.t", "a.b.t", false},
        {"db.*.t", "db.t", false},   {"db.`*`", "db.t", false},     {"db.`*`?", "db.`*x`", true},
        {"db.[ab]*", "db.a", false}, {"db.[ab]*", "db.[ab]", true}, {"d?.t", "db.t", true},
    };
    sn_error err;
    for (size_t i = 0; i < SN_COUNT_OF(cases); i++) {
        sn_table_pattern pattern;
        sn_table_id id;
        assert_ok(sn_table_pattern_parse(cases[i].pattern, &pattern, &err));
        assert_ok(sn_table_id_parse(cases[i].name, &id, &err));
        if (sn_table_pattern_matches(&pattern, &id) != cases[i].matches)
            fail_msg("%s against %s", cases[i].pattern, cases[i].name);
        sn_table_id_clear(&id);
        sn_table_pattern_clear(&pattern);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_name_survives_being_written_and_read),
        cmocka_unit_test(malformed_names_are_refused),
        cmocka_unit_test(wildcards_stay_within_a_part_and_outside_quotes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
