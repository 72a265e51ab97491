/* Single values as text and as JSON. */
#include "iceberg/value.h"

#include "base/clock.h"
#include "base/random.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <strings.h>

#define MAX_EXPONENT_DIGITS 3
#define MAX_YEAR_DIGITS 7

static bool take_char(const char **at, char c)
{
    bool found = **at == c;
    *at += found;
    return found;
}

/* Returns -1 after a minus, else 1. */
static int take_sign(const char **at)
{
    if (take_char(at, '-'))
        return -1;
    take_char(at, '+');
    return 1;
}

static bool take_digits(const char **at, int fewest, int most, int64_t *out)
{
    int count = 0;
    for (*out = 0; count < most && isdigit((unsigned char)**at); count++)
        *out = *out * 10 + (*(*at)++ - '0');
    return count >= fewest;
}

static bool take_date(const char **at, int64_t *days)
{
    int64_t year;
    int64_t month;
    int64_t day;
    int sign = take_sign(at);
    if (!take_digits(at, 4, MAX_YEAR_DIGITS, &year) || !take_char(at, '-') ||
        !take_digits(at, 1, 2, &month) || !take_char(at, '-') || !take_digits(at, 1, 2, &day) ||
        month < 1 || month > 12 || day < 1 || day > 31)
        return false;
    *days = sn_date_to_days((sn_date){sign * year, (int)month, (int)day});
    return sn_date_from_days(*days).day == day;
}

static bool take_time(const char **at, int64_t ticks_per_second, int64_t *ticks)
{
    int64_t hour;
    int64_t minute;
    int64_t second = 0;
    if (!take_digits(at, 1, 2, &hour) || !take_char(at, ':') || !take_digits(at, 2, 2, &minute) ||
        (take_char(at, ':') && !take_digits(at, 2, 2, &second)))
        return false;
    *ticks = (hour * 3600 + minute * 60 + second) * ticks_per_second;
    if (take_char(at, '.')) {
        for (int64_t unit = ticks_per_second / 10; isdigit((unsigned char)**at); unit /= 10) {
            int digit = *(*at)++ - '0';
            if (digit && !unit)
                return false;
            *ticks += digit * unit;
        }
    }
    return hour < 24 && minute < 60 && second < 60;
}

static bool parse_utc_offset(const char *at, int64_t *seconds)
{
    int64_t hour;
    int64_t minute = 0;
    *seconds = 0;
    at += strspn(at, " ");
    if (!*at || strcasecmp(at, "Z") == 0 || strcasecmp(at, "UTC") == 0)
        return true;
    if (*at != '+' && *at != '-')
        return false;
    int sign = take_sign(&at);
    if (!take_digits(&at, 1, 2, &hour) ||
        ((take_char(&at, ':') || *at) && !take_digits(&at, 2, 2, &minute)))
        return false;
    *seconds = sign * (hour * 3600 + minute * 60);
    return !*at && hour <= 18 && minute < 60;
}

static bool parse_timestamp(const char *at, int64_t ticks_per_second, int64_t *out)
{
    int64_t days;
    int64_t ticks = 0;
    int64_t offset_seconds = 0;
    if (!take_date(&at, &days))
        return false;
    if (*at && !((take_char(&at, 'T') || take_char(&at, ' ')) &&
                 take_time(&at, ticks_per_second, &ticks) && parse_utc_offset(at, &offset_seconds)))
        return false;
    sn_int128 total =
        (sn_int128)(days * SN_SECONDS_PER_DAY - offset_seconds) * ticks_per_second + ticks;
    *out = (int64_t)total;
    return total == *out;
}

/* Reads a number exactly, as its digits times ten to the `scale`. */
static bool parse_scaled(const char *at, int64_t scale, sn_int128 *out)
{
    int sign = take_sign(&at);
    bool has_digit = false;
    bool after_point = false;
    int64_t held_zeros = 0; /* Applied only once a digit follows, so that trailing ones are free. */
    for (*out = 0; isdigit((unsigned char)*at) || (*at == '.' && !after_point); at++) {
        if (*at == '.') {
            after_point = true;
            continue;
        }
        has_digit = true;
        scale -= after_point;
        held_zeros++;
        for (; *at != '0' && held_zeros > 0; held_zeros--) {
            if (__builtin_mul_overflow(*out, 10, out))
                return false;
        }
        if (__builtin_add_overflow(*out, *at - '0', out))
            return false;
    }
    if (take_char(&at, 'e') || take_char(&at, 'E')) {
        int exponent_sign = take_sign(&at);
        int64_t exponent;
        if (!take_digits(&at, 1, MAX_EXPONENT_DIGITS, &exponent))
            return false;
        scale += exponent_sign * exponent;
    }
    for (scale += held_zeros; scale > 0 && *out; scale--) {
        if (__builtin_mul_overflow(*out, 10, out))
            return false;
    }
    *out *= sign;
    return has_digit && !*at && (scale == 0 || *out == 0);
}

