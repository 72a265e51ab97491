#include "codec/crc.h"

#include <libdeflate.h>

uint32_t sn_crc32(uint32_t crc, sn_slice bytes)
{
    /* libdeflate takes a null pointer as a request for the initial value. */
    return bytes.size ? libdeflate_crc32(crc, bytes.data, bytes.size) : crc;
}
