#include "cli/layout_print.h"

#include "base/units.h"
#include "cli/print.h"
#include "layout/advise.h"

#define print_paragraph(...) (putchar('\n'), sn_print_line(stdout, __VA_ARGS__))

static double number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static sn_formatted size(const json_t *object, const char *key)
{
    return sn_format_size(sn_json_int(object, key, 0));
}

static sn_formatted count(const json_t *object, const char *key)
{
    return sn_format_count(sn_json_int(object, key, 0));
}

static void print_design(const char *label, const json_t *design)
{
    char *name = sn_design_name(design);
    if (design)
        sn_print_field(label, "%s, in files of %s", name,
                       size(design, "target_file_size_bytes").text);
    free(name);
}

static void print_toll(const char *label, const json_t *toll)
{
    if (json_object_get(toll, "pruned_percent"))
        sn_print_field(label, "%s in %.1f files a read, %.1f%% pruned",
                       size(toll, "bytes_read").text, number(toll, "files_read"),
                       number(toll, "pruned_percent"));
}

static void print_reported(const char *when, const json_t *report)
{
    if (json_is_integer(json_object_get(report, "bytes_read")))
        sn_print_field("engines said", "%s a read, over %s reads %s",
                       size(report, "bytes_read").text, count(report, "reads").text, when);
    else if (json_is_object(report))
        sn_print_field("engines said", "%.1f files a read, over %s reads %s",
                       number(report, "files_read"), count(report, "reads").text, when);
}

static void print_change(const json_t *change)
{
    const json_t *measured = json_object_get(change, "measured");
    print_paragraph("Changed at %s by %s: %s", sn_json_string(change, "changed_at", ""),
                    sn_json_string(change, "by", ""), sn_json_string(change, "reason", ""));
    print_design("from", json_object_get(change, "from"));
    print_design("to", json_object_get(change, "to"));
    print_toll("before", json_object_get(change, "previous"));
    print_toll("predicted", json_object_get(change, "predicted"));
    print_toll("measured", measured);
    if (json_is_object(measured))
        sn_print_field("rewritten", "%.0f%% of the table, as of %s",
                       number(measured, "rewritten_percent"),
                       sn_json_string(measured, "measured_at", ""));
    else
        sn_print_field("measured", "not yet; `layout advise` and reviews do that");
    print_reported("before", json_object_get(measured, "reported_before"));
    print_reported("since", json_object_get(measured, "reported_since"));
}

static void name_read(const json_t *read, sn_text *out)
{
    const json_t *columns = json_object_get(read, "filtered_columns");
    sn_text_puts(out, sn_json_string(read, "query", ""));
    if (!out->size)
        sn_text_puts(out, sn_json_string(read, "filter", ""));
    if (out->size)
        return;
    sn_text_puts(out, json_array_size(columns) ? "filters on " : "no filter");
    for (size_t i = 0; i < json_array_size(columns); i++)
        sn_text_printf(out, "%s%s", i ? ", " : "", json_string_value(json_array_get(columns, i)));
}

static void print_regressions(const json_t *candidate)
{
    const json_t *worse = json_object_get(candidate, "worse");
    char *name = sn_design_name(candidate);
    if (json_array_size(worse))
        print_paragraph("With %s, %.0f%% of the reads get worse, such as:", name,
                        number(candidate, "worse_percent"));
    for (size_t i = 0; i < json_array_size(worse); i++) {
        const json_t *item = json_array_get(worse, i);
        const json_t *before = json_object_get(item, "before"),
                     *after = json_object_get(item, "after");
        sn_text text = {0};
        name_read(item, &text);
        sn_print_line(stdout, "  %s in %.0f files -> %s in %.0f  %.100s",
                      size(before, "bytes_read").text, number(before, "files_read"),
                      size(after, "bytes_read").text, number(after, "files_read"),
                      sn_text_str(&text));
        sn_text_clear(&text);
    }
    free(name);
}

static void add_candidate(sn_grid *grid, size_t index, const json_t *candidate)
{
    const json_t *rewrite = json_object_get(candidate, "rewrite");
    const json_t *days = json_object_get(rewrite, "payback_days");
    bool is_current = sn_candidate_is(candidate, "current");
    sn_grid_add(grid, "%zu", index + 1);
    sn_grid_add(grid, "%s%s", sn_json_string(candidate, "name", ""),
                is_current                                ? " (as it is)"
                : sn_candidate_is(candidate, "declared")  ? " (compacted)"
                : sn_candidate_is(candidate, "requested") ? " (yours)"
                                                          : "");
    sn_grid_add(grid, "%s", is_current ? "-" : size(candidate, "target_file_size_bytes").text);
    sn_grid_add(grid, "%s", size(candidate, "bytes_read").text);
    sn_grid_add(grid, "%.1f of %s", number(candidate, "files_read"),
                count(candidate, "file_count").text);
    if (is_current) {
        for (int i = 0; i < 4; i++)
            sn_grid_add(grid, "-");
        return;
    }
    sn_grid_add(grid, "%.0f%%", number(candidate, "saving_percent"));
    sn_grid_add(grid, "%.0f%%", number(candidate, "worse_percent"));
    sn_grid_add(grid, "%s, %s, %.2f %s", size(rewrite, "written_bytes").text,
                sn_format_duration(sn_json_int(rewrite, "duration_ms", 0)).text,
                number(rewrite, "cost"), sn_json_string(rewrite, "currency", ""));
    if (!json_is_number(days))
        sn_grid_add(grid, "never");
    else
        sn_grid_add(grid, "%s read%s, %s%.1f days", count(rewrite, "payback_reads").text,
                    sn_json_int(rewrite, "payback_reads", 0) == 1 ? "" : "s",
                    json_number_value(days) < 0.1 ? "under " : "",
                    SN_MAX(json_number_value(days), 0.1));
}

