#include "base/units.h"
#include "cli/commands.h"
#include "cli/receipt_print.h"
#include "state/runs.h"

#define DEFAULT_LIMIT 50

static const sn_flag flags[] = {
    {"run", SN_FLAG_TEXT, "ID", "show this run's whole receipt", 0},
    {"operation", SN_FLAG_TEXT, "NAME", "only this operation, such as compact", 0},
    {"status", SN_FLAG_CHOICE,
     "done|nothing-to-do|skipped|deferred|failed|stopped|running|interrupted", "only this outcome",
     0},
    {"since", SN_FLAG_DURATION, "AGE", "only runs that started within this time", 0},
    {"limit", SN_FLAG_NUMBER, "N", "most runs to list (default: 50)", 1},
    {0},
};

typedef SN_VEC(sn_table_pattern) patterns;

static bool matches_any(void *context, const json_t *receipt)
{
    const patterns *wanted = context;
    sn_table_id id;
    sn_error err;
    if (sn_table_id_parse(sn_json_string(receipt, "table", ""), &id, &err) != SN_OK)
        return false;
    bool matches = false;
    for (size_t i = 0; i < wanted->count && !matches; i++)
        matches = sn_table_pattern_matches(&wanted->items[i], &id);
    sn_table_id_clear(&id);
    return matches;
}

static void print_whole(const sn_receipt *receipt)
{
    sn_print_any_receipt(receipt, true);
    sn_print_field("started", "%s", sn_json_string(receipt, "started_at", ""));
    if (json_object_get(receipt, "error"))
        sn_print_field("error", "%s", sn_json_string(receipt, "error", ""));
}

static void print_list(const json_t *receipts)
{
    static const char *const headings[] = {"RUN",       "STARTED", "TABLE",
                                           "OPERATION", "STATUS",  "TOOK"};
    static const char *const keys[] = {"run", "started_at", "table", "operation", "status"};
    sn_grid grid = {.column_count = SN_COUNT_OF(headings)};
    for (size_t i = 0; i < SN_COUNT_OF(headings); i++)
        sn_grid_add(&grid, "%s", headings[i]);
    for (size_t row = 0; row < json_array_size(receipts); row++) {
        const json_t *receipt = json_array_get(receipts, row);
        for (size_t i = 0; i < SN_COUNT_OF(keys); i++)
            sn_grid_add(&grid, "%s", sn_json_string(receipt, keys[i], ""));
        int64_t elapsed_ms = sn_json_int(receipt, "elapsed_ms", -1);
        sn_grid_add(&grid, "%s", elapsed_ms < 0 ? "-" : sn_format_duration(elapsed_ms).text);
    }
    sn_grid_print(&grid, "");
}

static sn_status list_runs(sn_cli *cli, patterns *wanted, sn_error *err)
{
    int64_t now_ms = sn_clock_now_ms(cli->env.clock);
    sn_runs_filter filter = {
        .id = sn_args_text(&cli->args, "run"),
        .operation = sn_args_text(&cli->args, "operation"),
        .status = sn_args_text(&cli->args, "status"),
        .since_ms = now_ms - sn_args_number(&cli->args, "since", now_ms),
        .limit = (size_t)sn_args_number(&cli->args, "limit", DEFAULT_LIMIT),
        .accepts = wanted->count ? matches_any : NULL,
        .context = wanted,
    };
    json_t *receipts = sn_json_ensure_array(cli->reply, "runs");
    sn_state *state;
    SN_TRY(sn_cli_state(cli, &state, err));
    SN_TRY(sn_runs_list(state, &filter, receipts, err));
    if (filter.id && json_array_size(receipts) == 0)
        return sn_fail(err, SN_NOT_FOUND, "there is no run '%s'; `sinter runs` lists them",
                       filter.id);

    if (cli->json)
        return SN_OK;
    if (filter.id)
        print_whole(json_array_get(receipts, 0));
    else if (json_array_size(receipts) == 0)
        puts("No runs.");
    else
        print_list(receipts);
    return SN_OK;
}

static sn_status run(sn_cli *cli, sn_error *err)
{
    sn_status status;
    patterns wanted = {0};
    for (size_t i = 0; i < cli->args.positional.count; i++) {
        sn_table_pattern pattern;
        SN_CHECK(sn_table_pattern_parse(cli->args.positional.items[i], &pattern, err));
        SN_VEC_PUSH(&wanted, pattern);
    }
    status = list_runs(cli, &wanted, err);
done:
    for (size_t i = 0; i < wanted.count; i++)
        sn_table_pattern_clear(&wanted.items[i]);
    SN_VEC_CLEAR(&wanted);
    return status;
}

const sn_command sn_command_runs = {
    .name = "runs",
    .arguments = "[TABLES]",
    .max_arguments = SN_ANY_COUNT,
    .summary = "show the receipts of past and running work",
    .examples = "sinter runs 'db.*' --status failed --since 7d\n"
                "sinter runs --run 5f0c2a9e71b3d846\n",
    .flags = flags,
    .run = run,
};
