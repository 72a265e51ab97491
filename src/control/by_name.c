/*
 * N1. A hold or an exclusion stops the operation, whatever its options.
 * N2. An option that was given wins. One that was left out comes from the table's policy.
 * N3. Unless it is given an age, a clean-up does not run where the policy would delete nothing.
 */
#include "control/by_name.h"

#include "base/text.h"
#include "catalog/catalog.h"
#include "plan/hold.h"
#include "plan/policy.h"
#include "plan/properties.h"

/* N1 */
static sn_status find_hold(const sn_op *op, const sn_policy *policy, char **reason, sn_error *err)
{
    sn_holds *holds;
    char *source = sn_catalog_source(op->catalog);
    sn_status status =
        sn_holds_load(op->state, source, sn_clock_now_ms(op->env->clock), &holds, err);
    free(source);
    SN_TRY(status);
    const sn_table_hold *hold = sn_holds_find(holds, op->table_id);
    if (hold)
        *reason = sn_hold_describe(hold);
    else if (policy->exclusion)
        *reason = sn_strf("excluded by policy: %s", policy->exclusion);
    sn_holds_free(holds);
    return SN_OK;
}

/* Until the table has them, a clean-up would follow its old retention, which may be shorter. */
static sn_status find_awaited_property(const sn_op *op, json_t *enforced, char **reason,
                                       sn_error *err)
{
    sn_table *table = NULL;
    for (void *at = json_object_iter(enforced); at && !*reason;
         at = json_object_iter_next(enforced, at)) {
        const char *key = json_object_iter_key(at);
        const char *wanted = json_string_value(json_object_iter_value(at));
        if (!sn_property_limits_deletion(key))
            continue;
        if (!table)
            SN_TRY(sn_catalog_load_table(op->catalog, op->table_id, &table, err));
        if (!sn_str_equal(sn_json_string(table->metadata->properties, key, NULL), wanted))
            *reason = sn_strf("the policy sets %s to %s, which the table does not have yet; run "
                              "`maintain` first, or give --older-than",
                              key, wanted);
    }
    sn_table_free(table);
    return SN_OK;
}

/* N3 */
static sn_status guard_cleanup(const sn_op *op, const sn_policy *policy, const sn_step *step,
                               char **reason, sn_error *err)
{
    sn_operation operation = sn_step_operation(step);
    if (!sn_operation_deletes_files(operation) ||
        json_object_get(sn_step_options(step), "older_than_ms"))
        return SN_OK;
    if (!policy->operations[operation].enabled)
        *reason = sn_strf("the policy turns %s off; give --older-than to run it all the same",
                          sn_operation_name(operation));
    else if (policy->operations[SN_OPERATION_SET_PROPERTIES].enabled)
        return find_awaited_property(op, policy->properties, reason, err);
    return SN_OK;
}

/* N2. The options that choose an order exclude each other, so they count as one. */
static void add_omitted_options(const sn_op *op, const sn_policy *policy, sn_step *step)
{
    static const char *const orders[] = {"sort_by", "zorder_by", "hilbert_by", "no_sort"};
    sn_step *usual = sn_policy_step(policy, sn_step_operation(step));
    json_t *given = sn_step_options(step), *omitted = sn_step_options(usual);
    bool has_order = false;
    for (size_t i = 0; i < SN_COUNT_OF(orders); i++)
        has_order |= json_object_get(given, orders[i]) != NULL;
    for (size_t i = 0; i < SN_COUNT_OF(orders) && has_order; i++)
        json_object_del(omitted, orders[i]);
    for (void *at = json_object_iter(given); at; at = json_object_iter_next(given, at))
        json_object_del(omitted, json_object_iter_key(at));

    json_object_update(given, omitted);
    if (json_object_size(omitted))
        json_object_set(op->receipt, "from_policy", omitted);
    json_decref(usual);
}

sn_status sn_by_name_admit(const sn_op *op, const sn_yaml *config, sn_step *step, bool *admitted,
                           sn_error *err)
{
    sn_status status;
    sn_policies *policies;
    sn_policy policy;
    char *reason = NULL;
    *admitted = false;
    SN_TRY(sn_policies_load(config, op->state, &policies, err));
    sn_policies_resolve(policies, op->catalog->name, op->table_id, &policy);
    /* A table that no scope covers has the command's own defaults, and so no grace. */
    bool follows_policy = step && policy.assigned;

    SN_CHECK(find_hold(op, &policy, &reason, err));
    if (!reason && follows_policy)
        SN_CHECK(guard_cleanup(op, &policy, step, &reason, err));
    if (reason)
        sn_receipt_add_shortfall(op->receipt, SN_SKIPPED, NULL, 0, reason);
    else if (follows_policy)
        add_omitted_options(op, &policy, step);
    *admitted = !reason;
done:
    free(reason);
    sn_policy_clear(&policy);
    sn_policies_free(policies);
    return status;
}
