#include "storage/bucket.h"

#include "net/crypto.h"
#include "net/timestamp.h"
#include "net/url.h"

#include <inttypes.h>
#include <stdio.h>

#define DEFAULT_PART_BYTES (8 * SN_MIB)
#define DEFAULT_CONCURRENCY 64
#define MIN_CONCURRENCY 2 /* Callers take 1 to mean a local disk. */
#define MAX_CONCURRENCY 1024

sn_status sn_bucket_init(sn_bucket *bucket, const sn_bucket_config *config, const char *service,
                         const char *part_size_key, int64_t min_part_bytes, sn_error *err)
{
    bucket->env = config->env;
    bucket->name = sn_strdup(config->name);

    sn_http_options options;
    int64_t part_bytes, concurrency;
    char key[32];
    snprintf(key, sizeof key, "%s.max-connections", service);
    SN_TRY(sn_http_options_parse(config->properties, service, &options, err));
    SN_TRY(sn_property_int(config->properties, part_size_key, DEFAULT_PART_BYTES, min_part_bytes,
                           SN_GIB, &part_bytes, err));
    SN_TRY(sn_property_int(config->properties, key, DEFAULT_CONCURRENCY, MIN_CONCURRENCY,
                           MAX_CONCURRENCY, &concurrency, err));
    bucket->http = sn_http_new(config->env, &options);
    bucket->part_bytes = (size_t)part_bytes;
    bucket->concurrency = (size_t)concurrency;
    return SN_OK;
}

void sn_bucket_clear(sn_bucket *bucket)
{
    sn_http_free(bucket->http);
    free(bucket->name);
}

sn_status sn_bucket_opened(sn_bucket *bucket, sn_status status, sn_bucket **out)
{
    *out = status == SN_OK ? bucket : NULL;
    if (status != SN_OK)
        bucket->ops->close(bucket);
    return status;
}

sn_status sn_bucket_fail(sn_error *err, const char *url, const sn_http_reply *reply,
                         const char *detail, bool absent, const char *advice)
{
    sn_status status = sn_http_fail(err, url, reply, detail);
    if (status == SN_DENIED)
        return sn_fail(err, status, "%s; %s", err->message, advice);
    return absent && reply->status == 404 ? SN_NOT_FOUND : status;
}

sn_status sn_bucket_parse_size(const char *text, int64_t *size_bytes, sn_error *err)
{
    if (!text || sn_parse_int(text, size_bytes, err) != SN_OK || *size_bytes < 0)
        return sn_fail(err, SN_IO, "the store's reply gives no valid size");
    return SN_OK;
}

sn_status sn_bucket_describe(const sn_http_reply *reply, sn_file_info *out, sn_error *err)
{
    out->modified_ms = sn_timestamp_parse(sn_http_headers_get(&reply->headers, "Last-Modified"));
    return sn_bucket_parse_size(sn_http_headers_get(&reply->headers, "Content-Length"),
                                &out->size_bytes, err);
}

sn_status sn_bucket_read(sn_bucket *bucket, const char *key, int64_t offset, size_t size_bytes,
                         void *out, sn_error *err)
{
    size_t got_bytes = 0;
    sn_exchange call = {
        .request = {
            .method = "GET", .into = out, .into_bytes = &got_bytes, .max_reply_bytes = size_bytes}};
    sn_http_headers_setf(&call.request.headers, "Range", "bytes=%" PRId64 "-%" PRIu64, offset,
                         (uint64_t)offset + size_bytes - 1);
    sn_status status = bucket->ops->get(bucket, key, &call, err);

    char start[40];
    snprintf(start, sizeof start, "bytes %" PRId64 "-", offset);
    const char *range = sn_http_headers_get(&call.reply.headers, "Content-Range");
    bool misplaced = range ? !sn_starts_with(range, start) : offset != 0;
    if (status == SN_UNSUPPORTED || (status == SN_OK && misplaced))
        status =
            sn_fail(err, SN_IO, "the store, or a proxy before it, ignored the range asked for");
    else if (call.reply.status == 416 || (status == SN_OK && got_bytes != size_bytes))
        status = sn_fail(err, SN_CORRUPT,
                         "the file is truncated: it ends within the %zu bytes at offset %" PRId64,
                         size_bytes, offset);
    return sn_exchange_end(&call, status);
}

static sn_checksum in_base64(sn_slice bytes)
{
    sn_text text = {0};
    sn_text_base64(&text, bytes);
    sn_checksum out;
    snprintf(out.text, sizeof out.text, "%s", sn_text_str(&text));
    sn_text_clear(&text);
    return out;
}

sn_checksum sn_checksum_md5(sn_slice bytes)
{
    sn_digest digest = sn_md5(bytes);
    return in_base64(sn_digest_slice(&digest));
}

sn_checksum sn_checksum_crc32c(uint32_t crc)
{
    uint32_t big_endian = __builtin_bswap32(crc);
    return in_base64(sn_slice_of(&big_endian, sizeof big_endian));
}

const char *sn_page_decode_key(sn_page *page, const char *encoded, bool plus_is_space)
{
    sn_text key = {0};
    sn_url_decode(&key, sn_slice_str(encoded), plus_is_space);
    /* Cut at a NUL, it would be the name of another object. */
    const char *out = strlen(sn_text_str(&key)) == key.size
                          ? sn_arena_strdup(&page->arena, sn_text_str(&key))
                          : NULL;
    sn_text_clear(&key);
    return out;
}

void sn_page_add_cursor(sn_page *page, const char *name, const char *value)
{
    sn_text params = {0};
    if (page->next)
        sn_text_puts(&params, page->next);
    sn_url_add_param(&params, name, value);
    page->next = sn_arena_strdup(&page->arena, params.data);
    sn_text_clear(&params);
}
