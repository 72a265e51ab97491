#include "cli/rewrite_print.h"

#include "base/text.h"
#include "base/units.h"
#include "cli/print.h"

#define MAX_PRINTED_GROUPS 20

/* "1 file", "1,200 files". */
static sn_formatted counted(int64_t count, const char *noun)
{
    sn_formatted out;
    snprintf(out.text, sizeof out.text, "%.26s %.10s%s", sn_format_count(count).text, noun,
             count == 1 ? "" : "s");
    return out;
}

static sn_formatted figure(const json_t *from, const char *key, const char *noun)
{
    return counted(sn_json_int(from, key, 0), noun);
}

static sn_formatted size_figure(const json_t *from, const char *key)
{
    return sn_format_size(sn_json_int(from, key, 0));
}

static void print_plan(const sn_receipt *receipt)
{
    const json_t *plan = json_object_get(receipt, "plan");
    size_t shown = SN_MIN(json_array_size(plan), MAX_PRINTED_GROUPS);
    for (size_t i = 0; i < shown; i++) {
        const json_t *group = json_array_get(plan, i);
        const char *partition = sn_json_string(group, "partition", NULL);
        sn_print_field("group", "%s%s%s, %s (%s)", partition ? partition : "",
                       partition ? ": " : "", figure(group, "files", "file").text,
                       size_figure(group, "size_bytes").text, sn_json_string(group, "reason", ""));
    }
    int64_t hidden = sn_json_int(receipt, "groups", 0) - (int64_t)shown;
    if (hidden > 0)
        sn_print_field("group", "and %s more", sn_format_count(hidden).text);
    if (sn_json_int(receipt, "rewritten_data_files", 0))
        sn_print_field("would rewrite", "%s, %s, into about %s",
                       figure(receipt, "rewritten_data_files", "file").text,
                       size_figure(receipt, "rewritten_bytes").text,
                       figure(receipt, "estimated_data_files", "file").text);
    if (sn_json_int(receipt, "removed_delete_files", 0))
        sn_print_field("would drop", "%s of deletes",
                       figure(receipt, "removed_delete_files", "file").text);
}

static void print_steps(const json_t *steps)
{
    double spliced = (double)sn_json_int(steps, "spliced_bytes", 0);
    double remapped = (double)sn_json_int(steps, "remapped_bytes", 0);
    double recoded = (double)sn_json_int(steps, "recoded_bytes", 0);
    double percent = (spliced + remapped + recoded) / 100;
    if (percent > 0)
        sn_print_field("bytes by step", "%.0f%% spliced, %.0f%% remapped, %.0f%% recoded",
                       spliced / percent, remapped / percent, recoded / percent);
}

static void print_sort(const json_t *sort)
{
    if (!sort)
        return;
    sn_print_field("rows by step", "%s sorted, %s merged, %s spliced",
                   sn_format_count(sn_json_int(sort, "sorted_records", 0)).text,
                   sn_format_count(sn_json_int(sort, "merged_records", 0)).text,
                   sn_format_count(sn_json_int(sort, "spliced_records", 0)).text);
    if (sn_json_int(sort, "spilled_bytes", 0))
        sn_print_field("spilled", "%s", size_figure(sort, "spilled_bytes").text);
}

void sn_print_rewrite(const sn_receipt *receipt)
{
    if (json_object_get(receipt, "ordering"))
        sn_print_field("ordering", "%s", sn_json_string(receipt, "ordering", ""));
    if (json_is_true(json_object_get(receipt, "dry_run"))) {
        print_plan(receipt);
        return;
    }
    if (sn_json_int(receipt, "rewritten_data_files", 0))
        sn_print_field("rewritten", "%s, %s, into %s, %s",
                       figure(receipt, "rewritten_data_files", "file").text,
                       size_figure(receipt, "rewritten_bytes").text,
                       figure(receipt, "added_data_files", "file").text,
                       size_figure(receipt, "added_bytes").text);
    print_steps(json_object_get(receipt, "steps"));
    print_sort(json_object_get(receipt, "sort"));
    if (sn_json_int(receipt, "deleted_records", 0))
        sn_print_field("deletes", "%s left out as deleted",
                       figure(receipt, "deleted_records", "row").text);
    if (sn_json_int(receipt, "converted_deletes", 0))
        sn_print_field("converted", "%s deleted by equality, now by position",
                       figure(receipt, "converted_deletes", "row").text);
    if (sn_json_int(receipt, "translated_deletes", 0))
        sn_print_field("translated", "%s deleted meanwhile by other writers",
                       figure(receipt, "translated_deletes", "row").text);

    int64_t snapshots = (int64_t)json_array_size(json_object_get(receipt, "snapshot_ids"));
    if (snapshots && json_object_get(receipt, "jobs"))
        sn_print_field("committed", "%s", counted(snapshots, "snapshot").text);
    else if (snapshots)
        sn_print_field("committed", "%s in %s, after %s", figure(receipt, "groups", "group").text,
                       counted(snapshots, "snapshot").text,
                       figure(receipt, "commit_attempts", "attempt").text);
}
