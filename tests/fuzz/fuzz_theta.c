/* A sketch that is accepted must survive a round trip, and gain nothing from a union with itself.
 */
#include "codec/theta.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    sn_error err;
    sn_theta sketch, copy;
    sn_buffer first = {0}, second = {0};
    SN_ASSERT(sn_theta_init(&sketch, NULL, &err) == SN_OK);
    SN_ASSERT(sn_theta_init(&copy, NULL, &err) == SN_OK);

    if (sn_theta_merge(&sketch, sn_slice_of(data, size), &err) == SN_OK) {
        SN_ASSERT(sn_theta_write(&sketch, &first, &err) == SN_OK);
        SN_ASSERT(sn_theta_merge(&copy, sn_buffer_slice(&first), &err) == SN_OK);
        SN_ASSERT(sn_theta_merge(&copy, sn_slice_of(data, size), &err) == SN_OK);
        SN_ASSERT(sn_theta_write(&copy, &second, &err) == SN_OK);
        SN_ASSERT(sn_slice_equal(sn_buffer_slice(&first), sn_buffer_slice(&second)));
        SN_ASSERT(sn_theta_estimate(&sketch, NULL) >= 0);
    } else {
        bool is_exact;
        SN_ASSERT(sn_theta_estimate(&sketch, &is_exact) == 0 && is_exact);
    }
    sn_buffer_clear(&first);
    sn_buffer_clear(&second);
    sn_theta_clear(&sketch);
    sn_theta_clear(&copy);
    return 0;
}