static void print_candidates(const json_t *advice)
{
    static const char *const headings[] = {"#",     "LAYOUT", "FILE SIZE", "MEAN READ",   "FILES",
                                           "SAVES", "WORSE",  "REWRITE",   "PAYS BACK IN"};
    const json_t *candidates = json_object_get(advice, "candidates");
    const json_t *workload = json_object_get(advice, "workload");
    const json_t *sample = json_object_get(advice, "sample");
    sn_grid grid = {.column_count = SN_COUNT_OF(headings)};
    for (size_t i = 0; i < SN_COUNT_OF(headings); i++)
        sn_grid_add(&grid, "%s", headings[i]);
    for (size_t i = 0; i < json_array_size(candidates); i++)
        add_candidate(&grid, i, json_array_get(candidates, i));
    putchar('\n');
    sn_grid_print(&grid, "  ");
    print_paragraph(
        "From %s reads. Scored on %s held out from the search and %s that have no like.",
        count(workload, "reads").text, count(workload, "held_out").text,
        count(workload, "shared").text);
    sn_print_line(stdout, "Rewrites are estimated from %s of %s rows, in %s of %s files.",
                  count(sample, "rows").text, count(sample, "table_rows").text,
                  count(sample, "files").text, count(sample, "table_files").text);
}

static void print_verdict(const json_t *advice)
{
    const char *verdict = sn_json_string(advice, "verdict", "");
    const json_t *notes = json_object_get(advice, "notes");
    sn_print_line(stdout, "%s: %s it: %s", sn_json_string(advice, "table", ""), verdict,
                  sn_json_string(advice, "reason", ""));
    if (sn_json_int(json_object_get(advice, "workload"), "replayed", 0))
        print_candidates(advice);
    for (size_t i = 0; i < json_array_size(notes); i++)
        sn_print_line(stdout, "Note: %s.", json_string_value(json_array_get(notes, i)));
}

void sn_print_advice(const json_t *advice)
{
    const json_t *best = json_array_get(json_object_get(advice, "candidates"), 0);
    print_verdict(advice);
    print_regressions(best);
    if (json_object_get(advice, "last_change"))
        print_change(json_object_get(advice, "last_change"));
    if (!sn_candidate_is(best, "declared"))
        print_paragraph("Next: `sinter layout simulate %s --candidate 1 --advised-at %s`, or "
                        "`apply`%s in its place.",
                        sn_json_string(advice, "table", ""),
                        sn_json_string(advice, "advised_at", ""),
                        sn_candidate_is(best, "changes_spec") ? " with --with-spec" : "");
}

void sn_print_layout_history(const json_t *history)
{
    const json_t *advice = json_object_get(history, "advice");
    const json_t *review = json_object_get(history, "review");
    const json_t *changes = json_object_get(history, "changes");
    if (json_is_object(advice)) {
        sn_print_line(stdout, "Advice of %s", sn_json_string(advice, "advised_at", ""));
        print_verdict(advice);
    } else {
        sn_print_line(stdout, "%s: no advice is stored", sn_json_string(history, "table", ""));
    }
    if (json_is_object(review))
        print_paragraph("Reviewed at %s: %s", sn_json_string(review, "reviewed_at", ""),
                        sn_json_string(review, "reason", ""));
    for (size_t i = 0; i < json_array_size(changes); i++)
        print_change(json_array_get(changes, i));
    if (json_array_size(changes) == 0)
        puts("\nSinter has not changed its layout.");
}

static void print_simulation(const sn_receipt *receipt, const json_t *candidate)
{
    const json_t *measured = json_object_get(candidate, "measured");
    print_design("layout", candidate);
    print_toll("before", json_object_get(candidate, "previous"));
    print_toll("predicted", json_object_get(candidate, "predicted"));
    print_toll("measured", measured);
    if (measured)
        sn_print_field("built", "%s in %s files, in %s", size(measured, "size_bytes").text,
                       count(measured, "file_count").text,
                       sn_format_duration(sn_json_int(receipt, "rewrite_ms", 0)).text);
    if (json_object_get(receipt, "branch"))
        sn_print_field("branch", "%s, which expires in %s", sn_json_string(receipt, "branch", ""),
                       sn_format_duration(sn_json_int(receipt, "branch_lifetime_ms", 0)).text);
    print_regressions(candidate);
}

void sn_print_layout_receipt(const sn_receipt *receipt)
{
    const json_t *candidate = json_array_get(json_object_get(receipt, "candidates"), 0);
    const json_t *from = json_object_get(receipt, "from"), *to = json_object_get(receipt, "to");
    if (!to && candidate)
        print_simulation(receipt, candidate);
    if (!json_object_get(receipt, "predicted"))
        return;
    print_design("from", from);
    print_design("to", to);
    print_toll("before", json_object_get(receipt, "previous"));
    print_toll("predicted", json_object_get(receipt, "predicted"));
    bool same_spec =
        json_equal(json_object_get(from, "partition_by"), json_object_get(to, "partition_by"));
    sn_print_field("next", "%s",
                   same_spec ? "`sinter compact` or `maintain` brings the files into this layout"
                             : "`sinter compact --migrate-spec` brings the files into this layout");
}
