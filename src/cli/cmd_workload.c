#include "base/suggest.h"
#include "base/units.h"
#include "cli/commands.h"
#include "workload/workload.h"

#define SHOWN_FILES 10
#define SHOWN_ITEMS 5

static const sn_flag flags[] = {
    {"namespace", SN_FLAG_TEXT, "NAME", "import: of unqualified tables, if the log has none", 0},
    {"time-zone", SN_FLAG_TEXT, "ZONE", "import: of literals, if the log has none (default: UTC)",
     0},
    {"dialect", SN_FLAG_CHOICE, "trino|athena|duckdb|spark|snowflake", "import: of plain SQL", 0},
    {"date-order", SN_FLAG_CHOICE, "dmy|mdy", "import: how to read 01/02/2024", 0},
    {"keep-for", SN_FLAG_DURATION, "AGE", "import: how long to keep them (default: 30d)", 1},
    {"no-text", SN_FLAG_SWITCH, NULL, "import: store no query text", 0},
    {"no-literals", SN_FLAG_SWITCH, NULL, "import: store neither text nor filters' values", 0},
    {"since", SN_FLAG_DURATION, "AGE", "show: only queries that ran within this time", 0},
    {0},
};

static sn_status check(const sn_args *args, sn_error *err)
{
    const char *action = args->positional.items[0];
    size_t count = args->positional.count - 1;
    sn_suggestion nearest = {.typed = sn_slice_str(action)};
    if (!sn_word_in(action, "import show forget ") || *action < 'a') {
        sn_suggestion_offer(&nearest, "import");
        sn_suggestion_offer(&nearest, "show");
        return sn_fail(err, SN_INVALID, "'%s' is not import, show or forget%s%s%s", action,
                       nearest.best ? "; did you mean '" : "", nearest.best ? nearest.best : "",
                       nearest.best ? "'?" : "");
    }
    if (*action == 'i' && count == 0)
        return sn_fail(err, SN_INVALID, "import takes files or folders, or - for standard input");
    if (*action == 'f' && count > 0)
        return sn_fail(err, SN_INVALID, "forget takes no tables: it removes the whole workload");
    for (const sn_flag *flag = flags; flag->name; flag++) {
        if (sn_args_has(args, flag->name) && *flag->help != *action)
            return sn_fail(err, SN_INVALID, "--%s is not for %s", flag->name, action);
    }
    return SN_OK;
}

static const char *count_of(const json_t *object, const char *key, sn_formatted *space)
{
    *space = sn_format_count(sn_json_int(object, key, 0));
    return space->text;
}

#define COUNT(object, key) count_of((object), (key), &(sn_formatted){0})

static void print_outcomes(const json_t *report)
{
    static const char *const outcomes[][2] = {
        {"understood", "understood"},
        {"partly_understood", "partly understood"},
        {"not_understood", "not understood"},
        {"without_reads", "read no table"},
        {"failed", "had failed"},
        {"running", "still running"},
        {"duplicates", "already imported"},
        {"too_old", "older than some that aged out"},
    };
    sn_text line = {0};
    for (size_t i = 0; i < SN_COUNT_OF(outcomes); i++) {
        if (sn_json_int(report, outcomes[i][0], 0))
            sn_text_printf(&line, "%s%s %s", line.size ? ", " : ": ", COUNT(report, outcomes[i][0]),
                           outcomes[i][1]);
    }
    sn_print_line(stdout, "%s %s%s", COUNT(report, "queries"),
                  sn_json_int(report, "queries", 0) == 1 ? "query" : "queries", sn_text_str(&line));
    sn_text_clear(&line);
    const json_t *problems = json_object_get(report, "problems");
    for (size_t i = 0; i < json_array_size(problems); i++) {
        const json_t *problem = json_array_get(problems, i);
        sn_print_line(stdout, "  %7s  %s", COUNT(problem, "queries"),
                      sn_json_string(problem, "reason", ""));
        if (json_object_get(problem, "example"))
            sn_print_line(stdout, "             %s", sn_json_string(problem, "example", ""));
    }
}