static bool parse_decimal(const char *text, const sn_type *type, sn_int128 *out)
{
    sn_int128 limit = 1;
    for (int32_t i = 0; i < type->precision; i++)
        limit *= 10;
    return parse_scaled(text, type->scale, out) && *out > -limit && *out < limit;
}

static bool parse_integer(const char *text, const sn_type *type, int64_t *out)
{
    sn_int128 wide;
    switch (type->kind) {
    case SN_TYPE_BOOLEAN:
        *out = strcasecmp(text, "true") == 0;
        return *out || strcasecmp(text, "false") == 0;
    case SN_TYPE_INT:
    case SN_TYPE_LONG:
        if (!parse_scaled(text, 0, &wide))
            return false;
        *out = (int64_t)wide;
        return wide == (type->kind == SN_TYPE_INT ? (int32_t)wide : *out);
    case SN_TYPE_DATE:
        return take_date(&text, out) && !*text && *out == (int32_t)*out;
    case SN_TYPE_TIME:
        return take_time(&text, sn_type_ticks_per_second(type), out) && !*text;
    default:
        return parse_timestamp(text, sn_type_ticks_per_second(type), out);
    }
}

static bool parse_real(const char *text, const sn_type *type, double *out)
{
    char *end;
    errno = 0;
    *out = type->kind == SN_TYPE_FLOAT ? strtof(text, &end) : strtod(text, &end);
    return end != text && !*end && !(errno == ERANGE && isinf(*out));
}

static bool parse_hex(char *text, const sn_type *type, sn_slice *out)
{
    uint8_t *bytes = (uint8_t *)text; /* Decoded in place: the output is shorter. */
    size_t size = 0;
    for (const char *at = text; *at; at += 2) {
        if (type->kind == SN_TYPE_UUID)
            take_char(&at, '-');
        int high = sn_hex_digit(at[0]);
        int low = high < 0 ? -1 : sn_hex_digit(at[1]);
        if (low < 0)
            return false;
        bytes[size++] = (uint8_t)(high << 4 | low);
    }
    *out = sn_slice_of(bytes, size);
    return !type->length || size == (size_t)type->length;
}

static sn_status fail_as(sn_error *err, sn_status status, sn_slice text, const sn_type *type)
{
    sn_text name = {0};
    sn_type_format(type, &name);
    sn_error_set(err, "'%.*s' is not a value of type %s", (int)SN_MIN(text.size, 100),
                 text.size ? (const char *)text.data : "", sn_text_str(&name));
    sn_text_clear(&name);
    return status;
}

sn_status sn_value_parse(sn_arena *arena, const sn_type *type, sn_slice text, sn_value *out,
                         sn_error *err)
{
    char *copy = sn_arena_strndup(arena, text.data, text.size);
    *out = (sn_value){.kind = sn_value_kind_of(type)};
    if (type->kind == SN_TYPE_STRING) {
        out->bytes = sn_slice_of(copy, text.size);
        return SN_OK;
    }
    bool valid = strlen(copy) == text.size;
    if (out->kind == SN_VALUE_INTEGER)
        valid = valid && parse_integer(copy, type, &out->integer);
    else if (out->kind == SN_VALUE_REAL)
        valid = valid && parse_real(copy, type, &out->real);
    else if (out->kind == SN_VALUE_DECIMAL)
        valid = valid && parse_decimal(copy, type, &out->decimal);
    else
        valid = valid && out->kind == SN_VALUE_BYTES && parse_hex(copy, type, &out->bytes);
    return valid ? SN_OK : fail_as(err, SN_INVALID, text, type);
}

static void format_date(int64_t days, sn_text *out)
{
    sn_date date = sn_date_from_days(days);
    const char *sign = date.year > 9999 ? "+" : "";
    sn_text_printf(out, "%s%04" PRId64 "-%02d-%02d", date.year < 0 ? "-" : sign, imaxabs(date.year),
                   date.month, date.day);
}

static void format_time(int64_t ticks, int64_t ticks_per_second, sn_text *out)
{
    int64_t seconds = ticks / ticks_per_second;
    sn_text_printf(out, "%02" PRId64 ":%02" PRId64 ":%02" PRId64, seconds / 3600, seconds / 60 % 60,
                   seconds % 60);
    int64_t fraction = ticks % ticks_per_second;
    if (fraction > 0)
        sn_text_putc(out, '.');
    for (int64_t unit = ticks_per_second / 10; fraction > 0; unit /= 10) {
        sn_text_putc(out, (char)('0' + fraction / unit));
        fraction %= unit;
    }
}

