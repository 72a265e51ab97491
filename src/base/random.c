#include "base/random.h"

#include <errno.h>
#include <stdio.h>
#include <sys/random.h>

void sn_random_bytes(void *out, size_t size_bytes)
{
    for (size_t filled = 0; filled < size_bytes;) {
        ssize_t count = getrandom((uint8_t *)out + filled, size_bytes - filled, 0);
        SN_ASSERT(count > 0 || errno == EINTR);
        filled += count > 0 ? (size_t)count : 0;
    }
}

uint64_t sn_random_u64(void)
{
    uint64_t value;
    sn_random_bytes(&value, sizeof value);
    return value;
}

sn_uuid sn_uuid_format(const uint8_t bytes[16])
{
    sn_uuid uuid;
    char *at = uuid.text;
    for (int i = 0; i < 16; i++) {
        if (i == 4 || i == 6 || i == 8 || i == 10)
            *at++ = '-';
        at += snprintf(at, 3, "%02x", bytes[i]);
    }
    return uuid;
}

sn_uuid sn_uuid_random(void)
{
    uint8_t bytes[16];
    sn_random_bytes(bytes, sizeof bytes);
    bytes[6] = (bytes[6] & 0x0f) | 0x40; /* Version 4. */
    bytes[8] = (bytes[8] & 0x3f) | 0x80; /* The RFC 4122 variant. */
    return sn_uuid_format(bytes);
}
