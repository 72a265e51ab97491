/* storage/exchange.h: one request to an object store, and its reply. Private to storage. */
#ifndef SN_STORAGE_EXCHANGE_H
#define SN_STORAGE_EXCHANGE_H

#include "net/http.h"
#include "net/xml.h"

/* Zero-initialise it. */
typedef struct sn_exchange {
    sn_text query; /* Encoded. */
    sn_http_request request;
    sn_http_reply reply;
} sn_exchange;

/* Adds a listing's prefix to the query, and then `cursor`: encoded parameters, or NULL. */
void sn_exchange_select_page(sn_exchange *call, const char *prefix, const char *cursor);

/* Sends it to `url`, which it frees, followed by the query. `context` is for the hooks. */
SN_MUST_USE sn_status sn_exchange_send(sn_exchange *call, sn_http *http, char *url, void *context,
                                       sn_error *err);

/* Parses the reply. A bad one is SN_IO: it is the store that is at fault, not a file. */
SN_MUST_USE sn_status sn_exchange_xml(const sn_exchange *call, const char *root, sn_arena *arena,
                                      const sn_xml **out, sn_error *err);

/* Frees what it holds, and passes `status` on. */
SN_MUST_USE sn_status sn_exchange_end(sn_exchange *call, sn_status status);

#endif
