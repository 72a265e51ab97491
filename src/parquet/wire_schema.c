/* SchemaElement, LogicalType and ConvertedType. */
#include "parquet/wire.h"

#define CONVERTED_DECIMAL 5
#define NO_CONVERTED_TYPE (-1)
#define MIN_ELEMENT_BYTES 3

/* Indexed by ConvertedType. */
static const sn_pq_logical converted_types[] = {
    {.kind = SN_PQ_STRING},
    {.kind = SN_PQ_MAP},
    {.kind = SN_PQ_MAP_KEY_VALUE},
    {.kind = SN_PQ_LIST},
    {.kind = SN_PQ_ENUM},
    {.kind = SN_PQ_DECIMAL},
    {.kind = SN_PQ_DATE},
    {.kind = SN_PQ_TIME, .unit = SN_PQ_MILLIS, .is_utc = true},
    {.kind = SN_PQ_TIME, .unit = SN_PQ_MICROS, .is_utc = true},
    {.kind = SN_PQ_TIMESTAMP, .unit = SN_PQ_MILLIS, .is_utc = true},
    {.kind = SN_PQ_TIMESTAMP, .unit = SN_PQ_MICROS, .is_utc = true},
    {.kind = SN_PQ_INTEGER, .bit_width = 8},
    {.kind = SN_PQ_INTEGER, .bit_width = 16},
    {.kind = SN_PQ_INTEGER, .bit_width = 32},
    {.kind = SN_PQ_INTEGER, .bit_width = 64},
    {.kind = SN_PQ_INTEGER, .bit_width = 8, .is_signed = true},
    {.kind = SN_PQ_INTEGER, .bit_width = 16, .is_signed = true},
    {.kind = SN_PQ_INTEGER, .bit_width = 32, .is_signed = true},
    {.kind = SN_PQ_INTEGER, .bit_width = 64, .is_signed = true},
    {.kind = SN_PQ_JSON},
    {.kind = SN_PQ_BSON},
    {.kind = SN_PQ_INTERVAL},
};

int sn_pq_read_choice(sn_thrift_reader *reader)
{
    int choice = 0;
    SN_THRIFT_FIELDS (reader, field) {
        choice = field.id;
        sn_thrift_skip(reader, &field);
    }
    return choice;
}

const char *sn_pq_read_text(sn_thrift_reader *reader, sn_arena *arena)
{
    return (const char *)sn_arena_copy(arena, sn_thrift_binary(reader)).data;
}

/* A parameter of any logical type: its kind, and the field within the kind's struct. */
#define PARAMETER(kind, id, type) ((kind) * (1 << 24) + SN_THRIFT_KEY(id, type))

static void read_parameter(sn_thrift_reader *reader, const sn_thrift_field *field, sn_arena *arena,
                           sn_pq_logical *out)
{
    switch ((int)out->kind * (1 << 24) + field->key) {
    case PARAMETER(SN_PQ_DECIMAL, 1, I32):
        out->scale = sn_thrift_i32(reader);
        break;
    case PARAMETER(SN_PQ_DECIMAL, 2, I32):
        out->precision = sn_thrift_i32(reader);
        break;
    case PARAMETER(SN_PQ_TIME, 1, BOOL):
    case PARAMETER(SN_PQ_TIMESTAMP, 1, BOOL):
        out->is_utc = field->flag;
        break;
    case PARAMETER(SN_PQ_TIME, 2, STRUCT):
    case PARAMETER(SN_PQ_TIMESTAMP, 2, STRUCT):
        out->unit = (sn_pq_unit)sn_pq_read_choice(reader);
        break;
    case PARAMETER(SN_PQ_INTEGER, 1, I8):
        out->bit_width = sn_thrift_byte(reader);
        break;
    case PARAMETER(SN_PQ_INTEGER, 2, BOOL):
        out->is_signed = field->flag;
        break;
    case PARAMETER(SN_PQ_VARIANT, 1, I8):
        out->version = sn_thrift_byte(reader);
        break;
    case PARAMETER(SN_PQ_GEOMETRY, 1, BINARY):
    case PARAMETER(SN_PQ_GEOGRAPHY, 1, BINARY):
        out->crs = sn_pq_read_text(reader, arena);
        break;
    case PARAMETER(SN_PQ_GEOGRAPHY, 2, I32):
        out->algorithm = sn_thrift_i32(reader);
        break;
    default:
        sn_thrift_skip(reader, field);
    }
}

