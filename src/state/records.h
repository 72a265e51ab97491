/* state/records.h: reads rows as JSON objects, for tables whose rows are shown much as they are. */
#ifndef SN_STATE_RECORDS_H
#define SN_STATE_RECORDS_H

#include "base/json.h"
#include "base/text.h"
#include "state/state.h"

/*
 * Appends an object for each row to the array `out`. `shape` names the columns, between spaces. A
 * name after `#` is an integer, after `?` a boolean, after `@` a time in milliseconds (0 is null),
 * and after `{` JSON; any other is text.
 */
SN_MUST_USE sn_status sn_records_query(sn_state *state, sn_db_statement query, const char *shape,
                                       json_t *out, sn_error *err);

/* The first row, or NULL if there is none. */
SN_MUST_USE sn_status sn_records_first(sn_state *state, sn_db_statement query, const char *shape,
                                       json_t **out, sn_error *err);

/* The one column of the one row. No row, or NULL, is 0. */
SN_MUST_USE sn_status sn_records_number(sn_state *state, sn_db_statement query, int64_t *out,
                                        sn_error *err);

#endif
