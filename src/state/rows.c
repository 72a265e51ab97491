#include "state/rows.h"

#include "base/units.h"

#include <inttypes.h>

static void begin_test(sn_rows *rows)
{
    sn_text_puts(&rows->where, rows->where.size ? " AND " : " WHERE ");
}

static void bind(sn_rows *rows, sn_db_value value)
{
    SN_VEC_PUSH(&rows->values, value);
    sn_text_printf(&rows->where, " $%zu", rows->values.count);
}

static void add_test(sn_rows *rows, const char *test, sn_db_value value)
{
    begin_test(rows);
    size_t length = strcspn(test, "?");
    sn_text_append(&rows->where, test, length);
    bind(rows, value);
    sn_text_puts(&rows->where, test + length + (test[length] == '?'));
}

void sn_rows_where(sn_rows *rows, const char *test, const char *text)
{
    if (text)
        add_test(rows, test, SN_DB_TEXT(text));
}

void sn_rows_where_int(sn_rows *rows, const char *test, int64_t number)
{
    add_test(rows, test, SN_DB_INT(number));
}

void sn_rows_where_in(sn_rows *rows, const char *column, const json_t *texts)
{
    if (json_array_size(texts) == 0)
        return;
    begin_test(rows);
    sn_text_printf(&rows->where, "%s IN (", column);
    for (size_t i = 0; i < json_array_size(texts); i++) {
        bind(rows, SN_DB_TEXT(json_string_value(json_array_get(texts, i))));
        sn_text_putc(&rows->where, i + 1 < json_array_size(texts) ? ',' : ')');
    }
}

void sn_rows_where_contains(sn_rows *rows, const char *column, const char *text)
{
    if (!text)
        return;
    sn_text pattern = {0};
    sn_text_putc(&pattern, '%');
    for (; *text; text++) {
        if (strchr("%_!", *text))
            sn_text_putc(&pattern, '!');
        sn_text_putc(&pattern, *text);
    }
    sn_text_putc(&pattern, '%');
    add_test(rows, sn_arena_strf(&rows->arena, "lower(%s) LIKE lower(?) ESCAPE '!'", column),
             SN_DB_TEXT(sn_arena_strdup(&rows->arena, pattern.data)));
    sn_text_clear(&pattern);
}

void sn_rows_where_starts(sn_rows *rows, const char *column, const char *prefix)
{
    size_t characters = 0;
    for (const char *at = prefix; at && *at; at++)
        characters += (*at & 0xc0) != 0x80;
    sn_rows_where(rows, sn_arena_strf(&rows->arena, "substr(%s, 1, %zu) =", column, characters),
                  prefix);
}

sn_db_statement sn_rows_statement(const sn_rows *rows, const char *sql)
{
    return (sn_db_statement){sql, rows->values.items, rows->values.count};
}

static sn_status run(sn_state *state, const sn_rows *rows, const char *sql, sn_db_row_fn visit,
                     void *context, sn_error *err)
{
    sn_db_statement statement = sn_rows_statement(rows, sql);
    return sn_context(err, sn_db_query(state->db, statement, visit, context, err),
                      "reading the state store");
}

static sn_status take_count(void *out, const char *const *cells, size_t count, sn_error *err)
{
    (void)count;
    return sn_parse_int(cells[0], out, err);
}

sn_status sn_rows_count(sn_state *state, const sn_rows *rows, int64_t most, int64_t *out,
                        sn_error *err)
{
    char *sql = sn_strf("SELECT count(*) FROM (SELECT 1 FROM %s%s LIMIT %" PRId64 ") AS found",
                        rows->from, sn_text_str(&rows->where), most);
    sn_status status = run(state, rows, sql, take_count, out, err);
    free(sql);
    return status;
}

typedef struct reading {
    const sn_row_column *columns;
    json_t *out;
} reading;

static sn_status take_row(void *context, const char *const *cells, size_t count, sn_error *err)
{
    const reading *self = context;
    json_t *row = json_object();
    json_array_append_new(self->out, row);
    for (size_t i = 0; i < count; i++)
        SN_TRY(sn_row_value_set(row, sn_slice_str(self->columns[i].key), self->columns[i].kind,
                                cells[i], err));
    return SN_OK;
}

sn_status sn_rows_select(sn_state *state, const sn_rows *rows, const sn_row_column *columns,
                         const char *order, int64_t limit, int64_t offset, json_t *out,
                         sn_error *err)
{
    sn_text sql = {0};
    for (const sn_row_column *column = columns; column->key; column++)
        sn_text_printf(&sql, "%s%s", column == columns ? "SELECT " : ", ", column->sql);
    if (rows->key)
        sn_text_printf(&sql, " FROM %s WHERE (%s) IN (SELECT %s", rows->from, rows->key, rows->key);
    sn_text_printf(&sql, " FROM %s%s", rows->from, sn_text_str(&rows->where));
    if (rows->group_by)
        sn_text_printf(&sql, " GROUP BY %s", rows->group_by);
    if (order)
        sn_text_printf(&sql, " ORDER BY %s", order);
    sn_text_printf(&sql, " LIMIT %" PRId64 " OFFSET %" PRId64, limit, offset);
    if (rows->key)
        sn_text_printf(&sql, ")%s%s", order ? " ORDER BY " : "", order ? order : "");
    sn_status status = run(state, rows, sql.data, take_row, &(reading){columns, out}, err);
    sn_text_clear(&sql);
    return status;
}

const char *sn_row_column_sql(const sn_row_column *columns, const char *key)
{
    while (columns->key && strcmp(columns->key, key) != 0)
        columns++;
    SN_ASSERT(columns->key);
    return columns->sql;
}

void sn_rows_clear(sn_rows *rows)
{
    sn_text_clear(&rows->where);
    SN_VEC_CLEAR(&rows->values);
    sn_arena_clear(&rows->arena);
}
