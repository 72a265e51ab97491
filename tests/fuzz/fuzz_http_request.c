/*
 * Reads the input as lines: a method, a target, "name:value" headers and, after an empty line, a
 * JSON body. The request is admitted and its input checked, but no handler runs, as some connect.
 */
#include "server/auth.h"
#include "server/request.h"
#include "server/route_run.h"
#include "support/check.h"

#define ADMIN_TOKEN "an-admin-token-for-the-fuzzer"
#define PROXY "10.0.0.1"

static void *folder;
static sn_app *app;

static void remove_store(void)
{
    scratch_teardown(&folder);
}

static void open_app(void)
{
    static const sn_env env = {.threads = 1};
    sn_error err;
    sn_server_config config;
    setenv("SINTER_ADMIN_TOKEN", ADMIN_TOKEN, 1);
    SN_ASSERT(scratch_setup(&folder) == 0 && atexit(remove_store) == 0);
    SN_ASSERT(sn_server_config_load(NULL, &config, &err) == SN_OK);
    config.requests_per_second = 1000000;
    config.trusted_proxies = json_pack("[s]", PROXY);
    SN_ASSERT(sn_app_open(&env, NULL, NULL, folder, &app, &err) == SN_OK);
    SN_ASSERT(sn_access_open(&env, &config, &app->access, &err) == SN_OK);
    app->access->loopback = true;
    app->access->url = sn_strdup("http://127.0.0.1:8420");
}

static json_t *read_headers(char **rest)
{
    json_t *headers = json_object();
    for (char *value; (value = strsep(rest, "\n")) && *value;) {
        const char *name = strsep(&value, ":");
        json_object_set_new(headers, name, sn_json_text(value ? value : ""));
    }
    return headers;
}

static void check_input(sn_call *call, const char *body)
{
    sn_error err;
    SN_IGNORE(sn_fields_check(sn_route_params(call->route, &call->arena), call->params, &err));
    if (body && sn_json_parse(sn_slice_str(body), &call->body, &err) == SN_OK)
        SN_IGNORE(sn_fields_check(call->route->body, call->body, &err));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!app)
        open_app();
    char *text = sn_strndup(data, size), *rest = text;
    const char *method = strsep(&rest, "\n"), *target = strsep(&rest, "\n");
    sn_request request;
    sn_request_begin(&request, app, method, target ? target : "", read_headers(&rest), PROXY);
    if (request.status == SN_OK && request.call.route) {
        bool has_token = memmem(data, size, ADMIN_TOKEN, strlen(ADMIN_TOKEN));
        SN_ASSERT(request.call.route->role == SN_ROLE_NONE || has_token);
        check_input(&request.call, rest);
    }
    sn_request_clear(&request);
    free(text);
    return 0;
}
