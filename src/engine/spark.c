#include "engine/spark.h"

#include "base/units.h"
#include "net/aws.h"
#include "net/settings.h"
#include "net/url.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <inttypes.h>

#define CONNECT_TIMEOUT_MS (5 * SN_SECOND_MS)
#define STALL_TIMEOUT_MS (20 * SN_SECOND_MS)
#define MAX_ATTEMPTS 3
#define MAX_STATEMENT_BYTES 100000
#define MAX_JSON_BYTES ((size_t)32 * SN_MIB)
#define MAX_PORT 65535
#define LOOPBACK_NETWORK 127

/* The catalog is the one name that stands outside a string, where nothing can be escaped. */
static sn_status check_catalog(const char *catalog, sn_error *err)
{
    if (!*catalog)
        return sn_fail(
            err, SN_INVALID,
            "say what Spark calls the catalog: set `catalog`, or end the URI with /NAME");
    for (const char *at = catalog; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("_-", *at))
            return sn_fail(err, SN_INVALID,
                           "the name of a Spark catalog may hold only letters, digits, _ and -");
    return SN_OK;
}

sn_status sn_spark_init(sn_spark *self, const sn_engine_kind *kind, const sn_env *env,
                        sn_slice path, const json_t *settings, sn_error *err)
{
    sn_http_options options;
    SN_TRY(sn_http_options_parse(NULL, kind->type, &options, err));
    options.ca_file = sn_either(sn_setting(settings, "ca_file"), options.ca_file);
    options.connect_timeout_ms = CONNECT_TIMEOUT_MS;
    options.stall_timeout_ms = STALL_TIMEOUT_MS;
    options.max_attempts = MAX_ATTEMPTS;

    sn_text catalog = {0};
    if (path.size > 1)
        sn_url_decode(&catalog, sn_slice_of(path.data + 1, path.size - 1), false);
    else
        sn_text_puts(&catalog, sn_json_string(settings, "catalog", ""));
    *self = (sn_spark){
        .engine = {kind},
        .env = env,
        .settings = settings,
        .catalog = sn_text_take(&catalog),
        .conf = json_object(),
        .max_statement_bytes = MAX_STATEMENT_BYTES,
        .http = sn_http_new(env, &options),
    };
    /* A session's cached table would lack the commits that Sinter makes between statements. */
    char *cache_key = sn_strf("spark.sql.catalog.%s.cache-enabled", self->catalog);
    sn_json_set_text(self->conf, cache_key, "false");
    free(cache_key);
    json_object_update(self->conf, json_object_get(settings, "conf"));
    sn_json_set_text(self->conf, "spark.sql.parser.escapedStringLiterals", "false");
    return check_catalog(self->catalog, err);
}

void sn_spark_clear(sn_spark *self)
{
    sn_http_free(self->http);
    json_decref(self->conf);
    free(self->catalog);
}

sn_status sn_spark_server(const char *uri, bool tls, int default_port, char **out, sn_error *err)
{
    sn_slice host = sn_url_split(uri).host;
    char *text = sn_strndup(host.size ? (const char *)host.data : "", host.size);
    const char *colon = strrchr(text, ':');
    if (colon && strchr(colon, ']'))
        colon = NULL;
    int64_t port = default_port;
    sn_status status = SN_OK;
    if (!*text || colon == text)
        status = sn_fail(err, SN_INVALID, "the URI names no host");
    else if (host.data[-1] == '@')
        status = sn_fail(err, SN_INVALID, "give `user` and any secret as settings, not in the URI");
    else if (colon && (sn_parse_int(colon + 1, &port, err) != SN_OK || port < 1 || port > MAX_PORT))
        status = sn_fail(err, SN_INVALID, "the URI's port must be a number from 1 to %d", MAX_PORT);
    else
        *out = sn_strf("http%s://%.*s:%d", tls ? "s" : "",
                       (int)(colon ? (size_t)(colon - text) : host.size), text, (int)port);
    free(text);
    return status;
}

static bool is_private_line(const char *server)
{
    if (sn_starts_with(server, "https://") || sn_starts_with(server, "http://[::1]:"))
        return true;
    const char *start = (const char *)sn_url_split(server).host.data;
    char *host = sn_strndup(start, strcspn(start, ":/"));
    uint8_t address[4];
    bool loopback = strcmp(host, "localhost") == 0 ||
                    (inet_pton(AF_INET, host, address) == 1 && address[0] == LOOPBACK_NETWORK);
    free(host);
    return loopback;
}

sn_status sn_spark_authorize(const sn_spark *self, const char *server, sn_http_headers *headers,
                             sn_error *err)
{
    const char *token = sn_setting(self->settings, "token");
    const char *password = sn_setting(self->settings, "password");
    const char *user = sn_setting(self->settings, "user");
    if (token && password)
        return sn_fail(err, SN_INVALID, "give a token or a password, not both");
    if (password && !user)
        return sn_fail(err, SN_INVALID, "a password needs a `user`");
    if ((token || password) && !is_private_line(server))
        return sn_fail(err, SN_INVALID, "a %s is only sent over TLS, and %s has none",
                       token ? "token" : "password", sn_redact_url(server).text);
    if (token)
        sn_http_set_bearer(headers, token);
    if (password)
        sn_http_set_basic(headers, user, password);
    return SN_OK;
}

