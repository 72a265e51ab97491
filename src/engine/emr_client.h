/* engine/emr_client.h: what EMR steps and EMR Serverless share: an address and signed calls. */
#ifndef SN_ENGINE_EMR_CLIENT_H
#define SN_ENGINE_EMR_CLIENT_H

#include "engine/spark.h"
#include "net/aws.h"

/* The entries that both kinds have among their settings. */
// clang-format off
#define SN_EMR_SETTINGS                              \
    {"region", SN_SETTING_TEXT, false},              \
    {"endpoint", SN_SETTING_TEXT, false},            \
    {"ca_file", SN_SETTING_TEXT, false},             \
    {"profile_name", SN_SETTING_TEXT, false},        \
    {"role_arn", SN_SETTING_TEXT, false},            \
    {"access_key_id", SN_SETTING_SECRET, false},     \
    {"secret_access_key", SN_SETTING_SECRET, false}, \
    {"session_token", SN_SETTING_SECRET, false},     \
    {"conf", SN_SETTING_MAPPING, false}
// clang-format on

typedef struct sn_emr {
    sn_spark spark;
    const char *service; /* As it is signed. */
    char *id;            /* Of the cluster or application. Safe in a URL. */
    char *url;
    sn_aws *aws;
} sn_emr;

/* `uri` is SCHEME://ID[/CATALOG]. `variable` overrides the service's endpoint, if it is set. */
SN_MUST_USE sn_status sn_emr_open(const sn_engine_kind *kind, const char *service,
                                  const char *variable, const sn_env *env, const char *uri,
                                  const json_t *settings, sn_emr **out, sn_error *err);
void sn_emr_close(sn_engine *engine);

/* sn_spark_call, signed. */
SN_MUST_USE sn_status sn_emr_call(const sn_emr *self, sn_http_request *request, json_t *body,
                                  json_t **out, sn_refusal *refusal, sn_error *err);

/* The name of the job with this token. A new reference. */
json_t *sn_emr_job_name(const char *token);

/* A listing counts the active jobs in `load`, or else looks for `job` and sets its handle's id. */
typedef struct sn_emr_listing {
    const sn_emr *emr;
    sn_engine_load *load;
    sn_remote_job *job;
} sn_emr_listing;

/* Takes in one listed job. `start_time` is in seconds, or NULL. */
void sn_emr_listing_add(const sn_emr_listing *listing, const char *name, json_t *id, bool running,
                        const json_t *start_time);

/* Notes in the handle how a submission ended, and returns `status`. `id` may be NULL. */
SN_MUST_USE sn_status sn_emr_submitted(const sn_emr *self, sn_remote_job *job, json_t *id,
                                       sn_status status);

/* Sets the state of a job that the service does not know. */
void sn_emr_job_missing(const sn_emr *self, sn_remote_job *job);

#endif
