/* net/aws_sources.h: the places that AWS credentials come from. Private to net. */
#ifndef SN_NET_AWS_SOURCES_H
#define SN_NET_AWS_SOURCES_H

#include "net/http.h"

/*
 * Credentials are JSON in the form that AWS's metadata services use: the strings AccessKeyId,
 * SecretAccessKey and, if temporary, Token and Expiration. The caller owns every `*out`.
 */

/* NULL if `id` or `secret` is. */
json_t *sn_aws_keys(const char *id, const char *secret, const char *token);
json_t *sn_aws_environment_keys(void);

void sn_aws_sign_with(const json_t *credentials, const char *service, const char *region,
                      sn_http_request *request);

typedef struct sn_aws_network {
    sn_http *sts;
    sn_http *metadata;
    const char *region;
} sn_aws_network;

typedef struct sn_aws_role {
    const char *arn;
    const char *session_name; /* This and the rest may be NULL. */
    const char *external_id;
    const char *duration_seconds;
} sn_aws_role;

SN_MUST_USE sn_status sn_aws_assume_role(const sn_aws_network *network, const json_t *credentials,
                                         const sn_aws_role *role, json_t **out, sn_error *err);
SN_MUST_USE sn_status sn_aws_assume_web_role(const sn_aws_network *network, const char *token_file,
                                             const sn_aws_role *role, json_t **out, sn_error *err);

/* These succeed with NULL if the environment rules the source out. */
SN_MUST_USE sn_status sn_aws_container_role(const sn_aws_network *network, json_t **out,
                                            sn_error *err);
SN_MUST_USE sn_status sn_aws_instance_role(const sn_aws_network *network, json_t **out,
                                           sn_error *err);

/* The settings of a profile in the shared config and credentials files; NULL if it has none. */
SN_MUST_USE sn_status sn_aws_profile_load(const char *name, json_t **out, sn_error *err);

/* SN_NOT_FOUND if there is no such profile. Succeeds with NULL if it names no credentials. */
SN_MUST_USE sn_status sn_aws_profile_credentials(const sn_aws_network *network, const char *name,
                                                 json_t **out, sn_error *err);

#endif
