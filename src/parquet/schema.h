/* parquet/schema.h: the schema tree of a Parquet file, and its leaves (the physical columns). */
#ifndef SN_PARQUET_SCHEMA_H
#define SN_PARQUET_SCHEMA_H

#include "base/arena.h"

/* Levels therefore fit a byte. */
#define SN_PQ_MAX_DEPTH 200

/* The enums of this folder have the numbers of parquet.thrift, unless they say otherwise. */
typedef enum sn_pq_type {
    SN_PQ_BOOLEAN = 0,
    SN_PQ_INT32 = 1,
    SN_PQ_INT64 = 2,
    SN_PQ_INT96 = 3,
    SN_PQ_FLOAT = 4,
    SN_PQ_DOUBLE = 5,
    SN_PQ_BYTE_ARRAY = 6,
    SN_PQ_FIXED = 7, /* FIXED_LEN_BYTE_ARRAY */
    SN_PQ_GROUP = 8, /* Ours: not a leaf. */
} sn_pq_type;

typedef enum sn_pq_repetition {
    SN_PQ_REQUIRED = 0,
    SN_PQ_OPTIONAL = 1,
    SN_PQ_REPEATED = 2,
} sn_pq_repetition;

typedef enum sn_pq_logical_kind {
    SN_PQ_NO_LOGICAL = 0,
    SN_PQ_STRING = 1,
    SN_PQ_MAP = 2,
    SN_PQ_LIST = 3,
    SN_PQ_ENUM = 4,
    SN_PQ_DECIMAL = 5,
    SN_PQ_DATE = 6,
    SN_PQ_TIME = 7,
    SN_PQ_TIMESTAMP = 8,
    SN_PQ_INTERVAL = 9,
    SN_PQ_INTEGER = 10,
    SN_PQ_UNKNOWN = 11, /* Always null. */
    SN_PQ_JSON = 12,
    SN_PQ_BSON = 13,
    SN_PQ_UUID = 14,
    SN_PQ_FLOAT16 = 15,
    SN_PQ_VARIANT = 16,
    SN_PQ_GEOMETRY = 17,
    SN_PQ_GEOGRAPHY = 18,
    SN_PQ_MAP_KEY_VALUE = 100, /* Ours: exists only as a converted type. */
    SN_PQ_UNRECOGNISED = 101,  /* Ours: newer than this program. It cannot be written. */
} sn_pq_logical_kind;

typedef enum sn_pq_unit {
    SN_PQ_MILLIS = 1,
    SN_PQ_MICROS = 2,
    SN_PQ_NANOS = 3,
} sn_pq_unit;

/*
 * A logical type. Converted types are read into this form and written from it. Members that the
 * kind does not use are zero.
 */
typedef struct sn_pq_logical {
    sn_pq_logical_kind kind;
    int32_t precision; /* DECIMAL */
    int32_t scale;     /* DECIMAL */
    sn_pq_unit unit;   /* TIME, TIMESTAMP */
    bool is_utc;       /* TIME, TIMESTAMP */
    bool is_signed;    /* INTEGER */
    uint8_t bit_width; /* INTEGER */
    uint8_t version;   /* VARIANT; 0 if not stated */
    int32_t algorithm; /* GEOGRAPHY: spherical (0), vincenty, thomas, andoyer, karney (4) */
    const char *crs;   /* GEOMETRY, GEOGRAPHY; NULL for the default */
} sn_pq_logical;

bool sn_pq_logical_equal(const sn_pq_logical *a, const sn_pq_logical *b);

typedef struct sn_pq_node {
    const char *name;
    sn_pq_type type;
    int32_t type_length; /* SN_PQ_FIXED only. */
    sn_pq_repetition repetition;
    sn_pq_logical logical;
    bool has_field_id;
    int32_t field_id;
    size_t child_count;

    /* Set by sn_pq_schema_build. The first child, if any, is `this + 1`. */
    const struct sn_pq_node *parent;       /* NULL for the root. */
    const struct sn_pq_node *next_sibling; /* NULL for the last child. */
    size_t first_leaf;                     /* The leaves at or below this node. */
    size_t leaf_count;
    uint8_t def_level; /* The levels at which this node is present, and repeats. */
    uint8_t rep_level;
} sn_pq_node;

/* NULL if there is none. */
static inline const sn_pq_node *sn_pq_first_child(const sn_pq_node *node)
{
    return node->child_count ? node + 1 : NULL;
}

/* How a leaf's values compare. */
typedef enum sn_pq_order {
    SN_PQ_UNORDERED, /* No bounds are read or written: INT96, intervals, geometry and the like. */
    SN_PQ_SIGNED,    /* Numbers; for bytes, big-endian two's complement. */
    SN_PQ_UNSIGNED,
} sn_pq_order;

typedef struct sn_pq_leaf {
    const sn_pq_node *node;
    sn_pq_type type;
    sn_pq_order order;
    size_t value_bytes; /* Of one decoded value: see parquet/batch.h. */
    uint8_t max_def;
    uint8_t max_rep;
} sn_pq_leaf;

static inline bool sn_pq_is_float(const sn_pq_leaf *leaf)
{
    return leaf->type == SN_PQ_FLOAT || leaf->type == SN_PQ_DOUBLE;
}

/* Immutable once built. */
typedef struct sn_pq_schema {
    const sn_pq_node *nodes; /* Depth first; `nodes[0]` is the root. */
    size_t node_count;
    const sn_pq_leaf *leaves;
    size_t leaf_count;
} sn_pq_schema;

/*
 * Links `nodes`, which are in depth-first order, in place. They and their strings must outlive the
 * schema, whose leaves go in `arena`. SN_CORRUPT if they are no tree, or one that is too deep.
 */
SN_MUST_USE sn_status sn_pq_schema_build(sn_pq_node *nodes, size_t node_count, sn_arena *arena,
                                         sn_pq_schema *out, sn_error *err);

/* Whether two schemas agree in everything but the root's name. */
bool sn_pq_schema_equal(const sn_pq_schema *a, const sn_pq_schema *b);

/* For messages: `a.b.c`, cut short if need be. Returned by value, to be an argument to printf. */
typedef struct sn_pq_path {
    char text[200];
} sn_pq_path;

sn_pq_path sn_pq_node_path(const sn_pq_node *node);
const char *sn_pq_type_name(sn_pq_type type);

#endif
