/* iceberg/write_properties.h: how a table wants its files written, with Java's defaults. */
#ifndef SN_ICEBERG_WRITE_PROPERTIES_H
#define SN_ICEBERG_WRITE_PROPERTIES_H

#include "codec/compress.h"
#include "iceberg/data_file.h"

typedef struct sn_write_properties {
    int64_t target_file_size_bytes;
    sn_codec codec;
    sn_optional compression_level; /* Absent if the table leaves it to the writer. */
    int64_t row_group_size_bytes;
    int64_t page_size_bytes;
    int64_t page_row_limit;
    int64_t dictionary_size_bytes;
    int64_t bloom_filter_max_bytes;
    int64_t manifest_target_size_bytes;
} sn_write_properties;

/*
 * For delete files, the write.delete.* properties come first. SN_INVALID names a bad value;
 * SN_UNSUPPORTED, a codec that we cannot write.
 */
SN_MUST_USE sn_status sn_write_properties_parse(const json_t *properties, sn_file_content content,
                                                sn_write_properties *out, sn_error *err);

typedef enum sn_metrics_level {
    SN_METRICS_NONE,
    SN_METRICS_COUNTS,
    SN_METRICS_TRUNCATE,
    SN_METRICS_FULL,
} sn_metrics_level;

typedef struct sn_metrics_mode {
    sn_metrics_level level;
    int32_t length; /* For SN_METRICS_TRUNCATE. */
} sn_metrics_mode;

typedef struct sn_column_properties {
    sn_metrics_mode metrics;
    bool dictionary;         /* False if the table forbids one. */
    bool parquet_statistics; /* Likewise. */
    bool bloom_filter;
    double bloom_filter_fpp;
} sn_column_properties;

/* The settings of every column of a schema. Lives in an arena. */
typedef struct sn_column_settings sn_column_settings;

/* `order` may be NULL. `*out` borrows from `schema`. */
SN_MUST_USE sn_status sn_column_settings_parse(sn_arena *arena, const json_t *properties,
                                               const sn_schema *schema, const sn_sort_order *order,
                                               const sn_column_settings **out, sn_error *err);

/* Takes any id: those outside the schema, such as row lineage, get the table's defaults. */
sn_column_properties sn_column_settings_get(const sn_column_settings *settings, int32_t field_id);

#endif
