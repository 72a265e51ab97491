/*
 * The operations of Azure Data Lake Storage and Blob Storage. Both go through the blob service,
 * which every account has, with or without a hierarchical namespace.
 */
#include "base/random.h"
#include "net/azure.h"
#include "net/settings.h"
#include "net/timestamp.h"
#include "net/url.h"
#include "net/xml.h"
#include "storage/bucket.h"

#define MIN_BLOCK_BYTES (64 * SN_KIB)

typedef struct adls_bucket {
    sn_bucket base;
    sn_azure *azure;
    char *container_url;
} adls_bucket;

typedef struct authority {
    sn_azure *azure;
    json_t *credential;
} authority;

static const char *header(const sn_http_reply *reply, const char *name)
{
    return sn_either(sn_http_headers_get(&reply->headers, name), "");
}

static bool has_error(const sn_http_reply *reply, const char *code)
{
    return strcmp(header(reply, "x-ms-error-code"), code) == 0;
}

static sn_status prepare(void *context, sn_http_request *attempt, sn_error *err)
{
    authority *self = context;
    return sn_azure_authorise(self->azure, attempt, &self->credential, err);
}

static sn_http_verdict judge(void *context, const sn_http_reply *reply)
{
    const authority *self = context;
    if (has_error(reply, "Md5Mismatch"))
        return SN_HTTP_RETRY;
    bool refused = reply->status == 401 || reply->status == 403;
    return refused && sn_azure_renew(self->azure, self->credential) ? SN_HTTP_RETRY_NOW
                                                                    : SN_HTTP_USUAL;
}

static sn_status explain(const adls_bucket *self, const sn_http_reply *reply, sn_error *err)
{
    sn_arena arena = {0};
    const sn_xml *error;
    const char *message = "";
    if (sn_xml_parse(sn_buffer_slice(&reply->body), "Error", &arena, &error, err) == SN_OK)
        message = sn_xml_text(error, "Message", "");
    const char *detail = sn_arena_strf(&arena, "%s%s%.*s", header(reply, "x-ms-error-code"),
                                       *message ? ": " : "", (int)strcspn(message, "\n"), message);
    bool absent = has_error(reply, "BlobNotFound") || has_error(reply, "ContainerNotFound");
    sn_status status =
        sn_bucket_fail(err, self->container_url, reply, detail, absent,
                       "check the credentials and what they may do in the container");
    sn_arena_clear(&arena);
    return status;
}

static sn_status send(adls_bucket *self, const char *key, sn_exchange *call, sn_error *err)
{
    sn_text url = {0};
    sn_text_printf(&url, "%s%s", self->container_url, *key ? "/" : "");
    sn_url_encode_path(&url, key);
    authority auth = {.azure = self->azure};
    call->request.prepare = prepare;
    call->request.judge = judge;
    sn_status status = sn_exchange_send(call, self->base.http, sn_text_take(&url), &auth, err);
    if (status == SN_OK && !sn_http_succeeded(&call->reply))
        status = explain(self, &call->reply, err);
    json_decref(auth.credential);
    return status;
}

/* In a hierarchical namespace a directory appears as an empty blob, as do Hadoop's markers. */
static sn_status adls_get(sn_bucket *base, const char *key, sn_exchange *call, sn_error *err)
{
    SN_TRY(send((adls_bucket *)base, key, call, err));
    if (strcasecmp(header(&call->reply, "x-ms-meta-hdi_isfolder"), "true") == 0 ||
        strcmp(header(&call->reply, "x-ms-resource-type"), "directory") == 0)
        return sn_fail(err, SN_IO, "it is a directory");
    return SN_OK;
}

static bool is_directory(const sn_xml *blob)
{
    for (const sn_xml *group = blob->children; group; group = group->next)
        for (const sn_xml *item = group->children; item; item = item->next)
            if ((strcasecmp(item->name, "hdi_isfolder") == 0 &&
                 strcasecmp(item->text, "true") == 0) ||
                (strcmp(item->name, "ResourceType") == 0 && strcmp(item->text, "directory") == 0))
                return true;
    return false;
}

