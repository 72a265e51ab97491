#include "cli/serve.h"

#include "base/machine.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/source.h"
#include "control/intake.h"
#include "control/lakehouses.h"
#include "control/scheduler.h"
#include "net/settings.h"
#include "server/auth.h"
#include "server/http.h"
#include "state/audit.h"
#include "state/secrets.h"

#include <sys/stat.h>

#define TEND_EVERY_MS (30 * SN_SECOND_MS)
#define REQUEST_PATIENCE_MS (10 * SN_SECOND_MS)
#define LINK_LIFETIME_MS SN_HOUR_MS

/* Takes over `config`. The scope and the switch stay as they were set through the API. */
static sn_status enrol(sn_cli *cli, sn_catalog_config *config, sn_error *err)
{
    sn_status status;
    sn_state *state;
    json_t *known = NULL;
    sn_lakehouse_change change = {
        .name = config->name ? config->name : "default", .config = config, .origin = "start"};
    SN_CHECK(sn_cli_state(cli, &state, err));
    bool is_new = sn_lakehouse_find(state, change.name, NULL, &known, err) == SN_NOT_FOUND;
    SN_CHECK(sn_lakehouse_put(state, &change, sn_clock_now_ms(cli->env.clock), err));
    if (is_new)
        sn_audit_command(&cli->env, state, "add_lakehouse", change.name, NULL);
done:
    json_decref(known);
    sn_catalog_config_clear(config);
    return status;
}

/* A catalog that only .pyiceberg.yaml names is not taken unasked. */
static sn_status enrol_catalogs(sn_cli *cli, sn_error *err)
{
    sn_catalog_config config;
    if (sn_cli_source_is_given(cli)) {
        SN_TRY(sn_cli_source_resolve(cli, &config, err));
        return enrol(cli, &config, err);
    }
    json_t *catalogs = cli->config ? json_object_get(sn_yaml_root(cli->config), "catalogs") : NULL;
    for (void *at = json_object_iter(catalogs); at; at = json_object_iter_next(catalogs, at)) {
        sn_catalog_request request = {.name = json_object_iter_key(at), .file = cli->config};
        SN_TRY(sn_catalog_config_resolve(&request, &config, err));
        SN_TRY(enrol(cli, &config, err));
    }
    return SN_OK;
}

/* Credentials go to stdout and never to the log, which is often shipped elsewhere. */
static void show(const sn_cli *cli, const char *label, const char *value)
{
    FILE *out = cli->json ? stderr : stdout;
    fprintf(out, "%s %s\n", label, value);
    fflush(out);
}

static sn_status show_credentials(sn_cli *cli, sn_app *app, bool login_link, sn_error *err)
{
    sn_status status = SN_OK;
    sn_state *state;
    json_t *token = NULL;
    int64_t now_ms = sn_clock_now_ms(app->env->clock);
    SN_TRY(sn_app_borrow_state(app, &state, err));
    if (!state->lock_path && !sn_secrets_key_is_given()) /* PostgreSQL, which hosts share. */
        sn_log(app->env, SN_LOG_WARNING,
               "only this host could decrypt the secrets that it stores; set SINTER_SECRET_KEY");
    if (!app->access->admin_token)
        SN_CHECK(sn_tokens_create_first(state, now_ms, &token, err));
    if (token) {
        sn_audit_command(app->env, state, "create_token", sn_json_string(token, "name", ""), NULL);
        show(cli, "Admin token, shown only this once:", sn_json_string(token, "token", ""));
    }
    if (login_link) {
        sn_credential code = sn_credential_new("");
        sn_login login = {SN_UNUSED_LINK, "admin", SN_ROLE_ADMIN, NULL};
        SN_CHECK(sn_sessions_add(state, code.text, &login, now_ms, now_ms + LINK_LIFETIME_MS, err));
        char *link = sn_strf("%s/auth/link?code=%s", app->access->url, code.text);
        show(cli, "Sign in, once, at", link);
        free(link);
    }
done:
    json_decref(token);
    sn_app_return_state(app, state);
    return status;
}

/* Its time shows that it was edited. Its text, or a hash of that, could give a secret away. */
static sn_status record_config(sn_app *app, sn_error *err)
{
    struct stat about;
    sn_state *state;
    if (!app->config_path || stat(app->config_path, &about) != 0)
        return SN_OK;
    SN_TRY(sn_app_borrow_state(app, &state, err));
    sn_audit_command(app->env, state, "load_config", app->config_path,
                     json_pack("{ss}", "modified_at",
                               sn_format_time((int64_t)about.st_mtime * SN_SECOND_MS).text));
    sn_app_return_state(app, state);
    return SN_OK;
}

