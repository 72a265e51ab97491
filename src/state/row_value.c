#include "state/row_value.h"

#include "base/json_bulk.h"
#include "base/units.h"

static json_t *split_words(const char *text)
{
    json_t *words = json_array();
    while (*(text += strspn(text, ","))) {
        size_t length = strcspn(text, ",");
        json_array_append_new(words, json_stringn(text, length));
        text += length;
    }
    return words;
}

static json_t *from_number(sn_row_value_kind kind, int64_t number)
{
    if (kind == SN_AS_DAY)
        return json_stringn(sn_format_time(number * SN_DAY_MS).text, strlen("1970-01-01"));
    if (kind == SN_AS_TIME)
        return number ? json_string(sn_format_time(number).text) : json_null();
    return kind == SN_AS_BOOL ? json_boolean(number) : json_integer(number);
}

static sn_status convert(sn_row_value_kind kind, const char *text, json_t **out, sn_error *err)
{
    if (kind == SN_AS_WORDS) {
        *out = split_words(text ? text : "");
    } else if (!text) {
        *out = json_null();
    } else if (kind == SN_AS_TEXT) {
        *out = sn_json_text(text);
    } else if (kind == SN_AS_REAL) {
        *out = json_real(strtod(text, NULL));
    } else if (kind == SN_AS_JSON) {
        return sn_json_parse(sn_slice_str(text), out, err);
    } else {
        int64_t number;
        SN_TRY(sn_parse_int(text, &number, err));
        *out = from_number(kind, number);
    }
    return SN_OK;
}

sn_status sn_row_value_set(json_t *row, sn_slice key, sn_row_value_kind kind, const char *text,
                           sn_error *err)
{
    json_t *value;
    if (kind == SN_AS_MEMBERS) {
        if (text) {
            SN_TRY(sn_json_parse_bulk(sn_slice_str(text), &value, err));
            json_object_update_new(row, value);
        }
        return SN_OK;
    }
    SN_TRY(convert(kind, text, &value, err));
    json_object_setn_new(row, (const char *)key.data, key.size, value);
    return SN_OK;
}
