#include "server/http.h"

#include "base/text.h"
#include "base/units.h"
#include "net/settings.h"
#include "server/auth.h"
#include "server/deadlines.h"
#include "server/request.h"

#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <unistd.h>

#define LEAST_IDLE_MS (30 * SN_SECOND_MS)
#define HEADER_BYTES ((size_t)64 << 10)
#define BACKLOG 1024
#define TLS_PRIORITIES "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"

/* A client that is still sending may miss our refusal, so this much is read and dropped first. */
#define MOST_DROPPED_BYTES ((size_t)64 << 20)

struct sn_listener {
    sn_app *app;
    const sn_server_config *config;
    struct MHD_Daemon *daemon;
    sn_deadlines *deadlines;
    int socket; /* -1 while the daemon owns it. */
    char *url;
    char *certificate;
    char *key;
    atomic_int busy;
};

typedef struct exchange {
    char *target;
    bool begun;
    int64_t started_us;
    size_t dropped_bytes;
    sn_request request;
} exchange;

static int64_t monotonic_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void on_connection(void *context, struct MHD_Connection *connection, void **deadline,
                          enum MHD_ConnectionNotificationCode code)
{
    sn_listener *listener = context;
    if (code == MHD_CONNECTION_NOTIFY_CLOSED) {
        sn_deadlines_remove(listener->deadlines, *deadline);
        return;
    }
    /* The library points at an int, which need not be aligned as its union is. */
    const void *fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD);
    *deadline = sn_deadlines_add(listener->deadlines, *(const int *)fd);
    sn_deadline_set(*deadline, listener->config->header_timeout_ms);
}

static void set_deadline(struct MHD_Connection *connection, int64_t allowed_ms)
{
    sn_deadline_set(
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context,
        allowed_ms);
}

/* The one place where the library shows the target before it decodes it, %2F included. */
static void *on_target(void *context, const char *target, struct MHD_Connection *connection)
{
    (void)context;
    (void)connection;
    exchange *self = SN_NEW(exchange);
    self->target = sn_strdup(target ? target : "");
    return self;
}

static void on_completed(void *context, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode code)
{
    (void)code;
    sn_listener *listener = context;
    exchange *self = *state;
    set_deadline(connection, listener->config->header_timeout_ms); /* For the next request. */
    if (!self)
        return;
    if (self->begun) {
        sn_request_clear(&self->request);
        atomic_fetch_sub(&listener->busy, 1);
    }
    free(self->target);
    free(self);
    *state = NULL;
}

static enum MHD_Result take_header(void *context, enum MHD_ValueKind kind, const char *name,
                                   const char *value)
{
    (void)kind;
    char *key = sn_lower(sn_strdup(name));
    const char *earlier = sn_json_string(context, key, NULL);
    const char *separator = strcmp(key, "cookie") == 0 ? "; " : ", ";
    char *joined =
        sn_strf("%s%s%s", sn_either(earlier, ""), earlier ? separator : "", sn_either(value, ""));
    json_object_set_new(context, key, sn_json_text(joined));
    free(joined);
    free(key);
    return MHD_YES;
}

static void begin(sn_listener *listener, exchange *self, struct MHD_Connection *connection,
                  const char *method)
{
    static const char mapped[] = "::ffff:";
    char peer[NI_MAXHOST] = "";
    const struct sockaddr *address =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
    getnameinfo(address,
                address->sa_family == AF_INET6 ? sizeof(struct sockaddr_in6)
                                               : sizeof(struct sockaddr_in),
                peer, sizeof peer, NULL, 0, NI_NUMERICHOST);
    json_t *headers = json_object();
    MHD_get_connection_values(connection, MHD_HEADER_KIND, take_header, headers);
    atomic_fetch_add(&listener->busy, 1);
    set_deadline(connection, listener->config->body_timeout_ms);
    self->begun = true;
    self->started_us = monotonic_us();
    sn_request_begin(&self->request, listener->app, method, self->target, headers,
                     peer + (sn_starts_with(peer, mapped) ? strlen(mapped) : 0));
}

