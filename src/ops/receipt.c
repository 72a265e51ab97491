#include "ops/receipt.h"

#include "base/text.h"
#include "base/units.h"

#include <stdarg.h>
#include <stdio.h>

#define MAX_LISTED_SHORTFALLS 100
#define MAX_WARNINGS 100

/* Indexed by sn_shortfall. */
static const char *const shortfall_lists[] = {"skipped", "deferred", "failed"};
static const char *const shortfall_counts[] = {"skipped_count", "deferred_count", "failed_count"};

sn_receipt *sn_receipt_new(const char *operation, const char *table, bool dry_run,
                           int64_t started_ms)
{
    sn_receipt *receipt = json_object();
    sn_json_set_text(receipt, "table", table);
    sn_json_set_text(receipt, "operation", operation);
    sn_json_set_text(receipt, "status", "running");
    json_object_set_new(receipt, "dry_run", json_boolean(dry_run));
    json_object_set_new(receipt, "changed", json_false());
    sn_json_set_text(receipt, "started_at", sn_format_time(started_ms).text);
    return receipt;
}

void sn_receipt_set_totals(sn_receipt *receipt, const char *key, const sn_totals *totals)
{
    json_t *figures = sn_json_ensure_object(receipt, key);
    sn_json_set_int(figures, "data_files", totals->data_files);
    sn_json_set_int(figures, "data_bytes", totals->data_bytes);
    sn_json_set_int(figures, "records", totals->records);
    sn_json_set_int(figures, "delete_files", totals->delete_files);
    sn_json_set_int(figures, "delete_bytes", totals->delete_bytes);
    sn_json_set_int(figures, "delete_records", totals->delete_records);
}

void sn_receipt_mark_work(sn_receipt *receipt)
{
    json_object_set_new(receipt, "changed", json_true());
}

bool sn_receipt_has_work(const sn_receipt *receipt)
{
    return json_is_true(json_object_get(receipt, "changed"));
}

void sn_receipt_add_snapshot(sn_receipt *receipt, int64_t snapshot_id)
{
    json_array_append_new(sn_json_ensure_array(receipt, "snapshot_ids"), json_integer(snapshot_id));
    sn_receipt_mark_work(receipt);
}

void sn_receipt_add_shortfall(sn_receipt *receipt, sn_shortfall kind, const char *scope,
                              int64_t file_count, const char *reason)
{
    json_t *list = sn_json_ensure_array(receipt, shortfall_lists[kind]);
    sn_json_add_int(receipt, shortfall_counts[kind], 1);
    if (json_array_size(list) == MAX_LISTED_SHORTFALLS)
        return;
    json_t *entry = json_object();
    sn_json_set_text(entry, "scope", scope && *scope ? scope : NULL);
    sn_json_set_int(entry, "files", file_count);
    sn_json_set_text(entry, "reason", reason);
    json_array_append_new(list, entry);
}

static json_t *format_text(const char *fmt, va_list args) SN_PRINTF(1, 0);
static json_t *format_text(const char *fmt, va_list args)
{
    char text[2048];
    vsnprintf(text, sizeof text, fmt, args);
    return sn_json_text(text);
}

void sn_receipt_warn(sn_receipt *receipt, const char *fmt, ...)
{
    json_t *warnings = sn_json_ensure_array(receipt, "warnings");
    if (json_array_size(warnings) == MAX_WARNINGS)
        return;
    va_list args;
    va_start(args, fmt);
    json_array_append_new(warnings, format_text(fmt, args));
    va_end(args);
}

void sn_receipt_set_reason(sn_receipt *receipt, const char *fmt, ...)
{
    va_list args;
    va_start(args, fmt);
    json_object_set_new(receipt, "reason", format_text(fmt, args));
    va_end(args);
}

static const char *first_reason(const sn_receipt *receipt, sn_shortfall kind)
{
    const json_t *list = json_object_get(receipt, shortfall_lists[kind]);
    return sn_json_string(json_array_get(list, 0), "reason", NULL);
}

static const char *derive_status(const sn_receipt *receipt, sn_status outcome)
{
    if (outcome == SN_CANCELLED && !first_reason(receipt, SN_FAILED))
        return "stopped";
    if (json_object_get(receipt, "error"))
        return "failed";
    if (sn_receipt_has_work(receipt))
        return json_is_true(json_object_get(receipt, "dry_run")) ? "planned" : "done";
    if (first_reason(receipt, SN_DEFERRED))
        return "deferred";
    return first_reason(receipt, SN_SKIPPED) ? "skipped" : "nothing-to-do";
}

void sn_receipt_finish(sn_receipt *receipt, sn_status outcome, const sn_error *err,
                       int64_t elapsed_ms)
{
    const char *error = outcome != SN_OK ? err->message : first_reason(receipt, SN_FAILED);
    if (error)
        sn_json_set_text(receipt, "error", error);
    sn_json_set_text(receipt, "status", derive_status(receipt, outcome));
    sn_json_set_int(receipt, "elapsed_ms", elapsed_ms);

    /* Scripts can then walk these lists without testing for them. */
    sn_json_ensure_array(receipt, "snapshot_ids");
    sn_json_ensure_array(receipt, "warnings");
    for (size_t kind = 0; kind < SN_COUNT_OF(shortfall_lists); kind++) {
        sn_json_ensure_array(receipt, shortfall_lists[kind]);
        sn_json_add_int(receipt, shortfall_counts[kind], 0);
    }
}

bool sn_receipt_failed(const sn_receipt *receipt)
{
    return sn_str_equal(sn_json_string(receipt, "status", NULL), "failed");
}
