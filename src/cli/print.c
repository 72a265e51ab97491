#include "cli/print.h"

#include "base/json_bulk.h"
#include "base/text.h"

#include <stdarg.h>

#define LABEL_COLUMNS 14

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
