#include "codec/thrift_binary.h"

#define VERSION_1 0x80010000u

enum {
    MESSAGE_CALL = 1,
    MESSAGE_REPLY = 2,
    MESSAGE_EXCEPTION = 3,
};

typedef struct scanner {
    sn_tbin_source *source;
    size_t at;
} scanner;

static uint64_t load_big_endian(const uint8_t *bytes, size_t size_bytes)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size_bytes; i++)
        value = value << 8 | bytes[i];
    return value;
}

static sn_status skip(scanner *in, uint64_t size_bytes, sn_error *err)
{
    if (size_bytes > SN_TBIN_MAX_MESSAGE_BYTES - in->at)
        return sn_fail(err, SN_CORRUPT, "the Thrift message is too large");
    in->at += size_bytes;
    while (in->source->bytes.size < in->at) {
        if (!in->source->more)
            return sn_fail(err, SN_CORRUPT, "the Thrift message is truncated");
        SN_TRY(in->source->more(in->source, err));
    }
    return SN_OK;
}

static sn_status read_unsigned(scanner *in, size_t size_bytes, uint64_t *out, sn_error *err)
{
    SN_TRY(skip(in, size_bytes, err));
    *out = load_big_endian(in->source->bytes.data + in->at - size_bytes, size_bytes);
    return SN_OK;
}

/* Every value takes at least a byte, so a false count runs into the end of the message. */
static sn_status scan_value(scanner *in, uint64_t type, int depth, sn_error *err)
{
    static const uint8_t fixed_bytes[] = {
        [SN_TBIN_BOOL] = 1, [SN_TBIN_I8] = 1,  [SN_TBIN_DOUBLE] = 8, [SN_TBIN_I16] = 2,
        [SN_TBIN_I32] = 4,  [SN_TBIN_I64] = 8, [SN_TBIN_UUID] = 16,
    };
    if (type < SN_COUNT_OF(fixed_bytes) && fixed_bytes[type])
        return skip(in, fixed_bytes[type], err);
    if (depth > SN_TBIN_MAX_DEPTH)
        return sn_fail(err, SN_CORRUPT, "the Thrift message is nested too deeply");
    uint64_t inner, count;
    switch (type) {
    case SN_TBIN_STRING:
        SN_TRY(read_unsigned(in, 4, &count, err));
        return skip(in, count, err);
    case SN_TBIN_STRUCT:
        for (;;) {
            SN_TRY(read_unsigned(in, 1, &inner, err));
            if (inner == SN_TBIN_NONE)
                return SN_OK;
            SN_TRY(skip(in, 2, err));
            SN_TRY(scan_value(in, inner, depth + 1, err));
        }
    case SN_TBIN_MAP:
    case SN_TBIN_SET:
    case SN_TBIN_LIST:
        SN_TRY(read_unsigned(in, type == SN_TBIN_MAP ? 2 : 1, &inner, err));
        SN_TRY(read_unsigned(in, 4, &count, err));
        for (uint64_t i = 0; i < count; i++) {
            if (type == SN_TBIN_MAP)
                SN_TRY(scan_value(in, inner >> 8, depth + 1, err));
            SN_TRY(scan_value(in, inner & 0xff, depth + 1, err));
        }
        return SN_OK;
    default:
        return sn_fail(err, SN_CORRUPT, "the Thrift message has a value of unknown type");
    }
}

sn_status sn_tbin_scan_reply(sn_tbin_source *source, sn_tbin_reply *out, sn_error *err)
{
    scanner in = {source, 0};
    uint64_t header, sequence;
    SN_TRY(read_unsigned(&in, 4, &header, err));
    if (header != (VERSION_1 | MESSAGE_REPLY) && header != (VERSION_1 | MESSAGE_EXCEPTION))
        return sn_fail(err, SN_CORRUPT, "the answer is not in Thrift's binary protocol");
    SN_TRY(scan_value(&in, SN_TBIN_STRING, 0, err));
    SN_TRY(read_unsigned(&in, 4, &sequence, err));
    size_t start = in.at;
    SN_TRY(scan_value(&in, SN_TBIN_STRUCT, 0, err));
    *out = (sn_tbin_reply){
        .is_exception = header == (VERSION_1 | MESSAGE_EXCEPTION),
        .sequence = (int32_t)sequence,
        .body = {SN_TBIN_STRUCT, sn_slice_of(source->bytes.data + start, in.at - start)},
    };
    return SN_OK;
}

static sn_slice after(sn_slice bytes, size_t size_bytes)
{
    return sn_slice_of(bytes.data + size_bytes, bytes.size - size_bytes);
}

