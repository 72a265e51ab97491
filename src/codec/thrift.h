/* codec/thrift.h: Thrift's compact protocol. Errors stick, so that callers check once, at the end.
 */
#ifndef SN_CODEC_THRIFT_H
#define SN_CODEC_THRIFT_H

#include "base/buffer.h"

#define SN_THRIFT_MAX_DEPTH 32

typedef enum sn_thrift_type {
    SN_THRIFT_BOOL = 1,
    SN_THRIFT_FALSE = 2, /* On the wire only: fields and lists are reported as SN_THRIFT_BOOL. */
    SN_THRIFT_I8 = 3,
    SN_THRIFT_I16 = 4,
    SN_THRIFT_I32 = 5,
    SN_THRIFT_I64 = 6,
    SN_THRIFT_DOUBLE = 7,
    SN_THRIFT_BINARY = 8,
    SN_THRIFT_LIST = 9,
    SN_THRIFT_SET = 10,
    SN_THRIFT_MAP = 11,
    SN_THRIFT_STRUCT = 12,
    SN_THRIFT_UUID = 13,
} sn_thrift_type;

/* Initialise as `{.in = sn_cursor_of(bytes)}`. After a failure every read gives zero or nothing. */
typedef struct sn_thrift_reader {
    sn_cursor in;
    bool failed;
} sn_thrift_reader;

typedef struct sn_thrift_field {
    int key; /* SN_THRIFT_KEY of the id and type. */
    int16_t id;
    sn_thrift_type type;
    bool flag; /* The value, if the type is SN_THRIFT_BOOL. */
} sn_thrift_field;

/* Switching on both sends a field of an unexpected type to the default case, to be skipped. */
#define SN_THRIFT_KEY(id, type) ((id)*16 + SN_THRIFT_##type)

static inline uint64_t sn_thrift_fail(sn_thrift_reader *reader)
{
    reader->failed = true;
    reader->in.at = reader->in.end;
    return 0;
}

static inline uint8_t sn_thrift_byte(sn_thrift_reader *reader)
{
    return reader->in.at < reader->in.end ? *reader->in.at++ : (uint8_t)sn_thrift_fail(reader);
}

uint64_t sn_thrift_long_varint(sn_thrift_reader *reader);

static inline uint64_t sn_thrift_varint(sn_thrift_reader *reader)
{
    if (reader->in.at < reader->in.end && *reader->in.at < 0x80)
        return *reader->in.at++;
    return sn_thrift_long_varint(reader);
}

static inline int64_t sn_thrift_i64(sn_thrift_reader *reader)
{
    return sn_zigzag_decode(sn_thrift_varint(reader));
}

static inline int32_t sn_thrift_i32(sn_thrift_reader *reader)
{
    int64_t value = sn_thrift_i64(reader);
    return value == (int32_t)value ? (int32_t)value : (int32_t)sn_thrift_fail(reader);
}

/* An element of a list of booleans. */
static inline bool sn_thrift_bool(sn_thrift_reader *reader)
{
    return sn_thrift_byte(reader) == SN_THRIFT_BOOL;
}

/* Borrows from the input. The data is never NULL. */
sn_slice sn_thrift_binary(sn_thrift_reader *reader);

/* A list's length, which is at most the number of bytes left. */
size_t sn_thrift_list(sn_thrift_reader *reader, sn_thrift_type element);

/* Steps to a struct's next field, starting from `{0}`. False at the struct's end. */
static inline bool sn_thrift_next(sn_thrift_reader *reader, sn_thrift_field *field)
{
    uint8_t byte = sn_thrift_byte(reader);
    if (byte == 0)
        return false;
    sn_thrift_type type = (sn_thrift_type)(byte & 15);
    field->id = (int16_t)(byte >> 4 ? field->id + (byte >> 4) : sn_thrift_i32(reader));
    field->flag = type == SN_THRIFT_BOOL;
    field->type = type == SN_THRIFT_FALSE ? SN_THRIFT_BOOL : type;
    field->key = field->id * 16 + (int)field->type;
    return true;
}

#define SN_THRIFT_FIELDS(reader, field) \
    for (sn_thrift_field field = {0}; sn_thrift_next((reader), &(field));)

/*
 * For structs that are mostly integers: if the field is an i32 or i64 with an id below `count`,
 * reads it into `numbers[id]` and returns true.
 */
static inline bool sn_thrift_number(sn_thrift_reader *reader, const sn_thrift_field *field,
                                    int64_t *numbers, size_t count)
{
    if ((field->type != SN_THRIFT_I32 && field->type != SN_THRIFT_I64) ||
        (size_t)field->id >= count)
        return false;
    numbers[field->id] =
        field->type == SN_THRIFT_I32 ? sn_thrift_i32(reader) : sn_thrift_i64(reader);
    return true;
}

void sn_thrift_skip(sn_thrift_reader *reader, const sn_thrift_field *field);

/* Initialise as `{.out = buffer, .err = err}`, and look at `status` when done. */
typedef struct sn_thrift_writer {
    sn_buffer *out;
    sn_error *err;
    sn_status status;
    size_t depth;
    int last_id[SN_THRIFT_MAX_DEPTH];
} sn_thrift_writer;

/* In place of a field id: the value is a list's element, or the outermost struct. */
#define SN_THRIFT_BARE 0

void sn_thrift_put_bool(sn_thrift_writer *writer, int id, bool value);
void sn_thrift_put_i8(sn_thrift_writer *writer, int id, int8_t value);
void sn_thrift_put_i32(sn_thrift_writer *writer, int id, int32_t value);
void sn_thrift_put_i64(sn_thrift_writer *writer, int id, int64_t value);
void sn_thrift_put_binary(sn_thrift_writer *writer, int id, sn_slice value);

/* The elements follow. */
void sn_thrift_put_list(sn_thrift_writer *writer, int id, sn_thrift_type element, size_t count);

void sn_thrift_begin_struct(sn_thrift_writer *writer, int id);
void sn_thrift_end_struct(sn_thrift_writer *writer);

/* A union whose member `choice` is an empty struct. */
void sn_thrift_put_choice(sn_thrift_writer *writer, int id, int choice);

#endif
