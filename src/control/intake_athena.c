/*
 * Polls one workgroup's history. Athena lists the newest queries first and has no filter by time,
 * so a poll pages back to its cursor. The cursor then stays behind any query that is unfinished.
 */
#include "control/intake_poll.h"

#include "base/units.h"
#include "net/aws.h"
#include "net/settings.h"
#include "net/url.h"

#define PAGE_QUERIES 50 /* The most that either call takes. */
#define MOST_PAGES 20000
#define MOST_REPLY_BYTES ((size_t)32 << 20)

/* For clocks that differ, and a query that is listed a little after it began. */
#define OVERLAP_MS (5 * SN_MINUTE_MS)

/* Beyond Athena's own time-outs: a query that is unfinished for this long is given up. */
#define LONGEST_QUERY_MS SN_DAY_MS

typedef struct history {
    sn_poll *poll;
    sn_aws *aws;
    sn_http *http;
    char *url;
    int64_t since_ms;
    int64_t unfinished_ms; /* No unfinished query began earlier. */
    bool caught_up;
} history;

static sn_status connect_athena(history *self, sn_error *err)
{
    static const char *const keys[][2] = {{"region", "athena.region"},
                                          {"profile_name", "athena.profile-name"},
                                          {"role_arn", "athena.role-arn"}};
    const sn_env *env = self->poll->feeder.workload.env;
    json_t *properties = self->poll->properties, *settings = self->poll->options->settings;
    sn_http_options options;
    for (size_t i = 0; i < SN_COUNT_OF(keys); i++)
        if (sn_setting(settings, keys[i][0]))
            sn_json_set_text(properties, keys[i][1], sn_setting(settings, keys[i][0]));
    SN_TRY(sn_http_options_parse(properties, "athena", &options, err));
    SN_TRY(sn_aws_open(env, properties, "athena", &self->aws, err));
    if (!sn_aws_region(self->aws))
        return sn_fail(err, SN_INVALID, "Athena needs a region: set `region` or AWS_REGION");
    const char *endpoint = sn_setting(settings, "endpoint");
    self->url = endpoint ? sn_setting_endpoint(endpoint, "https")
                         : sn_aws_endpoint("athena", sn_aws_region(self->aws));
    self->http = sn_http_new(env, &options);
    return SN_OK;
}

/* Takes over `body`. */
static sn_status call(const history *self, const char *action, json_t *body, json_t **out,
                      sn_error *err)
{
    char *text = json_dumps(body, JSON_COMPACT);
    sn_aws_call signer = {self->aws, "athena", sn_aws_region(self->aws), NULL};
    sn_http_reply reply = {.body.budget = self->poll->feeder.workload.env->budget};
    sn_http_request request = sn_aws_json_request(self->url, "AmazonAthena", action);
    request.body = sn_slice_str(text);
    request.max_reply_bytes = MOST_REPLY_BYTES;
    sn_aws_call_attach(&signer, &request);
    sn_status status = sn_http_send(self->http, &request, &reply, err);
    if (status == SN_OK && !sn_http_succeeded(&reply))
        status = sn_http_fail(err, request.url, &reply, sn_aws_error_of(&reply).detail);
    if (status == SN_OK)
        status = sn_json_parse(sn_buffer_slice(&reply.body), out, err);
    sn_http_reply_clear(&reply);
    sn_http_request_clear(&request);
    sn_aws_call_clear(&signer);
    json_decref(body);
    free(text);
    return sn_context(err, status, "%s", action);
}

/* The executions that are due, as a new array. */
static json_t *sift(history *self, const json_t *answer)
{
    const json_t *executions = json_object_get(answer, "QueryExecutions");
    json_t *due = json_array();
    for (size_t i = 0; i < json_array_size(executions); i++) {
        json_t *execution = json_array_get(executions, i);
        const json_t *about = json_object_get(execution, "Status");
        const char *state = sn_json_string(about, "State", "");
        int64_t at_ms = sn_aws_json_time_ms(json_object_get(about, "SubmissionDateTime"));
        if (!at_ms)
            continue;
        if (at_ms < self->since_ms)
            self->caught_up = true;
        else if (strcmp(state, "QUEUED") == 0 || strcmp(state, "RUNNING") == 0)
            self->unfinished_ms = SN_MIN(self->unfinished_ms, at_ms);
        else
            json_array_append(due, execution);
    }
    /* Nothing says when these began, so the next poll goes as far back as this one. */
    if (json_array_size(json_object_get(answer, "UnprocessedQueryExecutionIds")))
        self->unfinished_ms = self->since_ms;
    return due;
}

static sn_status import_page(history *self, json_t *ids, sn_error *err)
{
    sn_poll *poll = self->poll;
    json_t *answer = NULL;
    SN_TRY(call(self, "BatchGetQueryExecution", json_pack("{sO}", "QueryExecutionIds", ids),
                &answer, err));
    json_t *due = sift(self, answer);
    char *text = json_dumps(due, JSON_COMPACT);
    sn_slice bytes = sn_slice_str(text);
    sn_status status = SN_OK;
    if (json_array_size(due)) {
        SN_CHECK(sn_feeder_open(&poll->feeder, err));
        status = sn_intake_import(&poll->feeder, "Athena's answer", &bytes, &poll->counts, err);
    }
done:
    free(text);
    json_decref(due);
    json_decref(answer);
    return status;
}

/* Replaces `*token` by the next page's, or by NULL. */
static sn_status read_page(history *self, char **token, sn_error *err)
{
    json_t *listed = NULL;
    SN_TRY(sn_lock_check(self->poll->lock, err));
    SN_TRY(call(self, "ListQueryExecutions",
                json_pack("{ss si ss*}", "WorkGroup", self->poll->options->location, "MaxResults",
                          PAGE_QUERIES, "NextToken", *token),
                &listed, err));
    json_t *ids = json_object_get(listed, "QueryExecutionIds");
    const char *next = sn_setting(listed, "NextToken");
    sn_status status = json_array_size(ids) ? import_page(self, ids, err) : SN_OK;
    if (status == SN_OK && next && sn_str_equal(next, *token))
        status = sn_fail(err, SN_IO, "ListQueryExecutions gave the same page twice");
    free(*token);
    *token = sn_strdup(next);
    json_decref(listed);
    return status;
}

sn_status sn_poll_athena(sn_poll *poll, sn_error *err)
{
    sn_status status;
    char *token = NULL;
    history self = {
        .poll = poll,
        .since_ms = poll->cursor_ms ? poll->cursor_ms : poll->now_ms - poll->options->look_back_ms,
        .unfinished_ms = poll->now_ms,
    };
    SN_CHECK(connect_athena(&self, err));
    for (int page = 0; page == 0 || (token && !self.caught_up && page < MOST_PAGES); page++)
        SN_CHECK(read_page(&self, &token, err));
    int64_t settled_ms = SN_MAX(self.unfinished_ms, poll->now_ms - LONGEST_QUERY_MS);
    poll->cursor_ms = SN_MAX(self.since_ms, settled_ms - OVERLAP_MS);
done:
    free(token);
    free(self.url);
    sn_http_free(self.http);
    sn_aws_close(self.aws);
    return status;
}
