/*
 * Steps on an EMR cluster, each of which runs spark-sql. EMR has no idempotency token, so a step is
 * named after ours, sent once, and looked for by that name.
 */
#include "base/units.h"
#include "catalog/paging.h"
#include "engine/emr_client.h"
#include "net/settings.h"

/* For all the strings of a step together. */
#define MAX_STEP_CHARACTERS 10240
#define COMMAND_RUNNER "command-runner.jar"

static sn_http_request request_for(const sn_emr *self, const char *action)
{
    return sn_aws_json_request(self->url, "ElasticMapReduce", action);
}

/* Takes `input`. Only for an action that may be sent twice. */
static sn_status call(const sn_emr *self, const char *action, json_t *input, json_t **out,
                      sn_error *err)
{
    sn_http_request request = request_for(self, action);
    return sn_context(err, sn_emr_call(self, &request, input, out, NULL, err), "EMR %s", action);
}

static const char *state_of(const json_t *item)
{
    return sn_json_string(json_object_get(item, "Status"), "State", "");
}

static const char *reason_of(const json_t *item, const char *member, const char *key)
{
    return sn_setting(json_object_get(json_object_get(item, "Status"), member), key);
}

static sn_status fetch_steps(void *context, const char *marker, json_t **page, sn_error *err)
{
    const sn_emr_listing *self = context;
    json_t *input = json_pack("{ss ss*}", "ClusterId", self->emr->id, "Marker", marker);
    if (self->load)
        json_object_set_new(input, "StepStates",
                            json_pack("[sss]", "PENDING", "RUNNING", "CANCEL_PENDING"));
    return call(self->emr, "ListSteps", input, page, err);
}

static sn_status visit_step(void *context, const json_t *step, sn_error *err)
{
    (void)err;
    const json_t *timeline = json_object_get(json_object_get(step, "Status"), "Timeline");
    sn_emr_listing_add(context, sn_json_string(step, "Name", ""), json_object_get(step, "Id"),
                       strcmp(state_of(step), "PENDING") != 0,
                       json_object_get(timeline, "StartDateTime"));
    return SN_OK;
}

static sn_status list_steps(sn_emr_listing list, sn_error *err)
{
    return sn_paging_run(&(sn_paging){"Steps", "Marker", fetch_steps, visit_step, &list}, err);
}

static sn_status emr_probe(sn_engine *engine, sn_engine_load *out, sn_error *err)
{
    const sn_emr *self = (sn_emr *)engine;
    json_t *answer = NULL;
    sn_status status;
    SN_CHECK(call(self, "DescribeCluster", json_pack("{ss}", "ClusterId", self->id), &answer, err));
    const json_t *cluster = json_object_get(answer, "Cluster");
    const char *state = state_of(cluster);
    if (strcmp(state, "STARTING") == 0 || strcmp(state, "BOOTSTRAPPING") == 0)
        snprintf(out->busy, sizeof out->busy, "the cluster is starting");
    else if (strcmp(state, "RUNNING") != 0 && strcmp(state, "WAITING") != 0)
        SN_CHECK(sn_fail(err, SN_IO, "the EMR cluster %s is %s", self->id,
                         *state ? state : "in no known state"));
    status = list_steps((sn_emr_listing){self, .load = out}, err);
done:
    json_decref(answer);
    return status;
}

/* All but the statement, which comes last. The runner passes them on without a shell. */
static json_t *arguments(const sn_emr *self)
{
    json_t *list = json_pack("[s]", "spark-sql"), *value;
    const char *key;
    json_object_foreach(self->spark.conf, key, value)
    {
        json_array_append_new(list, json_string("--conf"));
        json_array_append_new(list, json_sprintf("%s=%s", key, json_string_value(value)));
    }
    json_array_append_new(list, json_string("-e"));
    return list;
}

static sn_status emr_submit(sn_engine *engine, sn_remote_job *job, sn_error *err)
{
    const sn_emr *self = (sn_emr *)engine;
    json_t *args = arguments(self), *answer = NULL;
    json_array_append_new(args, json_string(job->statement));
    /* Any other action on failure would cancel others' steps, or end the cluster. */
    json_t *step =
        json_pack("{so ss s{ss so}}", "Name", sn_emr_job_name(job->token), "ActionOnFailure",
                  "CONTINUE", "HadoopJarStep", "Jar", COMMAND_RUNNER, "Args", args);
    json_t *input =
        json_pack("{ss s[o] ss*}", "JobFlowId", self->id, "Steps", step, "ExecutionRoleArn",
                  sn_setting(self->spark.settings, "execution_role"));
    sn_http_request request = request_for(self, "AddJobFlowSteps");
    request.at_most_once = true;
    sn_status status = sn_context(err, sn_emr_call(self, &request, input, &answer, NULL, err),
                                  "EMR AddJobFlowSteps");
    status =
        sn_emr_submitted(self, job, json_array_get(json_object_get(answer, "StepIds"), 0), status);
    json_decref(answer);
    return status;
}

