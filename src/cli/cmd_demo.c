#include "base/folders.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/demo_history.h"
#include "cli/demo_story.h"
#include "cli/serve.h"
#include "control/lakehouses.h"

#include <errno.h>
#include <sys/stat.h>

#define CATALOG_NAME "demo"

static const sn_flag flags[] = {
    {"dir", SN_FLAG_TEXT, "DIR", "where to put the lake (default: a new folder in $TMPDIR)", 0},
    {"serve", SN_FLAG_SWITCH, NULL, "then serve the web UI on it, with some days of history", 0},
    {"listen", SN_FLAG_TEXT, "HOST:PORT", "with --serve: where (default: a free port on loopback)",
     0},
    {0},
};

static sn_status check(const sn_args *args, sn_error *err)
{
    if (sn_args_has(args, "catalog") || sn_args_has(args, "uri") || sn_args_has(args, "warehouse"))
        return sn_fail(err, SN_INVALID, "demo makes a catalog of its own; choose where with --dir");
    if (sn_args_has(args, "listen") && !sn_args_has(args, "serve"))
        return sn_fail(err, SN_INVALID, "--listen needs --serve");
    if (sn_args_has(args, "serve") && sn_args_has(args, "dry-run"))
        return sn_fail(err, SN_INVALID, "--serve shows real runs, so it takes no --dry-run");
    return SN_OK;
}

static bool holds_lake(const char *folder)
{
    struct stat info;
    char *catalog = sn_strf("%s/catalog.db", folder), *warehouse = sn_strf("%s/warehouse", folder);
    bool found = lstat(catalog, &info) == 0 || lstat(warehouse, &info) == 0;
    free(catalog);
    free(warehouse);
    return found;
}

/* The demo overwrites nothing: where there is a lake already, it takes a new folder inside. */
static sn_status choose_folder(const char *wanted, char **out, sn_error *err)
{
    const char *parent = wanted ? wanted : getenv("TMPDIR");
    parent = parent && *parent ? parent : "/tmp";
    SN_TRY(sn_make_folders(parent, 0777, err));
    char *fresh = sn_strf("%s/sinter-demo-XXXXXX", parent);
    const char *folder = wanted && !holds_lake(wanted) ? wanted : mkdtemp(fresh);
    *out = folder ? realpath(folder, NULL) : NULL;
    sn_status status = *out ? SN_OK : sn_fail_errno(err, errno, "cannot write in %s", parent);
    free(fresh);
    return status;
}

static void append_shell_word(sn_text *command, const char *word)
{
    sn_text_puts(command, " '");
    for (; *word; word++) {
        if (*word == '\'')
            sn_text_puts(command, "'\\''");
        else
            sn_text_putc(command, *word);
    }
    sn_text_putc(command, '\'');
}

static void print_next_steps(const char *folder, const char *uri, const char *state)
{
    sn_text command = {0};
    sn_text_printf(&command,
                   "%s maintain '" SN_DEMO_NAMESPACE ".*' --catalog " CATALOG_NAME " --uri",
                   program_invocation_name);
    append_shell_word(&command, uri);
    if (state) {
        sn_text_puts(&command, " --state");
        append_shell_word(&command, state);
    }
    putchar('\n');
    sn_print_line(stdout, "The lake is in %s. A second run finds nothing to do:", folder);
    sn_print_line(stdout, "  %s", sn_text_str(&command));
    sn_text_clear(&command);
}

static sn_status serve(sn_cli *cli, const sn_demo_lake *lake, const char *state, sn_error *err)
{
    const char *listen = sn_args_text(&cli->args, "listen");
    sn_catalog_config config = {.name = (char[]){CATALOG_NAME},
                                .properties = (json_t *)lake->properties};
    sn_lakehouse_change change = {.name = CATALOG_NAME, .config = &config, .origin = "start"};
    sn_serve_options options = {
        .listen = listen ? listen : "127.0.0.1:0",
        .state_where = state ? state : sn_args_text(&cli->args, "state"),
        .login_link = true,
    };
    SN_TRY(sn_demo_add_history(cli, lake, err));
    SN_TRY(sn_lakehouse_put(cli->state, &change, sn_clock_now_ms(cli->env.clock), err));
    SN_TRY(sn_lakehouse_identify(cli->state, CATALOG_NAME, cli->catalog, err));
    return sn_cli_serve(cli, &options, err);
}

static sn_status run_in(sn_cli *cli, const char *folder, sn_error *err)
{
    sn_status status;
    char *uri = sn_strf("sqlite:///%s/catalog.db", folder);
    char *warehouse = sn_strf("%s/warehouse", folder);
    char *state = sn_args_has(&cli->args, "state") ? NULL : sn_strf("%s/state", folder);
    json_t *properties = json_object();
    sn_json_set_text(properties, "uri", uri);
    sn_json_set_text(cli->reply, "directory", folder);
    sn_json_set_text(cli->reply, "catalog", CATALOG_NAME);
    sn_json_set_text(cli->reply, "uri", uri);

    sn_demo_lake lake = {&cli->env, CATALOG_NAME, properties, warehouse};
    SN_CHECK(sn_demo_build_lake(&lake, err));
    SN_CHECK(sn_catalog_open(&cli->env, CATALOG_NAME, properties, &cli->catalog, err));
    if (state)
        SN_CHECK(sn_state_open(&cli->env, state, &cli->state, err));
    SN_CHECK(sn_demo_tell_story(cli, err));
    if (sn_args_has(&cli->args, "serve"))
        status = serve(cli, &lake, state, err);
    else if (!cli->json && !cli->dry_run)
        print_next_steps(folder, uri, state);
done:
    json_decref(properties);
    free(uri);
    free(warehouse);
    free(state);
    return status;
}

static sn_status run(sn_cli *cli, sn_error *err)
{
    char *folder;
    SN_TRY(choose_folder(sn_args_text(&cli->args, "dir"), &folder, err));
    sn_status status = run_in(cli, folder, err);
    free(folder);
    return status;
}

const sn_command sn_command_demo = {
    .name = "demo",
    .summary = "build a small, degraded lake, then grade and maintain it",
    .examples = "sinter demo\n"
                "sinter demo --serve\n"
                "sinter demo --dir lake --dry-run\n",
    .flags = flags,
    .check = check,
    .run = run,
};
