/* catalog/hive_client.h: calls to a Hive Metastore, over pooled connections. Thread-safe. */
#ifndef SN_CATALOG_HIVE_CLIENT_H
#define SN_CATALOG_HIVE_CLIENT_H

#include "base/buffer.h"
#include "base/env.h"
#include "base/json.h"
#include "codec/thrift_binary.h"

typedef struct sn_hive_client sn_hive_client;

/* Connects to nothing yet. `env` must outlive the client. */
SN_MUST_USE sn_status sn_hive_client_open(const sn_env *env, const json_t *properties,
                                          sn_hive_client **out, sn_error *err);
void sn_hive_client_close(sn_hive_client *client);

/* The first server's URI. */
const char *sn_hive_endpoint(const sn_hive_client *client);

/* Set the members down to `absent_field`, and zero the rest. */
typedef struct sn_hive_call {
    const char *method;
    sn_text arguments; /* As fields, without the closing mark. */
    bool at_most_once;
    int16_t absent_field; /* The exception that means "no such thing", or 0. */

    sn_tbin_value result; /* Valid until the call is cleared. */
    int16_t thrown_field; /* Which of its declared exceptions the method threw, or 0. */
    bool was_sent;        /* It may have reached a server. */
    sn_buffer reply;
} sn_hive_call;

/* SN_UNSUPPORTED if this version of the server has no such method. */
SN_MUST_USE sn_status sn_hive_send(sn_hive_client *client, sn_hive_call *call, sn_error *err);

void sn_hive_call_clear(sn_hive_call *call);

#endif
