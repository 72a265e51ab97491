/* state/rows.h: builds a query from optional filters, and reads its rows as JSON objects. */
#ifndef SN_STATE_ROWS_H
#define SN_STATE_ROWS_H

#include "base/arena.h"
#include "base/json.h"
#include "base/text.h"
#include "state/row_value.h"
#include "state/state.h"

/* A list of them ends with `{0}`. */
typedef struct sn_row_column {
    const char *key;
    const char *sql;
    sn_row_value_kind kind;
} sn_row_column;

/* Initialise as `{.from = "sinter_runs"}`. All SQL given here must be our own, never a user's. */
typedef struct sn_rows {
    const char *from;
    const char *group_by; /* May be NULL. */
    /* Columns that identify a row. If given, a page is found by sorting only them. */
    const char *key;
    sn_text where;
    SN_VEC(sn_db_value) values;
    sn_arena arena;
} sn_rows;

/*
 * `test` is SQL up to a value, such as "grade =", or with `?` in its place. A NULL `text` adds no
 * test. It is borrowed.
 */
void sn_rows_where(sn_rows *rows, const char *test, const char *text);
void sn_rows_where_int(sn_rows *rows, const char *test, int64_t number);

/* These add no test for NULL. `texts` is an array of strings. Containing ignores ASCII case. */
void sn_rows_where_in(sn_rows *rows, const char *column, const json_t *texts);
void sn_rows_where_contains(sn_rows *rows, const char *column, const char *text);
void sn_rows_where_starts(sn_rows *rows, const char *column, const char *prefix);

/* For a query of the caller's own, whose `sql` has `rows->where` in it. It borrows from both. */
sn_db_statement sn_rows_statement(const sn_rows *rows, const char *sql);

/* Counts no further than `most`. */
SN_MUST_USE sn_status sn_rows_count(sn_state *state, const sn_rows *rows, int64_t most,
                                    int64_t *out, sn_error *err);

/* Appends to the array `out`. `order` may be NULL. */
SN_MUST_USE sn_status sn_rows_select(sn_state *state, const sn_rows *rows,
                                     const sn_row_column *columns, const char *order, int64_t limit,
                                     int64_t offset, json_t *out, sn_error *err);

/* The SQL of the column with this key, which must exist. */
const char *sn_row_column_sql(const sn_row_column *columns, const char *key);

void sn_rows_clear(sn_rows *rows);

#endif
