#include "server/request.h"

#include "base/json_bulk.h"
#include "base/text.h"
#include "base/units.h"
#include "codec/compress.h"
#include "net/url.h"
#include "server/assets.h"
#include "server/auth.h"
#include "server/guard.h"
#include "server/route_run.h"
#include "server/routes.h"

#include <strings.h>

#define USUAL_BODY_BYTES ((size_t)1 << 20)
#define NEEDLESS_BODY_BYTES ((size_t)1 << 10) /* Some clients send `{}` with every request. */
#define MOST_BODY_DEPTH 64

/* 0 if the path does not fit. Otherwise higher the earlier its literal segments come. */
static uint64_t fit(const char *pattern, const char *path)
{
    uint64_t score = 1;
    while (*pattern == '/' && *path == '/') {
        size_t wanted = strcspn(++pattern, "/"), given = strcspn(++path, "/");
        bool literal = *pattern != '{';
        if (literal ? wanted != given || memcmp(pattern, path, given) != 0 : given == 0)
            return 0;
        score = score << 1 | literal;
        pattern += wanted;
        path += given;
    }
    return *pattern || *path ? 0 : score;
}

/* Sets the call's route, if there is one. Returns the methods that the path takes, or NULL. */
static const char *find_route(sn_request *request)
{
    sn_call *call = &request->call;
    const char *method = strcmp(request->method, "HEAD") == 0 ? "GET" : request->method;
    const char *allowed = NULL;
    uint64_t best = 0;
    for (const sn_route_table *table = sn_route_tables; table->name; table++) {
        for (const sn_api_route *route = table->routes; route->method; route++) {
            uint64_t score = fit(route->path, request->path);
            if (score && !(allowed && strstr(allowed, route->method)))
                allowed = allowed ? sn_arena_strf(&call->arena, "%s, %s", allowed, route->method)
                                  : route->method;
            if (score > best && strcmp(route->method, method) == 0) {
                best = score;
                call->route = route;
            }
        }
    }
    return allowed;
}

static sn_status decode(sn_call *call, sn_slice encoded, bool in_query, const char **out,
                        sn_error *err)
{
    sn_text text = {0};
    sn_url_decode(&text, encoded, in_query);
    json_t *checked = json_stringn(sn_text_str(&text), text.size);
    bool valid = checked && strlen(sn_text_str(&text)) == text.size;
    *out = sn_arena_strdup(&call->arena, sn_text_str(&text));
    json_decref(checked);
    sn_text_clear(&text);
    return valid ? SN_OK : sn_fail(err, SN_INVALID, "the URL must encode UTF-8 text, without NUL");
}

static sn_status read_path(sn_request *request, sn_error *err)
{
    sn_call *call = &request->call;
    const char *pattern = call->route->path, *path = request->path, *text;
    while (*pattern) {
        size_t wanted = strcspn(++pattern, "/"), given = strcspn(++path, "/");
        if (*pattern == '{') {
            const char *name = sn_arena_strndup(&call->arena, pattern + 1, wanted - 2);
            const sn_api_field *field = sn_fields_find(call->route->params, name);
            SN_ASSERT(field);
            SN_TRY(decode(call, sn_slice_of(path, given), false, &text, err));
            json_object_set_new(call->params, name, sn_field_from_text(field, text));
        }
        pattern += wanted;
        path += given;
    }
    return SN_OK;
}

/* An empty value counts as absent, as it does when a form is sent. A bare `?dry_run` must not. */
static sn_status read_query(sn_request *request, sn_error *err)
{
    sn_call *call = &request->call;
    const sn_api_field *params = sn_route_params(call->route, &call->arena);
    sn_slice query = sn_slice_str(request->query), encoded_name, encoded_text;
    while (sn_url_next_param(&query, &encoded_name, &encoded_text)) {
        const char *name, *text;
        SN_TRY(decode(call, encoded_name, true, &name, err));
        SN_TRY(decode(call, encoded_text, true, &text, err));
        const sn_api_field *field = sn_fields_find(params, name);
        json_t *earlier = json_object_get(call->params, name);
        bool is_switch = field && field->type == SN_T_BOOL;
        if ((!*text && !is_switch) || (!field && call->route->hidden))
            continue;
        if (earlier && !json_is_array(earlier))
            return sn_fail(err, SN_INVALID, "%.100s: it is given twice", name);
        json_t *value = field ? sn_field_from_text(field, text) : json_null();
        if (earlier)
            json_array_extend(earlier, value);
        else
            json_object_set(call->params, name, value);
        json_decref(value);
    }
    return SN_OK;
}

