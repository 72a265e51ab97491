/* net/sigv4.h: AWS Signature Version 4. */
#ifndef SN_NET_SIGV4_H
#define SN_NET_SIGV4_H

#include "net/http.h"

typedef struct sn_sigv4 {
    const char *access_key_id;
    const char *secret_access_key;
    const char *session_token; /* May be NULL. */
    const char *region;
    const char *service; /* "s3" signs the path as it is; others normalise and encode it again. */
    int64_t now_ms;
} sn_sigv4;

/*
 * Sets Host, X-Amz-Date, X-Amz-Security-Token and Authorization, signing every header present.
 * The payload's hash is the X-Amz-Content-SHA256 header if there is one, else that of the body.
 */
void sn_sigv4_sign(const sn_sigv4 *signer, sn_http_request *request);

#endif