static void format_integer(const sn_type *type, int64_t integer, sn_text *out)
{
    int64_t ticks_per_second = sn_type_ticks_per_second(type);
    if (type->kind == SN_TYPE_BOOLEAN) {
        sn_text_puts(out, integer ? "true" : "false");
    } else if (type->kind == SN_TYPE_DATE && integer == (int32_t)integer) {
        format_date(integer, out);
    } else if (!ticks_per_second) {
        sn_text_printf(out, "%" PRId64, integer);
    } else if (type->kind == SN_TYPE_TIME) {
        format_time(integer, ticks_per_second, out);
    } else {
        int64_t ticks_per_day = ticks_per_second * SN_SECONDS_PER_DAY;
        format_date(sn_floor_div(integer, ticks_per_day), out);
        sn_text_putc(out, 'T');
        format_time((integer % ticks_per_day + ticks_per_day) % ticks_per_day, ticks_per_second,
                    out);
        if (type->kind == SN_TYPE_TIMESTAMPTZ || type->kind == SN_TYPE_TIMESTAMPTZ_NS)
            sn_text_puts(out, "+00:00");
    }
}

/* The fewest digits that read back as the same number. */
static void format_real(const sn_type *type, double real, sn_text *out)
{
    if (!isfinite(real)) {
        const char *infinity = real < 0 ? "-Infinity" : "Infinity";
        sn_text_puts(out, isnan(real) ? "NaN" : infinity);
        return;
    }
    char text[40];
    for (int digits = 6; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, real);
        double read_back;
        if (parse_real(text, type, &read_back) && read_back == real)
            break;
    }
    sn_text_puts(out, text);
    if (!strpbrk(text, ".e"))
        sn_text_puts(out, ".0");
}

static void format_decimal(sn_int128 unscaled, int32_t scale, sn_text *out)
{
    char digits[SN_DECIMAL_MAX_PRECISION + 2];
    int32_t count = 0;
    for (sn_int128 rest = unscaled; count == 0 || rest != 0 || count <= scale; rest /= 10)
        digits[count++] = (char)('0' + abs((int)(rest % 10)));
    if (unscaled < 0)
        sn_text_putc(out, '-');
    while (count > 0) {
        if (count == scale)
            sn_text_putc(out, '.');
        sn_text_putc(out, digits[--count]);
    }
    if (scale < 0)
        sn_text_printf(out, "E+%d", -scale);
}

void sn_value_format(const sn_type *type, const sn_value *value, sn_text *out)
{
    switch (value->kind) {
    case SN_VALUE_NULL:
        sn_text_puts(out, "null");
        break;
    case SN_VALUE_INTEGER:
        format_integer(type, value->integer, out);
        break;
    case SN_VALUE_REAL:
        format_real(type, value->real, out);
        break;
    case SN_VALUE_DECIMAL:
        format_decimal(value->decimal, type->scale, out);
        break;
    case SN_VALUE_BYTES:
        if (type->kind == SN_TYPE_STRING)
            sn_text_append(out, value->bytes.data, value->bytes.size);
        else if (type->kind == SN_TYPE_UUID && value->bytes.size == 16)
            sn_text_puts(out, sn_uuid_format(value->bytes.data).text);
        else
            sn_text_hex(out, value->bytes);
        break;
    }
}

sn_status sn_value_from_json(sn_arena *arena, const sn_type *type, const json_t *json,
                             sn_value *out, sn_error *err)
{
    *out = (sn_value){0};
    if (!json || json_is_null(json))
        return SN_OK;
    if (type->kind == SN_TYPE_GEOMETRY || type->kind == SN_TYPE_GEOGRAPHY)
        return sn_fail(err, SN_UNSUPPORTED, "spatial values in well-known text are not supported");

    sn_status status;
    if (json_is_string(json)) {
        sn_slice text = sn_slice_of(json_string_value(json), json_string_length(json));
        status = sn_value_parse(arena, type, text, out, err);
    } else {
        char *text = json_dumps(json, JSON_ENCODE_ANY | JSON_COMPACT);
        SN_ASSERT(text);
        status = sn_value_kind_of(type) == SN_VALUE_BYTES
                     ? fail_as(err, SN_INVALID, sn_slice_str(text), type)
                     : sn_value_parse(arena, type, sn_slice_str(text), out, err);
        free(text);
    }
    return status == SN_INVALID ? SN_CORRUPT : status;
}

json_t *sn_value_to_json(const sn_type *type, const sn_value *value)
{
    if (value->kind == SN_VALUE_NULL)
        return json_null();
    if (type->kind == SN_TYPE_BOOLEAN)
        return json_boolean(value->integer);
    if (type->kind == SN_TYPE_INT || type->kind == SN_TYPE_LONG)
        return json_integer(value->integer);
    if (value->kind == SN_VALUE_REAL && isfinite(value->real))
        return json_real(value->real);
    sn_text text = {0};
    sn_value_format(type, value, &text);
    json_t *json = json_stringn(sn_text_str(&text), text.size);
    if (!json)
        json = sn_json_text(sn_text_str(&text));
    sn_text_clear(&text);
    return json;
}