static sn_status adls_stat(sn_bucket *base, const char *key, sn_file_info *out, sn_error *err)
{
    sn_exchange call = {.request.method = "HEAD"};
    sn_status status = adls_get(base, key, &call, err);
    return sn_exchange_end(&call,
                           status == SN_OK ? sn_bucket_describe(&call.reply, out, err) : status);
}

static sn_status list_blobs(adls_bucket *self, const char *prefix, const char *params,
                            sn_arena *arena, const sn_xml **root, sn_error *err)
{
    sn_exchange call = {.request.method = "GET"};
    sn_text_puts(&call.query, "restype=container&comp=list&include=metadata");
    sn_exchange_select_page(&call, prefix, params);
    sn_status status = send(self, "", &call, err);
    if (status == SN_OK)
        status = sn_exchange_xml(&call, "EnumerationResults", arena, root, err);
    return sn_exchange_end(&call, status);
}

static sn_status adls_list(sn_bucket *base, const char *prefix, const char *cursor, sn_page *page,
                           sn_error *err)
{
    const sn_xml *root;
    SN_TRY(list_blobs((adls_bucket *)base, prefix, cursor, &page->arena, &root, err));
    const sn_xml *blobs = sn_xml_child(root, "Blobs");
    for (const sn_xml *blob = sn_xml_child(blobs, "Blob"); blob; blob = blob->next) {
        const sn_xml *name = sn_xml_child(blob, "Name");
        const sn_xml *properties = sn_xml_child(blob, "Properties");
        if (!name || is_directory(blob))
            continue;
        sn_file_info file = {
            .path = name->is_encoded ? sn_page_decode_key(page, name->text, false) : name->text,
            .modified_ms = sn_timestamp_parse(sn_xml_text(properties, "Last-Modified", NULL))};
        SN_TRY(sn_bucket_parse_size(sn_xml_text(properties, "Content-Length", NULL),
                                    &file.size_bytes, err));
        if (file.path)
            SN_VEC_PUSH(&page->files, file);
    }
    const char *marker = sn_xml_text(root, "NextMarker", "");
    if (*marker)
        sn_page_add_cursor(page, "marker", marker);
    return SN_OK;
}

static sn_status adls_remove(sn_bucket *base, const char *key, sn_error *err)
{
    sn_exchange call = {.request = {.method = "DELETE", .is_cleanup = true}};
    sn_status status = send((adls_bucket *)base, key, &call, err);
    /* A lease, snapshots or a hold protect this blob. As SN_IO it would look like an outage. */
    if (call.reply.status == 409 || call.reply.status == 412)
        status = SN_DENIED;
    return sn_exchange_end(&call, has_error(&call.reply, "BlobNotFound") ? SN_OK : status);
}

/* Ends the call. */
static sn_status put_bytes(sn_bucket *base, const char *key, sn_exchange *call, sn_slice bytes,
                           bool *in_doubt, sn_error *err)
{
    call->request.method = "PUT";
    call->request.body = bytes;
    sn_http_headers_set(&call->request.headers, "Content-MD5", sn_checksum_md5(bytes).text);
    sn_status status = send((adls_bucket *)base, key, call, err);
    *in_doubt = call->reply.in_doubt;
    return sn_exchange_end(call, status);
}

static sn_status adls_put(sn_bucket *base, sn_upload *upload, sn_slice bytes, sn_error *err)
{
    sn_exchange call = {0};
    sn_http_headers_set(&call.request.headers, "x-ms-blob-type", "BlockBlob");
    sn_http_headers_set(&call.request.headers, "If-None-Match", "*");
    return put_bytes(base, upload->key, &call, bytes, &upload->in_doubt, err);
}

