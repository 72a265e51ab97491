/* state/pins.h: snapshots that expiry must keep. */
#ifndef SN_STATE_PINS_H
#define SN_STATE_PINS_H

#include "base/json.h"
#include "state/state.h"

/* Adds the pin, or moves the one of that name. `reason` may be NULL. */
SN_MUST_USE sn_status sn_pins_put(sn_state *state, const char *table_key, const char *name,
                                  int64_t snapshot_id, const char *reason, int64_t now_ms,
                                  sn_error *err);

SN_MUST_USE sn_status sn_pins_remove(sn_state *state, const char *table_key, const char *name,
                                     sn_error *err);

/* Appends {"name", "snapshot_id", "reason", "created_at"} objects to the array `out`, by name. */
SN_MUST_USE sn_status sn_pins_list(sn_state *state, const char *table_key, json_t *out,
                                   sn_error *err);

#endif
