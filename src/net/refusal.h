/* net/refusal.h: why a service said no, in its own words. */
#ifndef SN_NET_REFUSAL_H
#define SN_NET_REFUSAL_H

typedef struct sn_refusal {
    char code[64];    /* Empty if the service has no codes. */
    char detail[512]; /* The code and the first line of the message, for sn_http_fail. */
} sn_refusal;

#endif
