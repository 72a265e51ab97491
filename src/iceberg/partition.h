/*
 * iceberg/partition.h: partition specs, their tuples, and sort orders.
 *
 * A tuple is an array with one sn_value for each field of its spec, void fields included.
 */
#ifndef SN_ICEBERG_PARTITION_H
#define SN_ICEBERG_PARTITION_H

#include "iceberg/transform.h"

#define SN_FIRST_PARTITION_FIELD_ID 1000

typedef struct sn_partition_field {
    int32_t id;
    const char *name;
    int32_t source_id;      /* -1 for a transform of several columns. */
    const sn_field *source; /* NULL if no known schema has it. */
    sn_transform transform;
    sn_type type; /* Of the result; SN_TYPE_UNKNOWN if it cannot be told. */
} sn_partition_field;

typedef struct sn_partition_spec {
    int32_t id;
    const sn_partition_field *fields;
    size_t field_count;
    const json_t *json; /* {"spec-id": ..., "fields": [...]} */
} sn_partition_spec;

/*
 * Each source column comes from the first of `schemas` that has it, so list the newest first.
 * `*out` lives in `arena` and borrows from `json` and `schemas`.
 */
SN_MUST_USE sn_status sn_partition_spec_parse(sn_arena *arena, const json_t *json,
                                              const sn_schema *const *schemas, size_t schema_count,
                                              const sn_partition_spec **out, sn_error *err);

/* True also when every field is void, which is how format v1 drops one. */
bool sn_partition_spec_is_unpartitioned(const sn_partition_spec *spec);

/*
 * Appends bytes that are equal exactly when spec id and tuple are, also across type promotions.
 * They may hold NULs, and are for maps in memory. Within a spec they sort as the tuples do.
 */
void sn_partition_key(int32_t spec_id, const sn_value *tuple, size_t count, sn_text *out);

/* Appends the directories as Java escapes them: "day=2024-01-31/city=San+Jos%C3%A9". */
void sn_partition_path(const sn_partition_spec *spec, const sn_value *tuple, sn_text *out);

/* The same without escapes, for people. */
void sn_partition_format(const sn_partition_spec *spec, const sn_value *tuple, sn_text *out);

const sn_value *sn_partition_copy(sn_arena *arena, const sn_value *tuple, size_t count);

/* An exact JSON form that needs no spec, for rewrite tasks. A new reference. */
json_t *sn_partition_to_json(const sn_value *tuple, size_t count);
SN_MUST_USE sn_status sn_partition_from_json(sn_arena *arena, const json_t *json,
                                             const sn_value **tuple, size_t *count, sn_error *err);

typedef struct sn_sort_field {
    int32_t source_id; /* -1 for a transform of several columns. */
    sn_transform transform;
    bool descending;
    bool nulls_first;
} sn_sort_field;

typedef struct sn_sort_order {
    int32_t id; /* 0 is the order with no fields. */
    const sn_sort_field *fields;
    size_t field_count;
    const json_t *json;
} sn_sort_order;

/* `*out` lives in `arena` and borrows from `json`. */
SN_MUST_USE sn_status sn_sort_order_parse(sn_arena *arena, const json_t *json,
                                          const sn_sort_order **out, sn_error *err);

#endif
