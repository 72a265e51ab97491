#include "cli/print.h"

#include "base/json_bulk.h"
#include "base/text.h"
#include "base/units.h"

#include <stdarg.h>

#define LABEL_COLUMNS 14
#define MAX_PRINTED_SHORTFALLS 10

/* Formats a string that cannot move the cursor or recolour the terminal. The caller frees it. */
static char *format_safely(const char *fmt, va_list args) SN_PRINTF(1, 0);
static char *format_safely(const char *fmt, va_list args)
{
    char *raw;
    int length = vasprintf(&raw, fmt, args);
    SN_ASSERT(length >= 0);
    sn_text safe = {0};
    for (size_t at = 0; at < (size_t)length;) {
        uint32_t c = 0;
        size_t size = sn_utf8_decode(sn_slice_of(raw + at, (size_t)length - at), &c);
        if (c < 0x20 || (c >= 0x7f && c < 0xa0)) {
            sn_text_printf(&safe, "\\x%02x", (uint8_t)raw[at++]);
        } else {
            sn_text_append(&safe, raw + at, size);
            at += size;
        }
    }
    free(raw);
    return sn_text_take(&safe);
}

void sn_print_line(FILE *out, const char *fmt, ...)
{
    va_list args;
    va_start(args, fmt);
    char *line = format_safely(fmt, args);
    va_end(args);
    fprintf(out, "%s\n", line);
    free(line);
}

void sn_print_field(const char *label, const char *fmt, ...)
{
    va_list args;
    va_start(args, fmt);
    char *text = format_safely(fmt, args);
    va_end(args);
    printf("  %-*s %s\n", LABEL_COLUMNS, label, text);
    free(text);
}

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

void sn_grid_add(sn_grid *grid, const char *fmt, ...)
{
    va_list args;
    va_start(args, fmt);
    SN_VEC_PUSH(&grid->cells, format_safely(fmt, args));
    va_end(args);
}

static size_t count_characters(const char *text)
{
    size_t count = 0;
    for (; *text; text++)
        count += (*text & 0xc0) != 0x80;
    return count;
}

void sn_grid_print(sn_grid *grid, const char *indent)
{
    size_t columns = grid->column_count;
    size_t *widths = sn_calloc(columns, sizeof *widths);
    for (size_t i = 0; i < grid->cells.count; i++)
        widths[i % columns] = SN_MAX(widths[i % columns], count_characters(grid->cells.items[i]));
    for (size_t i = 0; i < grid->cells.count; i++) {
        const char *cell = grid->cells.items[i];
        size_t column = i % columns;
        printf("%s%s", column == 0 ? indent : "", cell);
        if (column + 1 == columns)
            putchar('\n');
        else
            printf("%*s", (int)(widths[column] - count_characters(cell) + 2), "");
    }
    free(widths);
    sn_strings_clear(&grid->cells);
}

void sn_print_json(const char *before, json_t *value, size_t layout)
{
    const size_t precision = JSON_REAL_PRECISION(15);
    sn_buffer text = {0};
    sn_error unused;
    fputs(before, stdout);
    if (layout == JSON_COMPACT) {
        sn_status status = sn_json_write_bulk_as(value, precision, &text, &unused);
        SN_ASSERT(status == SN_OK);
        fwrite(text.data, 1, text.size, stdout);
    } else {
        char *indented = json_dumps(value, layout | JSON_ENCODE_ANY | precision);
        SN_ASSERT(indented);
        fputs(indented, stdout);
        free(indented);
    }
    sn_buffer_clear(&text);
    json_decref(value);
}