sn_tbin_walk sn_tbin_walk_of(sn_tbin_value container)
{
    const uint8_t *bytes = container.bytes.data;
    switch (container.type) {
    case SN_TBIN_STRUCT:
        return (sn_tbin_walk){.rest = container.bytes, .in_struct = true};
    case SN_TBIN_MAP:
        return (sn_tbin_walk){.rest = after(container.bytes, 6), .types = {bytes[0], bytes[1]}};
    case SN_TBIN_SET:
    case SN_TBIN_LIST:
        return (sn_tbin_walk){.rest = after(container.bytes, 5), .types = {bytes[0], bytes[0]}};
    default:
        return (sn_tbin_walk){0};
    }
}

bool sn_tbin_next(sn_tbin_walk *walk)
{
    if (walk->rest.size == 0 || (walk->in_struct && walk->rest.data[0] == SN_TBIN_NONE))
        return false;
    sn_tbin_type type = walk->types[walk->count++ % 2];
    if (walk->in_struct) {
        type = walk->rest.data[0];
        walk->field_id = (int16_t)load_big_endian(walk->rest.data + 1, 2);
        walk->rest = after(walk->rest, 3);
    }
    sn_tbin_source source = {.bytes = walk->rest};
    scanner in = {&source, 0};
    sn_error err;
    sn_status scanned_before = scan_value(&in, type, 0, &err);
    SN_ASSERT(scanned_before == SN_OK);
    walk->value = (sn_tbin_value){type, sn_slice_of(walk->rest.data, in.at)};
    walk->rest = after(walk->rest, in.at);
    return true;
}

sn_tbin_value sn_tbin_field(sn_tbin_value record, int16_t id)
{
    for (sn_tbin_walk walk = sn_tbin_walk_of(record); walk.in_struct && sn_tbin_next(&walk);)
        if (walk.field_id == id)
            return walk.value;
    return (sn_tbin_value){0};
}

int64_t sn_tbin_integer(sn_tbin_value value)
{
    if (value.type == SN_TBIN_I32)
        return (int32_t)load_big_endian(value.bytes.data, 4);
    return value.type == SN_TBIN_I64 ? (int64_t)load_big_endian(value.bytes.data, 8) : 0;
}

sn_slice sn_tbin_string(sn_tbin_value value)
{
    return value.type == SN_TBIN_STRING ? after(value.bytes, 4) : sn_slice_str("");
}

static void put_big_endian(sn_text *out, uint64_t value, size_t size_bytes)
{
    while (size_bytes--)
        sn_text_putc(out, (char)(value >> (8 * size_bytes)));
}

void sn_tbin_put_call(sn_text *out, const char *method, int32_t sequence)
{
    put_big_endian(out, VERSION_1 | MESSAGE_CALL, 4);
    sn_tbin_put_string(out, sn_slice_str(method));
    sn_tbin_put_i32(out, sequence);
}

void sn_tbin_put_field(sn_text *out, int16_t id, sn_tbin_type type)
{
    put_big_endian(out, type, 1);
    put_big_endian(out, (uint64_t)id, 2);
}

void sn_tbin_put_end(sn_text *out)
{
    put_big_endian(out, SN_TBIN_NONE, 1);
}

void sn_tbin_put_i32(sn_text *out, int32_t value)
{
    put_big_endian(out, (uint64_t)value, 4);
}

void sn_tbin_put_string(sn_text *out, sn_slice value)
{
    put_big_endian(out, value.size, 4);
    sn_text_append(out, value.data, value.size);
}

void sn_tbin_put_i32_field(sn_text *out, int16_t id, int32_t value)
{
    sn_tbin_put_field(out, id, SN_TBIN_I32);
    sn_tbin_put_i32(out, value);
}

void sn_tbin_put_i64_field(sn_text *out, int16_t id, int64_t value)
{
    sn_tbin_put_field(out, id, SN_TBIN_I64);
    put_big_endian(out, (uint64_t)value, 8);
}

void sn_tbin_put_string_field(sn_text *out, int16_t id, const char *value)
{
    sn_tbin_put_field(out, id, SN_TBIN_STRING);
    sn_tbin_put_string(out, sn_slice_str(value));
}

void sn_tbin_put_list_field(sn_text *out, int16_t id, sn_tbin_type item_type, size_t count)
{
    sn_tbin_put_field(out, id, SN_TBIN_LIST);
    put_big_endian(out, item_type, 1);
    put_big_endian(out, count, 4);
}

void sn_tbin_put_string_map_field(sn_text *out, int16_t id, size_t count)
{
    sn_tbin_put_field(out, id, SN_TBIN_MAP);
    put_big_endian(out, SN_TBIN_STRING << 8 | SN_TBIN_STRING, 2);
    put_big_endian(out, count, 4);
}
