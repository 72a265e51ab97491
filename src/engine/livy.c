/*
 * Apache Livy. An engine starts one session, runs its statements there in turn, and ends it when
 * it closes. A statement carries its token in a comment.
 *
 * Livy numbers sessions from 0 again when it restarts, so a number alone proves nothing: a
 * statement is ours only if it has the token, and a session only if it has the name.
 */
#include "base/units.h"
#include "engine/spark.h"
#include "net/settings.h"
#include "net/url.h"

#include <inttypes.h>

#define DEFAULT_PORT 8998
#define DEFAULT_TLS_PORT 443
#define DEFAULT_START_TIMEOUT_MS (10 * SN_MINUTE_MS)
#define LONGEST_START_PAUSE_MS (2 * SN_SECOND_MS)
/* Pages go by position, so a session that ends between two hides another. So they are large. */
#define PAGE_SIZE 2000
#define MAX_LISTED 100000
#define MAX_RESULT_ROWS 1000 /* Livy's default, at which it cuts a result off. */

typedef struct livy_engine {
    sn_spark spark;
    char *url;
    sn_http_headers headers;
    int64_t session;
    char *session_name; /* NULL while there is no session. */
    bool in_flight;     /* A statement may be running in it. */
} livy_engine;

/* Takes `path` and `body`. SN_NOT_FOUND only if Livy says so, and not a gateway before it. */
static sn_status ask(const livy_engine *self, const char *method, char *path, json_t *body,
                     json_t **out, sn_refusal *said, sn_error *err)
{
    sn_http_request request = {
        .method = method,
        .url = sn_strf("%s%s", self->url, path),
        .at_most_once = body != NULL,
    };
    free(path);
    sn_http_headers_set_all(&request.headers, &self->headers);
    sn_status status = sn_spark_call(&self->spark, &request, body, out, said, err);
    bool is_livy = strstr(said->detail, "Session ") || strstr(said->detail, "Statement ");
    return status == SN_NOT_FOUND && !is_livy ? SN_IO : status;
}

static sn_status call(const livy_engine *self, const char *method, char *path, json_t *body,
                      json_t **out, sn_error *err)
{
    return ask(self, method, path, body, out, &(sn_refusal){0}, err);
}

static bool is_in(const json_t *item, const char *state, const char *other_state)
{
    const char *actual = sn_json_string(item, "state", "");
    return strcmp(actual, state) == 0 || sn_str_equal(actual, other_state);
}

static bool is_starting(const json_t *session)
{
    return is_in(session, "not_started", "starting") || is_in(session, "recovering", NULL);
}

static bool is_ours(const json_t *session)
{
    return sn_starts_with(sn_json_string(session, "name", ""), SN_SPARK_JOB_PREFIX);
}

/* Appends every item of "sessions" or "batches" to the array `all`. */
static sn_status list(const livy_engine *self, const char *what, json_t *all, sn_error *err)
{
    for (size_t from = 0; from < MAX_LISTED;) {
        json_t *page = NULL;
        SN_TRY(call(self, "GET", sn_strf("/%s?from=%zu&size=%d", what, from, PAGE_SIZE), NULL,
                    &page, err));
        json_t *items = json_object_get(page, "sessions");
        size_t count = json_array_size(items);
        bool valid = json_array_extend(all, items) == 0;
        int64_t total = sn_json_int(page, "total", 0);
        json_decref(page);
        if (!valid)
            return sn_fail(err, SN_CORRUPT, "%s lists no %s: is it Livy?", self->url, what);
        from += count;
        if (count == 0 || (int64_t)from >= total)
            return SN_OK;
    }
    return sn_fail(err, SN_UNSUPPORTED, "Livy has more than %d %s", MAX_LISTED, what);
}

