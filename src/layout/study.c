#include "layout/study.h"

#include "base/units.h"
#include "workload/workload.h"

#include <math.h>

/* About what a reader could fetch in the time that opening a file and reading its footer take. */
#define OPEN_BYTES (256 * SN_KIB)

/* Whoever asks for tiny files does not mind opening them. */
#define MAX_OPEN_SHARE_OF_TARGET (1.0 / 32)

static sn_status load_usage(sn_study *study, const sn_op *op, int64_t since_ms, sn_error *err)
{
    if (!op->dry_run)
        SN_TRY(sn_workload_expire(op->state, sn_clock_now_ms(op->env->clock), err));
    char *source = sn_catalog_source(op->catalog);
    sn_status status =
        sn_usage_load(op->state, source, op->table_id->text, study->table->metadata,
                      (sn_usage_window){.since_ms = since_ms}, op->env->budget, &study->usage, err);
    free(source);
    return status;
}

sn_status sn_study_open(sn_study *study, const sn_op *op, const sn_table *table,
                        const sn_study_request *request, sn_error *err)
{
    const sn_env *env = op->env;
    const sn_schema *schema = table->metadata->schema;
    *study = (sn_study){.env = env, .table = table, .arena.budget = env->budget};
    SN_TRY(sn_design_declared(&study->arena, table->metadata, &study->declared, err));
    study->requested = study->declared;
    SN_TRY(sn_design_amend(&study->arena, schema, request->design, &study->requested, err));
    study->open_bytes =
        fmin(OPEN_BYTES, (double)study->requested.target_file_bytes * MAX_OPEN_SHARE_OF_TARGET);

    SN_TRY(load_usage(study, op, request->since_ms, err));
    study->columns = sn_columns_choose(&study->arena, schema, &study->usage,
                                       (sn_design[]){study->declared, study->requested}, 2);
    sn_stock_scope scope = {
        .where = request->where,
        .recent_sequence_number = sn_json_int(request->change, "sequence_number", 0),
        .recent_ms = sn_json_int(request->change, "changed_ms", 0),
    };
    SN_TRY(sn_stock_load(env, table, &study->columns, &scope, &study->stock, err));
    study->can_replay = study->usage.read_count && study->stock.files.count;
    if (!study->can_replay)
        return SN_OK;

    SN_TRY(sn_sample_take(env, table, &study->columns, &study->stock, request->limits,
                          &study->sample, err));
    SN_TRY(sn_probes_make(&study->usage, &study->columns, &study->sample, env->budget,
                          &study->probes, err));
    return sn_zones_of_stock(&study->arena, &study->columns, &study->probes, &study->stock,
                             &study->present, err);
}

void sn_study_close(sn_study *study)
{
    sn_probes_clear(&study->probes);
    sn_sample_clear(&study->sample);
    sn_stock_clear(&study->stock);
    sn_usage_clear(&study->usage);
    sn_arena_clear(&study->arena);
}
