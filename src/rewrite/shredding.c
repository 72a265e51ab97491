#include "rewrite/shredding.h"

#define MAX_DECIMAL_SCALE 38

sn_variant_parts sn_variant_parts_of(const sn_pq_node *group)
{
    sn_variant_parts parts = {0};
    for (const sn_pq_node *node = sn_pq_first_child(group); node; node = node->next_sibling) {
        if (strcmp(node->name, "metadata") == 0)
            parts.metadata = node;
        else if (strcmp(node->name, "value") == 0)
            parts.value = node;
        else if (strcmp(node->name, "typed_value") == 0)
            parts.typed_value = node;
    }
    return parts;
}

static sn_variant_type unannotated_type(sn_pq_type type)
{
    static const sn_variant_type types[SN_PQ_GROUP + 1] = {
        [SN_PQ_BOOLEAN] = SN_VARIANT_TRUE,  [SN_PQ_INT32] = SN_VARIANT_INT32,
        [SN_PQ_INT64] = SN_VARIANT_INT64,   [SN_PQ_FLOAT] = SN_VARIANT_FLOAT,
        [SN_PQ_DOUBLE] = SN_VARIANT_DOUBLE, [SN_PQ_BYTE_ARRAY] = SN_VARIANT_BINARY};
    return types[type];
}

static sn_variant_type int32_type(const sn_pq_logical *logical)
{
    if (logical->kind == SN_PQ_DATE)
        return SN_VARIANT_DATE;
    if (logical->kind == SN_PQ_DECIMAL)
        return SN_VARIANT_DECIMAL4;
    if (logical->kind != SN_PQ_INTEGER || !logical->is_signed)
        return SN_VARIANT_NULL;
    if (logical->bit_width == 8)
        return SN_VARIANT_INT8;
    return logical->bit_width == 16 ? SN_VARIANT_INT16 : SN_VARIANT_INT32;
}

static sn_variant_type int64_type(const sn_pq_logical *logical)
{
    if (logical->kind == SN_PQ_DECIMAL)
        return SN_VARIANT_DECIMAL8;
    if (logical->kind == SN_PQ_INTEGER && logical->is_signed)
        return SN_VARIANT_INT64;
    if (logical->kind == SN_PQ_TIME && logical->unit == SN_PQ_MICROS && !logical->is_utc)
        return SN_VARIANT_TIME;
    if (logical->kind != SN_PQ_TIMESTAMP || logical->unit == SN_PQ_MILLIS)
        return SN_VARIANT_NULL;
    if (logical->unit == SN_PQ_NANOS)
        return logical->is_utc ? SN_VARIANT_TIMESTAMPTZ_NS : SN_VARIANT_TIMESTAMP_NS;
    return logical->is_utc ? SN_VARIANT_TIMESTAMPTZ : SN_VARIANT_TIMESTAMP;
}

sn_variant_type sn_shredded_type(const sn_pq_node *node)
{
    const sn_pq_logical *logical = &node->logical;
    if (logical->kind == SN_PQ_NO_LOGICAL)
        return unannotated_type(node->type);
    if (logical->scale < 0 || logical->scale > MAX_DECIMAL_SCALE)
        return SN_VARIANT_NULL;
    if (node->type == SN_PQ_INT32)
        return int32_type(logical);
    if (node->type == SN_PQ_INT64)
        return int64_type(logical);
    if (node->type == SN_PQ_BYTE_ARRAY && logical->kind == SN_PQ_STRING)
        return SN_VARIANT_STRING;
    if (node->type == SN_PQ_FIXED && logical->kind == SN_PQ_UUID && node->type_length == 16)
        return SN_VARIANT_UUID;
    bool is_bytes = node->type == SN_PQ_BYTE_ARRAY || node->type == SN_PQ_FIXED;
    return is_bytes && logical->kind == SN_PQ_DECIMAL ? SN_VARIANT_DECIMAL16 : SN_VARIANT_NULL;
}

static bool is_binary(const sn_pq_node *node)
{
    return node->type == SN_PQ_BYTE_ARRAY && node->repetition != SN_PQ_REPEATED;
}

static const sn_pq_node *find_misfit(const sn_pq_node *group, bool is_top);

static const sn_pq_node *find_typed_misfit(const sn_pq_node *typed)
{
    if (typed->repetition == SN_PQ_REPEATED)
        return typed;
    if (typed->type != SN_PQ_GROUP)
        return sn_shredded_type(typed) == SN_VARIANT_NULL ? typed : NULL;
    if (typed->logical.kind == SN_PQ_LIST) {
        bool has_three_levels = typed->child_count == 1 && typed[1].repetition == SN_PQ_REPEATED &&
                                typed[1].child_count == 1;
        return has_three_levels ? find_misfit(typed + 2, false) : typed;
    }
    if (typed->logical.kind != SN_PQ_NO_LOGICAL || typed->child_count == 0)
        return typed;
    const sn_pq_node *misfit = NULL;
    for (const sn_pq_node *field = typed + 1; field && !misfit; field = field->next_sibling)
        misfit = find_misfit(field, false);
    return misfit;
}

/* The first node that the format does not allow, or NULL. */
static const sn_pq_node *find_misfit(const sn_pq_node *group, bool is_top)
{
    sn_variant_parts parts = sn_variant_parts_of(group);
    size_t values = (size_t)(parts.value != NULL) + (parts.typed_value != NULL);
    if (values == 0 || group->child_count != values + is_top ||
        (is_top ? !parts.metadata : group->repetition == SN_PQ_REPEATED))
        return group;
    if (is_top && !is_binary(parts.metadata))
        return parts.metadata;
    if (parts.value && !is_binary(parts.value))
        return parts.value;
    return parts.typed_value ? find_typed_misfit(parts.typed_value) : NULL;
}

sn_status sn_variant_check(const sn_pq_node *group, sn_error *err)
{
    const sn_pq_node *misfit = find_misfit(group, true);
    if (misfit)
        return sn_fail(err, SN_UNSUPPORTED, "\"%s\" is not laid out as a variant must be",
                       sn_pq_node_path(misfit).text);
    if (group->logical.version > 1)
        return sn_fail(err, SN_UNSUPPORTED, "variant version %d is not supported",
                       group->logical.version);
    return SN_OK;
}

bool sn_same_shredding(const sn_pq_node *a, const sn_pq_node *b)
{
    if (a->child_count != b->child_count)
        return false;
    for (a = sn_pq_first_child(a), b = sn_pq_first_child(b); a;
         a = a->next_sibling, b = b->next_sibling)
        if (strcmp(a->name, b->name) != 0 || a->type != b->type ||
            a->type_length != b->type_length || a->repetition != b->repetition ||
            !sn_pq_logical_equal(&a->logical, &b->logical) || !sn_same_shredding(a, b))
            return false;
    return true;
}
