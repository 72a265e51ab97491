/* iceberg/location.h: where a table's new files go, by Java's rules. Callers free the results. */
#ifndef SN_ICEBERG_LOCATION_H
#define SN_ICEBERG_LOCATION_H

#include "iceberg/partition.h"

/* Each is the folder, with no closing '/', that the table's properties and location give. */
char *sn_location_data_root(const char *table_location, const json_t *properties);
char *sn_location_metadata_root(const char *table_location, const json_t *properties);

/* For a manifest, a list, statistics or table metadata. */
char *sn_location_metadata_file(const char *table_location, const json_t *properties,
                                const char *file_name);

/*
 * For a data or delete file, under its partition's folders and, with write.object-storage.enabled,
 * under folders made from a hash. SN_UNSUPPORTED if the table names a provider class of its own,
 * or a relative data path although its location is not relative.
 */
SN_MUST_USE sn_status sn_location_data_file(const char *table_location, const json_t *properties,
                                            const sn_partition_spec *spec, const sn_value *tuple,
                                            const char *file_name, char **out, sn_error *err);

#endif
