/* net/transport.h: one attempt at one request, over a pool of connections. Private to net. */
#ifndef SN_NET_TRANSPORT_H
#define SN_NET_TRANSPORT_H

#include "net/http.h"

typedef struct sn_transport sn_transport;

/* Why an attempt got no answer. */
typedef enum sn_fault {
    SN_FAULT_LASTING,     /* Trying again would not help. */
    SN_FAULT_UNREACHABLE, /* Nothing was sent. */
    SN_FAULT_BROKEN,
    SN_FAULT_TIMED_OUT,
} sn_fault;

/* The options' time-outs must be set. */
sn_transport *sn_transport_new(const sn_env *env, const sn_http_options *options);
void sn_transport_free(sn_transport *transport);

/*
 * Ignores the request's hooks. On failure it sets `*fault`, and also `reply->in_doubt` if any of
 * the request may have left. Thread-safe.
 */
SN_MUST_USE sn_status sn_transport_send(sn_transport *transport, const sn_http_request *request,
                                        sn_http_reply *reply, sn_fault *fault, sn_error *err);

#endif
