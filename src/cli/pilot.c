#include "cli/pilot.h"

#include "base/machine.h"
#include "cli/console.h"
#include "cli/policy_warnings.h"
#include "cli/receipt_print.h"
#include "control/maintain.h"
#include "state/audit.h"
#include "state/proposals.h"

sn_status sn_cli_open_autopilot(sn_cli *cli, sn_autopilot *pilot, sn_error *err)
{
    pilot->env = &cli->env;
    pilot->config = cli->config;
    pilot->destination = sn_args_text(&cli->args, "engine");
    pilot->dry_run = cli->dry_run;
    SN_TRY(sn_cli_catalog(cli, &pilot->catalog, err));
    SN_TRY(sn_cli_state(cli, &pilot->state, err));
    SN_TRY(sn_cli_dispatcher(cli, &pilot->dispatcher, err));
    SN_TRY(sn_dispatcher_check(pilot->dispatcher, pilot->destination, err));
    pilot->catalog_name = pilot->catalog->name;
    pilot->source = sn_catalog_source(pilot->catalog);
    SN_TRY(sn_autopilot_open(pilot, err));
    if (!cli->hooks->source) /* A server would say it again for every task. */
        sn_warn_of_unknown_catalogs(cli, pilot->policies);
    return SN_OK;
}

static void report_failure(sn_cli *cli, const char *table, const char *error)
{
    sn_print_line(stderr, "sinter: %s: %s", table, error);
    cli->exit_status = SN_EXIT_FAILED;
}

void sn_cli_report_failed_scans(sn_cli *cli, const sn_outlook *outlook)
{
    for (size_t i = 0; i < outlook->plan.count; i++) {
        const sn_table_plan *table = &outlook->plan.tables[i];
        if (table->status == SN_TABLE_FAILED)
            report_failure(cli, table->input->scan->table, table->reason);
    }
}

sn_status sn_cli_decide(const sn_autopilot *pilot, const char *id, bool approved, json_t *out,
                        sn_error *err)
{
    if (pilot->dry_run)
        return sn_fail(err, SN_INVALID, "--dry-run changes nothing, so it cannot %s a plan",
                       approved ? "approve" : "reject");
    SN_TRY(sn_proposals_decide(pilot->state, pilot->source, id, approved, sn_machine_user(),
                               sn_clock_now_ms(pilot->env->clock), out, err));
    sn_audit_command(pilot->env, pilot->state, approved ? "approve_plan" : "reject_plan", id, NULL);
    return SN_OK;
}

typedef struct printer {
    sn_maintain_listener base;
    sn_cli *cli;
} printer;

static void step_begins(sn_maintain_listener *self, const char *table)
{
    sn_console_begin(((printer *)self)->cli->console, table);
}

static void step_ends(sn_maintain_listener *self, const sn_receipt *receipt)
{
    sn_cli *cli = ((printer *)self)->cli;
    sn_console_end(cli->console);
    if (cli->json)
        return;
    /* A line for each column would bury the other receipts. `sinter runs --run` shows them. */
    sn_print_any_receipt(receipt, sn_step_operation(receipt) != SN_OPERATION_COMPUTE_STATS);
    putchar('\n');
    fflush(stdout);
}

sn_status sn_cli_maintain(sn_cli *cli, const sn_autopilot *pilot, const sn_outlook *outlook,
                          json_t *reports, sn_error *err)
{
    printer listener = {{step_begins, step_ends}, cli};
    sn_status status = sn_maintain(pilot, outlook, &listener.base, reports, err);
    for (size_t i = 0; i < json_array_size(reports); i++) {
        const json_t *report = json_array_get(reports, i);
        if (json_object_get(report, "error"))
            report_failure(cli, sn_json_string(report, "table", ""),
                           sn_json_string(report, "error", ""));
    }
    return status;
}
