/* catalog/parameters.h: how an Iceberg table appears among a Hive or Glue table's parameters. */
#ifndef SN_CATALOG_PARAMETERS_H
#define SN_CATALOG_PARAMETERS_H

#include "iceberg/metadata.h"

bool sn_parameters_mean_iceberg(const json_t *parameters);

/* The metadata location, borrowed. SN_NOT_FOUND for a view or a table of another format. */
SN_MUST_USE sn_status sn_parameters_location(const json_t *parameters, const char **location,
                                             sn_error *err);

/*
 * Moves the pointer from `base` to `next`. Where earlier writers have copied the table's properties
 * and figures into the parameters, the copies are brought up to date. The rest stay as they are.
 */
void sn_parameters_advance(json_t *parameters, const sn_metadata *base, const sn_metadata *next);

#endif
