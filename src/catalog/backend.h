/* catalog/backend.h: what the kinds of catalog share, and how each is opened. */
#ifndef SN_CATALOG_BACKEND_H
#define SN_CATALOG_BACKEND_H

#include "catalog/catalog.h"

/* A property's value, or `fallback` if it is missing or empty. */
const char *sn_catalog_property(const json_t *properties, const char *key, const char *fallback);

/* Takes `metadata`, and borrows `storage`. */
sn_table *sn_table_new(const sn_table_id *id, sn_metadata *metadata, sn_storage *storage);

#endif
