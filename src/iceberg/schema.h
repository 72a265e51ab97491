/* iceberg/schema.h: types, fields and schemas. All are immutable and live in an arena. */
#ifndef SN_ICEBERG_SCHEMA_H
#define SN_ICEBERG_SCHEMA_H

#include "base/arena.h"
#include "base/json.h"
#include "base/text.h"

#define SN_SCHEMA_MAX_DEPTH 100
#define SN_DECIMAL_MAX_PRECISION 38

/* Ids above this belong to metadata columns. */
#define SN_FIELD_ID_MAX 2147483447
#define SN_FIELD_ID_FILE 2147483646
#define SN_FIELD_ID_POS 2147483645
#define SN_FIELD_ID_DELETE_FILE_PATH 2147483546
#define SN_FIELD_ID_DELETE_POS 2147483545
#define SN_FIELD_ID_ROW_ID 2147483540
#define SN_FIELD_ID_LAST_UPDATED_SEQUENCE_NUMBER 2147483539

typedef enum sn_type_kind {
    SN_TYPE_UNKNOWN, /* Always null, and never stored. */
    SN_TYPE_BOOLEAN,
    SN_TYPE_INT,
    SN_TYPE_LONG,
    SN_TYPE_FLOAT,
    SN_TYPE_DOUBLE,
    SN_TYPE_DECIMAL,
    SN_TYPE_DATE,
    SN_TYPE_TIME,
    SN_TYPE_TIMESTAMP,
    SN_TYPE_TIMESTAMPTZ,
    SN_TYPE_TIMESTAMP_NS,
    SN_TYPE_TIMESTAMPTZ_NS,
    SN_TYPE_STRING,
    SN_TYPE_UUID,
    SN_TYPE_FIXED,
    SN_TYPE_BINARY,
    SN_TYPE_GEOMETRY,
    SN_TYPE_GEOGRAPHY,
    SN_TYPE_VARIANT,
    SN_TYPE_STRUCT,
    SN_TYPE_LIST,
    SN_TYPE_MAP,
} sn_type_kind;

typedef struct sn_field sn_field;

typedef struct sn_type {
    sn_type_kind kind;
    int32_t precision;     /* Decimal. */
    int32_t scale;         /* Decimal. */
    int32_t length;        /* Fixed; 16 for uuid. */
    const char *crs;       /* Geometry and geography; NULL for the default. */
    const char *algorithm; /* Geography; NULL for the default. */
    /* A struct's fields, a list's "element", or a map's "key" and "value". */
    const sn_field *fields;
    size_t field_count;
} sn_type;

struct sn_field {
    int32_t id;
    bool required;
    bool repeated; /* At any depth inside a list or map. */
    const char *name;
    const char *path; /* Dotted, as in "points.element.x". */
    sn_type type;
    const sn_field *parent; /* NULL at the top level. */
    /* A JSON single value (see sn_value_from_json), or NULL where none, or null, is given. */
    const json_t *initial_default;
};

typedef struct sn_schema {
    int32_t id;
    const sn_field *fields; /* The top level. */
    size_t field_count;
    const sn_field *const *by_id; /* Every field at every depth, by ascending id. */
    size_t total_field_count;
    const json_t *json;
} sn_schema;

/* Neither variant nor a struct, list or map. */
static inline bool sn_type_is_primitive(const sn_type *type)
{
    return type->kind < SN_TYPE_VARIANT;
}

/* Ticks per second of a time or timestamp; 0 for other types. */
int64_t sn_type_ticks_per_second(const sn_type *type);

/* The fewest bytes that hold every unscaled value of this precision. */
int32_t sn_decimal_size_bytes(int32_t precision);

/* Appends the spec's name, such as "decimal(9, 2)"; just "struct", "list" or "map" if nested. */
void sn_type_format(const sn_type *type, sn_text *out);

/* Reads such a name, nested types aside. SN_UNSUPPORTED, naming it, for a type we do not know. */
SN_MUST_USE sn_status sn_type_parse(sn_arena *arena, const char *name, sn_type *out, sn_error *err);

/* `*out` lives in `arena` and borrows from `json`. */
SN_MUST_USE sn_status sn_schema_parse(sn_arena *arena, const json_t *json, const sn_schema **out,
                                      sn_error *err);

/* At any depth. NULL if absent. */
const sn_field *sn_schema_field(const sn_schema *schema, int32_t id);

/*
 * By dotted name. As in Java, "element" and "value" may be left out before a struct's field. NULL
 * if absent. Takes time linear in the schema.
 */
const sn_field *sn_schema_find(const sn_schema *schema, const char *path);

/* The field as the first of `schemas` that has it defines it. NULL if none does. */
const sn_field *sn_schemas_field(const sn_schema *const *schemas, size_t count, int32_t id);

/* The definition of a reserved id above, `row` aside. NULL for any other id. */
const sn_field *sn_reserved_field(int32_t id);

#endif