static bool has_unit(const sn_pq_logical *logical)
{
    return logical->kind == SN_PQ_TIME || logical->kind == SN_PQ_TIMESTAMP;
}

static sn_pq_logical read_logical(sn_thrift_reader *reader, sn_arena *arena)
{
    sn_pq_logical logical = {0};
    SN_THRIFT_FIELDS (reader, member) {
        if (member.type != SN_THRIFT_STRUCT || member.id < SN_PQ_STRING ||
            member.id > SN_PQ_GEOGRAPHY) {
            logical = (sn_pq_logical){.kind = SN_PQ_UNRECOGNISED};
            sn_thrift_skip(reader, &member);
            continue;
        }
        logical = (sn_pq_logical){.kind = (sn_pq_logical_kind)member.id};
        SN_THRIFT_FIELDS (reader, field)
            read_parameter(reader, &field, arena, &logical);
    }
    if (has_unit(&logical) && (logical.unit < SN_PQ_MILLIS || logical.unit > SN_PQ_NANOS))
        return (sn_pq_logical){.kind = SN_PQ_UNRECOGNISED};
    return logical;
}

static sn_pq_logical from_converted(int32_t converted, int32_t precision, int32_t scale)
{
    if (converted == NO_CONVERTED_TYPE)
        return (sn_pq_logical){0};
    if (converted == CONVERTED_DECIMAL)
        return (sn_pq_logical){.kind = SN_PQ_DECIMAL, .precision = precision, .scale = scale};
    if ((uint32_t)converted < SN_COUNT_OF(converted_types))
        return converted_types[converted];
    return (sn_pq_logical){.kind = SN_PQ_UNRECOGNISED};
}

static void read_node(sn_thrift_reader *reader, sn_arena *arena, sn_pq_node *node)
{
    /* The plain integers of a SchemaElement, by field id. */
    enum {
        TYPE = 1,
        LENGTH,
        REPETITION,
        CHILDREN = 5,
        CONVERTED,
        SCALE,
        PRECISION,
        FIELD_ID
    };
    int32_t number[FIELD_ID + 1] = {[TYPE] = SN_PQ_GROUP, [CONVERTED] = NO_CONVERTED_TYPE};

    SN_THRIFT_FIELDS (reader, field) {
        if (field.type == SN_THRIFT_I32 && field.id >= TYPE && field.id <= FIELD_ID) {
            number[field.id] = sn_thrift_i32(reader);
            node->has_field_id |= field.id == FIELD_ID;
        } else if (field.key == SN_THRIFT_KEY(4, BINARY)) {
            node->name = sn_pq_read_text(reader, arena);
        } else if (field.key == SN_THRIFT_KEY(10, STRUCT)) {
            node->logical = read_logical(reader, arena);
        } else {
            sn_thrift_skip(reader, &field);
        }
    }
    if (!node->name || (uint32_t)number[TYPE] > SN_PQ_GROUP || number[CHILDREN] < 0) {
        sn_thrift_fail(reader);
        return;
    }
    node->child_count = (size_t)number[CHILDREN];
    node->type = node->child_count ? SN_PQ_GROUP : (sn_pq_type)number[TYPE];
    node->type_length = node->type == SN_PQ_FIXED ? number[LENGTH] : 0;
    node->repetition = (sn_pq_repetition)number[REPETITION];
    node->field_id = number[FIELD_ID];
    if (node->logical.kind == SN_PQ_NO_LOGICAL)
        node->logical = from_converted(number[CONVERTED], number[PRECISION], number[SCALE]);
}

sn_status sn_pq_read_schema(sn_thrift_reader *reader, sn_arena *arena, sn_pq_schema *out,
                            sn_error *err)
{
    size_t count = sn_thrift_list(reader, SN_THRIFT_STRUCT);
    if (count > sn_cursor_remaining(&reader->in) / MIN_ELEMENT_BYTES)
        count = sn_thrift_fail(reader);
    SN_TRY(sn_arena_check(arena, count, sizeof(sn_pq_node) + sizeof(sn_pq_leaf), err));
    sn_pq_node *nodes = SN_ARENA_NEW(arena, sn_pq_node, count);
    for (size_t i = 0; i < count && !reader->failed; i++) {
        read_node(reader, arena, &nodes[i]);
        if (i > 0 && (uint32_t)nodes[i].repetition > SN_PQ_REPEATED)
            sn_thrift_fail(reader);
    }
    if (reader->failed)
        return sn_fail(err, SN_CORRUPT, "the schema is damaged");
    return sn_pq_schema_build(nodes, count, arena, out, err);
}

