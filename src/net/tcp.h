/* net/tcp.h: plain TCP connections on which every wait ends at a deadline (sn_monotonic_ms). */
#ifndef SN_NET_TCP_H
#define SN_NET_TCP_H

#include "base/buffer.h"

/* Tries each of the host's addresses. The caller closes `*fd`. Every failure is SN_IO. */
SN_MUST_USE sn_status sn_tcp_connect(const char *host, const char *port, int64_t deadline_ms,
                                     int *fd, sn_error *err);

SN_MUST_USE sn_status sn_tcp_send(int fd, sn_slice bytes, int64_t deadline_ms, sn_error *err);

/* Appends at least one byte. The end of the stream is a failure. */
SN_MUST_USE sn_status sn_tcp_receive(int fd, sn_buffer *into, int64_t deadline_ms, sn_error *err);

/* Whether a connection on which nothing is expected is still open and quiet. */
bool sn_tcp_is_idle(int fd);

#endif