static void print_ranking(const json_t *items, const char *key, const char *heading, size_t most)
{
    if (!json_array_size(items))
        return;
    sn_grid grid = {.column_count = 2};
    sn_grid_add(&grid, "READS");
    sn_grid_add(&grid, "%s", heading);
    for (size_t i = 0; i < SN_MIN(json_array_size(items), most); i++) {
        sn_grid_add(&grid, "%s", COUNT(json_array_get(items, i), "reads"));
        sn_grid_add(&grid, "%s", sn_json_string(json_array_get(items, i), key, ""));
    }
    putchar('\n');
    sn_grid_print(&grid, "  ");
}

static void print_import(const sn_cli *cli)
{
    const json_t *files = json_object_get(cli->reply, "files");
    for (size_t i = 0; i < json_array_size(files) && json_array_size(files) <= SHOWN_FILES; i++) {
        const json_t *file = json_array_get(files, i);
        if (json_object_get(file, "format"))
            sn_print_line(stdout, "%s: %s", sn_json_string(file, "file", ""),
                          sn_json_string(file, "format", ""));
    }
    print_outcomes(cli->reply);
    print_ranking(json_object_get(cli->reply, "tables"), "table", "TABLE", SIZE_MAX);
    if (cli->dry_run)
        puts("Dry run: nothing was stored.");
}

static sn_status import(sn_cli *cli, const sn_workload *workload, sn_error *err)
{
    sn_status status;
    sn_import_options options;
    sn_importer *importer = NULL;
    sn_strings paths = {0};
    sn_import_flags asked = {
        .session = sn_args_text(&cli->args, "namespace"),
        .zone = sn_args_text(&cli->args, "time-zone"),
        .dialect = sn_args_text(&cli->args, "dialect"),
        .date_order = sn_args_text(&cli->args, "date-order"),
        .keep_ms = sn_args_number(&cli->args, "keep-for", 0),
        .no_text = sn_args_has(&cli->args, "no-text"),
        .no_literals = sn_args_has(&cli->args, "no-literals"),
        .dry_run = cli->dry_run,
    };
    SN_TRY(sn_import_options_load(cli->config, &options, err));
    sn_import_options_apply(&options, &asked);
    for (size_t i = 1; i < cli->args.positional.count; i++)
        SN_CHECK(sn_list_log_files(cli->args.positional.items[i], &paths, err));
    SN_CHECK(sn_importer_open(workload, &options, &importer, err));
    for (size_t i = 0; i < paths.count; i++) {
        bool failed = sn_importer_add_file(importer, paths.items[i], err) != SN_OK;
        SN_CHECK(sn_env_poll(&cli->env, err));
        if (failed) {
            sn_print_line(stderr, "sinter: %s", err->message);
            cli->exit_status = SN_EXIT_FAILED;
        }
    }
    json_object_update_new(cli->reply, sn_importer_report(importer));
    if (!cli->dry_run)
        SN_CHECK(sn_workload_refresh(workload, err));
    if (!cli->json)
        print_import(cli);
done:
    sn_importer_close(importer);
    sn_strings_clear(&paths);
    return status;
}

static void print_columns(const json_t *columns)
{
    static const char *const keys[] = {"selected", "filtered", "joined", "grouped", "ordered"};
    static const char *const headings[] = {"COLUMN",  "SELECTED", "FILTERED", "JOINED",
                                           "GROUPED", "ORDERED",  "OPERATORS"};
    sn_grid grid = {.column_count = SN_COUNT_OF(headings)};
    for (size_t i = 0; i < SN_COUNT_OF(headings); i++)
        sn_grid_add(&grid, "%s", headings[i]);
    for (size_t row = 0; row < json_array_size(columns); row++) {
        const json_t *column = json_array_get(columns, row),
                     *operators = json_object_get(column, "operators");
        sn_grid_add(&grid, "%s", sn_json_string(column, "column", ""));
        for (size_t i = 0; i < SN_COUNT_OF(keys); i++)
            sn_grid_add(&grid, "%s",
                        sn_json_int(column, keys[i], 0) ? COUNT(column, keys[i]) : "-");
        sn_text list = {0};
        for (size_t i = 0; i < json_array_size(operators); i++)
            sn_text_printf(&list, "%s%s", i ? ", " : "",
                           sn_json_string(json_array_get(operators, i), "operator", ""));
        sn_grid_add(&grid, "%s", list.size ? sn_text_str(&list) : "-");
        sn_text_clear(&list);
    }
    sn_grid_print(&grid, "  ");
}

