/*
 * Job runs of an EMR Serverless application. The service takes no SQL, so a run passes its
 * statement to deploy/emr-serverless/run_sql.py. Its token is the run's name and client token.
 */
#include "base/units.h"
#include "catalog/paging.h"
#include "engine/emr_client.h"
#include "net/settings.h"
#include "net/url.h"

#define PAGE_SIZE "50"
#define MAX_TIMEOUT_MINUTES (7 * SN_DAY_MS / SN_MINUTE_MS)
/* How far back a run is looked for by name. One that is older is settled from the table. */
#define SEARCH_SPAN_MS (7 * SN_DAY_MS)
/* No limit is published for an argument, so this is the one for a Hive query. */
#define MAX_STATEMENT_BYTES 10280

/* Takes `body`. `path` follows the application's. SN_NOT_FOUND only if AWS says so. */
static sn_status call(const sn_emr *self, const char *method, const char *path, json_t *body,
                      json_t **out, sn_error *err)
{
    sn_http_request request = {
        .method = method,
        .url = sn_strf("%s/applications/%s%s", self->url, self->id, path),
        .at_most_once = body != NULL,
    };
    sn_refusal said;
    sn_status status = sn_emr_call(self, &request, body, out, &said, err);
    if (status == SN_NOT_FOUND && !sn_starts_with(said.code, "ResourceNotFound"))
        status = SN_IO;
    return sn_context(err, status, "EMR Serverless");
}

static sn_status fetch_runs(void *context, const char *token, json_t **page, sn_error *err)
{
    static const char *const active[] = {"CANCELLING", "PENDING",   "QUEUED",
                                         "RUNNING",    "SCHEDULED", "SUBMITTED"};
    const sn_emr_listing *self = context;
    int64_t now_ms = sn_clock_now_ms(self->emr->spark.env->clock);
    int64_t since_ms = (now_ms - SEARCH_SPAN_MS) / SN_DAY_MS * SN_DAY_MS; /* Same for each page. */
    sn_text query = {0};
    sn_url_add_param(&query, "maxResults", PAGE_SIZE);
    if (token)
        sn_url_add_param(&query, "nextToken", token);
    for (size_t i = 0; self->load && i < SN_COUNT_OF(active); i++)
        sn_url_add_param(&query, "states", active[i]);
    if (!self->load)
        sn_url_add_param(&query, "createdAtAfter", sn_format_time(since_ms).text);
    char *path = sn_strf("/jobruns?%s", sn_text_str(&query));
    sn_status status = call(self->emr, "GET", path, NULL, page, err);
    sn_text_clear(&query);
    free(path);
    return status;
}

static sn_status visit_run(void *context, const json_t *run, sn_error *err)
{
    (void)err;
    const char *state = sn_json_string(run, "state", "");
    sn_emr_listing_add(context, sn_json_string(run, "name", ""), json_object_get(run, "id"),
                       strcmp(state, "RUNNING") == 0 || strcmp(state, "CANCELLING") == 0,
                       json_object_get(run, "createdAt"));
    return SN_OK;
}

static sn_status list_runs(sn_emr_listing list, sn_error *err)
{
    return sn_paging_run(&(sn_paging){"jobRuns", "nextToken", fetch_runs, visit_run, &list}, err);
}

static sn_status serverless_probe(sn_engine *engine, sn_engine_load *out, sn_error *err)
{
    const sn_emr *self = (sn_emr *)engine;
    json_t *answer = NULL;
    sn_status status;
    SN_CHECK(call(self, "GET", "", NULL, &answer, err));
    const json_t *application = json_object_get(answer, "application");
    const char *state = sn_json_string(application, "state", "in no known state");
    const json_t *auto_start = json_object_get(application, "autoStartConfiguration");
    bool asleep = strcmp(state, "STOPPED") == 0 || strcmp(state, "CREATED") == 0;
    if (strcmp(state, "CREATING") == 0 || strcmp(state, "STOPPING") == 0)
        snprintf(out->busy, sizeof out->busy, "the application is %s", state);
    else if (asleep ? json_is_false(json_object_get(auto_start, "enabled"))
                    : !sn_starts_with(state, "START"))
        SN_CHECK(sn_fail(err, SN_IO, "the EMR Serverless application %s is %s%s", self->id, state,
                         asleep ? ", and does not start by itself" : ""));
    status = list_runs((sn_emr_listing){self, .load = out}, err);
done:
    json_decref(answer);
    return status;
}