static sn_status livy_probe(sn_engine *engine, sn_engine_load *out, sn_error *err)
{
    const livy_engine *self = (livy_engine *)engine;
    json_t *all = json_array();
    sn_status status;
    SN_CHECK(list(self, "sessions", all, err));
    SN_CHECK(list(self, "batches", all, err));
    for (size_t i = 0; i < json_array_size(all); i++) {
        const json_t *session = json_array_get(all, i);
        bool running = is_in(session, "busy", "running");
        /* Livy takes a moment to call a session idle after its statement ends. */
        bool done = !self->in_flight && self->session_name &&
                    sn_str_equal(sn_setting(session, "name"), self->session_name);
        if ((running || is_starting(session)) && !done)
            sn_spark_count(out, running, is_ours(session), 0);
    }
done:
    json_decref(all);
    return status;
}

static void adopt(livy_engine *self, int64_t session, const char *name)
{
    char *copy = sn_strdup(name);
    free(self->session_name);
    self->session_name = copy;
    self->session = session;
}

/* SN_NOT_FOUND if it is gone. The caller owns `*out`, also after a failure. */
static sn_status get_session(const livy_engine *self, int64_t id, const char *name, json_t **out,
                             sn_error *err)
{
    SN_TRY(call(self, "GET", sn_strf("/sessions/%" PRId64, id), NULL, out, err));
    if (!sn_str_equal(sn_setting(*out, "name"), name))
        return sn_fail(err, SN_NOT_FOUND, "Livy has restarted and forgotten session %" PRId64, id);
    return SN_OK;
}

static sn_status end_session(const livy_engine *self, int64_t id, const char *name, sn_error *err)
{
    const sn_env *env = self->spark.env;
    json_t *session = NULL;
    if (env->tidying)
        atomic_fetch_add(env->tidying, 1);
    sn_status status = get_session(self, id, name, &session, err);
    if (status == SN_OK)
        status = call(self, "DELETE", sn_strf("/sessions/%" PRId64, id), NULL, NULL, err);
    if (env->tidying)
        atomic_fetch_sub(env->tidying, 1);
    json_decref(session);
    return status == SN_NOT_FOUND ? SN_OK : status;
}

/* A session with a statement in flight is left to whoever reattaches. */
static void drop_session(livy_engine *self)
{
    sn_error err;
    if (self->session_name && !self->in_flight &&
        end_session(self, self->session, self->session_name, &err) != SN_OK)
        sn_log(self->spark.env, SN_LOG_WARNING, "Livy session %" PRId64 " is left to time out: %s",
               self->session, err.message);
    adopt(self, 0, NULL);
    self->in_flight = false;
}

static sn_status adopt_by_name(livy_engine *self, const char *name, sn_error *err)
{
    json_t *all = json_array();
    sn_status status = list(self, "sessions", all, err);
    for (size_t i = 0; i < json_array_size(all); i++)
        if (sn_str_equal(sn_setting(json_array_get(all, i), "name"), name))
            adopt(self, sn_json_int(json_array_get(all, i), "id", 0), name);
    json_decref(all);
    return status;
}

static sn_status create_session(livy_engine *self, const char *token, sn_error *err)
{
    const json_t *settings = self->spark.settings;
    char *name = sn_strf(SN_SPARK_JOB_PREFIX "%s", token);
    json_t *session = NULL;
    json_t *body = json_pack("{ss ss sO ss* ss*}", "kind", "sql", "name", name, "conf",
                             self->spark.conf, "proxyUser", sn_setting(settings, "proxy_user"),
                             "queue", sn_setting(settings, "queue"));
    int64_t id;
    sn_refusal said;
    sn_status status = ask(self, "POST", sn_strdup("/sessions"), body, &session, &said, err);
    /* Livy's errors have no codes. */
    if (status == SN_IO && strstr(said.detail, "too many sessions"))
        status = SN_CONFLICT;
    if (status == SN_OK)
        status = sn_json_need_i64(session, "id", &id, err);
    if (status == SN_OK)
        adopt(self, id, name);
    sn_error ignored;
    /* No statement was sent, but a session may hold the cluster. */
    if (status == SN_COMMIT_UNKNOWN)
        status = adopt_by_name(self, name, &ignored) == SN_OK && self->session_name ? SN_OK : SN_IO;
    json_decref(session);
    free(name);
    return status;
}

