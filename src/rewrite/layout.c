#include "rewrite/layout.h"

#include "codec/avro_name.h"
#include "rewrite/layout_builder.h"

#include <strings.h>

#define DECIMAL_INT32_DIGITS 9
#define DECIMAL_INT64_DIGITS 18
#define VARIANT_VERSION 1

void sn_layout_builder_add(sn_layout_builder *builder, sn_pq_node node, const sn_field *field)
{
    SN_VEC_PUSH(&builder->nodes, node);
    SN_VEC_PUSH(&builder->fields, field);
}

sn_status sn_layout_builder_finish(sn_layout_builder *builder, sn_layout *out, sn_error *err)
{
    size_t count = builder->nodes.count;
    sn_pq_node *nodes = SN_ARENA_NEW(builder->arena, sn_pq_node, count);
    const sn_field **fields = SN_ARENA_NEW(builder->arena, const sn_field *, count);
    for (size_t i = 0; i < count; i++) {
        nodes[i] = builder->nodes.items[i];
        fields[i] = builder->fields.items[i];
    }
    out->node_fields = fields;
    return sn_pq_schema_build(nodes, count, builder->arena, &out->schema, err);
}

void sn_layout_builder_clear(sn_layout_builder *builder)
{
    SN_VEC_CLEAR(&builder->nodes);
    SN_VEC_CLEAR(&builder->fields);
}

static sn_status edge_algorithm(const char *name, int32_t *out, sn_error *err)
{
    static const char *const names[] = {"spherical", "vincenty", "thomas", "andoyer", "karney"};
    for (*out = 0; *out < (int32_t)SN_COUNT_OF(names); ++*out)
        if (!name || strcasecmp(name, names[*out]) == 0)
            return SN_OK;
    return sn_fail(err, SN_UNSUPPORTED, "Parquet has no edge algorithm \"%s\"", name);
}

static sn_pq_node decimal_node(const sn_type *type)
{
    sn_pq_node node = {
        .type = type->precision <= DECIMAL_INT32_DIGITS ? SN_PQ_INT32 : SN_PQ_INT64,
        .logical = {.kind = SN_PQ_DECIMAL, .precision = type->precision, .scale = type->scale}};
    if (type->precision > DECIMAL_INT64_DIGITS) {
        node.type = SN_PQ_FIXED;
        node.type_length = sn_decimal_size_bytes(type->precision);
    }
    return node;
}

/* The spec's table of Parquet types. Decimals depend on their precision. */
static const struct {
    sn_pq_type type;
    sn_pq_logical logical;
} STORED_AS[] = {
    [SN_TYPE_UNKNOWN] = {SN_PQ_INT32, {.kind = SN_PQ_UNKNOWN}},
    [SN_TYPE_BOOLEAN] = {.type = SN_PQ_BOOLEAN},
    [SN_TYPE_INT] = {.type = SN_PQ_INT32},
    [SN_TYPE_LONG] = {.type = SN_PQ_INT64},
    [SN_TYPE_FLOAT] = {.type = SN_PQ_FLOAT},
    [SN_TYPE_DOUBLE] = {.type = SN_PQ_DOUBLE},
    [SN_TYPE_DATE] = {SN_PQ_INT32, {.kind = SN_PQ_DATE}},
    [SN_TYPE_TIME] = {SN_PQ_INT64, {.kind = SN_PQ_TIME, .unit = SN_PQ_MICROS}},
    [SN_TYPE_TIMESTAMP] = {SN_PQ_INT64, {.kind = SN_PQ_TIMESTAMP, .unit = SN_PQ_MICROS}},
    [SN_TYPE_TIMESTAMPTZ] = {SN_PQ_INT64,
                             {.kind = SN_PQ_TIMESTAMP, .unit = SN_PQ_MICROS, .is_utc = true}},
    [SN_TYPE_TIMESTAMP_NS] = {SN_PQ_INT64, {.kind = SN_PQ_TIMESTAMP, .unit = SN_PQ_NANOS}},
    [SN_TYPE_TIMESTAMPTZ_NS] = {SN_PQ_INT64,
                                {.kind = SN_PQ_TIMESTAMP, .unit = SN_PQ_NANOS, .is_utc = true}},
    [SN_TYPE_STRING] = {SN_PQ_BYTE_ARRAY, {.kind = SN_PQ_STRING}},
    [SN_TYPE_UUID] = {SN_PQ_FIXED, {.kind = SN_PQ_UUID}},
    [SN_TYPE_FIXED] = {.type = SN_PQ_FIXED},
    [SN_TYPE_BINARY] = {.type = SN_PQ_BYTE_ARRAY},
    [SN_TYPE_GEOMETRY] = {SN_PQ_BYTE_ARRAY, {.kind = SN_PQ_GEOMETRY}},
    [SN_TYPE_GEOGRAPHY] = {SN_PQ_BYTE_ARRAY, {.kind = SN_PQ_GEOGRAPHY}},
    [SN_TYPE_VARIANT] = {SN_PQ_GROUP, {.kind = SN_PQ_VARIANT, .version = VARIANT_VERSION}},
    [SN_TYPE_STRUCT] = {.type = SN_PQ_GROUP},
    [SN_TYPE_LIST] = {SN_PQ_GROUP, {.kind = SN_PQ_LIST}},
    [SN_TYPE_MAP] = {SN_PQ_GROUP, {.kind = SN_PQ_MAP}},
};

