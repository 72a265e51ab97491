/* catalog/sql.h: the catalog that PyIceberg calls SqlCatalog and Java calls JdbcCatalog. */
#ifndef SN_CATALOG_SQL_H
#define SN_CATALOG_SQL_H

#include "catalog/catalog.h"
#include "iceberg/update.h"

/* As sn_catalog_open. Creates nothing. */
SN_MUST_USE sn_status sn_sql_catalog_open(const sn_env *env, const char *name,
                                          const json_t *properties, sn_catalog **out,
                                          sn_error *err);

/* Likewise, but first creates the SQLite file and the catalog's own tables if they are missing. */
SN_MUST_USE sn_status sn_sql_catalog_create(const sn_env *env, const char *name,
                                            const json_t *properties, sn_catalog **out,
                                            sn_error *err);

/*
 * Creates an empty table, and its namespace if that is new. SN_CONFLICT if the table exists.
 * `catalog` must be a SQL one.
 */
SN_MUST_USE sn_status sn_sql_catalog_create_table(sn_catalog *catalog, const sn_table_id *id,
                                                  const sn_table_definition *definition,
                                                  sn_error *err);

#endif