static sn_status serverless_submit(sn_engine *engine, sn_remote_job *job, sn_error *err)
{
    const sn_emr *self = (sn_emr *)engine;
    const json_t *settings = self->spark.settings;
    json_t *driver =
        json_pack("{s{ss s[s]}}", "sparkSubmit", "entryPoint", sn_setting(settings, "entry_point"),
                  "entryPointArguments", job->statement);
    /* As properties, since sparkSubmitParameters is split at spaces. */
    json_t *overrides = json_pack("{s[{ss sO}]}", "applicationConfiguration", "classification",
                                  "spark-defaults", "properties", self->spark.conf);
    json_t *input =
        json_pack("{so ss ss so so}", "name", sn_emr_job_name(job->token), "clientToken",
                  job->token, "executionRoleArn", sn_setting(settings, "execution_role"),
                  "jobDriver", driver, "configurationOverrides", overrides);
    if (!input)
        return sn_fail(err, SN_INVALID, "entry_point and execution_role must not be empty");
    /* The service would otherwise end the run after its own default of 12 hours. */
    int64_t timeout_ms = sn_json_int(settings, "timeout", 0);
    if (timeout_ms)
        sn_json_set_int(input, "executionTimeoutMinutes",
                        SN_MIN(timeout_ms / SN_MINUTE_MS + 1, MAX_TIMEOUT_MINUTES));
    json_t *answer = NULL;
    sn_status status = call(self, "POST", "/jobruns", input, &answer, err);
    status = sn_emr_submitted(self, job, json_object_get(answer, "jobRunId"), status);
    json_decref(answer);
    return status;
}

/* SN_NOT_FOUND if the application has no such run. */
static sn_status call_on_run(const sn_emr *self, const char *method, sn_remote_job *job,
                             json_t **out, sn_error *err)
{
    if (!sn_setting(job->handle, "id"))
        SN_TRY(list_runs((sn_emr_listing){self, .job = job}, err));
    const char *id = sn_setting(job->handle, "id");
    if (!id)
        return sn_fail(err, SN_NOT_FOUND, "no job run has the token");
    sn_text path = {0};
    sn_text_puts(&path, "/jobruns/");
    sn_url_encode(&path, id);
    sn_status status = call(self, method, sn_text_str(&path), NULL, out, err);
    sn_text_clear(&path);
    return status;
}

static sn_status serverless_poll(sn_engine *engine, sn_remote_job *job, sn_error *err)
{
    const sn_emr *self = (sn_emr *)engine;
    json_t *answer = NULL;
    sn_status status = call_on_run(self, "GET", job, &answer, err);
    if (status == SN_NOT_FOUND) {
        sn_emr_job_missing(self, job);
        return SN_OK;
    }
    SN_TRY(status);
    const json_t *run = json_object_get(answer, "jobRun");
    const char *state = sn_json_string(run, "state", "");
    job->state = strcmp(state, "SUCCESS") == 0 ? SN_REMOTE_SUCCEEDED : SN_REMOTE_RUNNING;
    if (strcmp(state, "FAILED") == 0 || strcmp(state, "CANCELLED") == 0)
        sn_spark_job_failed(job, *state == 'F' ? "the job run failed" : "the job run was cancelled",
                            sn_json_string(run, "stateDetails", ""));
    json_t *used = json_object_get(run, "totalResourceUtilization");
    if (job->state != SN_REMOTE_RUNNING && json_is_object(used)) {
        json_decref(job->result);
        job->result = json_pack("{sO* sO*}", "vcpu_hours", json_object_get(used, "vCPUHour"),
                                "memory_gb_hours", json_object_get(used, "memoryGBHour"));
    }
    json_decref(answer);
    return SN_OK;
}

static sn_status serverless_cancel(sn_engine *engine, sn_remote_job *job, sn_error *err)
{
    sn_status status = call_on_run((sn_emr *)engine, "DELETE", job, NULL, err);
    return status == SN_NOT_FOUND ? SN_OK : status;
}

static sn_status serverless_open(const sn_env *env, const char *uri, const json_t *settings,
                                 sn_engine **out, sn_error *err)
{
    sn_emr *self;
    SN_TRY(sn_emr_open(&sn_engine_emr_serverless, "emr-serverless",
                       "AWS_ENDPOINT_URL_EMR_SERVERLESS", env, uri, settings, &self, err));
    self->spark.max_statement_bytes = MAX_STATEMENT_BYTES;
    *out = &self->spark.engine;
    return SN_OK;
}

const sn_engine_kind sn_engine_emr_serverless = {
    .type = "emr-serverless",
    .schemes = (const char *const[]){"emr-serverless", NULL},
    .settings =
        (const sn_engine_setting[]){
            SN_EMR_SETTINGS,
            {"execution_role", SN_SETTING_TEXT, true},
            {"entry_point", SN_SETTING_TEXT, true},
            {0},
        },
    .poll_interval_ms = 10 * SN_SECOND_MS,
    .open = serverless_open,
    .accepts = sn_spark_accepts,
    .render = sn_spark_render,
    .probe = serverless_probe,
    .submit = serverless_submit,
    .poll = serverless_poll,
    .cancel = serverless_cancel,
    .close = sn_emr_close,
};