/* The last line of the log that speaks of an exception, else the last line. */
static const char *last_words(const json_t *session)
{
    const json_t *log = json_object_get(session, "log");
    const char *words = "";
    for (size_t i = 0; i < json_array_size(log); i++) {
        const char *line = sn_either(json_string_value(json_array_get(log, i)), "");
        if (*line && (strstr(line, "Exception") || !strstr(words, "Exception")))
            words = line;
    }
    return words;
}

static sn_status await_session(const livy_engine *self, sn_error *err)
{
    int64_t timeout_ms =
        sn_json_int(self->spark.settings, "start_timeout", DEFAULT_START_TIMEOUT_MS);
    int64_t started_ms = sn_monotonic_ms();
    for (int attempt = 0;; attempt++) {
        json_t *session = NULL;
        sn_status status = get_session(self, self->session, self->session_name, &session, err);
        bool starting = is_starting(session);
        if (status == SN_OK && !starting && !is_in(session, "idle", "busy"))
            status = sn_fail(err, SN_IO, "it is %s: %s", sn_json_string(session, "state", "gone"),
                             sn_redact_text(last_words(session)).text);
        json_decref(session);
        if (status != SN_OK || !starting)
            return status;
        if (sn_monotonic_ms() - started_ms > timeout_ms)
            return sn_fail(err, SN_IO, "it took more than %s (start_timeout)",
                           sn_format_duration(timeout_ms).text);
        SN_TRY(
            sn_env_sleep(self->spark.env, sn_backoff_ms(attempt, 50, LONGEST_START_PAUSE_MS), err));
    }
}

static sn_status ensure_session(livy_engine *self, const char *token, sn_error *err)
{
    if (self->session_name && !self->in_flight && await_session(self, err) == SN_OK)
        return SN_OK;
    drop_session(self);
    sn_status status = create_session(self, token, err);
    if (status == SN_OK)
        status = await_session(self, err);
    if (status != SN_OK)
        drop_session(self);
    return sn_context(err, status, "starting a Livy session");
}

static void note(const livy_engine *self, const json_t *statement, sn_remote_job *job)
{
    int64_t id = sn_json_int(statement, "id", 0);
    sn_json_set_int(job->handle, "session", self->session);
    sn_json_set_text(job->handle, "session_name", self->session_name);
    sn_json_set_int(job->handle, "statement", id);
    json_object_set_new(job->handle, "id",
                        json_sprintf("session %" PRId64 ", statement %" PRId64, self->session, id));
}

static sn_status livy_submit(sn_engine *engine, sn_remote_job *job, sn_error *err)
{
    livy_engine *self = (livy_engine *)engine;
    SN_TRY(ensure_session(self, job->token, err));
    char *code = sn_strf("%s /* " SN_SPARK_JOB_PREFIX "%s */", job->statement, job->token);
    json_t *statement = NULL;
    sn_status status =
        call(self, "POST", sn_strf("/sessions/%" PRId64 "/statements", self->session),
             json_pack("{ss ss}", "kind", "sql", "code", code), &statement, err);
    self->in_flight = status == SN_OK || status == SN_COMMIT_UNKNOWN;
    if (status == SN_OK)
        note(self, statement, job);
    json_decref(statement);
    free(code);
    return status;
}

static bool has_token(const json_t *statement, const char *token)
{
    return strstr(sn_json_string(statement, "code", ""), token) != NULL;
}

static sn_status search_session(livy_engine *self, const json_t *session, sn_remote_job *job,
                                sn_error *err)
{
    int64_t id = sn_json_int(session, "id", 0);
    json_t *page = NULL;
    sn_status status =
        call(self, "GET", sn_strf("/sessions/%" PRId64 "/statements", id), NULL, &page, err);
    const json_t *statements = json_object_get(page, "statements");
    for (size_t i = 0; i < json_array_size(statements); i++) {
        if (has_token(json_array_get(statements, i), job->token)) {
            adopt(self, id, sn_setting(session, "name"));
            note(self, json_array_get(statements, i), job);
        }
    }
    json_decref(page);
    return status == SN_NOT_FOUND ? SN_OK : status;
}