static enum MHD_Result answer(exchange *self, struct MHD_Connection *connection)
{
    sn_call *call = &self->request.call;
    set_deadline(connection, SN_NO_DEADLINE);
    sn_request_answer(&self->request);
    struct MHD_Response *response = MHD_create_response_from_buffer(
        call->reply_bytes.size, call->reply_bytes.data, MHD_RESPMEM_PERSISTENT);
    if (!response)
        return MHD_NO;
    if (call->reply_type)
        MHD_add_response_header(response, "Content-Type", call->reply_type);
    for (size_t i = 0; i < json_array_size(call->reply_headers); i++) {
        const json_t *header = json_array_get(call->reply_headers, i);
        /* It refuses a value with a line break in it. */
        MHD_add_response_header(response, json_string_value(json_array_get(header, 0)),
                                json_string_value(json_array_get(header, 1)));
    }
    enum MHD_Result result = MHD_queue_response(connection, (unsigned)call->status, response);
    MHD_destroy_response(response);

    int64_t took_us = monotonic_us() - self->started_us;
    atomic_fetch_add(&call->app->replies[SN_MIN(call->status / 100, 5)], 1);
    atomic_fetch_add(&call->app->reply_time_us, took_us);
    sn_log(call->env, SN_LOG_DEBUG, "%s %s: %d in %.1f ms", call->caller.address,
           call->route ? call->route->name : "no route", call->status, (double)took_us / 1000);
    return result;
}

static bool is_not_worth_reading(const sn_request *request)
{
    const char *length = sn_call_header(&request->call, "content-length");
    return request->status != SN_OK &&
           (sn_call_header(&request->call, "expect") ||
            (length && strtoull(length, NULL, 10) > MOST_DROPPED_BYTES));
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *url,
                                  const char *method, const char *version, const char *data,
                                  size_t *size_bytes, void **state)
{
    (void)url;
    (void)version;
    exchange *self = *state;
    if (!self->begun) {
        begin(context, self, connection, method);
        return is_not_worth_reading(&self->request) ? answer(self, connection) : MHD_YES;
    }
    if (!*size_bytes)
        return answer(self, connection);
    sn_request_take(&self->request, sn_slice_of(data, *size_bytes));
    if (self->request.status != SN_OK || !self->request.call.route)
        self->dropped_bytes += *size_bytes;
    *size_bytes = 0;
    return self->dropped_bytes > MOST_DROPPED_BYTES ? MHD_NO : MHD_YES;
}

static sn_status bind_socket(sn_listener *listener, sn_access *access, sn_error *err)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *found;
    char port[8], host[NI_MAXHOST] = "";
    snprintf(port, sizeof port, "%u", access->address.port);
    int code = getaddrinfo(access->address.host, port, &hints, &found);
    if (code != 0)
        return sn_fail(err, SN_INVALID, "%s", gai_strerror(code));
    const struct addrinfo *chosen = found;
    for (const struct addrinfo *other = found->ai_next; other; other = other->ai_next)
        if (chosen->ai_family != AF_INET && other->ai_family == AF_INET)
            chosen = other; /* For localhost, which more clients try as 127.0.0.1. */

    struct sockaddr_storage bound;
    socklen_t size = sizeof bound;
    int fd = listener->socket = socket(chosen->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0), on = 1;
    bool ok = fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
              bind(fd, chosen->ai_addr, chosen->ai_addrlen) == 0 && listen(fd, BACKLOG) == 0 &&
              getsockname(fd, (struct sockaddr *)&bound, &size) == 0;
    int cause = errno;
    freeaddrinfo(found);
    if (!ok)
        return sn_fail(err, SN_IO, "%s; choose another address with --listen", strerror(cause));

    getnameinfo((struct sockaddr *)&bound, size, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    access->loopback = sn_starts_with(host, "127.") || strcmp(host, "::1") == 0;
    bool everywhere = strcmp(host, "0.0.0.0") == 0 || strcmp(host, "::") == 0;
    const char *name = everywhere ? "localhost" : access->address.host;
    bool bracketed = strchr(name, ':');
    listener->url = sn_strf("%s://%s%s%s:%s", listener->key ? "https" : "http",
                            bracketed ? "[" : "", name, bracketed ? "]" : "", port);
    access->url = sn_setting_endpoint(sn_either(access->config.public_url, listener->url), "http");
    return SN_OK;
}