static int32_t to_converted(sn_pq_logical logical)
{
    if (logical.kind == SN_PQ_DECIMAL)
        return CONVERTED_DECIMAL;
    /* LogicalTypes.md asks for the converted type on local times too. */
    logical.is_utc = has_unit(&logical);
    for (size_t i = 0; i < SN_COUNT_OF(converted_types); i++) {
        if (sn_pq_logical_equal(&logical, &converted_types[i]))
            return (int32_t)i;
    }
    return NO_CONVERTED_TYPE;
}

static void put_logical(sn_thrift_writer *writer, const sn_pq_logical *logical)
{
    sn_thrift_begin_struct(writer, 10);
    sn_thrift_begin_struct(writer, (int)logical->kind);
    if (logical->kind == SN_PQ_DECIMAL) {
        sn_thrift_put_i32(writer, 1, logical->scale);
        sn_thrift_put_i32(writer, 2, logical->precision);
    } else if (has_unit(logical)) {
        sn_thrift_put_bool(writer, 1, logical->is_utc);
        sn_thrift_put_choice(writer, 2, (int)logical->unit);
    } else if (logical->kind == SN_PQ_INTEGER) {
        sn_thrift_put_i8(writer, 1, (int8_t)logical->bit_width);
        sn_thrift_put_bool(writer, 2, logical->is_signed);
    } else if (logical->version) {
        sn_thrift_put_i8(writer, 1, (int8_t)logical->version);
    } else if (logical->crs) {
        sn_thrift_put_binary(writer, 1, sn_slice_str(logical->crs));
    }
    if (logical->kind == SN_PQ_GEOGRAPHY)
        sn_thrift_put_i32(writer, 2, logical->algorithm);
    sn_thrift_end_struct(writer);
    sn_thrift_end_struct(writer);
}

static void put_node(sn_thrift_writer *writer, const sn_pq_node *node)
{
    sn_pq_logical_kind kind = node->logical.kind;
    sn_thrift_begin_struct(writer, SN_THRIFT_BARE);
    if (node->type != SN_PQ_GROUP)
        sn_thrift_put_i32(writer, 1, (int32_t)node->type);
    if (node->type == SN_PQ_FIXED)
        sn_thrift_put_i32(writer, 2, node->type_length);
    if (node->parent)
        sn_thrift_put_i32(writer, 3, (int32_t)node->repetition);
    sn_thrift_put_binary(writer, 4, sn_slice_str(node->name));
    if (node->type == SN_PQ_GROUP)
        sn_thrift_put_i32(writer, 5, (int32_t)node->child_count);
    int32_t converted = to_converted(node->logical);
    if (converted != NO_CONVERTED_TYPE)
        sn_thrift_put_i32(writer, 6, converted);
    if (kind == SN_PQ_DECIMAL) {
        sn_thrift_put_i32(writer, 7, node->logical.scale);
        sn_thrift_put_i32(writer, 8, node->logical.precision);
    }
    if (node->has_field_id)
        sn_thrift_put_i32(writer, 9, node->field_id);
    if (kind != SN_PQ_NO_LOGICAL && kind != SN_PQ_INTERVAL && kind != SN_PQ_MAP_KEY_VALUE)
        put_logical(writer, &node->logical);
    sn_thrift_end_struct(writer);
}

void sn_pq_put_schema(sn_thrift_writer *writer, int id, const sn_pq_schema *schema)
{
    sn_thrift_put_list(writer, id, SN_THRIFT_STRUCT, schema->node_count);
    for (size_t i = 0; i < schema->node_count && writer->status == SN_OK; i++) {
        const sn_pq_node *node = &schema->nodes[i];
        if (node->logical.kind == SN_PQ_UNRECOGNISED)
            writer->status = sn_fail(writer->err, SN_UNSUPPORTED,
                                     "column %s has a logical type that this version does not know",
                                     sn_pq_node_path(node).text);
        put_node(writer, node);
    }
}