static sn_status fail_too_large(sn_request *request, sn_error *err)
{
    return sn_refuse(&request->call, 413, err, "the body may have %s at most",
                     sn_format_size((int64_t)request->max_body_bytes).text);
}

static sn_status limit_rate(sn_call *call, sn_error *err)
{
    const sn_access *access = call->app->access;
    const char *key = call->caller.name ? sn_arena_strf(&call->arena, "%s %s", call->caller.via,
                                                        call->caller.name)
                                        : call->caller.address;
    if (sn_limiter_take(access->requests, key, 1))
        return SN_OK;
    return sn_refuse(call, 429, err,
                     "more than %lld requests a second; see server.requests_per_second",
                     (long long)access->config.requests_per_second);
}

static sn_status admit(sn_request *request, sn_error *err)
{
    sn_call *call = &request->call;
    bool changes = strcmp(request->method, "GET") != 0 && strcmp(request->method, "HEAD") != 0;
    bool in_api = sn_starts_with(request->path, "/api/") || strcmp(request->path, "/api") == 0;
    SN_TRY(sn_guard_check(call, changes, err));
    const char *allowed = find_route(request);
    bool is_closed = in_api || (call->route && call->route->role != SN_ROLE_NONE);
    sn_status identified = is_closed ? sn_auth_identify(call, changes, err) : SN_OK;
    SN_TRY(limit_rate(call, err)); /* Whoever was not identified counts by address. */
    SN_TRY(identified);

    if (!call->route && allowed) {
        sn_call_add_header(call, "Allow", allowed);
        return sn_refuse(call, 405, err, "this path takes %s", allowed);
    }
    if (!call->route && (in_api || changes))
        return sn_fail(err, SN_NOT_FOUND, "there is no such route; see /openapi.json");
    if (!call->route)
        return SN_OK;
    SN_TRY(read_path(request, err));
    SN_TRY(sn_call_authorise(call, err));
    SN_TRY(read_query(request, err));

    const char *length = sn_call_header(call, "content-length");
    if (call->route->max_body_bytes)
        request->max_body_bytes = call->route->max_body_bytes;
    else if (!call->route->body && !call->route->accepts)
        request->max_body_bytes = NEEDLESS_BODY_BYTES; /* Or a stranger could fill our memory. */
    if (length && strtoull(length, NULL, 10) > request->max_body_bytes)
        return fail_too_large(request, err);
    return SN_OK;
}

void sn_request_begin(sn_request *request, sn_app *app, const char *method, const char *target,
                      json_t *headers, const char *peer)
{
    sn_call *call = &request->call;
    *request = (sn_request){.body.budget = app->env->budget,
                            .inflated.budget = app->env->budget,
                            .max_body_bytes = USUAL_BODY_BYTES};
    sn_call_init(call, app);
    call->headers = headers;
    call->caller.address = sn_guard_client_address(call, peer);
    size_t length = strcspn(target, "?");
    request->method = sn_arena_strdup(&call->arena, method);
    request->path = sn_arena_strndup(&call->arena, target, length);
    request->query = sn_arena_strdup(&call->arena, target + length + (target[length] == '?'));
    request->status = admit(request, &request->err);
}

void sn_request_take(sn_request *request, sn_slice bytes)
{
    if (request->status != SN_OK || !request->call.route)
        return;
    if (bytes.size > request->max_body_bytes - request->body.size)
        request->status = fail_too_large(request, &request->err);
    else if (sn_buffer_append(&request->body, bytes.data, bytes.size, &request->err) != SN_OK)
        request->status = sn_fail(&request->err, SN_CANCELLED, "the server is busy; try again");
}

