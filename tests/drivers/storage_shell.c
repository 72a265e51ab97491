/*
 * Runs storage and HTTP calls for the Python tests: one JSON command per line of stdin, and one
 * JSON result per line of stdout. The argument is a JSON object with `properties`, and optionally
 * `memory_limit_bytes`, and a `grant` with the `refresh_url` and `sign_url` of a mock catalog.
 */
#include "base/parallel.h"
#include "net/sigv4.h"
#include "storage/vended.h"

#include <signal.h>
#include <stdio.h>

typedef struct shell {
    sn_env env;
    sn_budget budget;
    atomic_bool cancelled;
    sn_http *http;
    sn_storage *storage;
    sn_output *output;
} shell;

typedef struct mock_vendor {
    sn_storage_vendor base;
    sn_http *http;
    const json_t *settings;
} mock_vendor;

typedef sn_status command_fn(shell *self, const json_t *command, json_t *result, sn_error *err);

static const char *text(const json_t *command, const char *key)
{
    return sn_json_string(command, key, "");
}

static void add_headers(sn_http_headers *headers, json_t *object)
{
    const char *name;
    const json_t *value;
    json_object_foreach(object, name, value)
        sn_http_headers_set(headers, name, json_string_value(value));
}

static json_t *headers_to_json(const sn_http_headers *headers)
{
    json_t *object = json_object();
    for (size_t i = 0; i < headers->count; i++)
        sn_json_set_text(object, headers->items[i].name, headers->items[i].value);
    return object;
}

/* Takes the reference to `question`. */
static sn_status ask_catalog(mock_vendor *self, const char *url_key, json_t *question, json_t **out,
                             sn_error *err)
{
    char *body = json_dumps(question, 0);
    sn_http_request request = {.method = "POST",
                               .url = sn_strdup(text(self->settings, url_key)),
                               .body = sn_slice_str(body)};
    sn_http_reply reply = {0};
    sn_status status = sn_http_send(self->http, &request, &reply, err);
    if (status == SN_OK && !sn_http_succeeded(&reply))
        status = sn_http_fail(err, request.url, &reply, NULL);
    *out = status == SN_OK ? sn_http_reply_json(&reply) : NULL;
    sn_http_reply_clear(&reply);
    sn_http_request_clear(&request);
    json_decref(question);
    free(body);
    return status;
}

static sn_status vendor_refresh(sn_storage_vendor *base, json_t **grant, sn_error *err)
{
    return ask_catalog((mock_vendor *)base, "refresh_url", json_object(), grant, err);
}

static sn_status vendor_sign(sn_storage_vendor *base, const char *region, sn_http_request *request,
                             sn_error *err)
{
    json_t *headers;
    SN_TRY(ask_catalog((mock_vendor *)base, "sign_url",
                       json_pack("{s:s, s:s, s:s, s:o}", "method", request->method, "url",
                                 request->url, "region", region, "headers",
                                 headers_to_json(&request->headers)),
                       &headers, err));
    add_headers(&request->headers, headers);
    json_decref(headers);
    return SN_OK;
}

static void vendor_close(sn_storage_vendor *base)
{
    free(base);
}

static sn_status run_create(shell *self, const json_t *command, json_t *result, sn_error *err)
{
    (void)result;
    sn_output_close(self->output);
    return self->storage->ops->create(self->storage, text(command, "path"), &self->output, err);
}

/* Appends a local file to the open output, in slices of uneven size. */
static sn_status run_append(shell *self, const json_t *command, json_t *result, sn_error *err)
{
    sn_buffer bytes = {0};
    sn_status status =
        self->storage->ops->read_all(self->storage, text(command, "from"), &bytes, err);
    size_t most_used_bytes = 0;
    for (size_t at = 0, step = 1; status == SN_OK && at < bytes.size; step = step * 7 % 700001) {
        size_t size_bytes = SN_MIN(step, bytes.size - at);
        status = self->output->write(self->output, sn_slice_of(bytes.data + at, size_bytes), err);
        most_used_bytes = SN_MAX(most_used_bytes, atomic_load(&self->budget.used_bytes));
        at += size_bytes;
    }
    sn_json_set_int(result, "value", (int64_t)most_used_bytes);
    sn_buffer_clear(&bytes);
    return status;
}

