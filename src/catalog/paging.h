/* catalog/paging.h: follows a listing from page to page, and stops one that never ends. */
#ifndef SN_CATALOG_PAGING_H
#define SN_CATALOG_PAGING_H

#include "base/json.h"

#define SN_MAX_LISTING_PAGES 100000

typedef struct sn_paging {
    const char *items_key; /* The page's array of items. */
    const char *token_key; /* The page's token for the next one. */
    /* `token` is NULL for the first page. The caller owns `*page`. */
    sn_status (*fetch)(void *context, const char *token, json_t **page, sn_error *err);
    sn_status (*visit)(void *context, const json_t *item, sn_error *err);
    void *context;
} sn_paging;

SN_MUST_USE sn_status sn_paging_run(const sn_paging *paging, sn_error *err);

#endif
