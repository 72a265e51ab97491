#include "catalog/paging.h"
#include "support/check.h"

typedef struct listing {
    int page_count;
    int fetched;
    int visited;
} listing;

static sn_status fetch(void *context, const char *token, json_t **page, sn_error *err)
{
    (void)err;
    listing *self = context;
    assert_int_equal(token ? strtol(token, NULL, 10) : 0, self->fetched++);
    *page = json_pack("{s[i]}", "items", self->fetched);
    if (self->fetched < self->page_count)
        json_object_set_new(*page, "next", json_sprintf("%d", self->fetched));
    return SN_OK;
}

static sn_status visit(void *context, const json_t *item, sn_error *err)
{
    (void)err;
    assert_int_equal(json_integer_value(item), ++((listing *)context)->visited);
    return SN_OK;
}

static sn_status run(listing *pages, sn_error *err)
{
    return sn_paging_run(&(sn_paging){"items", "next", fetch, visit, pages}, err);
}

static void a_listing_may_have_as_many_pages_as_the_limit(void **state)
{
    (void)state;
    sn_error err;
    listing pages = {.page_count = SN_MAX_LISTING_PAGES};
    assert_ok(run(&pages, &err));
    assert_int_equal(pages.visited, SN_MAX_LISTING_PAGES);
}

static void a_page_beyond_the_limit_is_not_fetched(void **state)
{
    (void)state;
    sn_error err;
    listing pages = {.page_count = SN_MAX_LISTING_PAGES + 1};
    assert_fails(run(&pages, &err), SN_CORRUPT, "over 100000 pages");
    assert_int_equal(pages.fetched, SN_MAX_LISTING_PAGES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_listing_may_have_as_many_pages_as_the_limit),
        cmocka_unit_test(a_page_beyond_the_limit_is_not_fetched),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
