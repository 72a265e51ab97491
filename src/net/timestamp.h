/* net/timestamp.h: times as web services write them. */
#ifndef SN_NET_TIMESTAMP_H
#define SN_NET_TIMESTAMP_H

#include "base/units.h"

/* Milliseconds since 1970 from RFC 3339 or an HTTP date; 0 if `text` is NULL or neither. */
int64_t sn_timestamp_parse(const char *text);

sn_formatted sn_timestamp_http(int64_t epoch_ms);    /* Wed, 31 Jan 2024 12:00:00 GMT */
sn_formatted sn_timestamp_compact(int64_t epoch_ms); /* 20240131T120000Z */

#endif
