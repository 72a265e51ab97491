#include "catalog/rest_access.h"

#include "net/settings.h"
#include "net/url.h"
#include "storage/vended.h"

#include <pthread.h>
#include <strings.h>

typedef struct vendor {
    sn_storage_vendor base;
    sn_rest_client *client;
    char *table_url;
    pthread_mutex_t lock;
    json_t *grant; /* Never changed, but replaced under the lock. */
} vendor;

static const char *setting(const sn_rest_client *client, const json_t *grant, const char *key)
{
    return sn_either(sn_setting(json_object_get(grant, "config"), key),
                     sn_setting(client->properties, key));
}

/* Java's switch if it is there, else PyIceberg's. */
static bool signs_remotely(const sn_rest_client *client, const json_t *grant)
{
    const char *enabled = setting(client, grant, "s3.remote-signing-enabled");
    if (enabled)
        return strcasecmp(enabled, "true") == 0;
    return sn_str_equal(setting(client, grant, "s3.signer"), "S3V4RestSigner");
}

json_t *sn_rest_grant(const sn_rest_client *client, const json_t *loaded)
{
    static const char *const keys[] = {"config", "storage-credentials", "remote-signing-config"};
    json_t *grant = json_object();
    for (size_t i = 0; i < SN_COUNT_OF(keys); i++) {
        json_t *value = json_object_get(loaded, keys[i]);
        if (json_object_size(value) || json_array_size(value))
            json_object_set(grant, keys[i], value);
    }
    if (json_object_size(grant) || signs_remotely(client, grant))
        return grant;
    json_decref(grant);
    return NULL;
}

bool sn_rest_grant_gives_access(const sn_rest_client *client, const json_t *grant)
{
    return json_object_get(grant, "storage-credentials") || signs_remotely(client, grant) ||
           sn_setting(json_object_get(grant, "config"), "s3.access-key-id");
}

const char *sn_rest_grant_token(const json_t *grant)
{
    return sn_setting(json_object_get(grant, "config"), "token");
}

static json_t *current_grant(vendor *self)
{
    pthread_mutex_lock(&self->lock);
    json_t *grant = json_incref(self->grant);
    pthread_mutex_unlock(&self->lock);
    return grant;
}

/* NULL if the catalog names no endpoint for credentials, or that fails. */
static json_t *ask_credentials_endpoint(const vendor *self, json_t *old)
{
    static const char *const keys[] = {"client.refresh-credentials-endpoint",
                                       "gcs.oauth2.refresh-credentials-endpoint",
                                       "adls.refresh-credentials-endpoint"};
    const char *endpoint = NULL;
    for (size_t i = 0; !endpoint && i < SN_COUNT_OF(keys); i++)
        endpoint = setting(self->client, old, keys[i]);
    if (!endpoint)
        return NULL;

    char *url = sn_url_resolve(self->client->base_url, endpoint);
    sn_rest_call call = {.url = url, .table_token = sn_rest_grant_token(old), .wants_access = true};
    json_t *answer, *grant = NULL;
    sn_error problem;
    if (sn_rest_send(self->client, &call, &answer, &problem) != SN_OK)
        sn_log(self->client->env, SN_LOG_DEBUG, "renewing credentials: %s", problem.message);
    json_t *credentials = json_object_get(answer, "storage-credentials");
    if (json_array_size(credentials)) {
        grant = json_copy(old);
        json_object_set(grant, "storage-credentials", credentials);
    }
    json_decref(answer);
    free(url);
    return grant;
}

static sn_status load_again(const vendor *self, json_t **grant, sn_error *err)
{
    char *url = sn_strf("%s?snapshots=refs", self->table_url);
    json_t *loaded;
    sn_status status =
        sn_rest_send(self->client, &(sn_rest_call){.url = url, .wants_access = true}, &loaded, err);
    if (status == SN_OK) {
        *grant = sn_rest_grant(self->client, loaded);
        *grant = *grant ? *grant : json_object();
    }
    json_decref(loaded);
    free(url);
    return status;
}

/* The storage would take SN_NOT_FOUND to be about a file. */
static sn_status as_refusal(sn_status status, const char *doing, sn_error *err)
{
    return sn_context(err, status == SN_NOT_FOUND ? SN_DENIED : status, "%s", doing);
}

