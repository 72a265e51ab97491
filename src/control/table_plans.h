/* control/table_plans.h: each table's latest plan in the store, and the tasks that follow from it.
 */
#ifndef SN_CONTROL_TABLE_PLANS_H
#define SN_CONTROL_TABLE_PLANS_H

#include "control/autopilot.h"

/* One lakehouse's. */
typedef struct sn_table_plans {
    const sn_env *env;
    sn_state *state;
    const char *lakehouse;
    const char *source;
} sn_table_plans;

/* Stores every table of the outlook that exists, and emits events for what has changed. */
SN_MUST_USE sn_status sn_table_plans_store(const sn_table_plans *plans, const sn_outlook *outlook,
                                           sn_error *err);

/* Removes these tables' plans and scans. */
SN_MUST_USE sn_status sn_table_plans_forget(const sn_table_plans *plans, const sn_strings *tables,
                                            sn_error *err);

/*
 * Appends the tables of tasks that have ended since the last call, which must be planned again
 * before they can have another; "" stands for all. Delays those whose task got nowhere.
 */
SN_MUST_USE sn_status sn_table_plans_settle(const sn_table_plans *plans, sn_strings *tables,
                                            sn_error *err);

/* Queues `maintain` for the best due tables, as far as the round's budget allows. */
SN_MUST_USE sn_status sn_table_plans_admit(const sn_table_plans *plans, sn_plan_budget budget,
                                           int64_t round_ms, bool *queued, sn_error *err);

#endif
