#include "state/records.h"

#include "base/units.h"

typedef struct reading {
    const char *shape;
    json_t *out;
} reading;

static sn_status read_value(char kind, const char *text, json_t **out, sn_error *err)
{
    int64_t number = 0;
    if (text && strchr("#?@", kind))
        SN_TRY(sn_parse_int(text, &number, err));
    if (!text || (kind == '@' && number == 0))
        *out = json_null();
    else if (kind == '{')
        return sn_json_parse(sn_slice_str(text), out, err);
    else if (kind == '@')
        *out = json_string(sn_format_time(number).text);
    else if (kind == '?')
        *out = json_boolean(number);
    else
        *out = kind == '#' ? json_integer(number) : sn_json_text(text);
    return SN_OK;
}

static sn_status take_row(void *context, const char *const *columns, size_t column_count,
                          sn_error *err)
{
    const reading *self = context;
    json_t *row = json_object();
    json_array_append_new(self->out, row);
    const char *name = self->shape;
    for (size_t i = 0; i < column_count; i++) {
        json_t *value;
        SN_ASSERT(*name);
        SN_TRY(read_value(*name, columns[i], &value, err));
        name += strspn(name, "#?@{");
        size_t length = strcspn(name, " ");
        json_object_setn_new(row, name, length, value);
        name += length + strspn(name + length, " ");
    }
    return SN_OK;
}

sn_status sn_records_query(sn_state *state, sn_db_statement query, const char *shape, json_t *out,
                           sn_error *err)
{
    return sn_db_query(state->db, query, take_row, &(reading){shape, out}, err);
}

sn_status sn_records_first(sn_state *state, sn_db_statement query, const char *shape, json_t **out,
                           sn_error *err)
{
    json_t *rows = json_array();
    sn_status status = sn_records_query(state, query, shape, rows, err);
    *out = status == SN_OK ? json_incref(json_array_get(rows, 0)) : NULL;
    json_decref(rows);
    return status;
}

sn_status sn_records_number(sn_state *state, sn_db_statement query, int64_t *out, sn_error *err)
{
    json_t *row;
    SN_TRY(sn_records_first(state, query, "#number", &row, err));
    *out = sn_json_int(row, "number", 0);
    json_decref(row);
    return SN_OK;
}