/* `*id` is NULL if the cluster has no such step. */
static sn_status find(const sn_emr *self, sn_remote_job *job, const char **id, sn_error *err)
{
    if (!sn_setting(job->handle, "id"))
        SN_TRY(list_steps((sn_emr_listing){self, .job = job}, err));
    *id = sn_setting(job->handle, "id");
    return SN_OK;
}

static void read_step(sn_remote_job *job, const json_t *step)
{
    const char *state = state_of(step);
    job->state = strcmp(state, "COMPLETED") == 0 ? SN_REMOTE_SUCCEEDED : SN_REMOTE_RUNNING;
    if (strcmp(state, "FAILED") != 0 && strcmp(state, "CANCELLED") != 0 &&
        strcmp(state, "INTERRUPTED") != 0)
        return;
    const char *reason = sn_either(reason_of(step, "FailureDetails", "Message"),
                                   sn_either(reason_of(step, "FailureDetails", "Reason"),
                                             reason_of(step, "StateChangeReason", "Message")));
    const char *log = reason_of(step, "FailureDetails", "LogFile");
    char *what = sn_strf("the EMR step ended as %s%s%s%s", state, log ? " (see " : "",
                         sn_either(log, ""), log ? ")" : "");
    sn_spark_job_failed(job, what, sn_either(reason, ""));
    free(what);
}

/* SN_NOT_FOUND only if EMR has forgotten the step or its cluster. */
static sn_status describe_step(const sn_emr *self, const char *id, json_t **out, sn_error *err)
{
    sn_http_request request = request_for(self, "DescribeStep");
    json_t *input = json_pack("{ss ss}", "ClusterId", self->id, "StepId", id);
    sn_refusal said;
    sn_status status = sn_emr_call(self, &request, input, out, &said, err);
    if (status == SN_IO || status == SN_NOT_FOUND)
        status = sn_str_equal(said.code, "InvalidRequestException") ? SN_NOT_FOUND : SN_IO;
    return sn_context(err, status, "EMR DescribeStep");
}

static sn_status emr_poll(sn_engine *engine, sn_remote_job *job, sn_error *err)
{
    const sn_emr *self = (sn_emr *)engine;
    const char *id;
    SN_TRY(find(self, job, &id, err));
    json_t *answer = NULL;
    sn_status status = id ? describe_step(self, id, &answer, err) : SN_NOT_FOUND;
    if (status == SN_NOT_FOUND) {
        sn_emr_job_missing(self, job);
        return SN_OK;
    }
    if (status == SN_OK)
        read_step(job, json_object_get(answer, "Step"));
    json_decref(answer);
    return status;
}

static sn_status emr_cancel(sn_engine *engine, sn_remote_job *job, sn_error *err)
{
    const sn_emr *self = (sn_emr *)engine;
    const char *id;
    SN_TRY(find(self, job, &id, err));
    if (!id)
        return SN_OK;
    json_t *answer = NULL;
    json_t *input = json_pack("{ss s[s] ss}", "ClusterId", self->id, "StepIds", id,
                              "StepCancellationOption", "SEND_INTERRUPT");
    sn_status status = call(self, "CancelSteps", input, &answer, err);
    const json_t *info = json_array_get(json_object_get(answer, "CancelStepsInfoList"), 0);
    if (sn_str_equal(sn_setting(info, "Status"), "FAILED"))
        status = sn_fail(err, SN_IO, "EMR did not cancel step %s: %s", id,
                         sn_json_string(info, "Reason", "it gave no reason"));
    json_decref(answer);
    return status;
}

static sn_status emr_open(const sn_env *env, const char *uri, const json_t *settings,
                          sn_engine **out, sn_error *err)
{
    sn_emr *self;
    SN_TRY(sn_emr_open(&sn_engine_emr, "elasticmapreduce", "AWS_ENDPOINT_URL_EMR", env, uri,
                       settings, &self, err));
    json_t *args = arguments(self);
    size_t used = strlen(COMMAND_RUNNER);
    for (size_t i = 0; i < json_array_size(args); i++)
        used += json_string_length(json_array_get(args, i));
    json_decref(args);
    self->spark.max_statement_bytes = MAX_STEP_CHARACTERS - SN_MIN(used, MAX_STEP_CHARACTERS);
    *out = &self->spark.engine;
    return SN_OK;
}

const sn_engine_kind sn_engine_emr = {
    .type = "emr",
    .schemes = (const char *const[]){"emr", NULL},
    .settings =
        (const sn_engine_setting[]){
            SN_EMR_SETTINGS,
            {"execution_role", SN_SETTING_TEXT, false},
            {0},
        },
    .poll_interval_ms = 15 * SN_SECOND_MS, /* EMR throttles its API hard. */
    .open = emr_open,
    .accepts = sn_spark_accepts,
    .render = sn_spark_render,
    .probe = emr_probe,
    .submit = emr_submit,
    .poll = emr_poll,
    .cancel = emr_cancel,
    .close = sn_emr_close,
};
