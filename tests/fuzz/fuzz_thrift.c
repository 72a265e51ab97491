/* Skipping any struct stays inside the input, and a failure leaves nothing to read. */
#include "codec/thrift.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    sn_thrift_reader reader = {.in = sn_cursor_of(sn_slice_of(data, size))};
    SN_THRIFT_FIELDS (&reader, field)
        sn_thrift_skip(&reader, &field);
    SN_ASSERT(sn_cursor_remaining(&reader.in) <= (reader.failed ? 0 : size));
    return 0;
}
