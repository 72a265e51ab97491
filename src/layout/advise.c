#include "layout/advise.h"

#include "base/units.h"
#include "layout/describe.h"
#include "layout/outcome.h"
#include "layout/store.h"
#include "ops/compact.h"
#include "scan/cost.h"

bool sn_layout_is_requested(const json_t *design)
{
    return json_object_get(design, "sort_by") || json_object_get(design, "partition_by");
}

static sn_status find_convergence(const sn_op *op, const sn_study *study, bool *is_converged,
                                  sn_error *err)
{
    sn_op dry = *op;
    dry.dry_run = true;
    dry.receipt = json_object();
    sn_compact_options options = {.target_file_size_bytes = study->requested.target_file_bytes};
    sn_status status = sn_compact(&dry, &options, err);
    *is_converged = !sn_receipt_has_work(dry.receipt);
    json_decref(dry.receipt);
    return status;
}

/* Adds to each candidate's "rewrite" what it would take in time and money. */
static sn_status price_rewrites(const sn_op *op, const sn_yaml *config, const sn_ranking *ranking,
                                const json_t *candidates, sn_error *err)
{
    char *source = sn_catalog_source(op->catalog);
    sn_calibration *calibration = NULL;
    sn_prices prices;
    sn_status status;
    SN_CHECK(sn_prices_load(op->state, config, &prices, err));
    SN_CHECK(sn_calibration_load(op->state, source, &calibration, err));
    for (size_t i = 0; i < ranking->count; i++) {
        const sn_candidate *next = &ranking->candidates[i];
        const sn_forecast *from = &ranking->present->forecast, *to = &next->forecast;
        json_t *rewrite = json_object_get(json_array_get(candidates, i), "rewrite");
        if (next == ranking->present)
            continue;
        sn_effort work = {SN_OPERATION_COMPACT,
                          .read = {(int64_t)from->file_count, (int64_t)from->size_bytes},
                          .written = {(int64_t)to->file_count, (int64_t)to->size_bytes}};
        sn_estimate estimate = sn_cost_estimate(&prices, calibration, NULL, &work, 0);
        sn_json_set_int(rewrite, "duration_ms", estimate.duration_ms);
        json_object_set_new(rewrite, "cost", sn_json_rounded(estimate.cost, 6));
        sn_json_set_text(rewrite, "currency", prices.currency);
    }
done:
    sn_calibration_free(calibration);
    free(source);
    return status;
}

static sn_status rank_designs(const sn_op *op, const sn_advise_options *options,
                              const sn_study *study, json_t *advice, sn_error *err)
{
    sn_arena arena = {.budget = op->env->budget};
    sn_designs designs = {0};
    sn_ranking ranking;
    bool is_converged, is_requested = sn_layout_is_requested(options->design);
    bool varies_size = !json_object_get(options->design, "target_file_size_bytes");
    sn_status status;
    SN_CHECK(find_convergence(op, study, &is_converged, err));
    if (is_requested)
        sn_designs_add(&designs, &study->requested);
    if (!options->only_requested)
        SN_CHECK(sn_search_designs(&arena, study, varies_size, &designs, err));
    SN_CHECK(sn_judge_designs(&arena, study, &designs, is_converged, &ranking, err));
    sn_describe_ranking(study, &ranking, is_requested, advice);
    status =
        price_rewrites(op, options->config, &ranking, json_object_get(advice, "candidates"), err);
done:
    SN_VEC_CLEAR(&designs);
    sn_arena_clear(&arena);
    return status;
}

sn_status sn_layout_advise(const sn_op *op, const sn_advise_options *options, json_t **out,
                           sn_error *err)
{
    int64_t now_ms = sn_clock_now_ms(op->env->clock);
    const char *name = op->table_id->text;
    char *source = sn_catalog_source(op->catalog);
    json_t *change = NULL;
    json_t *advice = json_pack("{so ss}", "table", sn_json_text(name), "advised_at",
                               sn_format_time(now_ms).text);
    sn_table *table = NULL;
    sn_study study = {0};
    sn_status status;
    *out = NULL;
    SN_CHECK(sn_catalog_load_table(op->catalog, op->table_id, &table, err));
    SN_CHECK(sn_layout_load_change(op->state, source, name, &change, err));
    sn_study_request request = {options->design, .since_ms = options->since_ms, .change = change,
                                .limits = options->limits};
    SN_CHECK(sn_study_open(&study, op, table, &request, err));
    if (study.can_replay)
        SN_CHECK(rank_designs(op, options, &study, advice, err));
    else
        sn_describe_idle(&study, advice);

    if (change && study.can_replay && sn_outcome_applies(&study, change)) {
        SN_CHECK(sn_outcome_measure(op, &study, change, err));
        json_object_set(advice, "last_change", change);
        if (!op->dry_run)
            SN_CHECK(sn_layout_store_change(op->state, source, name, change, err));
    }
    if (!op->dry_run && !options->only_requested)
        SN_CHECK(sn_layout_store_advice(op->state, source, name, advice, now_ms, options->spared_ms,
                                        err));
    *out = json_incref(advice);
done:
    sn_study_close(&study);
    sn_table_free(table);
    json_decref(advice);
    json_decref(change);
    free(source);
    return status;
}
