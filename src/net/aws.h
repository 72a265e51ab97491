/* net/aws.h: who we are to AWS, and in which region. */
#ifndef SN_NET_AWS_H
#define SN_NET_AWS_H

#include "net/credential_cache.h"
#include "net/http.h"
#include "net/refusal.h"

#define SN_AWS_DEFAULT_REGION "us-east-1"

/* Thread-safe. Credentials are found when first needed, and renewed before they expire. */
typedef struct sn_aws sn_aws;

/*
 * `scope` is the properties' prefix, such as "s3", "glue" or "rest": SCOPE.NAME wins over
 * client.NAME. Credentials come from the first of: the properties `access-key-id`,
 * `secret-access-key` and `session-token`; the property `profile-name`; the environment's keys; its
 * web identity; the default profile; the container's role; the instance's role. With `role-arn`
 * (or Java's `client.assume-role.arn`) they serve to assume that role.
 *
 * Makes no request. `properties` are copied. `env` must outlive the handle.
 */
SN_MUST_USE sn_status sn_aws_open(const sn_env *env, const json_t *properties, const char *scope,
                                  sn_aws **out, sn_error *err);

/* For vended keys: `reloader`, which may be NULL, supplies the next ones. */
SN_MUST_USE sn_status sn_aws_open_vended(const sn_env *env, const json_t *properties,
                                         const char *scope, const sn_reloader *reloader,
                                         sn_aws **out, sn_error *err);

void sn_aws_close(sn_aws *aws);

/* From the property `region`, the environment or the profile. NULL if none says. */
const char *sn_aws_region(const sn_aws *aws);

typedef struct sn_aws_partition {
    const char *name; /* As in an ARN. */
    const char *domain;
} sn_aws_partition;

sn_aws_partition sn_aws_partition_of(const char *region);

/*
 * The service's URL with no closing slash, which the caller frees: $AWS_ENDPOINT_URL_<SERVICE>,
 * $AWS_ENDPOINT_URL, or https://SERVICE.REGION.amazonaws.com (or its partition's domain).
 */
char *sn_aws_endpoint(const char *service, const char *region);

/* The value of one of those variables, or NULL. */
const char *sn_aws_chosen_endpoint(const char *service);

/* Whether `name` could be a region's, and so is safe to put in a host name. */
bool sn_aws_is_region(const char *name);

/* Empty strings if the reply is no error in AWS's XML or JSON form. */
sn_refusal sn_aws_error_of(const sn_http_reply *reply);

/* One request's use of the credentials. Initialise the first three members and zero the rest. */
typedef struct sn_aws_call {
    sn_aws *aws;
    const char *service;
    const char *region;
    json_t *credentials; /* Those of the latest attempt. */
} sn_aws_call;

/*
 * Hooks for an sn_http_request whose context is an sn_aws_call; hooks of your own may call them.
 * The first signs, or fails with SN_DENIED and says where it looked for credentials. The second
 * retries when AWS throttles, and when it refuses credentials that can be renewed.
 */
SN_MUST_USE sn_status sn_aws_prepare(void *context, sn_http_request *attempt, sn_error *err);
sn_http_verdict sn_aws_judge(void *context, const sn_http_reply *reply);

/* Sets both hooks and their context. */
void sn_aws_call_attach(sn_aws_call *call, sn_http_request *request);

void sn_aws_call_clear(sn_aws_call *call);

/* Starts a request in the JSON protocol, for an `api` such as "AWSGlue". The caller signs it. */
sn_http_request sn_aws_json_request(const char *endpoint, const char *api, const char *action);

/* Milliseconds since 1970 from that protocol's seconds; 0 if `time` is NULL or no such time. */
int64_t sn_aws_json_time_ms(const json_t *time);

#endif
