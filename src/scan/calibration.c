/*
 * A duration is a fixed part plus a part that grows with the work. Short runs correct only the
 * first and long runs only the second, so that many trivial runs say nothing about a large one.
 */
#include "scan/calibration.h"

#include "base/json_bulk.h"
#include "base/units.h"

#define RECEIPTS_PER_OPERATION 100
#define RUNS_PER_ENGINE 25
#define MIN_FACTOR 0.02

/* Rough figures for two cores and object storage. Receipts soon replace them. */
#define NATIVE_FIXED_MS 300.0
#define ENGINE_FIXED_MS 5000.0
#define ENGINE_SLOWDOWN 5.0
#define MS_PER_MIB 10.0
#define MS_PER_OPENED_FILE 2.0
#define MS_PER_LISTED_FILE 0.1

typedef struct timing {
    double fixed_ms;
    double variable_ms;
    double actual_ms;
} timing;

typedef struct experience {
    timing runs[RUNS_PER_ENGINE];
    size_t run_count;
    double kept_bytes; /* What the rows that rewrites kept took before, and after. */
    double written_bytes;
    double fixed_factor;
    double variable_factor;
} experience;

struct sn_calibration {
    sn_map by_engine[SN_OPERATION_COUNT];
};

static const char *name_or_native(const char *engine)
{
    return engine ? engine : "native";
}

static timing model(const char *engine, const sn_effort *work)
{
    bool is_native = strcmp(name_or_native(engine), "native") == 0;
    double files = (double)work->read.files + (double)work->written.files;
    double variable_ms =
        work->operation == SN_OPERATION_REMOVE_ORPHANS
            ? files * MS_PER_LISTED_FILE
            : files * MS_PER_OPENED_FILE + (double)work->read.bytes / SN_MIB * MS_PER_MIB;
    return (timing){.fixed_ms = is_native ? NATIVE_FIXED_MS : ENGINE_FIXED_MS,
                    .variable_ms = is_native ? variable_ms : variable_ms * ENGINE_SLOWDOWN};
}

static void learn(sn_map *by_engine, const sn_receipt *receipt)
{
    const char *engine = sn_json_string(receipt, "engine", NULL);
    sn_map_entry *entry = sn_map_put(by_engine, sn_slice_str(name_or_native(engine)), NULL);
    if (!entry->value)
        entry->value = SN_ARENA_NEW(&by_engine->arena, experience, 1);
    experience *known = entry->value;
    if (known->run_count == RUNS_PER_ENGINE)
        return;
    sn_effort work = sn_effort_of_receipt(receipt);
    timing *run = &known->runs[known->run_count++];
    *run = model(engine, &work);
    run->actual_ms = (double)sn_json_int(receipt, "elapsed_ms", 0);

    double rows_in = (double)sn_json_int(receipt, "rewritten_records", 0);
    double rows_out = (double)sn_json_int(receipt, "added_records", 0);
    if (rows_in > 0 && rows_out > 0) {
        known->kept_bytes +=
            (double)sn_json_int(receipt, "rewritten_bytes", 0) * rows_out / rows_in;
        known->written_bytes += (double)sn_json_int(receipt, "added_bytes", 0);
    }
}

static sn_status take_receipt(void *by_engine, const char *const *columns, size_t column_count,
                              sn_error *err)
{
    (void)column_count;
    json_t *receipt;
    SN_TRY(sn_json_parse_bulk(sn_slice_str(columns[0]), &receipt, err));
    learn(by_engine, receipt);
    json_decref(receipt);
    return SN_OK;
}

static int compare_reals(const void *a, const void *b)
{
    double left = *(const double *)a, right = *(const double *)b;
    return SN_COMPARE(left, right);
}

/* The median over the short runs, or the long ones, of what that part was off by. 1 if none. */
static double fit(const experience *known, bool long_runs)
{
    double factors[RUNS_PER_ENGINE];
    size_t count = 0;
    for (size_t i = 0; i < known->run_count; i++) {
        const timing *run = &known->runs[i];
        if ((run->variable_ms > run->fixed_ms) != long_runs)
            continue;
        double own_ms = long_runs ? run->variable_ms : run->fixed_ms;
        double other_ms = long_runs ? run->fixed_ms * known->fixed_factor : run->variable_ms;
        /* The other part's estimate may be too high, so it gets at most half of the time. */
        factors[count++] = SN_MAX(run->actual_ms - other_ms, run->actual_ms / 2) / own_ms;
    }
    sn_sort(factors, count, sizeof(double), compare_reals);
    return count ? SN_MAX(factors[count / 2], MIN_FACTOR) : 1;
}

sn_status sn_calibration_load(sn_state *state, const char *source, sn_calibration **out,
                              sn_error *err)
{
    sn_status status = SN_OK;
    sn_calibration *self = SN_NEW(sn_calibration);
    for (sn_operation operation = 0; operation < SN_OPERATION_COUNT; operation++) {
        sn_map *by_engine = &self->by_engine[operation];
        SN_CHECK(sn_db_query(
            state->db,
            SN_SQL("SELECT receipt FROM sinter_runs WHERE source = $1 AND operation = $2 AND"
                   " status = 'done' ORDER BY started_ms DESC LIMIT $3",
                   SN_DB_TEXT(source), SN_DB_TEXT(sn_operation_name(operation)),
                   SN_DB_INT(RECEIPTS_PER_OPERATION)),
            take_receipt, by_engine, err));
        for (size_t i = 0; i < by_engine->count; i++) {
            experience *known = by_engine->entries[i].value;
            known->fixed_factor = fit(known, false);
            known->variable_factor = fit(known, true);
        }
    }
done:
    *out = status == SN_OK ? self : NULL;
    if (status != SN_OK)
        sn_calibration_free(self);
    return sn_context(err, status, "reading receipts");
}

void sn_calibration_free(sn_calibration *calibration)
{
    for (size_t i = 0; calibration && i < SN_OPERATION_COUNT; i++)
        sn_map_clear(&calibration->by_engine[i]);
    free(calibration);
}

sn_prediction sn_calibration_predict(const sn_calibration *calibration, const char *engine,
                                     const sn_effort *work)
{
    timing modelled = model(engine, work);
    const experience *known = calibration && work->operation < SN_OPERATION_COUNT
                                  ? sn_map_get(&calibration->by_engine[work->operation],
                                               sn_slice_str(name_or_native(engine)))
                                  : NULL;
    if (!known)
        return (sn_prediction){modelled.fixed_ms + modelled.variable_ms, 1, 0};

    /* Tiny files shrink by their footers, so the ratio counts only for as many bytes as it saw. */
    double seen = SN_MIN(known->kept_bytes / (double)SN_MAX(work->written.bytes, 1), 1);
    double ratio = known->kept_bytes > 0 ? known->written_bytes / known->kept_bytes : 1;
    return (sn_prediction){
        .duration_ms =
            modelled.fixed_ms * known->fixed_factor + modelled.variable_ms * known->variable_factor,
        .size_ratio = 1 + (SN_MIN(ratio, 2) - 1) * seen,
        .receipts = (int64_t)known->run_count,
    };
}
