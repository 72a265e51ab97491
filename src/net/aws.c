#include "net/aws.h"

#include "net/aws_sources.h"
#include "net/settings.h"
#include "net/sigv4.h"
#include "net/timestamp.h"
#include "net/xml.h"

#include <ctype.h>
#include <stdio.h>

#define MAX_REGION_BYTES 63

struct sn_aws {
    char *scope;
    char *region;
    sn_aws_network network;
    sn_credential_source source;
    sn_credential_cache *cache;
};

json_t *sn_aws_keys(const char *id, const char *secret, const char *token)
{
    if (!id || !secret)
        return NULL;
    json_t *keys = json_object();
    sn_json_set_text(keys, "AccessKeyId", id);
    sn_json_set_text(keys, "SecretAccessKey", secret);
    sn_json_set_text(keys, "Token", sn_either(token, ""));
    return keys;
}

json_t *sn_aws_environment_keys(void)
{
    return sn_aws_keys(sn_setting_env("AWS_ACCESS_KEY_ID"), sn_setting_env("AWS_SECRET_ACCESS_KEY"),
                       sn_setting_env("AWS_SESSION_TOKEN"));
}

void sn_aws_sign_with(const json_t *credentials, const char *service, const char *region,
                      sn_http_request *request)
{
    sn_sigv4 signer = {.access_key_id = sn_json_string(credentials, "AccessKeyId", ""),
                       .secret_access_key = sn_json_string(credentials, "SecretAccessKey", ""),
                       .session_token = sn_setting(credentials, "Token"),
                       .region = region,
                       .service = service,
                       .now_ms = sn_clock_now_ms(NULL)};
    sn_sigv4_sign(&signer, request);
}

static const char *property(const sn_aws *self, const char *name)
{
    return sn_either(sn_setting_at(self->source.properties, self->scope, name),
                     sn_setting_at(self->source.properties, "client", name));
}

/* A key, its secret and its token belong together, so they come from one scope. */
static sn_status property_keys(const json_t *properties, const char *scope, json_t **out,
                               int64_t *expires_ms, sn_error *err)
{
    const char *id = sn_setting_at(properties, scope, "access-key-id");
    const char *secret = sn_setting_at(properties, scope, "secret-access-key");
    if (!id != !secret)
        return sn_fail(err, SN_INVALID, "set both %s.access-key-id and %s.secret-access-key", scope,
                       scope);
    *out = sn_aws_keys(id, secret, sn_setting_at(properties, scope, "session-token"));
    if (*out)
        *expires_ms =
            sn_setting_time_ms(sn_setting_at(properties, scope, "session-token-expires-at-ms"));
    return SN_OK;
}

static sn_status named_profile(const sn_aws *self, const char *name, json_t **out, sn_error *err)
{
    sn_status status = sn_aws_profile_credentials(&self->network, name, out, err);
    return status == SN_NOT_FOUND ? SN_DENIED : status;
}

/* The sources that need no property, in the order of AWS's own clients. */
static sn_status ambient_credentials(const sn_aws *self, json_t **out, sn_error *err)
{
    *out = sn_aws_environment_keys();
    if (*out)
        return SN_OK;
    const char *token_file = sn_setting_env("AWS_WEB_IDENTITY_TOKEN_FILE");
    sn_aws_role role = {.arn = sn_setting_env("AWS_ROLE_ARN"),
                        .session_name = sn_setting_env("AWS_ROLE_SESSION_NAME")};
    if (token_file && role.arn)
        return sn_aws_assume_web_role(&self->network, token_file, &role, out, err);

    const char *profile = sn_setting_env("AWS_PROFILE");
    sn_status status = profile ? named_profile(self, profile, out, err)
                               : sn_aws_profile_credentials(&self->network, "default", out, err);
    if (*out || (status != SN_OK && status != SN_NOT_FOUND))
        return status;
    SN_TRY(sn_aws_container_role(&self->network, out, err));
    if (*out)
        return SN_OK;

    status = sn_aws_instance_role(&self->network, out, err);
    if (*out || status == SN_CANCELLED)
        return status;
    return sn_fail(err, SN_DENIED,
                   "no AWS credentials: set %s.access-key-id and %s.secret-access-key, or provide "
                   "AWS_ACCESS_KEY_ID, a profile, a web identity, or a container or instance role "
                   "(instance metadata: %s)",
                   self->scope, self->scope, status == SN_OK ? "switched off" : err->message);
}

static sn_status base_credentials(const sn_aws *self, json_t **out, int64_t *expires_ms,
                                  sn_error *err)
{
    SN_TRY(property_keys(self->source.properties, self->scope, out, expires_ms, err));
    if (!*out)
        SN_TRY(property_keys(self->source.properties, "client", out, expires_ms, err));
    const char *profile = property(self, "profile-name");
    if (!*out && profile)
        SN_TRY(named_profile(self, profile, out, err));
    return *out ? SN_OK : ambient_credentials(self, out, err);
}

