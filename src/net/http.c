/*
 * Decides when a request is sent again.
 *
 * H1. A request marked `at_most_once` is sent again only if no attempt can have had an effect.
 * H2. `in_doubt` is never cleared between attempts.
 */
#include "net/http.h"

#include "base/units.h"
#include "net/timestamp.h"
#include "net/transport.h"
#include "net/url.h"

#define DEFAULT_CONNECT_TIMEOUT_MS (10 * SN_SECOND_MS)
#define DEFAULT_STALL_TIMEOUT_MS SN_MINUTE_MS
#define DEFAULT_MAX_ATTEMPTS 8
#define FIRST_BACKOFF_MS 150
#define LONGEST_BACKOFF_MS (20 * SN_SECOND_MS)
#define MAX_MENDED_RETRIES 2
/* For failures that are slow, or that point to a wrong address rather than an outage. */
#define FEW_ATTEMPTS 3
#define MIN_SECRET_BYTES 6

struct sn_http {
    const sn_env *env;
    sn_transport *transport;
    int max_attempts;
    atomic_bool ever_answered;
};

/* How one request has fared. */
typedef struct history {
    int failures;
    int timeouts;
    int mended;
} history;

sn_http *sn_http_new(const sn_env *env, const sn_http_options *options)
{
    sn_http_options full = options ? *options : (sn_http_options){0};
    if (!full.connect_timeout_ms)
        full.connect_timeout_ms = DEFAULT_CONNECT_TIMEOUT_MS;
    if (!full.stall_timeout_ms)
        full.stall_timeout_ms = DEFAULT_STALL_TIMEOUT_MS;

    sn_http *self = SN_NEW(sn_http);
    self->env = env;
    self->transport = sn_transport_new(env, &full);
    self->max_attempts = full.max_attempts ? full.max_attempts : DEFAULT_MAX_ATTEMPTS;
    return self;
}

sn_http *sn_http_new_for_metadata(const sn_env *env, const char *ca_file)
{
    return sn_http_new(env, &(sn_http_options){.ca_file = ca_file,
                                               .proxy = "",
                                               .connect_timeout_ms = SN_SECOND_MS,
                                               .stall_timeout_ms = 2 * SN_SECOND_MS,
                                               .max_attempts = 2});
}

void sn_http_free(sn_http *http)
{
    if (http)
        sn_transport_free(http->transport);
    free(http);
}

static void blot_out(sn_buffer *body, sn_slice secret)
{
    if (secret.size < MIN_SECRET_BYTES || body->size == 0)
        return;
    uint8_t *end = body->data + body->size;
    for (uint8_t *at = body->data;
         (at = memmem(at, (size_t)(end - at), secret.data, secret.size)) != NULL; at += secret.size)
        memset(at, '*', secret.size);
}

static void blot_out_params(sn_buffer *body, sn_slice params)
{
    for (sn_slice name, value; sn_url_next_param(&params, &name, &value);) {
        if (!sn_is_secret_name(name))
            continue;
        sn_text decoded = {0};
        sn_url_decode(&decoded, value, false);
        blot_out(body, value);
        blot_out(body, sn_slice_of(decoded.data, decoded.size));
        sn_text_clear(&decoded);
    }
}

/* Servers like to quote the credential that they refuse, and callers quote servers. */
static void blot_out_secrets(const sn_http_request *request, sn_buffer *body)
{
    for (size_t i = 0; i < request->headers.count; i++) {
        const sn_http_header *header = &request->headers.items[i];
        const char *space = strrchr(header->value, ' '); /* As in "Bearer TOKEN". */
        if (sn_is_secret_name(sn_slice_str(header->name)))
            blot_out(body, sn_slice_str(space ? space + 1 : header->value));
    }
    blot_out_params(body, sn_url_split(request->url).query);
    const char *type = sn_http_headers_get(&request->headers, "Content-Type");
    if (type && sn_starts_with(type, "application/x-www-form-urlencoded"))
        blot_out_params(body, request->body);
}

static void forget_answer(sn_http_reply *reply)
{
    reply->status = 0;
    reply->body.size = 0;
    sn_http_headers_clear(&reply->headers);
}

