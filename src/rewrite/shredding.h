/* rewrite/shredding.h: how a Parquet schema lays out a variant (VariantShredding.md). */
#ifndef SN_REWRITE_SHREDDING_H
#define SN_REWRITE_SHREDDING_H

#include "codec/variant.h"
#include "parquet/schema.h"

/* The children of a variant, or of a shredded field or element. Any may be NULL. */
typedef struct sn_variant_parts {
    const sn_pq_node *metadata;
    const sn_pq_node *value;
    const sn_pq_node *typed_value;
} sn_variant_parts;

sn_variant_parts sn_variant_parts_of(const sn_pq_node *group);

/* SN_UNSUPPORTED unless `group` and all below it is a variant as the format defines it. */
SN_MUST_USE sn_status sn_variant_check(const sn_pq_node *group, sn_error *err);

/* What a primitive `typed_value` holds (SN_VARIANT_TRUE for booleans), or SN_VARIANT_NULL. */
sn_variant_type sn_shredded_type(const sn_pq_node *node);

/* Whether everything below two groups agrees, field ids aside. */
bool sn_same_shredding(const sn_pq_node *a, const sn_pq_node *b);

#endif