static sn_status vendor_refresh(sn_storage_vendor *base, json_t **grant, sn_error *err)
{
    vendor *self = (vendor *)base;
    json_t *old = current_grant(self);
    *grant = ask_credentials_endpoint(self, old);
    json_decref(old);
    if (!*grant)
        SN_TRY(as_refusal(load_again(self, grant, err), "renewing storage credentials", err));
    pthread_mutex_lock(&self->lock);
    json_decref(self->grant);
    self->grant = json_deep_copy(*grant);
    pthread_mutex_unlock(&self->lock);
    return SN_OK;
}

/* The properties lost their "s3." in Iceberg 1.11, and then gave way to an endpoint per table. */
static char *signer_url(const vendor *self, const json_t *grant)
{
    const char *base = setting(self->client, grant, "signer.uri");
    const char *endpoint = setting(self->client, grant, "signer.endpoint");
    base = base ? base : setting(self->client, grant, "s3.signer.uri");
    endpoint = endpoint ? endpoint : setting(self->client, grant, "s3.signer.endpoint");
    if (!base && !endpoint && !setting(self->client, grant, "s3.signer"))
        return sn_strf("%s/sign", self->table_url);
    return sn_url_resolve(base ? base : self->client->base_url,
                          endpoint ? endpoint : "v1/aws/s3/sign");
}

static json_t *describe_request(const sn_http_request *request, const char *region,
                                const json_t *grant)
{
    json_t *body = json_object();
    sn_json_set_text(body, "region", region);
    sn_json_set_text(body, "uri", request->url);
    sn_json_set_text(body, "method", request->method);
    json_t *headers = sn_json_ensure_object(body, "headers");
    for (size_t i = 0; i < request->headers.count; i++)
        json_array_append_new(sn_json_ensure_array(headers, request->headers.items[i].name),
                              sn_json_text(request->headers.items[i].value));
    json_t *properties =
        json_object_get(json_object_get(grant, "remote-signing-config"), "properties");
    if (json_object_size(properties))
        json_object_set_new(body, "properties", json_deep_copy(properties));
    if (strcmp(request->method, "POST") == 0 && strstr(request->url, "?delete"))
        json_object_set_new(body, "body",
                            json_stringn((const char *)request->body.data, request->body.size));
    return body;
}

static sn_status vendor_sign(sn_storage_vendor *base, const char *region, sn_http_request *request,
                             sn_error *err)
{
    vendor *self = (vendor *)base;
    json_t *grant = current_grant(self), *answer;
    json_t *body = describe_request(request, region, grant);
    char *url = signer_url(self, grant);
    sn_rest_call call = {
        .url = url,
        .body = body,
        .headers = json_object_get(json_object_get(grant, "remote-signing-config"), "headers"),
        .table_token = sn_rest_grant_token(grant),
        .is_cleanup = request->is_cleanup,
    };
    const char *signed_url;
    sn_status status;
    SN_CHECK(sn_rest_send(self->client, &call, &answer, err));
    SN_CHECK(sn_json_need_string(answer, "uri", &signed_url, err));
    free(request->url);
    request->url = sn_strdup(signed_url);
    /* That header is about the signature; sent on, it would be stored with the object. */
    json_object_del(json_object_get(answer, "headers"), "Cache-Control");
    sn_rest_set_headers(&request->headers, json_object_get(answer, "headers"));
done:
    free(url);
    json_decref(answer);
    json_decref(body);
    json_decref(grant);
    return as_refusal(status, "asking the catalog to sign a request", err);
}

static void vendor_close(sn_storage_vendor *base)
{
    vendor *self = (vendor *)base;
    pthread_mutex_destroy(&self->lock);
    json_decref(self->grant);
    free(self->table_url);
    free(self);
}

sn_status sn_rest_open_storage(sn_rest_client *client, const sn_table_id *id, json_t *grant,
                               sn_storage **out, sn_error *err)
{
    vendor *self = SN_NEW(vendor);
    self->base = (sn_storage_vendor){
        .refresh = vendor_refresh,
        .sign = signs_remotely(client, grant) ? vendor_sign : NULL,
        .close = vendor_close,
    };
    self->client = client;
    self->table_url = sn_rest_table_url(client, id);
    self->grant = json_incref(grant);
    pthread_mutex_init(&self->lock, NULL);
    return sn_storage_open_vended(client->env, client->properties, grant, &self->base, out, err);
}