static sn_status inflate_body(sn_request *request, sn_error *err)
{
    sn_call *call = &request->call;
    const char *encoding = sn_call_header(call, "content-encoding");
    call->raw = sn_buffer_slice(&request->body);
    if (!encoding || !call->raw.size || strcasecmp(encoding, "identity") == 0)
        return SN_OK;
    if (strcasecmp(encoding, "gzip") != 0)
        return sn_refuse(call, 415, err, "the only Content-Encoding is gzip");
    sn_compressor *compressor = sn_compressor_new();
    sn_status status = sn_decompress_bounded(compressor, SN_CODEC_GZIP, call->raw,
                                             request->max_body_bytes, &request->inflated, err);
    sn_compressor_free(compressor);
    call->raw = sn_buffer_slice(&request->inflated);
    return sn_context(err, status == SN_CORRUPT ? SN_INVALID : status, "inflating the body");
}

static sn_status parse_body(sn_call *call, sn_error *err)
{
    if (!call->raw.size)
        call->body = json_object();
    else if (sn_json_parse(call->raw, &call->body, err) != SN_OK)
        return sn_context(err, SN_INVALID, "the body");
    if (!sn_json_nests_within(call->body, MOST_BODY_DEPTH))
        return sn_fail(err, SN_INVALID, "the body nests more than %d deep", MOST_BODY_DEPTH);
    return SN_OK;
}

static sn_status run(sn_request *request, sn_error *err)
{
    sn_call *call = &request->call;
    if (!call->route)
        return sn_assets_serve(call, request->path, err);
    SN_TRY(inflate_body(request, err));
    if (!call->route->accepts)
        SN_TRY(parse_body(call, err));
    call->now_ms = sn_clock_now_ms(call->env->clock);
    return sn_call_run(call, err);
}

static const char *error_code(int status)
{
    static const struct {
        int status;
        const char *code;
    } codes[] = {
        {401, "unauthenticated"},    {403, "forbidden"},   {404, "not_found"},
        {405, "method_not_allowed"}, {409, "conflict"},    {413, "too_large"},
        {415, "unsupported"},        {422, "unsupported"}, {429, "rate_limited"},
        {502, "upstream"},           {503, "unavailable"},
    };
    for (size_t i = 0; i < SN_COUNT_OF(codes); i++)
        if (codes[i].status == status)
            return codes[i].code;
    return status < 500 ? "invalid" : "internal";
}

static void describe_failure(sn_request *request)
{
    sn_call *call = &request->call;
    const char *message = request->err.message;
    if (call->status == 500) {
        sn_log(call->env, SN_LOG_WARNING, "%s failed: %s",
               call->route ? call->route->name : "a request", message);
        if (call->caller.role < SN_ROLE_VIEWER)
            message = "see the server's log";
    }
    call->reply_type = NULL;
    sn_buffer_clear(&call->reply_bytes);
    call->reply_bytes.budget = NULL; /* The failure may be that it is spent. */
    sn_call_reply(call, json_pack("{s{ssso}}", "error", "code", error_code(call->status), "message",
                                  sn_json_text(message)));
}

static sn_status write_json(sn_call *call, sn_error *err)
{
    bool bare = call->status == 204 || (call->status >= 300 && call->status < 400);
    if (call->reply_type || bare)
        return SN_OK;
    call->reply_type = "application/json";
    return sn_json_write_bulk(call->reply, &call->reply_bytes, err);
}

void sn_request_answer(sn_request *request)
{
    sn_call *call = &request->call;
    if (request->status == SN_OK)
        request->status = run(request, &request->err);
    call->status = sn_call_status(call, request->status);
    if (request->status == SN_OK && (request->status = write_json(call, &request->err)) != SN_OK)
        call->status = 500;
    if (request->status != SN_OK) {
        describe_failure(request);
        SN_IGNORE(write_json(call, &request->err)); /* The status still says enough. */
    }
    sn_guard_add_headers(call);
}

void sn_request_clear(sn_request *request)
{
    sn_call_clear(&request->call);
    sn_buffer_clear(&request->body);
    sn_buffer_clear(&request->inflated);
}