/* Blocks need no session, and Azure discards uncommitted ones after a week. */
static sn_status adls_begin(sn_bucket *base, sn_upload *upload, sn_error *err)
{
    (void)base;
    (void)err;
    upload->id = sn_strdup(sn_uuid_random().text);
    return SN_OK;
}

static sn_status adls_put_part(sn_bucket *base, sn_upload *upload, const sn_part *part,
                               sn_text *receipt, sn_error *err)
{
    char *name = sn_strf("%s%06zu", upload->id, part->number); /* All must be equally long. */
    sn_text id = {0};
    sn_text_base64(&id, sn_slice_str(name));
    sn_exchange call = {0};
    sn_text_puts(&call.query, "comp=block");
    sn_url_add_param(&call.query, "blockid", id.data);
    sn_xml_put(receipt, "Latest", id.data);
    sn_text_clear(&id);
    free(name);
    bool in_doubt;
    return put_bytes(base, upload->key, &call, part->bytes, &in_doubt, err);
}

static sn_status adls_complete(sn_bucket *base, sn_upload *upload, const char *receipts,
                               sn_error *err)
{
    char *body =
        sn_strf("<?xml version=\"1.0\" encoding=\"utf-8\"?><BlockList>%s</BlockList>", receipts);
    sn_exchange call = {0};
    sn_text_puts(&call.query, "comp=blocklist");
    sn_http_headers_set(&call.request.headers, "Content-Type", "application/xml");
    sn_http_headers_set(&call.request.headers, "If-None-Match", "*");
    sn_status status =
        put_bytes(base, upload->key, &call, sn_slice_str(body), &upload->in_doubt, err);
    free(body);
    return status;
}

/* Only the management API tells the account's setting, but versioned blobs are listed with an id.
 */
static sn_status adls_is_versioned(sn_bucket *base, const char *key, bool *out, sn_error *err)
{
    sn_arena arena = {0};
    const sn_xml *root = NULL;
    sn_status status = list_blobs((adls_bucket *)base, key, "maxresults=1", &arena, &root, err);
    *out = sn_xml_child(sn_xml_child(sn_xml_child(root, "Blobs"), "Blob"), "VersionId") != NULL;
    sn_arena_clear(&arena);
    return status;
}

static void adls_close(sn_bucket *base)
{
    adls_bucket *self = (adls_bucket *)base;
    sn_azure_close(self->azure);
    free(self->container_url);
    sn_bucket_clear(base);
    free(self);
}

/* The name is CONTAINER@HOST, or a container of the configured account. */
static sn_status configure(adls_bucket *self, const sn_bucket_config *config, sn_error *err)
{
    SN_TRY(sn_bucket_init(&self->base, config, "adls", "adls.write.block-size-bytes",
                          MIN_BLOCK_BYTES, err));
    const char *at = strchr(config->name, '@');
    int container_bytes = (int)strcspn(config->name, "@");
    if (container_bytes == 0 || (int)strcspn(config->name, ".@") != container_bytes)
        return sn_fail(err, SN_INVALID, "the path names no container, as in CONTAINER@HOST");
    SN_TRY(sn_azure_open(self->base.http, config->properties, at ? at + 1 : NULL, config->reloader,
                         &self->azure, err));
    self->container_url =
        sn_strf("%s/%.*s", sn_azure_endpoint(self->azure), container_bytes, config->name);
    return SN_OK;
}

sn_status sn_adls_open(const sn_bucket_config *config, sn_bucket **out, sn_error *err)
{
    static const sn_bucket_ops ops = {
        .get = adls_get,
        .stat = adls_stat,
        .list = adls_list,
        .remove = adls_remove,
        .put = adls_put,
        .begin = adls_begin,
        .put_part = adls_put_part,
        .complete = adls_complete,
        .is_versioned = adls_is_versioned,
        .close = adls_close,
    };
    adls_bucket *self = SN_NEW(adls_bucket);
    self->base.ops = &ops;
    return sn_bucket_opened(&self->base, configure(self, config, err), out);
}
