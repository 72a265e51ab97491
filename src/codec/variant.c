#include "codec/variant.h"

#include "base/alloc.h"

#define METADATA_VERSION 1
#define SHORT_STRING_MAX_BYTES 63

/* The low two bits of a value's first byte. */
enum {
    PRIMITIVE,
    SHORT_STRING,
    OBJECT,
    ARRAY
};

size_t sn_variant_number(sn_variant_numbers numbers, size_t index)
{
    size_t value = 0;
    for (size_t byte = 0; byte < numbers.width_bytes; byte++)
        value |= (size_t)numbers.data[index * numbers.width_bytes + byte] << 8 * byte;
    return value;
}

static sn_status read_numbers(sn_cursor *in, size_t count, size_t width_bytes,
                              sn_variant_numbers *out, sn_error *err)
{
    sn_slice bytes;
    SN_TRY(sn_cursor_read(in, count * width_bytes, &bytes, err));
    *out = (sn_variant_numbers){bytes.data, width_bytes};
    return SN_OK;
}

static sn_status read_count(sn_cursor *in, size_t width_bytes, size_t *out, sn_error *err)
{
    *out = 0;
    return sn_cursor_copy(in, width_bytes, out, err);
}

sn_status sn_variant_metadata_read(sn_slice bytes, sn_variant_metadata *out, sn_error *err)
{
    sn_cursor in = sn_cursor_of(bytes);
    uint8_t header;
    SN_TRY(sn_cursor_copy(&in, 1, &header, err));
    if ((header & 0xf) != METADATA_VERSION)
        return sn_fail(err, SN_UNSUPPORTED, "variant version %d is not supported", header & 0xf);
    size_t width_bytes = (size_t)(header >> 6) + 1;
    SN_TRY(read_count(&in, width_bytes, &out->count, err));
    SN_TRY(read_numbers(&in, out->count + 1, width_bytes, &out->offsets, err));
    for (size_t i = 0; i < out->count; i++)
        if (sn_variant_number(out->offsets, i) > sn_variant_number(out->offsets, i + 1))
            return sn_fail(err, SN_CORRUPT, "the offsets of a variant's names do not ascend");
    return sn_cursor_read(&in, sn_variant_number(out->offsets, out->count), &out->names, err);
}

sn_slice sn_variant_name(const sn_variant_metadata *metadata, size_t id)
{
    size_t begin = sn_variant_number(metadata->offsets, id);
    return sn_slice_of(metadata->names.data + begin,
                       sn_variant_number(metadata->offsets, id + 1) - begin);
}

sn_status sn_variant_object_read(const sn_variant_metadata *metadata, sn_slice bytes,
                                 sn_variant_object *out, sn_error *err)
{
    sn_cursor in = sn_cursor_of(bytes);
    uint8_t header;
    SN_TRY(sn_cursor_copy(&in, 1, &header, err));
    if ((header & 3) != OBJECT)
        return sn_fail(err, SN_CORRUPT, "a variant that should be an object is not");
    SN_TRY(read_count(&in, header & 0x40 ? 4 : 1, &out->count, err));
    SN_TRY(read_numbers(&in, out->count, (size_t)(header >> 4 & 3) + 1, &out->ids, err));
    SN_TRY(read_numbers(&in, out->count + 1, (size_t)(header >> 2 & 3) + 1, &out->offsets, err));
    SN_TRY(sn_cursor_read(&in, sn_variant_number(out->offsets, out->count), &out->values, err));
    for (size_t i = 0; i < out->count; i++)
        if (sn_variant_number(out->ids, i) >= metadata->count ||
            sn_variant_number(out->offsets, i) >= out->values.size)
            return sn_fail(err, SN_CORRUPT, "a variant's field has no name or no value");
    return SN_OK;
}

static uint8_t *put_number(uint8_t *at, size_t value, size_t width_bytes)
{
    for (size_t byte = 0; byte < width_bytes; byte++)
        *at++ = (uint8_t)(value >> 8 * byte);
    return at;
}

sn_status sn_variant_append(sn_buffer *out, sn_variant_type type, sn_slice payload, sn_error *err)
{
    uint8_t header[1 + sizeof(uint32_t)] = {(uint8_t)(type << 2 | PRIMITIVE)}, *end = header + 1;
    if (type == SN_VARIANT_STRING && payload.size <= SHORT_STRING_MAX_BYTES)
        header[0] = (uint8_t)(payload.size << 2 | SHORT_STRING);
    else if (type == SN_VARIANT_STRING || type == SN_VARIANT_BINARY)
        end = put_number(end, payload.size, sizeof(uint32_t));
    SN_TRY(sn_buffer_append(out, header, (size_t)(end - header), err));
    return sn_buffer_append(out, payload.data, payload.size, err);
}

static size_t width_of(size_t value)
{
    return (size_t)1 + (value > 0xff) + (value > 0xffff) + (value > 0xffffff);
}

/* An array is laid out as an object without ids, so `id_bytes` is 0 for one. */
static sn_status wrap(sn_buffer *out, size_t start, const sn_variant_member *members, size_t count,
                      size_t id_bytes, sn_error *err)
{
    size_t size_bytes = out->size - start;
    if (size_bytes > INT32_MAX)
        return sn_fail(err, SN_UNSUPPORTED, "a variant is larger than 2 GiB");
    size_t is_large = count > UINT8_MAX, count_bytes = is_large ? 4 : 1;
    size_t offset_bytes = width_of(size_bytes);
    size_t header_bytes = 1 + count_bytes + count * id_bytes + (count + 1) * offset_bytes;
    SN_TRY(sn_buffer_reserve(out, header_bytes, err));
    uint8_t *at = out->data + start;
    memmove(at + header_bytes, at, size_bytes);
    out->size += header_bytes;

    size_t flags = id_bytes ? is_large << 6 | (id_bytes - 1) << 4 | OBJECT : is_large << 4 | ARRAY;
    *at++ = (uint8_t)(flags | (offset_bytes - 1) << 2);
    at = put_number(at, count, count_bytes);
    for (size_t i = 0; i < count; i++)
        at = put_number(at, members[i].id, id_bytes);
    for (size_t i = 0; i < count; i++)
        at = put_number(at, members[i].offset - start, offset_bytes);
    put_number(at, size_bytes, offset_bytes);
    return SN_OK;
}

static int compare_names(const void *a, const void *b)
{
    return sn_slice_compare(((const sn_variant_member *)a)->name,
                            ((const sn_variant_member *)b)->name);
}

static bool names_ascend(const sn_variant_member *fields, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (compare_names(&fields[i - 1], &fields[i]) >= 0)
            return false;
    return true;
}

sn_status sn_variant_wrap_object(sn_buffer *out, size_t start, sn_variant_member *fields,
                                 size_t count, sn_error *err)
{
    if (!names_ascend(fields, count)) {
        sn_sort(fields, count, sizeof *fields, compare_names);
        if (!names_ascend(fields, count))
            return sn_fail(err, SN_CORRUPT, "a variant has two fields of the same name");
    }
    size_t max_id = 0;
    for (size_t i = 0; i < count; i++)
        max_id = SN_MAX(max_id, fields[i].id);
    return wrap(out, start, fields, count, width_of(max_id), err);
}

sn_status sn_variant_wrap_array(sn_buffer *out, size_t start, const sn_variant_member *elements,
                                size_t count, sn_error *err)
{
    return wrap(out, start, elements, count, 0, err);
}
