/* A bitmap that is accepted must survive a round trip as a deletion vector. */
#include "iceberg/deletion_vector.h"

#include "base/units.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    sn_error err;
    sn_budget budget;
    sn_budget_init(&budget, 16 * SN_MIB);
    sn_roaring set = {.budget = &budget}, copy = {0};
    sn_buffer blob = {0};
    sn_slice input = sn_slice_of(data, size);
    sn_cursor in = sn_cursor_of(input);

    if (sn_deletion_vector_decode(input, 1, &set, &err) == SN_OK ||
        sn_roaring_read64(&set, &in, &err) == SN_OK) {
        uint64_t count = sn_roaring_cardinality(&set);
        SN_ASSERT(sn_deletion_vector_encode(&set, &blob, &err) == SN_OK);
        SN_ASSERT(sn_deletion_vector_decode(sn_buffer_slice(&blob), (int64_t)count, &copy, &err) ==
                  SN_OK);
        SN_ASSERT(sn_roaring_union(&copy, &set, &err) == SN_OK);
        SN_ASSERT(sn_roaring_cardinality(&copy) == count);
    }
    sn_buffer_clear(&blob);
    sn_roaring_clear(&copy);
    sn_roaring_clear(&set);
    SN_ASSERT(budget.used_bytes == 0);
    return 0;
}
