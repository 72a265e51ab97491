#include "storage/s3_client.h"

#include "net/settings.h"
#include "net/url.h"
#include "net/xml.h"
#include "storage/vended.h"

#include <pthread.h>
#include <stdio.h>

typedef struct region_name {
    char text[64];
} region_name;

struct sn_s3_client {
    sn_http *http;
    sn_aws *aws;
    sn_storage_vendor *signer; /* NULL unless the catalog signs. */
    char *bucket;
    char *endpoint; /* NULL for AWS's own, which depends on the region. */
    bool path_style;
    bool anonymous;
    pthread_mutex_t lock;
    region_name region; /* Under the lock. */
};

typedef struct call {
    sn_s3_client *client;
    const char *method;
    sn_text target; /* What follows the bucket in the URL. */
    region_name region;
    sn_aws_call aws;
} call;

static region_name current_region(sn_s3_client *self)
{
    pthread_mutex_lock(&self->lock);
    region_name region = self->region;
    pthread_mutex_unlock(&self->lock);
    return region;
}

static void set_region(sn_s3_client *self, const char *region)
{
    pthread_mutex_lock(&self->lock);
    snprintf(self->region.text, sizeof self->region.text, "%s", region);
    pthread_mutex_unlock(&self->lock);
}

static char *url_in(const sn_s3_client *self, const char *region, const char *target)
{
    char *endpoint = self->endpoint ? sn_strdup(self->endpoint) : sn_aws_endpoint("s3", region);
    int scheme_bytes = (int)(strstr(endpoint, "://") - endpoint) + (int)strlen("://");
    char *url = self->path_style
                    ? sn_strf("%s/%s%s", endpoint, self->bucket, target)
                    : sn_strf("%.*s%s.%s%s%s", scheme_bytes, endpoint, self->bucket,
                              endpoint + scheme_bytes, target[0] == '?' ? "/" : "", target);
    free(endpoint);
    return url;
}

char *sn_s3_client_url(sn_s3_client *client)
{
    return url_in(client, current_region(client).text, "");
}

bool sn_s3_client_is_aws(const sn_s3_client *client)
{
    return !client->endpoint || strstr(client->endpoint, ".amazonaws.com");
}

static bool is_made_of(sn_slice text, const char *characters)
{
    for (size_t i = 0; i < text.size; i++)
        if (!strchr(characters, text.data[i]))
            return false;
    return true;
}

static sn_status choose_style(sn_s3_client *self, const json_t *properties, sn_error *err)
{
    bool forced;
    SN_TRY(sn_property_bool(properties, "s3.force-virtual-addressing", false, &forced, err));
    SN_TRY(sn_property_bool(properties, "s3.path-style-access", self->endpoint && !forced,
                            &self->path_style, err));
    /* A dot would fail the wildcard certificate, and an address has no subdomains. */
    if (!is_made_of(sn_slice_str(self->bucket), "abcdefghijklmnopqrstuvwxyz0123456789-"))
        self->path_style |= !forced;
    if (self->endpoint && is_made_of(sn_url_split(self->endpoint).host, "0123456789.:"))
        self->path_style = true;
    return SN_OK;
}

sn_status sn_s3_client_open(const sn_bucket_config *config, sn_http *http, sn_s3_client **out,
                            sn_error *err)
{
    const json_t *properties = config->properties;
    sn_s3_client *self = SN_NEW(sn_s3_client);
    pthread_mutex_init(&self->lock, NULL);
    self->http = http;
    self->bucket = sn_strdup(config->name);
    self->signer = config->vendor && config->vendor->sign ? config->vendor : NULL;
    const char *endpoint =
        sn_either(sn_setting(properties, "s3.endpoint"), sn_aws_chosen_endpoint("s3"));
    self->endpoint = endpoint ? sn_setting_endpoint(endpoint, "https") : NULL;

    sn_status status;
    SN_CHECK(choose_style(self, properties, err));
    SN_CHECK(sn_property_bool(properties, "s3.anonymous", false, &self->anonymous, err));
    SN_CHECK(sn_aws_open_vended(config->env, properties, "s3", config->reloader, &self->aws, err));
    set_region(self, sn_either(sn_aws_region(self->aws), SN_AWS_DEFAULT_REGION));
done:
    *out = status == SN_OK ? self : NULL;
    if (status != SN_OK)
        sn_s3_client_close(self);
    return status;
}

void sn_s3_client_close(sn_s3_client *client)
{
    if (!client)
        return;
    sn_aws_close(client->aws);
    pthread_mutex_destroy(&client->lock);
    free(client->endpoint);
    free(client->bucket);
    free(client);
}

