#include "codec/avro.h"

#define MAX_VARINT_BYTES 10
#define CONTINUATION_BITS 0x8080808080808080u

int64_t sn_avro_read_long_slowly(sn_avro_decoder *decoder)
{
    uint64_t value;
    sn_error ignored;
    if (sn_cursor_varint(&decoder->in, &value, &ignored) == SN_OK)
        return sn_zigzag_decode(value);
    sn_avro_fail(decoder);
    return 0;
}

size_t sn_avro_read_block(sn_avro_decoder *decoder)
{
    int64_t stated = sn_avro_read_long(decoder);
    uint64_t count = (uint64_t)stated;
    if (stated < 0) {
        count = 0 - count;
        sn_avro_read_long(decoder); /* The block's size in bytes. */
    }
    if (count <= sn_cursor_remaining(&decoder->in))
        return count;
    sn_avro_fail(decoder);
    return 0;
}

void sn_avro_skip_longs(sn_avro_decoder *decoder, size_t count)
{
    const uint8_t *at = decoder->in.at;
    const uint8_t *end = decoder->in.end;
    /* A byte without its top bit ends a number, so whole words can be counted at once. */
    for (; count >= 8 && end - at >= 8; at += 8)
        count -= ((~sn_load_u64(at) & CONTINUATION_BITS) >> 7) * 0x0101010101010101u >> 56;
    for (; count > 0 && at < end; at++)
        count -= *at < 0x80;
    decoder->in.at = at;
    if (count > 0)
        sn_avro_fail(decoder);
}

static void skip_collection(sn_avro_decoder *decoder, const sn_avro_type *type)
{
    for (size_t count; (count = sn_avro_read_block(decoder)) > 0;) {
        for (size_t i = 0; i < count && !decoder->failed; i++) {
            if (type->kind == SN_AVRO_MAP)
                sn_avro_read_bytes(decoder);
            sn_avro_skip(decoder, type->members[0].type);
        }
    }
}

void sn_avro_skip(sn_avro_decoder *decoder, const sn_avro_type *type)
{
    type = sn_avro_read_branch(decoder, type);
    switch (type->kind) {
    case SN_AVRO_INT:
    case SN_AVRO_LONG:
    case SN_AVRO_ENUM:
        sn_avro_read_long(decoder);
        break;
    case SN_AVRO_BYTES:
    case SN_AVRO_STRING:
        sn_avro_read_bytes(decoder);
        break;
    case SN_AVRO_ARRAY:
    case SN_AVRO_MAP:
        skip_collection(decoder, type);
        break;
    case SN_AVRO_RECORD:
        for (size_t i = 0; i < type->member_count; i++)
            sn_avro_skip(decoder, type->members[i].type);
        break;
    default:
        sn_avro_read_fixed(decoder, type->size_bytes);
    }
}

static bool make_room(sn_avro_encoder *encoder, size_t size_bytes)
{
    if (encoder->status == SN_OK)
        encoder->status = sn_buffer_reserve(&encoder->bytes, size_bytes, &encoder->error);
    return encoder->status == SN_OK;
}

void sn_avro_write_long(sn_avro_encoder *encoder, int64_t value)
{
    if (!make_room(encoder, MAX_VARINT_BYTES))
        return;
    uint8_t *at = encoder->bytes.data + encoder->bytes.size;
    uint64_t bits = sn_zigzag_encode(value);
    for (; bits >= 0x80; bits >>= 7)
        *at++ = (uint8_t)(bits | 0x80);
    *at++ = (uint8_t)bits;
    encoder->bytes.size = (size_t)(at - encoder->bytes.data);
}

void sn_avro_write_fixed(sn_avro_encoder *encoder, sn_slice bytes)
{
    if (encoder->status == SN_OK)
        encoder->status =
            sn_buffer_append(&encoder->bytes, bytes.data, bytes.size, &encoder->error);
}

void sn_avro_write_bytes(sn_avro_encoder *encoder, sn_slice bytes)
{
    sn_avro_write_long(encoder, (int64_t)bytes.size);
    sn_avro_write_fixed(encoder, bytes);
}

void sn_avro_write_boolean(sn_avro_encoder *encoder, bool value)
{
    uint8_t byte = value;
    sn_avro_write_fixed(encoder, sn_slice_of(&byte, 1));
}

void sn_avro_begin_array(sn_avro_encoder *encoder, size_t count)
{
    if (count > 0)
        sn_avro_write_long(encoder, (int64_t)count);
}

void sn_avro_end_array(sn_avro_encoder *encoder)
{
    sn_avro_write_long(encoder, 0);
}

sn_status sn_avro_encoder_status(const sn_avro_encoder *encoder, sn_error *err)
{
    if (encoder->status != SN_OK)
        *err = encoder->error;
    return encoder->status;
}