static sn_status attempt(sn_http *self, const sn_http_request *request, sn_http_reply *reply,
                         sn_fault *fault, sn_error *err)
{
    forget_answer(reply);
    *fault = SN_FAULT_LASTING;
    sn_http_request copy = *request;
    copy.url = sn_strdup(request->url);
    copy.headers = (sn_http_headers){0};
    sn_http_headers_set_all(&copy.headers, &request->headers);

    sn_status status = request->prepare ? request->prepare(request->context, &copy, err) : SN_OK;
    if (status == SN_NOT_FOUND) /* A missing token file, say, must not read as a missing object. */
        status = SN_DENIED;
    if (status == SN_OK)
        status = sn_transport_send(self->transport, &copy, reply, fault, err);
    if (status == SN_OK) {
        atomic_store(&self->ever_answered, true);
        reply->in_doubt |= reply->status >= 500 || reply->status == 408;
        if (reply->status >= 400)
            blot_out_secrets(&copy, &reply->body);
    }
    sn_http_request_clear(&copy);
    return status;
}

static sn_http_verdict judge_reply(const sn_http_request *request, const sn_http_reply *reply)
{
    sn_http_verdict verdict =
        request->judge ? request->judge(request->context, reply) : SN_HTTP_USUAL;
    if (verdict != SN_HTTP_USUAL)
        return verdict;
    int status = reply->status;
    bool passing = status == 408 || status == 500 || (status >= 502 && status <= 504);
    return status == 429 || (passing && !request->at_most_once) ? SN_HTTP_RETRY : SN_HTTP_FINAL;
}

static sn_http_verdict judge_fault(const sn_http *self, sn_fault fault, history *past)
{
    if (fault == SN_FAULT_LASTING ||
        (fault == SN_FAULT_TIMED_OUT && ++past->timeouts >= FEW_ATTEMPTS))
        return SN_HTTP_FINAL;
    bool never_reached = fault == SN_FAULT_UNREACHABLE && !atomic_load(&self->ever_answered);
    return never_reached && past->failures + 1 >= FEW_ATTEMPTS ? SN_HTTP_FINAL : SN_HTTP_RETRY;
}

/* Retry-After is in seconds, or is a date on the server's clock. */
static int64_t asked_wait_ms(const sn_http *self, const sn_http_reply *reply)
{
    const char *asked = sn_http_headers_get(&reply->headers, "Retry-After");
    int64_t seconds;
    sn_error ignored;
    if (asked && sn_parse_int(asked, &seconds, &ignored) == SN_OK)
        return SN_MIN(SN_MAX(seconds, 0), LONGEST_BACKOFF_MS / SN_SECOND_MS) * SN_SECOND_MS;
    int64_t until_ms = sn_timestamp_parse(asked);
    int64_t now_ms = sn_timestamp_parse(sn_http_headers_get(&reply->headers, "Date"));
    now_ms = now_ms ? now_ms : sn_clock_now_ms(self->env->clock);
    return SN_MIN(until_ms - now_ms, LONGEST_BACKOFF_MS);
}

sn_status sn_http_send(sn_http *http, const sn_http_request *request, sn_http_reply *reply,
                       sn_error *err)
{
    forget_answer(reply);
    reply->in_doubt = false;
    if (!request->is_cleanup)
        SN_TRY(sn_env_poll(http->env, err));

    for (history past = {0};;) {
        sn_fault fault;
        sn_status status = attempt(http, request, reply, &fault, err);
        sn_http_verdict verdict =
            status == SN_OK ? judge_reply(request, reply) : judge_fault(http, fault, &past);
        if (verdict == SN_HTTP_FINAL || (request->at_most_once && reply->in_doubt)) /* H1 */
            return status;
        if (verdict == SN_HTTP_RETRY_NOW) {
            if (++past.mended > MAX_MENDED_RETRIES)
                return status;
            continue;
        }
        if (++past.failures >= http->max_attempts)
            return status;

        int64_t backoff_ms = sn_backoff_ms(past.failures - 1, FIRST_BACKOFF_MS, LONGEST_BACKOFF_MS);
        int64_t asked_ms = asked_wait_ms(http, reply);
        int64_t wait_ms = SN_MAX(backoff_ms, asked_ms);
        if (status == SN_OK)
            sn_error_set(err, "%s answered %d", sn_redact_url(request->url).text, reply->status);
        sn_log(http->env, SN_LOG_DEBUG, "%s; trying again in %s", err->message,
               sn_format_duration(wait_ms).text);
        SN_TRY(sn_env_sleep(http->env, wait_ms, err));
    }
}
