/* catalog/backend.h: what the kinds of catalog share, and how each is opened. */
#ifndef SN_CATALOG_BACKEND_H
#define SN_CATALOG_BACKEND_H

#include "catalog/catalog.h"

/* Each is as sn_catalog_open. The SQL catalog has a header of its own. */
SN_MUST_USE sn_status sn_rest_catalog_open(const sn_env *env, const char *name,
                                           const json_t *properties, sn_catalog **out,
                                           sn_error *err);
SN_MUST_USE sn_status sn_hive_catalog_open(const sn_env *env, const char *name,
                                           const json_t *properties, sn_catalog **out,
                                           sn_error *err);
SN_MUST_USE sn_status sn_glue_catalog_open(const sn_env *env, const char *name,
                                           const json_t *properties, sn_catalog **out,
                                           sn_error *err);

/* Recognises a service by the user's properties and any that the server added. */
sn_catalog_traits sn_catalog_traits_for(const json_t *properties);

/* Takes `metadata`, and borrows `storage`. */
sn_table *sn_table_new(const sn_table_id *id, sn_metadata *metadata, sn_storage *storage);

#endif
