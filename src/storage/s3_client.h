/* storage/s3_client.h: how a request reaches an S3 bucket: address, region and signature. */
#ifndef SN_STORAGE_S3_CLIENT_H
#define SN_STORAGE_S3_CLIENT_H

#include "net/aws.h"
#include "storage/bucket.h"

/* Thread-safe. */
typedef struct sn_s3_client sn_s3_client;

SN_MUST_USE sn_status sn_s3_client_open(const sn_bucket_config *config, sn_http *http,
                                        sn_s3_client **out, sn_error *err);
void sn_s3_client_close(sn_s3_client *client);

/* The bucket's URL with no closing slash, which the caller frees. */
char *sn_s3_client_url(sn_s3_client *client);

/* False if the endpoint is that of a compatible store. */
bool sn_s3_client_is_aws(const sn_s3_client *client);

/*
 * Sends a request to an object or, if `key` is empty, to the bucket. It follows the bucket to its
 * region. A reply that reports an error, as even a 200 can, is a failure.
 */
SN_MUST_USE sn_status sn_s3_client_send(sn_s3_client *client, const char *key,
                                        sn_exchange *exchange, sn_error *err);

/* Whether an error code means that the same request may succeed later. */
bool sn_s3_is_passing(const char *code);

#endif
