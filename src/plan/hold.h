/* plan/hold.h: holds, which keep all maintenance off some tables until released or expired. */
#ifndef SN_PLAN_HOLD_H
#define SN_PLAN_HOLD_H

#include "base/json.h"
#include "catalog/table_id.h"
#include "codec/yaml.h"
#include "ops/op.h"
#include "state/state.h"

#define SN_MAX_REASON_BYTES 1000

typedef struct sn_table_hold {
    const char *source; /* As from sn_op_source. NULL: every catalog. */
    const char *tables; /* A name or a glob, which also covers tables made later. */
    const char *reason;
    const char *author; /* May be NULL. */
    int64_t created_ms;
    int64_t expires_ms; /* 0: never. */
} sn_table_hold;

/* The holds that were in force when it was loaded. Immutable. */
typedef struct sn_holds sn_holds;

/* The catalog's, by whatever name they were placed. With `source` NULL, those of all catalogs. */
SN_MUST_USE sn_status sn_holds_load(sn_state *state, const char *source, int64_t now_ms,
                                    sn_holds **out, sn_error *err);

/* The hold on the table that lasts longest, or NULL. Borrowed. */
const sn_table_hold *sn_holds_find(const sn_holds *holds, const sn_table_id *table);

/* A new array of sn_hold_to_json. */
json_t *sn_holds_to_json(const sn_holds *holds);

void sn_holds_free(sn_holds *holds);

/* "held by ana until 2024-01-31T12:00:00Z: backfill". The caller frees it. */
char *sn_hold_describe(const sn_table_hold *hold);

/* {"tables", "reason", "created_at"}, and "source", "author" and "expires_at" if it has them. */
json_t *sn_hold_to_json(const sn_table_hold *hold);

/* SN_INVALID unless the hold can be placed. */
SN_MUST_USE sn_status sn_hold_check(const sn_table_hold *hold, sn_error *err);

/* Replaces any hold with the same source and tables. */
SN_MUST_USE sn_status sn_hold_place(sn_state *state, const sn_table_hold *hold, sn_error *err);

/* SN_NOT_FOUND unless a hold in force was placed on just this catalog and these tables. */
SN_MUST_USE sn_status sn_hold_release(sn_state *state, const char *source, const char *tables,
                                      int64_t now_ms, sn_error *err);

/* Fails as sn_hold_release would, and changes nothing. */
SN_MUST_USE sn_status sn_hold_check_release(sn_state *state, const char *source, const char *tables,
                                            int64_t now_ms, sn_error *err);

/* Whether a table that the name or glob covers can be listed now. */
bool sn_hold_matches_any(struct sn_catalog *catalog, const char *tables);

#endif
