#include "codec/thrift.h"

#define LONG_LIST 15 /* The length does not fit the header's four bits. */

uint64_t sn_thrift_long_varint(sn_thrift_reader *reader)
{
    uint64_t value;
    sn_error unused;
    return sn_cursor_varint(&reader->in, &value, &unused) == SN_OK ? value : sn_thrift_fail(reader);
}

static size_t within_input(sn_thrift_reader *reader, uint64_t size)
{
    return size <= sn_cursor_remaining(&reader->in) ? size : sn_thrift_fail(reader);
}

static sn_slice take(sn_thrift_reader *reader, uint64_t size_bytes)
{
    if (within_input(reader, size_bytes) == 0)
        return sn_slice_str("");
    reader->in.at += size_bytes;
    return sn_slice_of(reader->in.at - size_bytes, size_bytes);
}

sn_slice sn_thrift_binary(sn_thrift_reader *reader)
{
    return take(reader, sn_thrift_varint(reader));
}

static size_t list_header(sn_thrift_reader *reader, sn_thrift_type *element)
{
    uint8_t byte = sn_thrift_byte(reader);
    *element = (byte & 15) == SN_THRIFT_FALSE ? SN_THRIFT_BOOL : (sn_thrift_type)(byte & 15);
    return within_input(reader, byte >> 4 == LONG_LIST ? sn_thrift_varint(reader) : byte >> 4);
}

static bool is_varint(sn_thrift_type type)
{
    return type >= SN_THRIFT_I16 && type <= SN_THRIFT_I64;
}

size_t sn_thrift_list(sn_thrift_reader *reader, sn_thrift_type element)
{
    sn_thrift_type found;
    size_t count = list_header(reader, &found);
    /* Integers of every width are stored alike, and some writers mislabel them. */
    bool fits = count == 0 || found == element || (is_varint(found) && is_varint(element));
    return fits ? count : sn_thrift_fail(reader);
}

static void skip_value(sn_thrift_reader *reader, sn_thrift_type type, size_t depth)
{
    if (depth > SN_THRIFT_MAX_DEPTH) {
        sn_thrift_fail(reader);
        return;
    }
    switch (type) {
    case SN_THRIFT_BOOL:
    case SN_THRIFT_FALSE:
    case SN_THRIFT_I8:
        sn_thrift_byte(reader);
        break;
    case SN_THRIFT_I16:
    case SN_THRIFT_I32:
    case SN_THRIFT_I64:
        sn_thrift_varint(reader);
        break;
    case SN_THRIFT_DOUBLE:
        take(reader, 8);
        break;
    case SN_THRIFT_UUID:
        take(reader, 16);
        break;
    case SN_THRIFT_BINARY:
        sn_thrift_binary(reader);
        break;
    case SN_THRIFT_LIST:
    case SN_THRIFT_SET: {
        sn_thrift_type element;
        for (size_t left = list_header(reader, &element); left > 0 && !reader->failed; left--)
            skip_value(reader, element, depth + 1);
        break;
    }
    case SN_THRIFT_MAP: {
        size_t left = within_input(reader, sn_thrift_varint(reader));
        for (uint8_t types = left ? sn_thrift_byte(reader) : 0; left > 0 && !reader->failed;
             left--) {
            skip_value(reader, (sn_thrift_type)(types >> 4), depth + 1);
            skip_value(reader, (sn_thrift_type)(types & 15), depth + 1);
        }
        break;
    }
    case SN_THRIFT_STRUCT:
        SN_THRIFT_FIELDS (reader, field) {
            if (field.type != SN_THRIFT_BOOL)
                skip_value(reader, field.type, depth + 1);
        }
        break;
    default:
        sn_thrift_fail(reader);
    }
}

void sn_thrift_skip(sn_thrift_reader *reader, const sn_thrift_field *field)
{
    if (field->type != SN_THRIFT_BOOL)
        skip_value(reader, field->type, 0);
}

static void put_bytes(sn_thrift_writer *writer, const void *data, size_t size_bytes)
{
    if (writer->status == SN_OK)
        writer->status = sn_buffer_append(writer->out, data, size_bytes, writer->err);
}

static void put_byte(sn_thrift_writer *writer, unsigned byte)
{
    put_bytes(writer, &(uint8_t){(uint8_t)byte}, 1);
}

static void put_varint(sn_thrift_writer *writer, uint64_t value)
{
    if (writer->status == SN_OK)
        writer->status = sn_buffer_append_varint(writer->out, value, writer->err);
}

static void put_header(sn_thrift_writer *writer, int id, sn_thrift_type type)
{
    if (id == SN_THRIFT_BARE)
        return;
    int step = id - writer->last_id[writer->depth];
    writer->last_id[writer->depth] = id;
    if (step > 0 && step <= 15) {
        put_byte(writer, (unsigned)step << 4 | type);
    } else {
        put_byte(writer, type);
        put_varint(writer, sn_zigzag_encode(id));
    }
}

void sn_thrift_put_bool(sn_thrift_writer *writer, int id, bool value)
{
    sn_thrift_type type = value ? SN_THRIFT_BOOL : SN_THRIFT_FALSE;
    if (id == SN_THRIFT_BARE)
        put_byte(writer, type);
    else
        put_header(writer, id, type);
}

void sn_thrift_put_i8(sn_thrift_writer *writer, int id, int8_t value)
{
    put_header(writer, id, SN_THRIFT_I8);
    put_byte(writer, (uint8_t)value);
}

void sn_thrift_put_i32(sn_thrift_writer *writer, int id, int32_t value)
{
    put_header(writer, id, SN_THRIFT_I32);
    put_varint(writer, sn_zigzag_encode(value));
}

void sn_thrift_put_i64(sn_thrift_writer *writer, int id, int64_t value)
{
    put_header(writer, id, SN_THRIFT_I64);
    put_varint(writer, sn_zigzag_encode(value));
}

void sn_thrift_put_binary(sn_thrift_writer *writer, int id, sn_slice value)
{
    put_header(writer, id, SN_THRIFT_BINARY);
    put_varint(writer, value.size);
    put_bytes(writer, value.data, value.size);
}

void sn_thrift_put_list(sn_thrift_writer *writer, int id, sn_thrift_type element, size_t count)
{
    put_header(writer, id, SN_THRIFT_LIST);
    put_byte(writer, (unsigned)SN_MIN(count, LONG_LIST) << 4 | element);
    if (count >= LONG_LIST)
        put_varint(writer, count);
}

void sn_thrift_begin_struct(sn_thrift_writer *writer, int id)
{
    put_header(writer, id, SN_THRIFT_STRUCT);
    SN_ASSERT(writer->depth + 1 < SN_THRIFT_MAX_DEPTH);
    writer->last_id[++writer->depth] = 0;
}

void sn_thrift_end_struct(sn_thrift_writer *writer)
{
    put_byte(writer, 0);
    writer->depth--;
}

void sn_thrift_put_choice(sn_thrift_writer *writer, int id, int choice)
{
    sn_thrift_begin_struct(writer, id);
    sn_thrift_begin_struct(writer, choice);
    sn_thrift_end_struct(writer);
    sn_thrift_end_struct(writer);
}