/* Fills in an empty handle if a session of any Sinter has the statement. */
static sn_status find(livy_engine *self, sn_remote_job *job, sn_error *err)
{
    if (sn_setting(job->handle, "session_name"))
        return SN_OK;
    json_t *all = json_array();
    sn_status status;
    SN_CHECK(list(self, "sessions", all, err));
    for (size_t i = 0; i < json_array_size(all); i++) {
        const json_t *session = json_array_get(all, i);
        if (!is_ours(session))
            continue;
        if (is_in(session, "recovering", NULL))
            SN_CHECK(sn_fail(err, SN_IO, "Livy is still recovering its sessions"));
        /* Even without the statement, so that it does not hold the cluster until it times out. */
        if (sn_ends_with(sn_setting(session, "name"), job->token))
            adopt(self, sn_json_int(session, "id", 0), sn_setting(session, "name"));
        if (is_in(session, "idle", "busy"))
            SN_CHECK(search_session(self, session, job, err));
    }
done:
    json_decref(all);
    return status;
}

static void keep_result(sn_remote_job *job, const json_t *output)
{
    const json_t *table = json_object_get(json_object_get(output, "data"), "application/json");
    const json_t *fields = json_object_get(json_object_get(table, "schema"), "fields");
    const json_t *rows = json_object_get(table, "data");
    if (json_array_size(rows) >= MAX_RESULT_ROWS)
        return;
    json_t *figures = json_object();
    for (size_t i = 0; i < json_array_size(fields); i++) {
        json_t *value = json_array_get(json_array_get(rows, 0), i);
        if (json_is_integer(value))
            json_object_set(figures, sn_json_string(json_array_get(fields, i), "name", ""), value);
    }
    sn_spark_keep_result(job, sn_slice_str(sn_json_string(json_array_get(fields, 0), "name", "")),
                         (int64_t)json_array_size(rows), figures);
    json_decref(figures);
}

static void read_statement(sn_remote_job *job, const json_t *statement)
{
    const json_t *output = json_object_get(statement, "output");
    if (!has_token(statement, job->token)) {
        job->state = SN_REMOTE_LOST;
    } else if (is_in(statement, "cancelled", NULL)) {
        sn_spark_job_failed(job, "the statement was cancelled in Livy", "");
    } else if (!is_in(statement, "available", "error")) {
        job->state = SN_REMOTE_RUNNING;
    } else if (sn_str_equal(sn_setting(output, "status"), "ok")) {
        job->state = SN_REMOTE_SUCCEEDED;
        keep_result(job, output);
    } else {
        sn_spark_job_failed(job, "Spark failed the statement",
                            sn_json_string(output, "evalue", ""));
    }
}

static sn_status look(livy_engine *self, const char *name, sn_remote_job *job, sn_error *err)
{
    int64_t id = sn_json_int(job->handle, "session", 0);
    json_t *session = NULL, *statement = NULL;
    sn_status status;
    SN_CHECK(get_session(self, id, name, &session, err));
    adopt(self, id, name);
    if (is_starting(session)) {
        job->state = SN_REMOTE_RUNNING;
    } else if (is_in(session, "idle", "busy")) {
        SN_CHECK(call(self, "GET",
                      sn_strf("/sessions/%" PRId64 "/statements/%" PRId64, id,
                              sn_json_int(job->handle, "statement", 0)),
                      NULL, &statement, err));
        read_statement(job, statement);
    } else {
        sn_spark_job_failed(job, "the Livy session ended", last_words(session));
    }
done:
    json_decref(statement);
    json_decref(session);
    return status;
}