/* AWS, Livy and Spark's UI each have their own form of error. */
static sn_refusal refusal_in(const sn_http_reply *reply)
{
    sn_refusal out = sn_aws_error_of(reply);
    if (out.detail[0] || !reply->body.size || reply->body.data[0] == '<')
        return out;
    json_t *json = sn_http_reply_json(reply);
    char *body = sn_strndup(reply->body.data, SN_MIN(reply->body.size, sizeof out.detail));
    const char *words = sn_json_string(json, "msg", body);
    snprintf(out.detail, sizeof out.detail, "%.*s", (int)strcspn(words, "\n"), words);
    free(body);
    json_decref(json);
    return out;
}

static sn_status explain(const char *url, const sn_http_reply *reply, const sn_refusal *refusal,
                         sn_error *err)
{
    sn_status status = sn_http_fail(err, url, reply, refusal->detail[0] ? refusal->detail : NULL);
    if (strstr(refusal->code, "AccessDenied"))
        return SN_DENIED;
    return reply->status == 404 ? SN_NOT_FOUND : status;
}

sn_status sn_spark_call(const sn_spark *self, sn_http_request *request, json_t *body, json_t **out,
                        sn_refusal *refusal, sn_error *err)
{
    char *text = body ? json_dumps(body, JSON_COMPACT) : NULL;
    request->body = sn_slice_str(text ? text : "");
    request->max_reply_bytes = MAX_JSON_BYTES;
    if (body && !sn_http_headers_get(&request->headers, "Content-Type"))
        sn_http_headers_set(&request->headers, "Content-Type", "application/json");

    sn_http_reply reply = {.body.budget = self->env->budget};
    sn_status status = sn_http_send(self->http, request, &reply, err);
    bool taken = status == SN_OK && sn_http_succeeded(&reply);
    sn_refusal said = {0};
    if (status == SN_OK && !taken) {
        said = refusal_in(&reply);
        status = explain(request->url, &reply, &said, err);
    }
    if (refusal)
        *refusal = said;
    if (taken && out)
        status = sn_context(err, sn_json_parse(sn_buffer_slice(&reply.body), out, err),
                            "the answer from %s", sn_redact_url(request->url).text);
    if (status != SN_OK && request->at_most_once && (taken || reply.in_doubt))
        status = SN_COMMIT_UNKNOWN;

    sn_http_reply_clear(&reply);
    sn_http_request_clear(request);
    json_decref(body);
    free(text);
    return status;
}

void sn_spark_count(sn_engine_load *load, bool running, bool ours, int64_t start_ms)
{
    load->running += running;
    load->queued += !running;
    load->ours += ours;
    if (!ours && start_ms > 0 && (!load->oldest_start_ms || start_ms < load->oldest_start_ms))
        load->oldest_start_ms = start_ms;
}

static bool is_table_check(const sn_remote_job *job)
{
    const char *procedure = strchr(job->statement, '.');
    return procedure && sn_starts_with(procedure, ".system." SN_SPARK_TABLE_CHECK "(");
}

void sn_spark_job_failed(sn_remote_job *job, const char *what, const char *detail)
{
    const char *trace = strstr(detail, "\n\tat ");
    char *words = sn_strndup(detail, trace ? (size_t)(trace - detail) : strlen(detail));
    job->state = SN_REMOTE_FAILED;
    sn_error_set(&job->failure, "%s%s%s", what, *words ? ": " : "", sn_redact_text(words).text);
    free(words);
    if (is_table_check(job))
        sn_error_set(&job->failure,
                     "nothing was deleted, as its `catalog` may have another table under this "
                     "name: %s",
                     job->failure.message);
}

/* A count that the procedure gives is also in the summary of its commit, and of few others. */
static void note_mark(sn_remote_job *job, const json_t *figures, const char *figure,
                      const char *summary_key)
{
    if (json_object_get(figures, figure))
        json_object_set_new(sn_json_ensure_object(job->handle, "marks"), summary_key,
                            json_sprintf("%" PRId64, sn_json_int(figures, figure, 0)));
}

void sn_spark_keep_result(sn_remote_job *job, sn_slice first_column, int64_t row_count,
                          json_t *figures)
{
    if (is_table_check(job))
        return;
    note_mark(job, figures, "rewritten_data_files_count", "deleted-data-files");
    note_mark(job, figures, "rewritten_manifests_count", "manifests-replaced");
    if (sn_slice_equal(first_column, sn_slice_str("orphan_file_location")))
        sn_json_set_int(figures, "orphan_files_count", row_count);
    json_decref(job->result);
    job->result = json_incref(figures);
}