static sn_status fetch_credentials(void *context, json_t **out, int64_t *expires_ms, sn_error *err)
{
    sn_aws *self = context;
    SN_TRY(sn_credential_source_update(&self->source, err));
    SN_TRY(base_credentials(self, out, expires_ms, err));

    sn_aws_role role = {
        sn_either(property(self, "role-arn"), property(self, "assume-role.arn")),
        sn_either(property(self, "role-session-name"), property(self, "assume-role.session-name")),
        property(self, "assume-role.external-id"), property(self, "assume-role.timeout-sec")};
    if (role.arn) {
        json_t *base = *out;
        sn_status status = sn_aws_assume_role(&self->network, base, &role, out, err);
        json_decref(base);
        SN_TRY(status);
    }
    const char *expiration = sn_setting(*out, "Expiration");
    if (expiration)
        *expires_ms = sn_timestamp_parse(expiration);
    return SN_OK;
}

bool sn_aws_is_region(const char *name)
{
    size_t length = 0;
    while (isalnum((unsigned char)name[length]) || name[length] == '-' || name[length] == '_')
        length++;
    return length > 0 && length <= MAX_REGION_BYTES && name[length] == '\0';
}

static sn_status find_region(sn_aws *self, sn_error *err)
{
    const char *region =
        sn_either(sn_either(property(self, "region"), property(self, "assume-role.region")),
                  sn_either(sn_setting_env("AWS_REGION"), sn_setting_env("AWS_DEFAULT_REGION")));
    json_t *profile = NULL;
    if (!region) {
        const char *name = sn_either(property(self, "profile-name"), sn_setting_env("AWS_PROFILE"));
        SN_TRY(sn_aws_profile_load(sn_either(name, "default"), &profile, err));
        region = sn_setting(profile, "region");
    }
    self->region = sn_strdup(region);
    json_decref(profile);
    if (self->region && !sn_aws_is_region(self->region))
        return sn_fail(err, SN_INVALID, "'%.100s' is not the name of a region", self->region);
    return SN_OK;
}

sn_status sn_aws_open_vended(const sn_env *env, const json_t *properties, const char *scope,
                             const sn_reloader *reloader, sn_aws **out, sn_error *err)
{
    *out = NULL;
    sn_http_options options;
    SN_TRY(sn_http_options_parse(properties, scope, &options, err));

    sn_aws *self = SN_NEW(sn_aws);
    self->scope = sn_strdup(scope);
    self->source = sn_credential_source_of(properties, reloader);
    self->cache = sn_credential_cache_new(fetch_credentials, self);
    self->network.sts = sn_http_new(env, &options);
    self->network.metadata = sn_http_new_for_metadata(env, options.ca_file);
    sn_status status = find_region(self, err);
    self->network.region = sn_either(self->region, SN_AWS_DEFAULT_REGION);
    if (status == SN_OK)
        *out = self;
    else
        sn_aws_close(self);
    return status;
}

sn_status sn_aws_open(const sn_env *env, const json_t *properties, const char *scope, sn_aws **out,
                      sn_error *err)
{
    return sn_aws_open_vended(env, properties, scope, NULL, out, err);
}

void sn_aws_close(sn_aws *aws)
{
    if (!aws)
        return;
    sn_credential_cache_free(aws->cache);
    sn_http_free(aws->network.sts);
    sn_http_free(aws->network.metadata);
    json_decref(aws->source.properties);
    free(aws->region);
    free(aws->scope);
    free(aws);
}

const char *sn_aws_region(const sn_aws *aws)
{
    return aws->region;
}