static void tend(sn_app *app)
{
    sn_status status;
    sn_error err;
    sn_state *state;
    int64_t now_ms = sn_clock_now_ms(app->env->clock);
    SN_CHECK(sn_app_borrow_state(app, &state, &err));
    SN_CHECK(sn_access_store_uses(app->access, state, &err));
    SN_CHECK(sn_sessions_prune(state, now_ms, &err));
    SN_CHECK(sn_audit_prune(state, now_ms - app->access->config.audit_retention_ms, &err));
done:
    if (status != SN_OK)
        sn_log(app->env, SN_LOG_WARNING, "%s", err.message);
    sn_app_return_state(app, state);
}

/* Starts what works in the background. `cli->env` is cancelled by the signal; `app->env` later. */
static sn_status start_workers(sn_cli *cli, sn_app *app, sn_error *err)
{
    SN_TRY(enrol_catalogs(cli, err));
    sn_scheduler_setup setup = {
        .config = app->config,
        .config_path = app->config_path,
        .state_where = app->state_where,
        .memory_bytes = sn_args_number(&cli->args, "memory-limit", sn_machine_memory_bytes() / 2),
    };
    app->check_task = sn_cli_check_arguments;
    SN_TRY(sn_scheduler_start(&cli->env, &setup, &app->scheduler, err));
    return sn_intake_start(app->env, app->config, app->state_where, &app->intake, err);
}

/* Waits for them to stop, while requests are still answered. Some may never have started. */
static void drain_workers(sn_app *app)
{
    sn_intake_stop(app->intake);
    sn_scheduler_drain(app->scheduler);
}

/* Frees them, once no request can reach them. */
static void close_workers(sn_app *app)
{
    sn_intake_free(app->intake);
    sn_scheduler_free(app->scheduler);
}

static sn_status serve(sn_cli *cli, sn_app *app, atomic_bool *stopped, bool login_link,
                       sn_error *err)
{
    sn_status status;
    sn_listener *listener;
    SN_TRY(sn_listener_open(app, &listener, err));
    SN_CHECK(record_config(app, err));
    SN_CHECK(start_workers(cli, app, err));
    SN_CHECK(sn_listener_start(listener, err));
    SN_CHECK(show_credentials(cli, app, login_link, err));
    if (!app->access->loopback && !sn_starts_with(app->access->url, "https:"))
        sn_log(app->env, SN_LOG_WARNING,
               "tokens will cross the network in clear; use --tls-cert, or a proxy that ends TLS");
    sn_json_set_text(cli->reply, "url", sn_listener_url(listener));
    show(cli, "Sinter is listening on", sn_listener_url(listener));
    while (sn_env_sleep(&cli->env, TEND_EVERY_MS, err) == SN_OK)
        tend(app);
    sn_log(app->env, SN_LOG_INFO, "stopping; a second signal ends it at once");
done:
    atomic_store(&app->draining, true);
    drain_workers(app);
    sn_listener_drain(listener, REQUEST_PATIENCE_MS);
    tend(app);
    atomic_store(stopped, true);
    sn_listener_close(listener);
    close_workers(app);
    return status;
}

sn_status sn_cli_serve(sn_cli *cli, const sn_serve_options *options, sn_error *err)
{
    sn_server_config config;
    SN_TRY(sn_server_config_load(cli->config, &config, err));
    config.listen = sn_either(options->listen, config.listen);
    config.tls_cert_file = sn_either(options->tls_cert_file, config.tls_cert_file);
    config.tls_key_file = sn_either(options->tls_key_file, config.tls_key_file);

    /* Requests outlive the signal, so they have a flag of their own. */
    atomic_bool stopped = false;
    sn_env env = cli->env;
    env.cancelled = &stopped;
    sn_app *app;
    SN_TRY(sn_app_open(&env, cli->config, sn_args_text(&cli->args, "config"), options->state_where,
                       &app, err));
    sn_status status = sn_access_open(&env, &config, &app->access, err);
    if (status == SN_OK)
        status = serve(cli, app, &stopped, options->login_link, err);
    sn_access_close(app->access);
    sn_app_close(app);
    return status;
}