sn_status sn_listener_open(sn_app *app, sn_listener **out, sn_error *err)
{
    sn_status status;
    sn_access *access = app->access;
    const sn_server_config *config = &access->config;
    sn_listener *listener = SN_NEW(sn_listener);
    listener->app = app;
    listener->config = config;
    listener->socket = -1;
    *out = NULL;
    if (config->tls_cert_file) {
        SN_CHECK(sn_setting_read_file(config->tls_cert_file, &listener->certificate, err));
        SN_CHECK(sn_setting_read_file(config->tls_key_file, &listener->key, err));
    }
    SN_CHECK(sn_listen_address_parse(config->listen, &access->address, err));
    SN_CHECK(bind_socket(listener, access, err));
    *out = listener;
    return SN_OK;
done:
    sn_listener_close(listener);
    return sn_context(err, status, "cannot listen on %s", config->listen);
}

sn_status sn_listener_start(sn_listener *listener, sn_error *err)
{
    const sn_server_config *config = listener->config;
    SN_TRY(sn_deadlines_start(listener->app->env, &listener->deadlines, err));
    int64_t idle_ms = SN_MAX(config->header_timeout_ms, LEAST_IDLE_MS);
    struct MHD_OptionItem tls[] = {
        {listener->key ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0, listener->certificate},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, listener->key},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, (char[]){TLS_PRIORITIES}},
        {MHD_OPTION_END, 0, NULL},
    };
    unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC |
                     (listener->key ? MHD_USE_TLS : 0);
    /* clang-format off */
    listener->daemon = MHD_start_daemon(
        flags, 0, NULL, NULL, on_request, listener,
        MHD_OPTION_LISTEN_SOCKET, listener->socket,
        MHD_OPTION_URI_LOG_CALLBACK, on_target, listener,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, listener,
        MHD_OPTION_NOTIFY_COMPLETED, on_completed, listener,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)config->max_connections,
        MHD_OPTION_PER_IP_CONNECTION_LIMIT, (unsigned)config->max_connections_per_address,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)(idle_ms / SN_SECOND_MS),
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, HEADER_BYTES,
        MHD_OPTION_STRICT_FOR_CLIENT, 1,
        MHD_OPTION_ARRAY, tls,
        MHD_OPTION_END);
    /* clang-format on */
    listener->socket = -1; /* It closes the socket when it fails, too. */
    if (listener->daemon)
        return SN_OK;
    if (listener->key)
        return sn_fail(err, SN_INVALID,
                       "cannot start TLS: give a certificate and its unencrypted key, both as PEM");
    return sn_fail(err, SN_IO, "cannot start the HTTP server");
}

const char *sn_listener_url(const sn_listener *listener)
{
    return listener->url;
}

void sn_listener_drain(sn_listener *listener, int64_t patience_ms)
{
    if (!listener || !listener->daemon)
        return;
    listener->socket = MHD_quiesce_daemon(listener->daemon);
    shutdown(listener->socket, SHUT_RDWR); /* So that newcomers are refused, not left waiting. */
    int64_t deadline_ms = sn_monotonic_ms() + patience_ms;
    while (atomic_load(&listener->busy) && sn_monotonic_ms() < deadline_ms)
        usleep(10000);
}

void sn_listener_close(sn_listener *listener)
{
    if (!listener)
        return;
    if (listener->daemon)
        MHD_stop_daemon(listener->daemon);
    sn_deadlines_free(listener->deadlines);
    if (listener->socket >= 0)
        close(listener->socket);
    free(listener->url);
    free(listener->certificate);
    free(listener->key);
    free(listener);
}
