/* The bulk JSON reader and writer must agree with Jansson's on every input. */
#include "base/json_bulk.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    sn_error err;
    json_t *ours;
    json_t *theirs;
    sn_status status = sn_json_parse_bulk(sn_slice_of(data, size), &ours, &err);
    SN_ASSERT(sn_json_parse(sn_slice_of(data, size), &theirs, &err) == status);
    if (status == SN_OK) {
        sn_buffer written = {0};
        char *expected = json_dumps(theirs, JSON_COMPACT | JSON_ENCODE_ANY);
        SN_ASSERT(sn_json_write_bulk(ours, &written, &err) == SN_OK);
        SN_ASSERT(sn_slice_equal(sn_buffer_slice(&written), sn_slice_str(expected)));
        sn_buffer_clear(&written);
        free(expected);
    }
    json_decref(ours);
    json_decref(theirs);
    return 0;
}
