/* codec/avro.h: Avro's binary encoding, and schemas with Iceberg's field ids. */
#ifndef SN_CODEC_AVRO_H
#define SN_CODEC_AVRO_H

#include "base/arena.h"
#include "base/buffer.h"

#define SN_AVRO_MAX_DEPTH 32
#define SN_AVRO_MAX_TYPES 20000 /* With every reference to a named type expanded. */
#define SN_AVRO_NO_ID (-1)

typedef enum sn_avro_kind {
    SN_AVRO_NULL,
    SN_AVRO_BOOLEAN,
    SN_AVRO_INT,
    SN_AVRO_LONG,
    SN_AVRO_FLOAT,
    SN_AVRO_DOUBLE,
    SN_AVRO_BYTES,
    SN_AVRO_STRING,
    SN_AVRO_FIXED,
    SN_AVRO_ENUM,
    SN_AVRO_ARRAY,
    SN_AVRO_MAP,
    SN_AVRO_RECORD,
    SN_AVRO_UNION,
} sn_avro_kind;

typedef struct sn_avro_type sn_avro_type;

/* A record's field, a union's branch, or the one item type of an array or map. */
typedef struct sn_avro_member {
    const char *name; /* Only in records, as is the id. */
    int32_t id;
    const sn_avro_type *type;
} sn_avro_member;

struct sn_avro_type {
    sn_avro_kind kind;
    bool is_decimal;
    size_t size_bytes; /* Of a fixed, boolean, float or double. */
    const sn_avro_member *members;
    size_t member_count;

    /* Private. */
    bool takes_bytes;
    size_t expanded_count;
    int height;
};

/* `*out` lives in `arena`. Recursive types are SN_UNSUPPORTED. */
SN_MUST_USE sn_status sn_avro_schema_parse(sn_arena *arena, sn_slice json, const sn_avro_type **out,
                                           sn_error *err);

/*
 * Reads values. After a failure every read gives zero or nothing and consumes nothing, so callers
 * check `failed` once for each record.
 */
typedef struct sn_avro_decoder {
    sn_cursor in;
    bool failed;
} sn_avro_decoder;

static inline void sn_avro_fail(sn_avro_decoder *decoder)
{
    decoder->failed = true;
    decoder->in.at = decoder->in.end;
}

int64_t sn_avro_read_long_slowly(sn_avro_decoder *decoder);

/* Reads an int too. */
static inline int64_t sn_avro_read_long(sn_avro_decoder *decoder)
{
    if (decoder->in.at < decoder->in.end && *decoder->in.at < 0x80)
        return sn_zigzag_decode(*decoder->in.at++);
    return sn_avro_read_long_slowly(decoder);
}

/* The result borrows from the input. */
static inline sn_slice sn_avro_read_fixed(sn_avro_decoder *decoder, size_t size_bytes)
{
    if (size_bytes > sn_cursor_remaining(&decoder->in)) {
        sn_avro_fail(decoder);
        size_bytes = 0;
    }
    decoder->in.at += size_bytes;
    return sn_slice_of(decoder->in.at - size_bytes, size_bytes);
}

/* Reads a string too. */
static inline sn_slice sn_avro_read_bytes(sn_avro_decoder *decoder)
{
    return sn_avro_read_fixed(decoder, (size_t)sn_avro_read_long(decoder));
}

/* The items in the next block of an array or map, never more than the bytes left; 0 at the end. */
size_t sn_avro_read_block(sn_avro_decoder *decoder);

/* The type of the value that follows: the branch that the input picks if `type` is a union. */
static inline const sn_avro_type *sn_avro_read_branch(sn_avro_decoder *decoder,
                                                      const sn_avro_type *type)
{
    if (type->kind != SN_AVRO_UNION)
        return type;
    uint64_t branch = (uint64_t)sn_avro_read_long(decoder);
    if (branch >= type->member_count) {
        sn_avro_fail(decoder);
        branch = 0;
    }
    return type->members[branch].type;
}

void sn_avro_skip(sn_avro_decoder *decoder, const sn_avro_type *type);
void sn_avro_skip_longs(sn_avro_decoder *decoder, size_t count);

/* Writes values. Initialise as `{.bytes.budget = budget}`. The first failure sticks. */
typedef struct sn_avro_encoder {
    sn_buffer bytes;
    sn_status status;
    sn_error error;
} sn_avro_encoder;

void sn_avro_write_long(sn_avro_encoder *encoder, int64_t value);
void sn_avro_write_fixed(sn_avro_encoder *encoder, sn_slice bytes);
void sn_avro_write_bytes(sn_avro_encoder *encoder, sn_slice bytes);
void sn_avro_write_boolean(sn_avro_encoder *encoder, bool value);

/* Picks the branch of a union ["null", T]. Returns `present`; if so, the value is to follow. */
static inline bool sn_avro_write_presence(sn_avro_encoder *encoder, bool present)
{
    sn_avro_write_long(encoder, present);
    return present;
}

/* An array as one block: call these before and after its `count` items. */
void sn_avro_begin_array(sn_avro_encoder *encoder, size_t count);
void sn_avro_end_array(sn_avro_encoder *encoder);

/* The first failure so far, if any. */
SN_MUST_USE sn_status sn_avro_encoder_status(const sn_avro_encoder *encoder, sn_error *err);

#endif