static sn_status run_finish(shell *self, const json_t *command, json_t *result, sn_error *err)
{
    (void)result;
    sn_status status = json_is_true(json_object_get(command, "abandon"))
                           ? SN_OK
                           : self->output->finish(self->output, err);
    sn_output_close(self->output);
    self->output = NULL;
    return status;
}

static sn_status read_range(shell *self, const json_t *command, sn_buffer *bytes, sn_error *err)
{
    sn_input *input;
    SN_TRY(sn_buffer_resize(bytes, (size_t)sn_json_int(command, "size_bytes", 0), 1, err));
    SN_TRY(self->storage->ops->open(self->storage, text(command, "path"), &input, err));
    sn_status status =
        input->read_at(input, sn_json_int(command, "offset", 0), bytes->size, bytes->data, err);
    sn_input_close(input);
    return status;
}

static sn_status run_read(shell *self, const json_t *command, json_t *result, sn_error *err)
{
    (void)result;
    sn_buffer bytes = {.budget = &self->budget};
    sn_status status =
        json_object_get(command, "offset")
            ? read_range(self, command, &bytes, err)
            : self->storage->ops->read_all(self->storage, text(command, "path"), &bytes, err);
    if (status == SN_OK)
        status =
            sn_storage_write_all(self->storage, text(command, "to"), sn_buffer_slice(&bytes), err);
    sn_buffer_clear(&bytes);
    return status;
}

typedef struct crowd {
    sn_storage *storage;
    const json_t *paths;
    bool writes;
} crowd;

/* Each file holds its own path. */
static sn_status touch_one(void *context, size_t item, size_t worker, sn_error *err)
{
    (void)worker;
    const crowd *self = context;
    const char *path = json_string_value(json_array_get(self->paths, item));
    if (self->writes)
        return sn_storage_write_all(self->storage, path, sn_slice_str(path), err);
    sn_buffer bytes = {0};
    sn_status status = self->storage->ops->read_all(self->storage, path, &bytes, err);
    if (status == SN_OK && !sn_slice_equal(sn_buffer_slice(&bytes), sn_slice_str(path)))
        status = sn_fail(err, SN_CORRUPT, "%s holds another file's bytes", path);
    sn_buffer_clear(&bytes);
    return status;
}

static sn_status run_many(shell *self, const json_t *command, json_t *result, sn_error *err)
{
    (void)result;
    crowd all = {self->storage, json_object_get(command, "paths"),
                 json_is_true(json_object_get(command, "writes"))};
    return sn_parallel_for(&self->env, 8, json_array_size(all.paths), touch_one, &all, err);
}

static sn_status add_file(void *context, const sn_file_info *file, sn_error *err)
{
    (void)err;
    json_array_append_new(context, json_pack("[s, I, I]", file->path, (json_int_t)file->size_bytes,
                                             (json_int_t)file->modified_ms));
    return SN_OK;
}

static sn_status add_upload(void *context, const sn_upload_info *upload, sn_error *err)
{
    (void)err;
    json_array_append_new(
        context, json_pack("[s, s, I]", upload->path, upload->id, (json_int_t)upload->started_ms));
    return SN_OK;
}

static sn_status run_stat(shell *self, const json_t *command, json_t *result, sn_error *err)
{
    sn_file_info file;
    SN_TRY(self->storage->ops->stat(self->storage, text(command, "path"), &file, err));
    return add_file(sn_json_ensure_array(result, "value"), &file, err);
}

