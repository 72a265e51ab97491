/* catalog/rest_access.h: reaches a table's files with a REST catalog's credentials or signatures.
 */
#ifndef SN_CATALOG_REST_ACCESS_H
#define SN_CATALOG_REST_ACCESS_H

#include "catalog/rest_client.h"
#include "storage/storage.h"

/*
 * What the answer to loading a table says about access to it, which the caller owns. NULL if the
 * catalog's own properties are all there is to know.
 */
json_t *sn_rest_grant(const sn_rest_client *client, const json_t *loaded);

/* Whether it brings credentials or signatures, and not just settings. `grant` may be NULL. */
bool sn_rest_grant_gives_access(const sn_rest_client *client, const json_t *grant);

/* The token for requests about the table, or NULL. `grant` may be NULL. */
const char *sn_rest_grant_token(const json_t *grant);

/* A storage that renews the grant as needed. `client` must outlive it. */
SN_MUST_USE sn_status sn_rest_open_storage(sn_rest_client *client, const sn_table_id *id,
                                           json_t *grant, sn_storage **out, sn_error *err);

#endif
