/* iceberg/name_mapping.h: field ids for the columns of files that were written without them. */
#ifndef SN_ICEBERG_NAME_MAPPING_H
#define SN_ICEBERG_NAME_MAPPING_H

#include "base/arena.h"

#define SN_PROPERTY_NAME_MAPPING "schema.name-mapping.default"

/* A node of the mapping. The root has only `fields`. */
typedef struct sn_name_mapping {
    bool has_id;
    int32_t id;
    const char *const *names;
    size_t name_count;
    const struct sn_name_mapping *fields; /* Lists have "element"; maps, "key" and "value". */
    size_t field_count;
} sn_name_mapping;

/* `text` is the property's value. `*out` lives in `arena`, and is NULL if `text` is. */
SN_MUST_USE sn_status sn_name_mapping_parse(sn_arena *arena, const char *text,
                                            const sn_name_mapping **out, sn_error *err);

/* The child of `parent` that goes by `name`. NULL if there is none, or if `parent` is NULL. */
const sn_name_mapping *sn_name_mapping_find(const sn_name_mapping *parent, sn_slice name);

#endif