static sn_status livy_poll(sn_engine *engine, sn_remote_job *job, sn_error *err)
{
    livy_engine *self = (livy_engine *)engine;
    SN_TRY(find(self, job, err));
    const char *name = sn_setting(job->handle, "session_name");
    sn_status status = name ? look(self, name, job, err) : SN_NOT_FOUND;
    if (status != SN_OK && status != SN_NOT_FOUND)
        return status;
    if (status == SN_NOT_FOUND && json_is_true(json_object_get(job->handle, "cancelled")))
        sn_spark_job_failed(job, "the statement was cancelled", "");
    else if (status == SN_NOT_FOUND)
        job->state = SN_REMOTE_LOST;
    self->in_flight = job->state == SN_REMOTE_RUNNING;
    return SN_OK;
}

/* Livy cancels a statement by its job group, which Iceberg replaces. So the session has to end. */
static sn_status livy_cancel(sn_engine *engine, sn_remote_job *job, sn_error *err)
{
    livy_engine *self = (livy_engine *)engine;
    SN_TRY(find(self, job, err));
    const char *name = sn_setting(job->handle, "session_name");
    if (name)
        SN_TRY(end_session(self, sn_json_int(job->handle, "session", 0), name, err));
    json_object_set_new(job->handle, "cancelled", json_true());
    return SN_OK;
}

static void livy_close(sn_engine *engine)
{
    livy_engine *self = (livy_engine *)engine;
    drop_session(self);
    sn_http_headers_clear(&self->headers);
    sn_spark_clear(&self->spark);
    free(self->url);
    free(self);
}

/* The path of an http(s) URL leads to Livy, as through Knox. That of livy:// names the catalog. */
static sn_status read_uri(livy_engine *self, const sn_env *env, const char *uri,
                          const json_t *settings, sn_error *err)
{
    bool is_https = sn_starts_with(uri, "https:"),
         is_web = is_https || sn_starts_with(uri, "http:");
    bool tls = is_https || json_is_true(json_object_get(settings, "tls"));
    sn_slice path = sn_url_split(uri).path;
    char *server;
    SN_TRY(sn_spark_server(uri, tls, is_https ? DEFAULT_TLS_PORT : DEFAULT_PORT, &server, err));
    char *url = sn_strf("%s%.*s", server, is_web ? (int)path.size : 0,
                        path.size ? (const char *)path.data : "");
    self->url = sn_setting_endpoint(url, "http");
    free(url);
    free(server);
    SN_TRY(sn_spark_init(&self->spark, &sn_engine_livy, env, is_web ? (sn_slice){0} : path,
                         settings, err));
    sn_http_headers_set(&self->headers, "X-Requested-By", "sinter"); /* For its CSRF filter. */
    return sn_spark_authorize(&self->spark, self->url, &self->headers, err);
}

static sn_status livy_open(const sn_env *env, const char *uri, const json_t *settings,
                           sn_engine **out, sn_error *err)
{
    if (!uri)
        return sn_fail(err, SN_INVALID, "Livy needs a `uri`, such as livy://host:8998");
    livy_engine *self = SN_NEW(livy_engine);
    sn_status status = read_uri(self, env, uri, settings, err);
    if (status == SN_OK)
        *out = &self->spark.engine;
    else
        livy_close(&self->spark.engine);
    return status;
}

const sn_engine_kind sn_engine_livy = {
    .type = "livy",
    .schemes = (const char *const[]){"livy", NULL},
    .settings =
        (const sn_engine_setting[]){
            {"user", SN_SETTING_TEXT, false},
            {"password", SN_SETTING_SECRET, false},
            {"token", SN_SETTING_SECRET, false},
            {"tls", SN_SETTING_SWITCH, false},
            {"ca_file", SN_SETTING_TEXT, false},
            {"proxy_user", SN_SETTING_TEXT, false},
            {"queue", SN_SETTING_TEXT, false},
            {"start_timeout", SN_SETTING_DURATION, false},
            {"conf", SN_SETTING_MAPPING, false},
            {0},
        },
    .poll_interval_ms = 2 * SN_SECOND_MS,
    .open = livy_open,
    .accepts = sn_spark_accepts,
    .render = sn_spark_render,
    .probe = livy_probe,
    .submit = livy_submit,
    .poll = livy_poll,
    .cancel = livy_cancel,
    .close = livy_close,
};
