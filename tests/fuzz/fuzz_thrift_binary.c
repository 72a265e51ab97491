/* Every value of a reply that passes the scan must be readable, and lie within its parent. */
#include "codec/thrift_binary.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void visit(sn_tbin_value value)
{
    sn_tbin_integer(value);
    SN_ASSERT(sn_tbin_string(value).size < value.bytes.size);
    size_t inner_bytes = 0;
    for (sn_tbin_walk each = sn_tbin_walk_of(value); sn_tbin_next(&each);) {
        inner_bytes += each.value.bytes.size;
        visit(each.value);
    }
    SN_ASSERT(inner_bytes < value.bytes.size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    sn_error err;
    sn_tbin_source source = {.bytes = sn_slice_of(data, size)};
    sn_tbin_reply reply;
    if (sn_tbin_scan_reply(&source, &reply, &err) == SN_OK)
        visit(reply.body);
    return 0;
}