static void print_table(const json_t *table)
{
    putchar('\n');
    sn_print_line(stdout, "%s: %s reads, %.1f a day, %s without a filter",
                  sn_json_string(table, "table", ""), COUNT(table, "reads"),
                  json_number_value(json_object_get(table, "reads_per_day")),
                  COUNT(table, "unfiltered_reads"));
    if (json_array_size(json_object_get(table, "columns")))
        print_columns(json_object_get(table, "columns"));
    print_ranking(json_object_get(table, "filters"), "filter", "FILTER", SHOWN_ITEMS);
    print_ranking(json_object_get(table, "partitions"), "partition", "PARTITION", SHOWN_ITEMS);
    if (sn_json_int(table, "unread_partitions", 0))
        sn_print_line(stdout, "  Partitions that no query read: %s",
                      COUNT(table, "unread_partitions"));
}

static sn_status show(sn_cli *cli, const sn_workload *workload, sn_error *err)
{
    int64_t now_ms = sn_clock_now_ms(cli->env.clock);
    if (!cli->dry_run)
        SN_TRY(sn_workload_refresh(workload, err));
    SN_TRY(
        sn_workload_report(workload, cli->args.positional.items + 1, cli->args.positional.count - 1,
                           now_ms - sn_args_number(&cli->args, "since", now_ms), cli->reply, err));
    if (!cli->json && sn_json_int(cli->reply, "queries", 0))
        print_outcomes(cli->reply);
    else if (!cli->json)
        puts("No queries. Add some with `sinter workload import FILES`.");
    const json_t *tables = json_object_get(cli->reply, "tables");
    for (size_t i = 0; i < json_array_size(tables); i++) {
        const json_t *table = json_array_get(tables, i);
        if (json_object_get(table, "error")) {
            sn_print_line(stderr, "sinter: %s: %s", sn_json_string(table, "table", ""),
                          sn_json_string(table, "error", ""));
            cli->exit_status = SN_EXIT_FAILED;
        } else if (!cli->json) {
            print_table(table);
        }
    }
    return SN_OK;
}

static sn_status forget(sn_cli *cli, const sn_workload *workload, sn_error *err)
{
    int64_t count;
    char *source = sn_catalog_source(workload->catalog);
    sn_status status = sn_workload_forget(workload->state, source, cli->dry_run, &count, err);
    free(source);
    SN_TRY(status);
    sn_json_set_int(cli->reply, "forgotten", count);
    if (!cli->json)
        sn_print_line(stdout, "%s %s queries.", cli->dry_run ? "Would forget" : "Forgot",
                      sn_format_count(count).text);
    return SN_OK;
}

static sn_status run(sn_cli *cli, sn_error *err)
{
    sn_workload workload = {.env = &cli->env};
    SN_TRY(sn_cli_catalog(cli, &workload.catalog, err));
    SN_TRY(sn_cli_state(cli, &workload.state, err));
    char action = *cli->args.positional.items[0];
    return (action == 'i' ? import : action == 's' ? show : forget)(cli, &workload, err);
}

const sn_command sn_command_workload = {
    .name = "workload",
    .arguments = "import FILES | show [TABLES] | forget",
    .min_arguments = 1,
    .max_arguments = SN_ANY_COUNT,
    .summary = "learn from query logs how tables are read",
    .examples = "sinter workload import queries.sql trino-events/ athena-history.csv\n"
                "sinter workload show db.events --since 7d\n",
    .flags = flags,
    .check = check,
    .run = run,
};