static sn_status run_list(shell *self, const json_t *command, json_t *result, sn_error *err)
{
    return self->storage->ops->list(self->storage, text(command, "path"), add_file,
                                    sn_json_ensure_array(result, "value"), err);
}

static sn_status run_remove(shell *self, const json_t *command, json_t *result, sn_error *err)
{
    const json_t *list = json_object_get(command, "paths");
    size_t count = json_array_size(list);
    const char **paths = sn_calloc(count, sizeof *paths);
    bool *removed = sn_calloc(count, sizeof *removed);
    for (size_t i = 0; i < count; i++)
        paths[i] = json_string_value(json_array_get(list, i));
    sn_status status = self->storage->ops->remove(self->storage, paths, count, removed, err);
    json_t *value = sn_json_ensure_array(result, "value");
    for (size_t i = 0; i < count; i++)
        json_array_append_new(value, json_boolean(removed[i]));
    free(removed);
    free((void *)paths);
    return status;
}

static sn_status run_probe(shell *self, const json_t *command, json_t *result, sn_error *err)
{
    (void)result;
    return sn_storage_probe(self->storage, text(command, "path"), err);
}

static sn_status run_uploads(shell *self, const json_t *command, json_t *result, sn_error *err)
{
    return sn_storage_list_uploads(self->storage, text(command, "path"), add_upload,
                                   sn_json_ensure_array(result, "value"), err);
}

static sn_status run_abort(shell *self, const json_t *command, json_t *result, sn_error *err)
{
    (void)result;
    sn_upload_info upload = {.path = text(command, "path"), .id = text(command, "id")};
    return sn_storage_abort_upload(self->storage, &upload, err);
}

static sn_status run_versioned(shell *self, const json_t *command, json_t *result, sn_error *err)
{
    bool versioned;
    SN_TRY(sn_storage_is_versioned(self->storage, text(command, "path"), &versioned, err));
    json_object_set_new(result, "value", json_boolean(versioned));
    return SN_OK;
}

static sn_status run_cancel(shell *self, const json_t *command, json_t *result, sn_error *err)
{
    (void)command;
    (void)result;
    (void)err;
    atomic_store(&self->cancelled, true);
    return SN_OK;
}

static sn_http_request request_of(const json_t *command)
{
    sn_http_request request = {
        .method = text(command, "method"),
        .url = sn_strdup(text(command, "url")),
        .body = sn_slice_str(text(command, "body")),
        .at_most_once = json_is_true(json_object_get(command, "at_most_once")),
        .max_reply_bytes = (size_t)sn_json_int(command, "max_reply_bytes", 0)};
    add_headers(&request.headers, json_object_get(command, "headers"));
    return request;
}

static sn_status run_http(shell *self, const json_t *command, json_t *result, sn_error *err)
{
    sn_http_request request = request_of(command);
    sn_http_reply reply = {0};
    sn_status status = sn_http_send(self->http, &request, &reply, err);
    char *body = sn_strndup(reply.body.data, reply.body.size);
    json_object_set_new(result, "value",
                        json_pack("{s:i, s:b, s:o}", "status", reply.status, "in_doubt",
                                  reply.in_doubt, "body", sn_json_text(body)));
    free(body);
    sn_http_reply_clear(&reply);
    sn_http_request_clear(&request);
    return status;
}

static sn_status run_sigv4(shell *self, const json_t *command, json_t *result, sn_error *err)
{
    (void)self;
    (void)err;
    sn_http_request request = request_of(command);
    sn_sigv4 signer = {
        text(command, "key"),    text(command, "secret"),  sn_json_string(command, "token", NULL),
        text(command, "region"), text(command, "service"), sn_json_int(command, "now_ms", 0)};
    sn_sigv4_sign(&signer, &request);
    json_object_set_new(result, "value", headers_to_json(&request.headers));
    sn_http_request_clear(&request);
    return SN_OK;
}

