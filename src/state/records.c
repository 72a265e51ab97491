#include "state/records.h"

#include "state/row_value.h"

typedef struct reading {
    const char *shape;
    json_t *out;
} reading;

static sn_row_value_kind kind_of(char mark)
{
    switch (mark) {
    case '#':
        return SN_AS_INT;
    case '?':
        return SN_AS_BOOL;
    case '@':
        return SN_AS_TIME;
    case '{':
        return SN_AS_JSON;
    default:
        return SN_AS_TEXT;
    }
}

static sn_status take_row(void *context, const char *const *columns, size_t column_count,
                          sn_error *err)
{
    const reading *self = context;
    json_t *row = json_object();
    json_array_append_new(self->out, row);
    const char *name = self->shape;
    for (size_t i = 0; i < column_count; i++) {
        SN_ASSERT(*name);
        sn_row_value_kind kind = kind_of(*name);
        name += kind != SN_AS_TEXT;
        size_t length = strcspn(name, " ");
        SN_TRY(sn_row_value_set(row, sn_slice_of(name, length), kind, columns[i], err));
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