static sn_status prepare(void *context, sn_http_request *attempt, sn_error *err)
{
    call *self = context;
    sn_s3_client *client = self->client;
    self->region = current_region(client);
    sn_http_request_set_url(attempt, url_in(client, self->region.text, sn_text_str(&self->target)));
    /* Every body has a checksum in a signed header, or is the small list of an upload's parts. */
    sn_http_headers_set(&attempt->headers, "x-amz-content-sha256", "UNSIGNED-PAYLOAD");
    if (client->signer)
        return client->signer->sign(client->signer, self->region.text, attempt, err);
    return client->anonymous ? SN_OK : sn_aws_prepare(&self->aws, attempt, err);
}

bool sn_s3_is_passing(const char *code)
{
    static const char *const codes[] = {
        "InternalError", "SlowDown",       "ServiceUnavailable",         "RequestTimeout",
        "BadDigest",     "IncompleteBody", "ConditionalRequestConflict", "OperationAborted"};
    for (size_t i = 0; i < SN_COUNT_OF(codes); i++)
        if (strcmp(code, codes[i]) == 0)
            return true;
    return false;
}

/* S3 answers a slow POST with 200 at once, and reports a failure in the body. */
static bool reports_error(const call *self, const sn_http_reply *reply)
{
    return !sn_http_succeeded(reply) ||
           (strcmp(self->method, "POST") == 0 && sn_aws_error_of(reply).code[0]);
}

static bool follow_region(const call *self, const sn_http_reply *reply)
{
    sn_arena arena = {0};
    const sn_xml *error;
    sn_error ignored;
    const char *region = sn_http_headers_get(&reply->headers, "x-amz-bucket-region");
    if (!region &&
        sn_xml_parse(sn_buffer_slice(&reply->body), "Error", &arena, &error, &ignored) == SN_OK)
        region = sn_xml_text(error, "Region", NULL);
    bool moved = region && sn_aws_is_region(region) && strcmp(region, self->region.text) != 0;
    if (moved)
        set_region(self->client, region);
    sn_arena_clear(&arena);
    return moved;
}

static sn_http_verdict judge(void *context, const sn_http_reply *reply)
{
    call *self = context;
    if (!reports_error(self, reply))
        return SN_HTTP_FINAL;
    if (reply->status >= 301 && reply->status <= 403 && follow_region(self, reply))
        return SN_HTTP_RETRY_NOW;
    if (sn_s3_is_passing(sn_aws_error_of(reply).code))
        return SN_HTTP_RETRY;
    return sn_aws_judge(&self->aws, reply);
}

static sn_status explain(const call *self, const sn_http_reply *reply, sn_error *err)
{
    sn_refusal error = sn_aws_error_of(reply);
    /* Some other server's 404 has no such code. The reply to a HEAD never has one. */
    bool absent = sn_starts_with(error.code, "NoSuch") || strcmp(self->method, "HEAD") == 0;
    char *url = sn_s3_client_url(self->client);
    sn_status status = sn_bucket_fail(err, url, reply, error.detail, absent,
                                      "check the credentials and what their policy allows");
    free(url);
    if (reply->status == 400 && strstr(error.code, "Token"))
        return sn_fail(err, SN_DENIED, "%s; renew the session's credentials", err->message);
    if (reply->status / 100 == 3)
        return sn_fail(err, status, "%s; check s3.endpoint and s3.region", err->message);
    return status;
}

sn_status sn_s3_client_send(sn_s3_client *client, const char *key, sn_exchange *exchange,
                            sn_error *err)
{
    call self = {
        .client = client, .method = exchange->request.method, .region = current_region(client)};
    self.aws = (sn_aws_call){.aws = client->aws, .service = "s3", .region = self.region.text};
    if (*key)
        sn_text_putc(&self.target, '/');
    sn_url_encode_path(&self.target, key);
    char *url = url_in(client, self.region.text, sn_text_str(&self.target));
    if (exchange->query.size)
        sn_text_printf(&self.target, "?%s", exchange->query.data);

    exchange->request.prepare = prepare;
    exchange->request.judge = judge;
    sn_status status = sn_exchange_send(exchange, client->http, url, &self, err);
    if (status == SN_OK && reports_error(&self, &exchange->reply))
        status = explain(&self, &exchange->reply, err);
    sn_aws_call_clear(&self.aws);
    sn_text_clear(&self.target);
    return status;
}
