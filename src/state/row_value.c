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

static json_t *convert(sn_row_value_kind kind, const char *text)
{
    if (kind == SN_AS_WORDS)
        return split_words(text ? text : "");
    if (!text || kind == SN_AS_TEXT)
        return text ? sn_json_text(text) : json_null();
    if (kind == SN_AS_REAL)
        return json_real(strtod(text, NULL));
    int64_t number = strtoll(text, NULL, 10);
    if (kind == SN_AS_DAY)
        return json_stringn(sn_format_time(number * SN_DAY_MS).text, strlen("1970-01-01"));
    if (kind == SN_AS_TIME)
        return number ? json_string(sn_format_time(number).text) : json_null();
    return kind == SN_AS_BOOL ? json_boolean(number) : json_integer(number);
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
    if (text && kind == SN_AS_JSON)
        SN_TRY(sn_json_parse(sn_slice_str(text), &value, err));
    else
        value = convert(kind, text);
    json_object_setn_new(row, (const char *)key.data, key.size, value);
    return SN_OK;
}
