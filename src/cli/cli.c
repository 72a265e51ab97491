/* One invocation from start to end: finds the command, sets up its environment, and reports. */
#include "cli/cli.h"

#include "base/machine.h"
#include "base/suggest.h"
#include "base/text.h"
#include "base/units.h"
#include "base/version.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/help.h"
#include "cli/session.h"
#include "cli/task_main.h"
#include "control/task_process.h"

#include <errno.h>
#include <signal.h>
#include <sys/resource.h>

#define MAX_THREADS 1024

/* Code, stacks, libraries' own state and the allocator's slack, none of which a budget sees. */
#define UNBUDGETED_BYTES (16 * SN_MIB)
#define UNBUDGETED_SHARE 8

/* The one mutable global: a signal handler can reach nothing else. */
static atomic_bool interrupted;

static void on_signal(int signal_number)
{
    (void)signal_number;
    atomic_store(&interrupted, true);
}

static void prepare_process(void)
{
    /* The first signal stops work tidily. A second kills at once, which is safe too. */
    struct sigaction action = {.sa_handler = on_signal,
                               .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

static bool has_word(int argc, char **argv, const char *word)
{
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++)
        if (strcmp(argv[i], word) == 0)
            return true;
    return false;
}

/* Common flags may come first. Returns `argc` if there is no command. */
static int find_command_word(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        if (argv[i][0] != '-')
            return i;
        const char *name = argv[i] + strspn(argv[i], "-");
        const sn_flag *flag = sn_flag_find(sn_common_flags, name, strlen(name));
        i += flag && flag->kind != SN_FLAG_SWITCH;
    }
    return argc;
}

static sn_status find_command(const char *name, const sn_command **out, sn_error *err)
{
    sn_suggestion nearest = {.typed = sn_slice_str(name)};
    for (const sn_command *const *command = sn_commands; *command; command++) {
        if (strcmp((*command)->name, name) == 0) {
            *out = *command;
            return SN_OK;
        }
        sn_suggestion_offer(&nearest, (*command)->name);
    }
    if (nearest.best)
        return sn_fail(err, SN_INVALID, "unknown command '%s'; did you mean '%s'?", name,
                       nearest.best);
    /* A misplaced value could land here, so stop before anything like a password. */
    return sn_fail(err, SN_INVALID, "unknown command '%.*s'", (int)strcspn(name, ":="), name);
}

static sn_status parse_arguments(sn_cli *cli, int argc, char **argv, int word, sn_error *err)
{
    const sn_command *command = cli->command;
    char **rest = sn_calloc((size_t)argc, sizeof *rest);
    int count = 0;
    for (int i = 1; i < argc; i++)
        if (i != word)
            rest[count++] = argv[i];
    sn_status status = sn_args_parse(&cli->args, sn_common_flags, command->flags, count, rest, err);
    free(rest);
    SN_TRY(status);

    if (cli->args.positional.count < command->min_arguments)
        return sn_fail(err, SN_INVALID, "%s needs %s", command->name, command->arguments);
    if (cli->args.positional.count > command->max_arguments)
        return sn_fail(err, SN_INVALID, "too many arguments: %s takes %s", command->name,
                       command->max_arguments ? command->arguments : "none");
    if (sn_args_number(&cli->args, "threads", 1) > MAX_THREADS)
        return sn_fail(err, SN_INVALID, "--threads: the most is %d", MAX_THREADS);
    return command->check ? command->check(&cli->args, err) : SN_OK;
}

sn_status sn_cli_check_arguments(const sn_strings *arguments, sn_error *err)
{
    sn_cli cli = {0};
    SN_TRY(find_command(arguments->items[0], &cli.command, err));
    /* The command's word stands where the program's name would. */
    sn_status status = parse_arguments(&cli, (int)arguments->count, arguments->items, 0, err);
    sn_args_clear(&cli.args);
    return status;
}

