#include "cli/receipt_print.h"

#include "base/text.h"
#include "base/units.h"
#include "cli/commands.h"

#define MAX_PRINTED_SHORTFALLS 10

static void print_total(const sn_receipt *receipt, const char *label, const char *key,
                        sn_formatted (*format)(int64_t))
{
    int64_t before = sn_json_int(json_object_get(receipt, "before"), key, 0);
    int64_t after = sn_json_int(json_object_get(receipt, "after"), key, before);
    if (before != after)
        sn_print_field(label, "%s -> %s", format(before).text, format(after).text);
    else if (before != 0)
        sn_print_field(label, "%s", format(before).text);
}

static void print_shortfalls(const sn_receipt *receipt, const char *key, const char *count_key)
{
    const json_t *list = json_object_get(receipt, key);
    size_t shown = SN_MIN(json_array_size(list), MAX_PRINTED_SHORTFALLS);
    for (size_t i = 0; i < shown; i++) {
        const json_t *entry = json_array_get(list, i);
        const char *scope = sn_json_string(entry, "scope", NULL);
        sn_print_field(key, "%s%s%s", scope ? scope : "", scope ? ": " : "",
                       sn_json_string(entry, "reason", ""));
    }
    int64_t hidden = sn_json_int(receipt, count_key, 0) - (int64_t)shown;
    if (hidden > 0)
        sn_print_field(key, "and %s more", sn_format_count(hidden).text);
}

static void print_engines(const sn_receipt *receipt)
{
    const json_t *statements = json_object_get(receipt, "statements");
    const json_t *jobs = json_object_get(receipt, "jobs");
    const char *engine = sn_json_string(receipt, "engine", "native");
    if (strcmp(engine, "native") != 0)
        sn_print_field("engine", "%s", engine);
    for (size_t i = 0; i < json_array_size(statements); i++)
        sn_print_field("statement", "%s", json_string_value(json_array_get(statements, i)));
    for (size_t i = 0; i < SN_MIN(json_array_size(jobs), MAX_PRINTED_SHORTFALLS); i++) {
        const json_t *job = json_array_get(jobs, i);
        const char *earlier = sn_json_string(job, "resumed_from_run", NULL);
        sn_print_field("job", "%s on %s: %s%s%s", sn_json_string(job, "id", "(no id)"),
                       sn_json_string(job, "engine", ""), sn_json_string(job, "status", ""),
                       earlier ? ", sent by run " : "", earlier ? earlier : "");
    }
    int64_t hidden = sn_json_int(receipt, "job_count", 0) - MAX_PRINTED_SHORTFALLS;
    if (hidden > 0)
        sn_print_field("job", "and %s more", sn_format_count(hidden).text);
    if (sn_json_int(receipt, "estimated_deleted_files", 0))
        sn_print_field("deleted", "about %s of the files, %s",
                       sn_format_count(sn_json_int(receipt, "estimated_deleted_files", 0)).text,
                       sn_format_size(sn_json_int(receipt, "estimated_deleted_bytes", 0)).text);
    print_shortfalls(receipt, "rerouted", "rerouted_count");
}

/* As flags. See ops/step.h for how options are named. */
static void print_policy_options(json_t *options)
{
    for (void *at = json_object_iter(options); at; at = json_object_iter_next(options, at)) {
        const char *key = json_object_iter_key(at);
        const json_t *value = json_object_iter_value(at);
        const char *text =
            json_string_value(json_is_array(value) ? json_array_get(value, 0) : value);
        bool is_size = sn_ends_with(key, "_bytes"), is_duration = sn_ends_with(key, "_ms");
        char *flag = sn_strdup(key);
        if (is_size || is_duration)
            *strrchr(flag, '_') = '\0';
        for (char *gap = flag; (gap = strchr(gap, '_'));)
            *gap = '-';
        sn_formatted (*format)(int64_t) = is_size       ? sn_format_size
                                          : is_duration ? sn_format_duration
                                                        : sn_format_count;
        sn_formatted number = format(json_integer_value(value));
        sn_print_field("from policy", "--%s %s", flag, text ? text : number.text);
        free(flag);
    }
}

void sn_print_receipt(const sn_receipt *receipt, void (*print_own)(const sn_receipt *))
{
    const char *status = sn_json_string(receipt, "status", "");
    const char *run = sn_json_string(receipt, "run", NULL);
    bool dry_run = json_is_true(json_object_get(receipt, "dry_run"));
    sn_print_line(stdout, "%s: %s: %s (%s%s%s%s)", sn_json_string(receipt, "table", ""),
                  sn_json_string(receipt, "operation", ""),
                  strcmp(status, "nothing-to-do") == 0 ? "nothing to do" : status,
                  sn_format_duration(sn_json_int(receipt, "elapsed_ms", 0)).text,
                  dry_run ? ", dry run" : "", run ? ", run " : "", run ? run : "");
    if (json_object_get(receipt, "reason"))
        sn_print_field("reason", "%s", sn_json_string(receipt, "reason", ""));

    print_policy_options(json_object_get(receipt, "from_policy"));
    print_total(receipt, "data files", "data_files", sn_format_count);
    print_total(receipt, "data bytes", "data_bytes", sn_format_size);
    print_total(receipt, "rows", "records", sn_format_count);
    print_total(receipt, "delete files", "delete_files", sn_format_count);
    print_total(receipt, "delete bytes", "delete_bytes", sn_format_size);
    print_total(receipt, "snapshots", "snapshots", sn_format_count);
    if (print_own)
        print_own(receipt);
    print_engines(receipt);

    print_shortfalls(receipt, "skipped", "skipped_count");
    print_shortfalls(receipt, "deferred", "deferred_count");
    print_shortfalls(receipt, "failed", "failed_count");
    const json_t *warnings = json_object_get(receipt, "warnings");
    for (size_t i = 0; i < json_array_size(warnings); i++)
        sn_print_field("warning", "%s", json_string_value(json_array_get(warnings, i)));
}

static void print_cost(const json_t *cost, const char *basis)
{
    const json_t *figures = json_object_get(cost, basis);
    if (figures)
        sn_print_field(basis, "%s, %s fewer files, %s freed, saving %.4f %s a month",
                       sn_format_duration(sn_json_int(figures, "duration_ms", 0)).text,
                       sn_format_count(sn_json_int(figures, "fewer_files", 0)).text,
                       sn_format_size(sn_json_int(figures, "freed_bytes", 0)).text,
                       json_number_value(json_object_get(figures, "monthly_saving")),
                       sn_json_string(cost, "currency", ""));
}

void sn_print_any_receipt(const sn_receipt *receipt, bool whole)
{
    const sn_command *const *command = sn_commands;
    const char *name = sn_json_string(receipt, "operation", "");
    if (sn_starts_with(name, "layout-"))
        name = "layout";
    while (*command && !sn_str_equal((*command)->name, name))
        command++;
    sn_print_receipt(receipt, *command && whole ? (*command)->print : NULL);
    if (json_object_get(receipt, "why"))
        sn_print_field("why", "%s", sn_json_string(receipt, "why", ""));
    print_cost(json_object_get(receipt, "cost"), "projected");
    print_cost(json_object_get(receipt, "cost"), "measured");
}
