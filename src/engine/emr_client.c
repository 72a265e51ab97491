#include "engine/emr_client.h"

#include "base/units.h"
#include "net/settings.h"
#include "net/url.h"

#include <ctype.h>

/* A submission that got no answer may still be on its way. Calling it lost would invite a twin. */
#define LATE_ARRIVAL_MS SN_MINUTE_MS

static sn_status read_id(sn_emr *self, const char *scheme, sn_slice host, sn_error *err)
{
    bool valid = host.size > 0;
    for (size_t i = 0; i < host.size; i++)
        valid = valid && (isalnum(host.data[i]) || host.data[i] == '-');
    if (!valid)
        return sn_fail(err, SN_INVALID,
                       "the `uri` must be %s://ID, with the id of a cluster or application",
                       scheme);
    self->id = sn_strndup(host.data, host.size);
    return SN_OK;
}

static sn_status open_aws(sn_emr *self, const char *variable, sn_error *err)
{
    static const char *const keys[][2] = {
        {"region", "emr.region"},
        {"profile_name", "emr.profile-name"},
        {"role_arn", "emr.role-arn"},
        {"access_key_id", "emr.access-key-id"},
        {"secret_access_key", "emr.secret-access-key"},
        {"session_token", "emr.session-token"},
    };
    const json_t *settings = self->spark.settings;
    json_t *properties = json_object();
    for (size_t i = 0; i < SN_COUNT_OF(keys); i++)
        json_object_set(properties, keys[i][1], json_object_get(settings, keys[i][0]));
    sn_status status = sn_aws_open(self->spark.env, properties, "emr", &self->aws, err);
    json_decref(properties);
    SN_TRY(status);
    if (!sn_aws_region(self->aws))
        return sn_fail(err, SN_INVALID, "EMR needs a region: set `region` or AWS_REGION");

    const char *url = sn_either(sn_setting(settings, "endpoint"), sn_setting_env(variable));
    self->url = url ? sn_setting_endpoint(url, "https")
                    : sn_aws_endpoint(self->service, sn_aws_region(self->aws));
    return SN_OK;
}

sn_status sn_emr_open(const sn_engine_kind *kind, const char *service, const char *variable,
                      const sn_env *env, const char *uri, const json_t *settings, sn_emr **out,
                      sn_error *err)
{
    sn_emr *self = SN_NEW(sn_emr);
    sn_url parts = sn_url_split(sn_either(uri, ""));
    sn_status status;
    self->service = service;
    SN_CHECK(read_id(self, kind->schemes[0], parts.host, err));
    SN_CHECK(sn_spark_init(&self->spark, kind, env, parts.path, settings, err));
    SN_CHECK(open_aws(self, variable, err));
    *out = self;
    return SN_OK;
done:
    sn_emr_close(&self->spark.engine);
    return status;
}

void sn_emr_close(sn_engine *engine)
{
    sn_emr *self = (sn_emr *)engine;
    sn_aws_close(self->aws);
    sn_spark_clear(&self->spark);
    free(self->id);
    free(self->url);
    free(self);
}

sn_status sn_emr_call(const sn_emr *self, sn_http_request *request, json_t *body, json_t **out,
                      sn_refusal *refusal, sn_error *err)
{
    sn_aws_call signer = {self->aws, self->service, sn_aws_region(self->aws), NULL};
    sn_aws_call_attach(&signer, request);
    sn_status status = sn_spark_call(&self->spark, request, body, out, refusal, err);
    request->context = NULL;
    sn_aws_call_clear(&signer);
    return status;
}

json_t *sn_emr_job_name(const char *token)
{
    return json_sprintf(SN_SPARK_JOB_PREFIX "%s", token);
}

static bool names_job(const char *name, const char *token)
{
    return sn_starts_with(name, SN_SPARK_JOB_PREFIX) &&
           strcmp(name + strlen(SN_SPARK_JOB_PREFIX), token) == 0;
}

void sn_emr_listing_add(const sn_emr_listing *listing, const char *name, json_t *id, bool running,
                        const json_t *start_time)
{
    if (listing->load)
        sn_spark_count(listing->load, running, sn_starts_with(name, SN_SPARK_JOB_PREFIX),
                       sn_aws_json_time_ms(start_time));
    else if (names_job(name, listing->job->token))
        json_object_set(listing->job->handle, "id", id);
}

sn_status sn_emr_submitted(const sn_emr *self, sn_remote_job *job, json_t *id, sn_status status)
{
    if (id)
        json_object_set(job->handle, "id", id);
    else if (status == SN_OK || status == SN_COMMIT_UNKNOWN)
        sn_json_set_int(job->handle, "expected_by_ms",
                        sn_clock_now_ms(self->spark.env->clock) + LATE_ARRIVAL_MS);
    return status;
}

void sn_emr_job_missing(const sn_emr *self, sn_remote_job *job)
{
    bool is_expected =
        sn_clock_now_ms(self->spark.env->clock) < sn_json_int(job->handle, "expected_by_ms", 0);
    job->state = is_expected ? SN_REMOTE_RUNNING : SN_REMOTE_LOST;
}
