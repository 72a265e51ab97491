/* rewrite/layout_builder.h: collects a layout's nodes, depth first. Internal. */
#ifndef SN_REWRITE_LAYOUT_BUILDER_H
#define SN_REWRITE_LAYOUT_BUILDER_H

#include "rewrite/layout.h"

/* Initialise as `{.arena = arena}`. */
typedef struct sn_layout_builder {
    sn_arena *arena;
    SN_VEC(sn_pq_node) nodes;
    SN_VEC(const sn_field *) fields;
} sn_layout_builder;

void sn_layout_builder_add(sn_layout_builder *builder, sn_pq_node node, const sn_field *field);

/* Sets all of `*out` but `table`. */
SN_MUST_USE sn_status sn_layout_builder_finish(sn_layout_builder *builder, sn_layout *out,
                                               sn_error *err);
void sn_layout_builder_clear(sn_layout_builder *builder);

#endif
