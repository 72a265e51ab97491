/* state/row_value.h: a value from the store, which comes as text, as JSON. */
#ifndef SN_STATE_ROW_VALUE_H
#define SN_STATE_ROW_VALUE_H

#include "base/json.h"

typedef enum sn_row_value_kind {
    SN_AS_TEXT,
    SN_AS_INT,
    SN_AS_REAL,
    SN_AS_BOOL,
    SN_AS_TIME,  /* Milliseconds, of which 0 is null. */
    SN_AS_DAY,   /* Days since 1970. */
    SN_AS_WORDS, /* Text between commas, as an array. */
    SN_AS_JSON,
    SN_AS_MEMBERS, /* A JSON object, whose members are added to the row in place of the key. */
} sn_row_value_kind;

/* `text` is NULL for SQL's NULL. */
SN_MUST_USE sn_status sn_row_value_set(json_t *row, sn_slice key, sn_row_value_kind kind,
                                       const char *text, sn_error *err);

#endif
