#include "cli/commands.h"
#include "cli/serve.h"
#include "control/json_log.h"
#include "control/server_config.h"

#include <unistd.h>

static const sn_flag flags[] = {
    {"listen", SN_FLAG_TEXT, "HOST:PORT", "where to listen (default: 127.0.0.1:8420)", 0},
    {"tls-cert", SN_FLAG_TEXT, "FILE", "serve HTTPS with this PEM certificate chain", 0},
    {"tls-key", SN_FLAG_TEXT, "FILE", "and this PEM key", 0},
    {"login-link", SN_FLAG_SWITCH, NULL, "print a link that signs one browser in as an admin", 0},
    {"log-format", SN_FLAG_CHOICE, "json|text", "of the log (default: text only on a terminal)", 0},
    {0},
};

static sn_status check(const sn_args *args, sn_error *err)
{
    sn_listen_address address;
    const char *listen = sn_args_text(args, "listen");
    if (sn_args_has(args, "tls-cert") != sn_args_has(args, "tls-key"))
        return sn_fail(err, SN_INVALID, "give both --tls-cert and --tls-key");
    if (sn_args_has(args, "dry-run"))
        return sn_fail(err, SN_INVALID,
                       "serve takes no --dry-run; it only observes until a policy is assigned");
    if (sn_args_has(args, "engine"))
        return sn_fail(err, SN_INVALID, "serve takes no --engine; give a policy a `destination`");
    return listen ? sn_context(err, sn_listen_address_parse(listen, &address, err), "--listen")
                  : SN_OK;
}

/* Logs to `log` from now on if --log-format says so, or else if stderr is no terminal. */
static void choose_log(sn_cli *cli, sn_json_log *log)
{
    const char *format = sn_args_text(&cli->args, "log-format");
    if (format ? strcmp(format, "json") != 0 : isatty(STDERR_FILENO))
        return;
    sn_json_log_init(log, sn_args_has(&cli->args, "verbose") ? SN_LOG_DEBUG : SN_LOG_INFO, false);
    cli->env.observer = &log->observer;
}

static sn_status run(sn_cli *cli, sn_error *err)
{
    sn_serve_options options = {
        .listen = sn_args_text(&cli->args, "listen"),
        .state_where = sn_args_text(&cli->args, "state"),
        .tls_cert_file = sn_args_text(&cli->args, "tls-cert"),
        .tls_key_file = sn_args_text(&cli->args, "tls-key"),
        .login_link = sn_args_has(&cli->args, "login-link"),
    };
    sn_json_log log;
    sn_observer *console = cli->env.observer;
    choose_log(cli, &log);
    sn_status status = sn_cli_serve(cli, &options, err);
    cli->env.observer = console;
    return status;
}

const sn_command sn_command_serve = {
    .name = "serve",
    .arguments = "",
    .summary = "watch and maintain lakes, with a web UI, a REST API and MCP",
    .examples =
        "sinter serve\n"
        "sinter serve --catalog prod --login-link\n"
        "sinter serve --listen 0.0.0.0:8420 --config sinter.yaml --state postgresql://db/sinter\n",
    .flags = flags,
    .check = check,
    .run = run,
};
