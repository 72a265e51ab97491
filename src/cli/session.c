#include "cli/session.h"

#include "catalog/select.h"
#include "cli/console.h"
#include "cli/receipt_print.h"
#include "cli/source.h"
#include "cli/step_flags.h"
#include "control/by_name.h"
#include "control/config.h"
#include "control/destinations.h"
#include "control/run.h"
#include "state/lease.h"

sn_status sn_cli_load_config(sn_cli *cli, sn_error *err)
{
    const char *path = sn_args_text(&cli->args, "config");
    if (!path)
        return SN_OK;
    return sn_context(err, sn_config_load(&cli->env, path, &cli->config, err), "--config");
}

sn_status sn_cli_catalog(sn_cli *cli, sn_catalog **out, sn_error *err)
{
    if (!cli->catalog)
        SN_TRY(sn_cli_source_open(cli, err));
    *out = cli->catalog;
    return SN_OK;
}

sn_status sn_cli_state(sn_cli *cli, sn_state **out, sn_error *err)
{
    if (!cli->state)
        SN_TRY(sn_state_open(&cli->env, sn_args_text(&cli->args, "state"), &cli->state, err));
    *out = cli->state;
    return SN_OK;
}

sn_status sn_cli_dispatcher(sn_cli *cli, sn_dispatcher **out, sn_error *err)
{
    if (!cli->dispatcher) {
        sn_state *state;
        SN_TRY(sn_cli_state(cli, &state, err));
        SN_TRY(sn_dispatcher_open(&cli->env, cli->config, &cli->dispatcher, err));
        SN_TRY(sn_destinations_load(cli->dispatcher, state, err));
    }
    *out = cli->dispatcher;
    return SN_OK;
}

sn_status sn_cli_check_engine(sn_cli *cli, sn_error *err)
{
    const char *engine = sn_args_text(&cli->args, "engine");
    sn_dispatcher *dispatcher;
    if (!engine || strcmp(engine, SN_NATIVE) == 0)
        return SN_OK;
    SN_TRY(sn_cli_dispatcher(cli, &dispatcher, err));
    return sn_context(err, sn_dispatcher_check(dispatcher, engine, err), "--engine");
}

void sn_cli_close_session(sn_cli *cli)
{
    sn_dispatcher_close(cli->dispatcher);
    sn_catalog_close(cli->catalog);
    sn_state_close(cli->state);
    sn_yaml_free(cli->config);
    json_decref(cli->memo);
}

/* Prints and releases the receipt. */
static void publish(sn_cli *cli, const sn_command *command, sn_receipt *receipt, sn_status outcome)
{
    if (cli->json) {
        json_array_append(sn_json_ensure_array(cli->reply, "tables"), receipt);
    } else {
        sn_print_receipt(receipt, command->print);
        fflush(stdout);
    }
    if (json_object_get(receipt, "error")) {
        sn_print_line(stderr, "sinter: %s: %s", sn_json_string(receipt, "table", ""),
                      sn_json_string(receipt, "error", ""));
        cli->exit_status = SN_EXIT_FAILED;
    }
    /* Options that suit no table are wrong usage. If they suit some, the others just failed. */
    cli->options_suited |= outcome != SN_INVALID;
    json_decref(receipt);
}

static sn_status run_step(sn_cli *cli, const sn_op *op, sn_step *step, sn_error *err)
{
    bool admitted;
    sn_dispatcher *dispatcher;
    SN_TRY(sn_by_name_admit(op, cli->config, step, &admitted, err));
    if (!admitted)
        return SN_OK;
    SN_TRY(sn_cli_dispatcher(cli, &dispatcher, err));
    return sn_dispatch(dispatcher, op, step, sn_args_text(&cli->args, "engine"), false, err);
}

static sn_status operate(sn_cli *cli, const sn_op *op, const sn_command *command,
                         const sn_args *args, sn_error *err)
{
    if (command->operate) {
        bool admitted = true;
        if (command->heeds_holds)
            SN_TRY(sn_by_name_admit(op, cli->config, NULL, &admitted, err));
        return admitted ? command->operate(op, args, err) : SN_OK;
    }
    sn_step *step = sn_step_from_flags(command, args);
    sn_status status = run_step(cli, op, step, err);
    json_decref(step);
    return status;
}

/* A command that was asked for runs either way; the lease only keeps `maintain` away meanwhile. */
static sn_lock *try_lease(const sn_op *op)
{
    sn_lock *lease = NULL;
    sn_error ignored;
    char *source = sn_catalog_source(op->catalog);
    if (!op->dry_run)
        SN_IGNORE(sn_lease_try(op->state, source, op->table_id->text, &lease, &ignored));
    free(source);
    return lease;
}

sn_status sn_cli_operate(sn_cli *cli, const sn_command *command, const sn_args *args,
                         const sn_table_id *table_id, sn_error *err)
{
    cli->memo = cli->memo ? cli->memo : json_object();
    sn_op op = {.env = &cli->env, .table_id = table_id, .dry_run = cli->dry_run, .memo = cli->memo};
    sn_run run;
    SN_TRY(sn_cli_catalog(cli, &op.catalog, err));
    SN_TRY(sn_cli_state(cli, &op.state, err));
    SN_TRY(sn_run_begin(&run, &op, command->name, err));

    sn_console_begin(cli->console, table_id->text);
    sn_lock *lease = try_lease(&op);
    sn_status outcome = operate(cli, &op, command, args, err);
    sn_lock_release(lease);
    sn_console_end(cli->console);

    sn_run_end(&run, outcome, err);
    publish(cli, command, op.receipt, outcome);
    return sn_env_poll(&cli->env, err);
}

static void report_gap(sn_cli *cli, const sn_selection_gap *gap)
{
    sn_error cause;
    sn_receipt *receipt = sn_receipt_new(cli->command->name, gap->scope, cli->dry_run,
                                         sn_clock_now_ms(cli->env.clock));
    sn_receipt_finish(receipt, sn_fail(&cause, gap->status, "%s", gap->message), &cause, 0);
    publish(cli, cli->command, receipt, gap->status);
}

sn_status sn_cli_operate_on_arguments(sn_cli *cli, sn_error *err)
{
    sn_status status;
    sn_catalog *catalog;
    sn_selection selection = {0};
    sn_json_ensure_array(cli->reply, "tables");
    SN_CHECK(sn_cli_catalog(cli, &catalog, err));
    SN_CHECK(sn_catalog_select(catalog, cli->args.positional.items, cli->args.positional.count,
                               &selection, err));
    for (size_t i = 0; i < selection.gaps.count; i++)
        report_gap(cli, &selection.gaps.items[i]);
    for (size_t i = 0; i < selection.tables.count; i++)
        SN_CHECK(sn_cli_operate(cli, cli->command, &cli->args, &selection.tables.items[i], err));
    if (cli->exit_status == SN_EXIT_FAILED && !cli->options_suited)
        cli->exit_status = SN_EXIT_USAGE;
done:
    sn_selection_clear(&selection);
    return status;
}
