/* codec/crc.h: the CRC-32 of gzip, which Parquet pages, Avro blocks and deletion vectors use. */
#ifndef SN_CODEC_CRC_H
#define SN_CODEC_CRC_H

#include "base/slice.h"

/* `crc` is 0, or the result for the bytes that come before. */
uint32_t sn_crc32(uint32_t crc, sn_slice bytes);

#endif
