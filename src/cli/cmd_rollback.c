#include "cli/cleanup_print.h"
#include "cli/commands.h"
#include "cli/rewrite_flags.h"
#include "ops/rollback.h"

static const sn_flag flags[] = {
    {"snapshot", SN_FLAG_NUMBER, "ID", "the snapshot to go back to", INT64_MIN},
    {"time", SN_FLAG_TEXT, "TIMESTAMP", "go back to how it was then; UTC unless it has an offset",
     0},
    {"branch", SN_FLAG_TEXT, "NAME", "the branch to move (default: main)", 0},
    {"force", SN_FLAG_SWITCH, NULL, "allow a snapshot outside the branch's history", 0},
    SN_COMMIT_TIMEOUT_FLAG,
    {0},
};

static sn_status parse_time(const char *text, int64_t *time_ms, sn_error *err)
{
    const sn_type type = {.kind = SN_TYPE_TIMESTAMPTZ};
    sn_arena arena = {0};
    sn_value micros = {0};
    sn_status status = sn_value_parse(&arena, &type, sn_slice_str(text), &micros, err);
    sn_arena_clear(&arena);
    *time_ms = sn_floor_div(micros.integer, sn_type_ticks_per_second(&type) / SN_SECOND_MS);
    return sn_context(err, status, "--time takes a form like 2024-01-31T12:00:00Z");
}

static sn_status check(const sn_args *args, sn_error *err)
{
    if (sn_args_has(args, "snapshot") == sn_args_has(args, "time"))
        return sn_fail(err, SN_INVALID, "rollback needs either --snapshot or --time");
    int64_t time_ms;
    if (sn_args_has(args, "time"))
        SN_TRY(parse_time(sn_args_text(args, "time"), &time_ms, err));

    sn_table_pattern pattern;
    SN_TRY(sn_table_pattern_parse(args->positional.items[0], &pattern, err));
    bool has_wildcard = pattern.exact_count < pattern.parts.count;
    sn_table_pattern_clear(&pattern);
    return has_wildcard ? sn_fail(err, SN_INVALID, "rollback takes one table, not a pattern")
                        : SN_OK;
}

static sn_status roll_back(const sn_op *op, const sn_args *args, sn_error *err)
{
    sn_rollback_options options = {
        .branch = sn_args_text(args, "branch"),
        .snapshot_id = {sn_args_has(args, "snapshot"), sn_args_number(args, "snapshot", 0)},
        .force = sn_args_has(args, "force"),
        .commit_timeout_ms = sn_args_number(args, "commit-timeout", 0),
    };
    if (!options.snapshot_id.present)
        SN_TRY(parse_time(sn_args_text(args, "time"), &options.time_ms, err));
    return sn_rollback(op, &options, err);
}

const sn_command sn_command_rollback = {
    .name = "rollback",
    .arguments = "TABLE",
    .min_arguments = 1,
    .max_arguments = 1,
    .summary = "move a table back to an earlier snapshot, dropping the commits since",
    .examples = "sinter rollback db.events --snapshot 8744736658442914487\n"
                "sinter rollback db.events --time 2024-01-31T12:00:00Z --dry-run\n",
    .flags = flags,
    .check = check,
    .operate = roll_back,
    .print = sn_print_reversal,
};
