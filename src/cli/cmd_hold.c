#include "base/machine.h"
#include "base/units.h"
#include "cli/commands.h"
#include "net/timestamp.h"
#include "plan/hold.h"
#include "state/audit.h"

#define LONGEST_HOLD_MS (36500 * SN_DAY_MS)

static const sn_flag flags[] = {
    {"reason", SN_FLAG_TEXT, "TEXT", "why, for whoever finds it later (required)", 0},
    {"for", SN_FLAG_DURATION, "DURATION", "release it after this long (default: never)", 1},
    {"until", SN_FLAG_TEXT, "TIME", "or at this time, such as 2030-01-31T18:00:00Z", 0},
    {"all-catalogs", SN_FLAG_SWITCH, NULL, "in every catalog that uses this state store", 0},
    {"release", SN_FLAG_SWITCH, NULL, "release the holds on exactly these names or globs", 0},
    {0},
};

static sn_status check(const sn_args *args, sn_error *err)
{
    const char *until = sn_args_text(args, "until");
    bool placing = sn_args_has(args, "reason") || sn_args_has(args, "for") || until;
    bool releasing = sn_args_has(args, "release");
    if (placing && releasing)
        return sn_fail(err, SN_INVALID, "--release takes no --reason, --for or --until");
    if ((placing || releasing) && !args->positional.count)
        return sn_fail(err, SN_INVALID, "name the TABLES; '*' is all of them");
    if (!releasing && args->positional.count && !sn_args_has(args, "reason"))
        return sn_fail(err, SN_INVALID, "a hold needs a --reason, for whoever finds it later");
    if (until && sn_args_has(args, "for"))
        return sn_fail(err, SN_INVALID, "give --for or --until, not both");
    if (until && !sn_timestamp_parse(until))
        return sn_fail(
            err, SN_INVALID,
            "--until: write the time like 2030-01-31T18:00:00Z or 2030-01-31T18:00:00+01:00");
    if (sn_args_number(args, "for", 0) > LONGEST_HOLD_MS)
        return sn_fail(err, SN_INVALID, "--for: leave it out to hold for good");
    return SN_OK;
}

static sn_status list(sn_cli *cli, sn_state *state, sn_error *err)
{
    sn_holds *holds;
    SN_TRY(sn_holds_load(state, NULL, sn_clock_now_ms(cli->env.clock), &holds, err));
    json_t *found = sn_holds_to_json(holds);
    sn_holds_free(holds);
    json_object_set_new(cli->reply, "holds", found);
    if (cli->json)
        return SN_OK;
    if (!json_array_size(found)) {
        puts("No table is held.");
        return SN_OK;
    }
    static const char *const columns[][3] = {
        {"TABLES", "tables", ""}, {"UNTIL", "expires_at", "released"}, {"BY", "author", ""},
        {"REASON", "reason", ""}, {"CATALOG", "source", "all"},
    };
    sn_grid grid = {.column_count = SN_COUNT_OF(columns)};
    for (size_t row = 0; row <= json_array_size(found); row++)
        for (size_t i = 0; i < SN_COUNT_OF(columns); i++)
            sn_grid_add(
                &grid, "%s",
                row ? sn_json_string(json_array_get(found, row - 1), columns[i][1], columns[i][2])
                    : columns[i][0]);
    sn_grid_print(&grid, "");
    return SN_OK;
}

/* A mistyped name would leave the real table unguarded, so say when nothing matches yet. */
static void warn_if_unmatched(sn_cli *cli, const char *tables)
{
    if (cli->catalog && !sn_hold_matches_any(cli->catalog, tables))
        sn_log(&cli->env, SN_LOG_WARNING,
               "no table matching '%s' was found; the hold will cover any that appear", tables);
}

static sn_status place(sn_cli *cli, sn_state *state, const char *source, sn_error *err)
{
    const sn_args *args = &cli->args;
    sn_table_hold hold = {
        .source = source,
        .reason = sn_args_text(args, "reason"),
        .author = sn_machine_user(),
        .created_ms = sn_clock_now_ms(cli->env.clock),
        .expires_ms = sn_timestamp_parse(sn_args_text(args, "until")),
    };
    if (sn_args_has(args, "for"))
        hold.expires_ms = hold.created_ms + sn_args_number(args, "for", 0);
    for (size_t i = 0; i < args->positional.count; i++) {
        hold.tables = args->positional.items[i];
        SN_TRY(sn_hold_check(&hold, err));
    }
    for (size_t i = 0; i < args->positional.count; i++) {
        hold.tables = args->positional.items[i];
        if (!cli->dry_run) {
            SN_TRY(sn_hold_place(state, &hold, err));
            sn_audit_command(&cli->env, state, "place_hold", hold.tables, sn_hold_to_json(&hold));
        }
        json_array_append_new(sn_json_ensure_array(cli->reply, "holds"), sn_hold_to_json(&hold));
        char *words = sn_hold_describe(&hold);
        if (!cli->json)
            sn_print_line(stdout, "%s %s %s", hold.tables, cli->dry_run ? "would be" : "is", words);
        free(words);
        warn_if_unmatched(cli, hold.tables);
    }
    return SN_OK;
}

static sn_status release(sn_cli *cli, sn_state *state, const char *source, sn_error *err)
{
    int64_t now_ms = sn_clock_now_ms(cli->env.clock);
    for (size_t i = 0; i < cli->args.positional.count; i++)
        SN_TRY(sn_hold_check_release(state, source, cli->args.positional.items[i], now_ms, err));
    for (size_t i = 0; i < cli->args.positional.count; i++) {
        const char *tables = cli->args.positional.items[i];
        if (!cli->dry_run) {
            SN_TRY(sn_hold_release(state, source, tables, now_ms, err));
            sn_audit_command(&cli->env, state, "release_hold", tables, NULL);
        }
        json_array_append_new(sn_json_ensure_array(cli->reply, "released"), sn_json_text(tables));
        if (!cli->json)
            sn_print_line(stdout, "%s the hold on %s", cli->dry_run ? "Would release" : "Released",
                          tables);
    }
    return SN_OK;
}

static sn_status run(sn_cli *cli, sn_error *err)
{
    sn_state *state;
    SN_TRY(sn_cli_state(cli, &state, err));
    if (!cli->args.positional.count)
        return list(cli, state, err);
    sn_op op = {0};
    if (!sn_args_has(&cli->args, "all-catalogs"))
        SN_TRY(sn_cli_catalog(cli, &op.catalog, err));
    char *source = op.catalog ? sn_catalog_source(op.catalog) : NULL;
    sn_status status = sn_args_has(&cli->args, "release") ? release(cli, state, source, err)
                                                          : place(cli, state, source, err);
    free(source);
    return status;
}

const sn_command sn_command_hold = {
    .name = "hold",
    .arguments = "[TABLES]",
    .max_arguments = SN_ANY_COUNT,
    .summary = "keep all maintenance off tables for a while, or list the holds",
    .examples = "sinter hold db.events --reason 'backfill' --for 2d\n"
                "sinter hold db.events --release\n"
                "sinter hold\n",
    .flags = flags,
    .check = check,
    .run = run,
};
