#include "catalog/paging.h"

#include "base/map.h"
#include "net/settings.h"

sn_status sn_paging_run(const sn_paging *paging, sn_error *err)
{
    sn_map tokens = {0};
    json_t *page = NULL;
    sn_status status = SN_OK;
    for (const char *token = NULL;;) {
        SN_CHECK(paging->fetch(paging->context, token, &page, err));
        const json_t *items = json_object_get(page, paging->items_key);
        if (items && !json_is_array(items) && !json_is_null(items))
            SN_CHECK(sn_fail(err, SN_CORRUPT, "'%s' is not a list", paging->items_key));
        for (size_t i = 0; i < json_array_size(items); i++)
            SN_CHECK(paging->visit(paging->context, json_array_get(items, i), err));

        token = sn_setting(page, paging->token_key);
        if (!token)
            break;
        bool is_new;
        token = (const char *)sn_map_put(&tokens, sn_slice_str(token), &is_new)->key.data;
        if (!is_new)
            SN_CHECK(sn_fail(err, SN_CORRUPT, "the catalog's pages never end"));
        if (tokens.count >= SN_MAX_LISTING_PAGES)
            SN_CHECK(
                sn_fail(err, SN_CORRUPT, "the listing has over %d pages", SN_MAX_LISTING_PAGES));
        json_decref(page);
        page = NULL;
    }
done:
    json_decref(page);
    sn_map_clear(&tokens);
    return status;
}
