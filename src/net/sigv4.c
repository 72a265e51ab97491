#include "net/sigv4.h"

#include "net/crypto.h"
#include "net/timestamp.h"
#include "net/url.h"

#include <ctype.h>

#define ALGORITHM "AWS4-HMAC-SHA256"
#define DATE_BYTES 8

static int compare_pairs(const void *a, const void *b)
{
    const sn_http_header *x = a, *y = b;
    int order = strcmp(x->name, y->name);
    return order ? order : strcmp(x->value, y->value);
}

/* Resolves `.` and `..`, drops empty segments, and encodes what is already encoded once more. */
static void put_normalised_path(sn_text *out, sn_slice path)
{
    size_t start = out->size;
    char *copy = sn_strndup(path.data, path.size), *rest = NULL;
    bool closed = sn_ends_with(copy, "/");
    for (char *part = strtok_r(copy, "/", &rest); part; part = strtok_r(NULL, "/", &rest)) {
        if (strcmp(part, "..") == 0) {
            while (out->size > start && out->data[--out->size] != '/')
                continue;
        } else if (strcmp(part, ".") != 0) {
            sn_text_putc(out, '/');
            sn_url_encode(out, part);
        }
    }
    if (closed || out->size == start)
        sn_text_putc(out, '/');
    free(copy);
}

static char *encode_strictly(sn_slice encoded)
{
    sn_text decoded = {0}, out = {0};
    sn_url_decode(&decoded, encoded, false);
    sn_url_encode(&out, sn_text_str(&decoded));
    sn_text_clear(&decoded);
    return sn_text_take(&out);
}

static void put_query(sn_text *out, sn_slice query)
{
    sn_http_headers params = {0};
    for (sn_slice name, value; sn_url_next_param(&query, &name, &value);)
        SN_VEC_PUSH(&params, (sn_http_header){encode_strictly(name), encode_strictly(value)});
    sn_sort(params.items, params.count, sizeof *params.items, compare_pairs);
    for (size_t i = 0; i < params.count; i++)
        sn_text_printf(out, "%s%s=%s", i ? "&" : "", params.items[i].name, params.items[i].value);
    sn_http_headers_clear(&params);
}

static sn_http_header canonical_header(const sn_http_header *header)
{
    char *name = sn_strdup(header->name);
    for (char *at = name; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    sn_text value = {0};
    for (const char *at = header->value; *(at += strspn(at, " \t"));) {
        size_t word_bytes = strcspn(at, " \t");
        if (value.size)
            sn_text_putc(&value, ' ');
        sn_text_append(&value, at, word_bytes);
        at += word_bytes;
    }
    return (sn_http_header){name, sn_text_take(&value)};
}

static void put_headers(sn_text *out, sn_text *names, const sn_http_headers *headers)
{
    sn_http_headers sorted = {0};
    for (size_t i = 0; i < headers->count; i++)
        if (strcasecmp(headers->items[i].name, "Authorization") != 0)
            SN_VEC_PUSH(&sorted, canonical_header(&headers->items[i]));
    sn_sort(sorted.items, sorted.count, sizeof *sorted.items, compare_pairs);
    for (size_t i = 0; i < sorted.count; i++) {
        sn_text_printf(out, "%s:%s\n", sorted.items[i].name, sorted.items[i].value);
        sn_text_printf(names, "%s%s", i ? ";" : "", sorted.items[i].name);
    }
    sn_http_headers_clear(&sorted);
}

static sn_digest hash_request(const sn_sigv4 *signer, const sn_http_request *request,
                              sn_text *header_names)
{
    sn_url url = sn_url_split(request->url);
    sn_text text = {0};
    sn_text_printf(&text, "%s\n", request->method);
    if (strcmp(signer->service, "s3") == 0 && url.path.size)
        sn_text_append(&text, url.path.data, url.path.size);
    else
        put_normalised_path(&text, url.path);
    sn_text_putc(&text, '\n');
    put_query(&text, url.query);
    sn_text_putc(&text, '\n');
    put_headers(&text, header_names, &request->headers);
    sn_text_printf(&text, "\n%s\n", sn_text_str(header_names));

    const char *payload_hash = sn_http_headers_get(&request->headers, "X-Amz-Content-SHA256");
    if (payload_hash) {
        sn_text_puts(&text, payload_hash);
    } else {
        sn_digest digest = sn_sha256(request->body);
        sn_text_hex(&text, sn_digest_slice(&digest));
    }
    sn_digest digest = sn_sha256(sn_slice_of(text.data, text.size));
    sn_text_clear(&text);
    return digest;
}

static sn_digest sign_text(const sn_sigv4 *signer, const char *time, const char *text)
{
    char *secret = sn_strf("AWS4%s", signer->secret_access_key);
    sn_digest key = sn_hmac_sha256(sn_slice_str(secret), sn_slice_of(time, DATE_BYTES));
    free(secret);
    const char *steps[] = {signer->region, signer->service, "aws4_request", text};
    for (size_t i = 0; i < SN_COUNT_OF(steps); i++)
        key = sn_hmac_sha256(sn_digest_slice(&key), sn_slice_str(steps[i]));
    return key;
}

/* Servers leave a default port out when they check the signature. */
static void set_host(sn_http_request *request)
{
    sn_url url = sn_url_split(request->url);
    char *host = sn_strndup(url.host.data, url.host.size);
    if (sn_ends_with(host, url.scheme.size == strlen("https") ? ":443" : ":80"))
        *strrchr(host, ':') = '\0';
    sn_http_headers_set(&request->headers, "Host", host);
    free(host);
}

void sn_sigv4_sign(const sn_sigv4 *signer, sn_http_request *request)
{
    sn_formatted time = sn_timestamp_compact(signer->now_ms);
    set_host(request);
    sn_http_headers_set(&request->headers, "X-Amz-Date", time.text);
    if (signer->session_token)
        sn_http_headers_set(&request->headers, "X-Amz-Security-Token", signer->session_token);

    sn_text header_names = {0}, text = {0};
    sn_digest request_hash = hash_request(signer, request, &header_names);
    char *scope =
        sn_strf("%.*s/%s/%s/aws4_request", DATE_BYTES, time.text, signer->region, signer->service);
    sn_text_printf(&text, ALGORITHM "\n%s\n%s\n", time.text, scope);
    sn_text_hex(&text, sn_digest_slice(&request_hash));
    sn_digest signature = sign_text(signer, time.text, text.data);

    text.size = 0;
    sn_text_printf(&text, ALGORITHM " Credential=%s/%s, SignedHeaders=%s, Signature=",
                   signer->access_key_id, scope, sn_text_str(&header_names));
    sn_text_hex(&text, sn_digest_slice(&signature));
    sn_http_headers_set(&request->headers, "Authorization", text.data);
    free(scope);
    sn_text_clear(&text);
    sn_text_clear(&header_names);
}
