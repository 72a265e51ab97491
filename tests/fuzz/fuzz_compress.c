/*
 * The first byte picks a codec, the next two give a size, and the rest is a compressed stream. One
 * that can take bytes in front must then read as those bytes and its own.
 */
#include "codec/prepend.h"

#define HEADER_BYTES 3

static void check_prepending(sn_compressor *compressor, sn_codec codec, sn_slice stream,
                             sn_slice content)
{
    sn_error err;
    sn_slice prefix = sn_slice_str("levels");
    sn_buffer joined = {0}, read = {0};
    SN_ASSERT(sn_prepend(codec, prefix, stream, content.size, &joined, &err) == SN_OK);
    SN_ASSERT(sn_decompress(compressor, codec, sn_buffer_slice(&joined), prefix.size + content.size,
                            &read, &err) == SN_OK);
    SN_ASSERT(sn_slice_equal(sn_slice_of(read.data, prefix.size), prefix));
    SN_ASSERT(sn_slice_equal(sn_slice_of(read.data + prefix.size, content.size), content));
    sn_buffer_clear(&read);
    sn_buffer_clear(&joined);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < HEADER_BYTES)
        return 0;
    sn_codec codec = (sn_codec)(data[0] % (SN_CODEC_LZ4_FRAME + 1));
    size_t size_bytes = data[1] | (size_t)data[2] << 8;
    sn_slice stream = sn_slice_of(data + HEADER_BYTES, size - HEADER_BYTES);

    sn_error err;
    sn_buffer content = {0};
    sn_compressor *compressor = sn_compressor_new();
    bool can_prepend = sn_can_prepend(codec, stream, size_bytes);
    if (sn_decompress(compressor, codec, stream, size_bytes, &content, &err) == SN_OK) {
        SN_ASSERT(content.size == size_bytes);
        if (can_prepend)
            check_prepending(compressor, codec, stream, sn_buffer_slice(&content));
    }
    content.size = 0;
    if (codec != SN_CODEC_LZ4_RAW && codec != SN_CODEC_LZ4_HADOOP &&
        sn_decompress_bounded(compressor, codec, stream, size_bytes, &content, &err) == SN_OK)
        SN_ASSERT(content.size <= size_bytes);
    sn_compressor_free(compressor);
    sn_buffer_clear(&content);
    return 0;
}
