/* support/sample_table.h: a table's metadata and files, in memory, for tests of src/iceberg. */
#ifndef SN_TESTS_SAMPLE_TABLE_H
#define SN_TESTS_SAMPLE_TABLE_H

#include "iceberg/manifest.h"

#define SAMPLE_TIME_MS ((int64_t)1700000000000)

/* Parses JSON written with ' for ". Aborts if it is invalid. A new reference. */
json_t *sample_json(const char *text);

/*
 * An empty table at mem://db/t with the columns 1 id long, 2 name string, 3 ts timestamptz,
 * 4 price decimal(9, 2), 5 score double, 6 flag boolean and 7 blob binary. `partition_fields` is a
 * JSON list for sample_json.
 */
sn_metadata *sample_metadata(int format_version, const char *partition_fields);

/* Has only `open`, `read_all` and `create`. */
typedef struct sample_storage {
    sn_storage base;
    sn_map files;
} sample_storage;

void sample_storage_init(sample_storage *storage);
void sample_storage_clear(sample_storage *storage);

/* Stores a copy, over any earlier file. */
void sample_storage_put(sample_storage *storage, const char *path, sn_slice bytes);

/* Aborts if there is no such file. */
sn_slice sample_storage_get(const sample_storage *storage, const char *path);

#endif
