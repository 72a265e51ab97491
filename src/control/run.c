#include "control/run.h"

#include "base/random.h"
#include "catalog/catalog.h"
#include "control/json_log.h"
#include "control/run_totals.h"
#include "state/runs.h"

#include <inttypes.h>
#include <stdio.h>

sn_status sn_run_begin(sn_run *run, sn_op *op, const char *operation, sn_error *err)
{
    int64_t now_ms = sn_clock_now_ms(op->env->clock);
    *run = (sn_run){.op = op, .started_ms = sn_monotonic_ms()};
    op->receipt = sn_receipt_new(operation, op->table_id->text, op->dry_run, now_ms);
    sn_json_set_text(op->receipt, "catalog", op->catalog->name);
    if (op->dry_run) {
        sn_log_run(op->env, op->receipt);
        return SN_OK;
    }

    char id[17];
    snprintf(id, sizeof id, "%016" PRIx64, sn_random_u64());
    sn_json_set_text(op->receipt, "run", id);
    char *source = sn_catalog_source(op->catalog);
    sn_status status = sn_runs_begin(op->state, source, op->receipt, now_ms, &run->alive, err);
    free(source);
    if (status == SN_OK) {
        sn_log_run(op->env, op->receipt);
    } else {
        json_decref(op->receipt);
        op->receipt = NULL;
    }
    return status;
}

static sn_status store(const sn_run *run, sn_error *err)
{
    const sn_op *op = run->op;
    if (run->projected) {
        json_t *projected = sn_estimate_to_json(run->projected);
        sn_cost_settle(run->prices, projected, op->receipt);
        json_decref(projected);
    }
    SN_TRY(sn_runs_update(op->state, op->receipt, err));
    char *source = sn_catalog_source(op->catalog);
    sn_status status =
        sn_run_totals_add(op->state, source, op->receipt, sn_clock_now_ms(op->env->clock), err);
    free(source);
    return status;
}

void sn_run_end(sn_run *run, sn_status outcome, const sn_error *cause)
{
    const sn_op *op = run->op;
    sn_error err;
    sn_receipt_finish(op->receipt, outcome, cause, sn_monotonic_ms() - run->started_ms);
    if (!op->dry_run && store(run, &err) != SN_OK)
        sn_receipt_warn(op->receipt, "%s", err.message);
    sn_lock_release(run->alive);
}