static sn_status run(sn_cli *cli, sn_budget *budget, sn_error *err)
{
    int64_t limit_bytes = sn_args_number(&cli->args, "memory-limit", sn_machine_memory_bytes() / 2);
    int64_t usable_bytes = limit_bytes - limit_bytes / UNBUDGETED_SHARE - UNBUDGETED_BYTES;
    sn_budget_init(budget, (size_t)SN_MAX(usable_bytes, SN_MIB));
    cli->console = sn_console_new(sn_args_has(&cli->args, "verbose") ? SN_LOG_DEBUG : SN_LOG_INFO);
    cli->dry_run = sn_args_has(&cli->args, "dry-run");
    cli->env = (sn_env){
        .threads = (size_t)sn_args_number(&cli->args, "threads", (int64_t)sn_machine_cores()),
        .budget = budget,
        .clock = cli->hooks->clock,
        .cancelled = &interrupted,
        .tidying = &cli->tidying,
        .spill_dir = sn_args_text(&cli->args, "spill-dir"),
        .observer = cli->hooks->observer ? cli->hooks->observer : sn_console_observer(cli->console),
    };
    sn_json_set_text(cli->reply, "command", cli->command->name);
    prepare_process();

    SN_TRY(sn_cli_load_config(cli, err));
    SN_TRY(sn_cli_check_engine(cli, err));
    return cli->command->run ? cli->command->run(cli, err) : sn_cli_operate_on_arguments(cli, err);
}

static int report(sn_cli *cli, sn_status status, const sn_error *err)
{
    int exit_status = cli->exit_status;
    if (status != SN_OK) {
        exit_status = status == SN_INVALID ? SN_EXIT_USAGE : SN_EXIT_FAILED;
        sn_json_set_text(cli->reply, "error", err->message);
        sn_print_line(stderr, "sinter: %s", err->message);
    }
    if (status == SN_INVALID && !cli->console)
        fprintf(stderr, "See `sinter %s%s--help`.\n", cli->command ? cli->command->name : "",
                cli->command ? " " : "");
    if (cli->json) {
        json_dumpf(cli->reply, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
        putchar('\n');
    }
    if ((fflush(stdout) != 0 || ferror(stdout)) && errno != EPIPE) {
        fputs("sinter: cannot write to standard output\n", stderr);
        return SN_EXIT_FAILED;
    }
    return exit_status;
}

int sn_cli_main(int argc, char **argv, const sn_cli_hooks *hooks)
{
    static const sn_cli_hooks no_hooks = {0};
    if (argc > 1 && strcmp(argv[1], SN_TASK_WORD) == 0)
        return sn_cli_task_main(hooks ? hooks : &no_hooks);
    sn_cli cli = {.hooks = hooks ? hooks : &no_hooks, .reply = json_object()};
    sn_budget budget;
    sn_error err;
    sn_status status = SN_OK;

    int word = find_command_word(argc, argv);
    bool help_word = word < argc && strcmp(argv[word], "help") == 0;
    word += help_word;
    cli.json = has_word(argc, argv, "--json");
    if (word < argc)
        SN_CHECK(find_command(argv[word], &cli.command, &err));

    if (help_word || has_word(argc, argv, "--help") || has_word(argc, argv, "-h")) {
        cli.json = false;
        sn_help_print(cli.command);
    } else if (cli.command) {
        SN_CHECK(parse_arguments(&cli, argc, argv, word, &err));
        status = run(&cli, &budget, &err);
    } else if (!has_word(argc, argv, "--version")) {
        status = sn_fail(&err, SN_INVALID, "no command was given");
    } else if (cli.json) {
        sn_json_set_text(cli.reply, "version", sn_version());
    } else {
        puts(sn_version_line());
    }

done:;
    int exit_status = report(&cli, status, &err);
    sn_cli_close_session(&cli);
    sn_console_free(cli.console);
    sn_args_clear(&cli.args);
    json_decref(cli.reply);
    return exit_status;
}
