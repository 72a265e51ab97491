#include "layout/outcome.h"

#include "base/units.h"
#include "state/table_key.h"

bool sn_outcome_applies(const sn_study *study, const json_t *change)
{
    const sn_metadata *metadata = study->table->metadata;
    const json_t *then = json_object_get(change, "to");
    json_t *now = sn_design_to_json(&study->declared, metadata->schema);
    bool applies =
        sn_str_equal(sn_json_string(change, "table_key", NULL), sn_table_key(metadata)) &&
        json_equal(json_object_get(now, "kind"), json_object_get(then, "kind")) &&
        json_equal(json_object_get(now, "sort_by"), json_object_get(then, "sort_by"));
    json_decref(now);
    return applies;
}

/* The mean toll, on the files as they are, of the reads that last ran from `since_ms` on. */
static bool replay_since(const sn_study *study, int64_t since_ms, sn_toll *out)
{
    sn_toll *each = sn_calloc(study->probes.count, sizeof *each);
    sn_toll all = sn_replay(&study->probes, SN_PROBES_ALL, &study->present, each), sum = {0};
    double total = 0;
    for (size_t i = 0; i < study->probes.count; i++) {
        const sn_probe *probe = &study->probes.items[i];
        double weight = probe->read->last_ms >= since_ms ? probe->weights[SN_PROBES_ALL] : 0;
        total += weight;
        sum.bytes += weight * each[i].bytes;
        sum.files += weight * each[i].files;
        sum.unpruned_bytes += weight * each[i].unpruned_bytes;
    }
    free(each);
    *out = total > 0 ? (sn_toll){sum.bytes / total, sum.files / total,
                                 .unpruned_bytes = sum.unpruned_bytes / total}
                     : all;
    return total > 0;
}

static json_t *mean_of(double total, int64_t count, int decimals)
{
    if (count == 0)
        return json_null();
    double mean = total / (double)count;
    return decimals ? sn_json_rounded(mean, decimals) : json_integer((json_int_t)mean);
}

/* What engines themselves said of the reads in a window, or null if they said nothing. */
static sn_status load_reports(const sn_op *op, const sn_study *study, sn_usage_window window,
                              json_t *out, const char *key, sn_error *err)
{
    sn_usage usage = {0};
    char *source = sn_catalog_source(op->catalog);
    sn_status status = sn_usage_load(op->state, source, op->table_id->text, study->table->metadata,
                                     window, op->env->budget, &usage, err);
    double bytes = 0, files = 0;
    int64_t byte_count = 0, file_count = 0;
    for (size_t i = 0; i < usage.read_count && status == SN_OK; i++) {
        bytes += (double)usage.reads[i].bytes.total;
        byte_count += usage.reads[i].bytes.count;
        files += (double)usage.reads[i].files.total;
        file_count += usage.reads[i].files.count;
    }
    json_object_set_new(out, key,
                        byte_count + file_count == 0
                            ? json_null()
                            : json_pack("{sI so so}", "reads",
                                        (json_int_t)SN_MAX(byte_count, file_count), "bytes_read",
                                        mean_of(bytes, byte_count, 0), "files_read",
                                        mean_of(files, file_count, 1)));
    sn_usage_clear(&usage);
    free(source);
    return status;
}

sn_status sn_outcome_measure(const sn_op *op, const sn_study *study, json_t *change, sn_error *err)
{
    int64_t changed_ms = sn_json_int(change, "changed_ms", 0);
    sn_toll toll;
    bool has_new_reads = replay_since(study, changed_ms, &toll);
    json_t *measured = sn_toll_to_json(&toll);
    json_object_set_new(change, "measured", measured);
    sn_json_set_text(measured, "measured_at", sn_format_time(sn_clock_now_ms(op->env->clock)).text);
    sn_json_set_text(measured, "reads", has_new_reads ? "since" : "earlier");
    json_object_set_new(
        measured, "rewritten_percent",
        sn_json_rounded(100 * (double)study->stock.recent_bytes / (double)study->stock.size_bytes,
                        1));
    SN_TRY(load_reports(op, study, (sn_usage_window){.until_ms = changed_ms}, measured,
                        "reported_before", err));
    return load_reports(op, study, (sn_usage_window){.since_ms = changed_ms}, measured,
                        "reported_since", err);
}
