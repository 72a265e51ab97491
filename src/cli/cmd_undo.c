#include "cli/cleanup_print.h"
#include "cli/commands.h"
#include "cli/rewrite_flags.h"
#include "ops/undo.h"

static const sn_flag flags[] = {
    SN_COMMIT_TIMEOUT_FLAG,
    {0},
};

static sn_status undo(const sn_op *op, const sn_args *args, sn_error *err)
{
    return sn_undo(op, args->positional.items[0], sn_args_number(args, "commit-timeout", 0), err);
}

/* The argument names a run, whose receipt names the table. */
static sn_status run(sn_cli *cli, sn_error *err)
{
    sn_catalog *catalog;
    struct sn_state *state;
    sn_receipt *receipt;
    SN_TRY(sn_cli_catalog(cli, &catalog, err));
    SN_TRY(sn_cli_state(cli, &state, err));
    SN_TRY(sn_undo_find_run(state, catalog, cli->args.positional.items[0], &receipt, err));
    sn_table_id table_id;
    sn_status status = sn_table_id_parse(sn_json_string(receipt, "table", ""), &table_id, err);
    json_decref(receipt);
    SN_TRY(status);

    sn_command on_table = sn_command_undo;
    on_table.operate = undo;
    status = sn_cli_operate(cli, &on_table, &cli->args, &table_id, err);
    sn_table_id_clear(&table_id);
    return status;
}

const sn_command sn_command_undo = {
    .name = "undo",
    .arguments = "RUN",
    .min_arguments = 1,
    .max_arguments = 1,
    .summary = "take back what a run did, keeping every later commit",
    .examples = "sinter undo 5f0c2a9e71b3d846 --dry-run\n",
    .flags = flags,
    .print = sn_print_reversal,
    .run = run,
};
