/* ops/neighbours.h: finds other tables in a table's folders. Either check fails if there is one. */
#ifndef SN_OPS_NEIGHBOURS_H
#define SN_OPS_NEIGHBOURS_H

#include "catalog/catalog.h"
#include "ops/op.h"

/*
 * Compares `folders` with those of every other table in the catalog. This finds a table registered
 * twice, which has the same uuid. Tables that will not load give a warning in the receipt.
 */
SN_MUST_USE sn_status sn_neighbours_check_catalog(const sn_op *op, const sn_strings *folders,
                                                  sn_error *err);

bool sn_is_table_metadata_name(const char *path);

/*
 * Checks that each listed table metadata file is a version of `table`, and that none continues its
 * history elsewhere. This finds other catalogs' tables. It reorders `files`.
 */
SN_MUST_USE sn_status sn_neighbours_check_files(const sn_env *env, const sn_table *table,
                                                sn_file_info *files, size_t count, sn_error *err);

#endif