static void run_line(shell *self, const char *line)
{
    static const struct {
        const char *name;
        command_fn *run;
    } commands[] = {
        {"create", run_create},   {"append", run_append}, {"finish", run_finish},
        {"read", run_read},       {"many", run_many},     {"stat", run_stat},
        {"list", run_list},       {"remove", run_remove}, {"probe", run_probe},
        {"uploads", run_uploads}, {"abort", run_abort},   {"versioned", run_versioned},
        {"cancel", run_cancel},   {"http", run_http},     {"sigv4", run_sigv4},
    };
    static const char *const status_names[] = {[SN_OK] = "ok",
                                               [SN_NOT_FOUND] = "not_found",
                                               [SN_INVALID] = "invalid",
                                               [SN_CORRUPT] = "corrupt",
                                               [SN_UNSUPPORTED] = "unsupported",
                                               [SN_OVER_BUDGET] = "over_budget",
                                               [SN_IO] = "io",
                                               [SN_DENIED] = "denied",
                                               [SN_CANCELLED] = "cancelled"};

    json_t *command = json_loads(line, 0, NULL), *result = json_object();
    sn_error err;
    sn_status status = sn_fail(&err, SN_INVALID, "no such command");
    for (size_t i = 0; i < SN_COUNT_OF(commands); i++)
        if (strcmp(commands[i].name, text(command, "command")) == 0)
            status = commands[i].run(self, command, result, &err);
    SN_ASSERT(status < SN_COUNT_OF(status_names));
    sn_json_set_text(result, "status", status_names[status]);
    sn_json_set_text(result, "message", status == SN_OK ? "" : err.message);
    json_dumpf(result, stdout, JSON_COMPACT);
    putchar('\n');
    fflush(stdout);
    json_decref(result);
    json_decref(command);
}

static void log_line(sn_observer *observer, sn_log_level level, const char *message)
{
    (void)observer;
    (void)level;
    fprintf(stderr, "%s\n", message);
}

static sn_status open_shell(shell *self, const json_t *settings, sn_error *err)
{
    const json_t *properties = json_object_get(settings, "properties");
    sn_http_options options;
    SN_TRY(sn_http_options_parse(properties, "http", &options, err));
    self->http = sn_http_new(&self->env, &options);
    const json_t *grant = json_object_get(settings, "grant");
    if (!grant)
        return sn_storage_open(&self->env, properties, &self->storage, err);

    mock_vendor *vendor = SN_NEW(mock_vendor);
    *vendor = (mock_vendor){
        {vendor_refresh, *text(settings, "sign_url") ? vendor_sign : NULL, vendor_close},
        self->http,
        settings};
    return sn_storage_open_vended(&self->env, properties, grant, &vendor->base, &self->storage,
                                  err);
}

int main(int argc, char **argv)
{
    SN_ASSERT(argc == 2);
    signal(SIGXFSZ, SIG_IGN); /* A limit on file size then acts like a full disk. */
    json_t *settings = json_loads(argv[1], 0, NULL);
    sn_observer observer = {.log = log_line};
    shell self = {.env = {.threads = 1, .observer = &observer}};
    self.env.budget = &self.budget;
    self.env.cancelled = &self.cancelled;
    sn_budget_init(&self.budget, (size_t)sn_json_int(settings, "memory_limit_bytes", INT32_MAX));

    sn_error err;
    sn_status status = open_shell(&self, settings, &err);
    char *line = NULL;
    for (size_t capacity = 0; status == SN_OK && getline(&line, &capacity, stdin) > 0;)
        run_line(&self, line);
    if (status != SN_OK)
        fprintf(stderr, "%s\n", err.message);

    free(line);
    sn_output_close(self.output);
    sn_storage_close(self.storage);
    sn_http_free(self.http);
    json_decref(settings);
    SN_ASSERT(atomic_load(&self.budget.used_bytes) == 0);
    return status != SN_OK;
}