const char *sn_aws_chosen_endpoint(const char *service)
{
    char *variable = sn_strf("AWS_ENDPOINT_URL_%s", service);
    for (char *at = variable; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    const char *url = sn_either(sn_setting_env(variable), sn_setting_env("AWS_ENDPOINT_URL"));
    free(variable);
    return url;
}

sn_aws_partition sn_aws_partition_of(const char *region)
{
    static const struct {
        const char *prefix;
        sn_aws_partition partition;
    } known[] = {
        {"cn-", {"aws-cn", "amazonaws.com.cn"}},       {"eusc-", {"aws-eusc", "amazonaws.eu"}},
        {"eu-isoe-", {"aws-iso-e", "cloud.adc-e.uk"}}, {"us-gov-", {"aws-us-gov", "amazonaws.com"}},
        {"us-iso-", {"aws-iso", "c2s.ic.gov"}},        {"us-isob-", {"aws-iso-b", "sc2s.sgov.gov"}},
        {"us-isof-", {"aws-iso-f", "csp.hci.ic.gov"}},
    };
    for (size_t i = 0; i < SN_COUNT_OF(known); i++)
        if (sn_starts_with(region, known[i].prefix))
            return known[i].partition;
    return (sn_aws_partition){"aws", "amazonaws.com"};
}

char *sn_aws_endpoint(const char *service, const char *region)
{
    const char *chosen = sn_aws_chosen_endpoint(service);
    if (chosen)
        return sn_setting_endpoint(chosen, "https");
    return sn_strf("https://%s.%s.%s", service, region, sn_aws_partition_of(region).domain);
}

sn_refusal sn_aws_error_of(const sn_http_reply *reply)
{
    sn_slice body = sn_buffer_slice(&reply->body);
    sn_arena arena = {0};
    sn_error ignored;
    const sn_xml *xml = NULL;
    json_t *json = NULL;
    if (sn_xml_parse(body, "ErrorResponse", &arena, &xml, &ignored) == SN_OK)
        xml = sn_xml_child(xml, "Error");
    else if (sn_xml_parse(body, "Error", &arena, &xml, &ignored) != SN_OK)
        json = sn_http_reply_json(reply);

    const char *header = sn_either(sn_http_headers_get(&reply->headers, "X-Amzn-ErrorType"), "");
    const char *code = sn_xml_text(xml, "Code", sn_json_string(json, "__type", header));
    const char *message = sn_xml_text(
        xml, "Message", sn_json_string(json, "message", sn_json_string(json, "Message", "")));
    /* The JSON protocols may write "namespace#Code:uri". */
    size_t end = strcspn(code, ":"), start = strcspn(code, "#") + 1;
    start = start <= end ? start : 0;

    sn_refusal out;
    snprintf(out.code, sizeof out.code, "%.*s", (int)(end - start), code + start);
    snprintf(out.detail, sizeof out.detail, "%s%s%s", out.code, *out.code && *message ? ": " : "",
             message);
    /* A refused signature is explained by quoting the request, session token and all. */
    out.detail[strcspn(out.detail, "\n")] = '\0';
    json_decref(json);
    sn_arena_clear(&arena);
    return out;
}

sn_status sn_aws_prepare(void *context, sn_http_request *attempt, sn_error *err)
{
    sn_aws_call *call = context;
    sn_aws_call_clear(call);
    SN_TRY(sn_credential_cache_get(call->aws->cache, &call->credentials, err));
    sn_aws_sign_with(call->credentials, call->service, call->region, attempt);
    return SN_OK;
}

sn_http_verdict sn_aws_judge(void *context, const sn_http_reply *reply)
{
    const sn_aws_call *call = context;
    if (reply->status < 400 || reply->status > 403)
        return SN_HTTP_USUAL;
    sn_refusal error = sn_aws_error_of(reply);
    if (strstr(error.code, "Throttl") || strcmp(error.code, "RequestLimitExceeded") == 0 ||
        strcmp(error.code, "TooManyRequestsException") == 0 ||
        strcmp(error.code, "IDPCommunicationError") == 0) /* STS could not reach the issuer. */
        return SN_HTTP_RETRY;

    /* Expiry comes as a 400, and the reply to a HEAD has no body to say so. */
    bool refused = reply->status != 400 || reply->body.size == 0 || strstr(error.code, "Token") ||
                   strcmp(error.code, "UnrecognizedClientException") == 0;
    return refused && call->credentials &&
                   sn_credential_cache_renew(call->aws->cache, call->credentials)
               ? SN_HTTP_RETRY_NOW
               : SN_HTTP_USUAL;
}

void sn_aws_call_attach(sn_aws_call *call, sn_http_request *request)
{
    request->prepare = sn_aws_prepare;
    request->judge = sn_aws_judge;
    request->context = call;
}

void sn_aws_call_clear(sn_aws_call *call)
{
    json_decref(call->credentials);
    call->credentials = NULL;
}

sn_http_request sn_aws_json_request(const char *endpoint, const char *api, const char *action)
{
    sn_http_request request = {.method = "POST", .url = sn_strf("%s/", endpoint)};
    sn_http_headers_set(&request.headers, "Content-Type", "application/x-amz-json-1.1");
    sn_http_headers_setf(&request.headers, "X-Amz-Target", "%s.%s", api, action);
    return request;
}

int64_t sn_aws_json_time_ms(const json_t *time)
{
    const double latest_seconds = 1e12;
    double seconds = json_number_value(time);
    return seconds > 0 && seconds < latest_seconds ? (int64_t)(seconds * SN_SECOND_MS) : 0;
}
