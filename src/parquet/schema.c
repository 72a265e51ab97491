#include "parquet/schema.h"

#include "base/text.h"

#include <stdio.h>

const char *sn_pq_type_name(sn_pq_type type)
{
    static const char *const names[] = {"BOOLEAN", "INT32",  "INT64",      "INT96",
                                        "FLOAT",   "DOUBLE", "BYTE_ARRAY", "FIXED_LEN_BYTE_ARRAY",
                                        "group"};
    return names[type];
}

static size_t write_path(const sn_pq_node *node, sn_pq_path *path)
{
    if (!node->parent)
        return 0;
    size_t at = write_path(node->parent, path);
    int added = snprintf(path->text + at, sizeof path->text - at, "%s%s",
                         node->parent->parent ? "." : "", node->name);
    return SN_MIN(at + (size_t)SN_MAX(added, 0), sizeof path->text - 1);
}

sn_pq_path sn_pq_node_path(const sn_pq_node *node)
{
    sn_pq_path path = {""};
    write_path(node, &path);
    return path;
}

bool sn_pq_logical_equal(const sn_pq_logical *a, const sn_pq_logical *b)
{
    return a->kind == b->kind && a->precision == b->precision && a->scale == b->scale &&
           a->unit == b->unit && a->is_utc == b->is_utc && a->is_signed == b->is_signed &&
           a->bit_width == b->bit_width && a->version == b->version &&
           a->algorithm == b->algorithm && sn_str_equal(a->crs, b->crs);
}

static bool node_equal(const sn_pq_node *a, const sn_pq_node *b)
{
    return a->type == b->type && a->type_length == b->type_length &&
           a->repetition == b->repetition && a->child_count == b->child_count &&
           a->has_field_id == b->has_field_id && (!a->has_field_id || a->field_id == b->field_id) &&
           sn_pq_logical_equal(&a->logical, &b->logical) && strcmp(a->name, b->name) == 0;
}

bool sn_pq_schema_equal(const sn_pq_schema *a, const sn_pq_schema *b)
{
    if (a->node_count != b->node_count)
        return false;
    for (size_t i = 1; i < a->node_count; i++) {
        if (!node_equal(&a->nodes[i], &b->nodes[i]))
            return false;
    }
    return true;
}

static sn_pq_order order_of(const sn_pq_node *node)
{
    bool is_bytes = node->type == SN_PQ_BYTE_ARRAY || node->type == SN_PQ_FIXED;
    bool is_integer = node->type == SN_PQ_INT32 || node->type == SN_PQ_INT64;
    if (node->type == SN_PQ_INT96)
        return SN_PQ_UNORDERED;
    switch (node->logical.kind) {
    case SN_PQ_DECIMAL:
        return SN_PQ_SIGNED;
    case SN_PQ_INTEGER:
        if (!is_integer)
            return SN_PQ_UNORDERED;
        return node->logical.is_signed ? SN_PQ_SIGNED : SN_PQ_UNSIGNED;
    case SN_PQ_NO_LOGICAL:
    case SN_PQ_STRING:
    case SN_PQ_ENUM:
    case SN_PQ_JSON:
    case SN_PQ_BSON:
    case SN_PQ_UUID:
    case SN_PQ_DATE:
    case SN_PQ_TIME:
    case SN_PQ_TIMESTAMP:
        return is_bytes ? SN_PQ_UNSIGNED : SN_PQ_SIGNED;
    default:
        return SN_PQ_UNORDERED;
    }
}

typedef struct linker {
    sn_pq_node *nodes;
    size_t node_count;
    size_t next_node;
    sn_pq_leaf *leaves;
    size_t leaf_count;
} linker;

static sn_status add_leaf(linker *self, const sn_pq_node *node, sn_error *err)
{
    static const size_t sizes[] = {1, 4, 8, 12, 4, 8, sizeof(sn_slice)};
    if (node->child_count > 0 || (node->type == SN_PQ_FIXED && node->type_length <= 0))
        return sn_fail(err, SN_CORRUPT, "column %s has an impossible type",
                       sn_pq_node_path(node).text);
    self->leaves[self->leaf_count++] = (sn_pq_leaf){
        .node = node,
        .type = node->type,
        .order = order_of(node),
        .value_bytes = node->type == SN_PQ_FIXED ? (size_t)node->type_length : sizes[node->type],
        .max_def = node->def_level,
        .max_rep = node->rep_level,
    };
    return SN_OK;
}

/* Links the next node and everything below it. */
static sn_status link_node(linker *self, const sn_pq_node *parent, size_t depth, sn_error *err)
{
    if (self->next_node == self->node_count)
        return sn_fail(err, SN_CORRUPT, "the schema ends inside a group");
    if (depth > SN_PQ_MAX_DEPTH)
        return sn_fail(err, SN_CORRUPT, "the schema is nested more than %d deep", SN_PQ_MAX_DEPTH);

    sn_pq_node *node = &self->nodes[self->next_node++];
    node->parent = parent;
    node->next_sibling = NULL;
    node->first_leaf = self->leaf_count;
    node->def_level = node->rep_level = 0;
    if (parent) {
        node->def_level = (uint8_t)(parent->def_level + (node->repetition != SN_PQ_REQUIRED));
        node->rep_level = (uint8_t)(parent->rep_level + (node->repetition == SN_PQ_REPEATED));
    } else {
        node->type = SN_PQ_GROUP;
    }
    if (node->type != SN_PQ_GROUP)
        SN_TRY(add_leaf(self, node, err));

    for (size_t i = 0; i < node->child_count; i++) {
        size_t child = self->next_node;
        SN_TRY(link_node(self, node, depth + 1, err));
        if (i + 1 < node->child_count)
            self->nodes[child].next_sibling = &self->nodes[self->next_node];
    }
    node->leaf_count = self->leaf_count - node->first_leaf;
    return SN_OK;
}

sn_status sn_pq_schema_build(sn_pq_node *nodes, size_t node_count, sn_arena *arena,
                             sn_pq_schema *out, sn_error *err)
{
    linker self = {.nodes = nodes,
                   .node_count = node_count,
                   .leaves = SN_ARENA_NEW(arena, sn_pq_leaf, node_count)};
    SN_TRY(link_node(&self, NULL, 0, err));
    if (self.next_node != node_count)
        return sn_fail(err, SN_CORRUPT, "the schema has fields outside its root");
    *out = (sn_pq_schema){nodes, node_count, self.leaves, self.leaf_count};
    return SN_OK;
}