/* The field's own node, without children. */
static sn_status field_node(sn_arena *arena, const sn_field *field, sn_pq_node *out, sn_error *err)
{
    const sn_type *type = &field->type;
    if (type->kind == SN_TYPE_DECIMAL) {
        *out = decimal_node(type);
    } else {
        *out = (sn_pq_node){.type = STORED_AS[type->kind].type,
                            .logical = STORED_AS[type->kind].logical};
        out->type_length = out->type == SN_PQ_FIXED ? type->length : 0;
        out->logical.crs = type->crs;
    }
    out->name = sn_avro_name(arena, field->name);
    out->repetition =
        field->required && type->kind != SN_TYPE_UNKNOWN ? SN_PQ_REQUIRED : SN_PQ_OPTIONAL;
    out->has_field_id = true;
    out->field_id = field->id;
    if (type->kind == SN_TYPE_GEOGRAPHY)
        return edge_algorithm(type->algorithm, &out->logical.algorithm, err);
    return SN_OK;
}

static void add_part(sn_layout_builder *builder, const char *name)
{
    sn_layout_builder_add(builder, (sn_pq_node){.name = name, .type = SN_PQ_BYTE_ARRAY}, NULL);
}

static sn_status add_field(sn_layout_builder *builder, const sn_field *field, size_t parent,
                           sn_error *err);

static sn_status add_struct_fields(sn_layout_builder *builder, const sn_field *fields, size_t count,
                                   size_t parent, sn_error *err)
{
    if (count == 0)
        return sn_fail(err, SN_UNSUPPORTED, "Parquet cannot store the struct \"%s\": it is empty",
                       builder->nodes.items[parent].name);
    for (size_t i = 0; i < count; i++)
        if (fields[i].type.kind != SN_TYPE_UNKNOWN)
            SN_TRY(add_field(builder, &fields[i], parent, err));
    if (builder->nodes.items[parent].child_count == 0)
        return add_field(builder, &fields[0], parent, err);
    return SN_OK;
}

static sn_status add_field(sn_layout_builder *builder, const sn_field *field, size_t parent,
                           sn_error *err)
{
    const sn_type *type = &field->type;
    size_t at = builder->nodes.count;
    sn_pq_node node;
    SN_TRY(field_node(builder->arena, field, &node, err));
    sn_layout_builder_add(builder, node, field);
    builder->nodes.items[parent].child_count++;

    if (type->kind == SN_TYPE_STRUCT)
        return add_struct_fields(builder, type->fields, type->field_count, at, err);
    if (type->kind == SN_TYPE_VARIANT) {
        builder->nodes.items[at].child_count = 2;
        add_part(builder, "metadata");
        add_part(builder, "value");
    } else if (!sn_type_is_primitive(type)) {
        builder->nodes.items[at].child_count = 1;
        sn_pq_node entries = {.name = type->kind == SN_TYPE_LIST ? "list" : "key_value",
                              .type = SN_PQ_GROUP,
                              .repetition = SN_PQ_REPEATED};
        sn_layout_builder_add(builder, entries, NULL);
        for (size_t i = 0; i < type->field_count; i++)
            SN_TRY(add_field(builder, &type->fields[i], at + 1, err));
    }
    return SN_OK;
}

static void add_root(sn_layout_builder *builder, size_t child_count)
{
    sn_pq_node root = {.name = "table", .type = SN_PQ_GROUP, .child_count = child_count};
    sn_layout_builder_add(builder, root, NULL);
}

sn_status sn_layout_of_table(sn_arena *arena, const sn_schema *table, bool lineage, sn_layout *out,
                             sn_error *err)
{
    static const int32_t lineage_ids[] = {SN_FIELD_ID_ROW_ID,
                                          SN_FIELD_ID_LAST_UPDATED_SEQUENCE_NUMBER};
    sn_status status;
    sn_layout_builder builder = {.arena = arena};
    *out = (sn_layout){.table = table};
    add_root(&builder, 0);
    SN_CHECK(add_struct_fields(&builder, table->fields, table->field_count, 0, err));
    for (size_t i = 0; lineage && i < SN_COUNT_OF(lineage_ids); i++)
        SN_CHECK(add_field(&builder, sn_reserved_field(lineage_ids[i]), 0, err));
    status = sn_layout_builder_finish(&builder, out, err);
done:
    sn_layout_builder_clear(&builder);
    return status;
}

/* Adds the field under its own copy of each struct around it. */
static sn_status add_path(sn_layout_builder *builder, const sn_field *field, sn_error *err)
{
    if (field->parent)
        SN_TRY(add_path(builder, field->parent, err));
    sn_pq_node node;
    SN_TRY(field_node(builder->arena, field, &node, err));
    node.repetition = SN_PQ_OPTIONAL;
    node.child_count = node.type == SN_PQ_GROUP;
    sn_layout_builder_add(builder, node, field);
    return SN_OK;
}

sn_status sn_layout_of_fields(sn_arena *arena, const sn_field *const *fields, size_t count,
                              sn_layout *out, sn_error *err)
{
    *out = (sn_layout){0};
    for (size_t i = 0; i < count; i++)
        if (fields[i]->repeated || !sn_type_is_primitive(&fields[i]->type))
            return sn_fail(err, SN_UNSUPPORTED,
                           "column \"%s\" is not a primitive outside lists and maps",
                           fields[i]->path);

    sn_status status;
    sn_layout_builder builder = {.arena = arena};
    add_root(&builder, count);
    for (size_t i = 0; i < count; i++)
        SN_CHECK(add_path(&builder, fields[i], err));
    status = sn_layout_builder_finish(&builder, out, err);
done:
    sn_layout_builder_clear(&builder);
    return status;
}

const sn_field *sn_layout_leaf_field(const sn_layout *layout, size_t leaf)
{
    const sn_pq_node *node = layout->schema.leaves[leaf].node;
    while (!sn_layout_node_field(layout, node))
        node = node->parent;
    return sn_layout_node_field(layout, node);
}
