/* Finds the scopes that cover a table, and lays them over each other. */
#include "plan/policy_scopes.h"

#include <stdio.h>
#include <strings.h>

static void add_matches(const sn_scope *list, const char *catalog, const sn_table_id *table,
                        sn_policy_choices *out)
{
    for (const sn_scope *scope = list; scope; scope = scope->next) {
        if (scope->catalog && (!catalog || strcasecmp(scope->catalog, catalog) != 0))
            continue;
        if (scope->level <= SN_SCOPE_CATALOG ||
            (table && sn_table_pattern_matches(&scope->pattern, table)))
            SN_VEC_PUSH(&out->matches, scope);
    }
}

static int compare_ranks(const void *left, const void *right)
{
    const sn_scope *a = *(const sn_scope *const *)left, *b = *(const sn_scope *const *)right;
    return SN_COMPARE(a->rank, b->rank);
}

void sn_policies_choose(const sn_policies *policies, const char *catalog, const sn_table_id *table,
                        sn_policy_choices *out)
{
    *out = (sn_policy_choices){0};
    add_matches(policies->others, catalog, table, out);
    /* The name of each enclosing namespace is the table's up to a dot. */
    for (size_t end = 1; table && table->text[end - 1]; end++)
        if (table->text[end] == '.' || !table->text[end])
            add_matches(sn_map_get(&policies->exact, sn_slice_of(table->text, end)), catalog, table,
                        out);
    sn_sort((void *)out->matches.items, out->matches.count, sizeof(sn_scope *), compare_ranks);

    memcpy((void *)out->values, (const void *)policies->defaults.values, sizeof out->values);
    for (size_t i = 0; i < out->matches.count; i++) {
        const sn_scope *scope = out->matches.items[i];
        out->assigned |= scope->assigns;
        for (size_t k = 0; k < SN_POLICY_KEY_COUNT; k++) {
            if (scope->layer.values[k]) {
                out->values[k] = scope->layer.values[k];
                out->scopes[k] = scope;
            }
        }
    }
}

static json_t *enforced_properties(const sn_policy_choices *choices)
{
    json_t *enforced = NULL, *entry;
    const char *name;
    for (size_t i = 0; i < choices->matches.count; i++) {
        json_object_foreach(choices->matches.items[i]->layer.properties, name, entry)
        {
            const char *value = sn_json_string(entry, "value", NULL);
            enforced = enforced ? enforced : json_object();
            if (value)
                sn_json_set_text(enforced, name, value);
            else
                json_object_del(enforced, name);
        }
    }
    if (json_object_size(enforced))
        return enforced;
    json_decref(enforced);
    return NULL;
}

void sn_policies_resolve(const sn_policies *policies, const char *catalog, const sn_table_id *table,
                         sn_policy *out)
{
    sn_policy_choices choices;
    sn_policies_choose(policies, catalog, table, &choices);
    *out = (sn_policy){.assigned = choices.assigned, .properties = enforced_properties(&choices)};
    for (size_t k = 0; k < SN_POLICY_KEY_COUNT; k++)
        sn_policy_value_store(&sn_policy_keys[k], choices.values[k], out);
    out->operations[SN_OPERATION_EXPIRE_DATA].enabled &= out->expire_data.older_than_ms > 0;
    SN_VEC_CLEAR(&choices.matches);
}

void sn_policy_clear(sn_policy *policy)
{
    json_decref(policy->properties);
    policy->properties = NULL;
}

static sn_optional if_set(int64_t number)
{
    return (sn_optional){number > 0, number};
}

void sn_policy_scan_settings(void *context, const char *table, sn_scan_settings *out)
{
    sn_policy_scan_context *self = context;
    sn_table_id id;
    sn_policy policy;
    sn_error err;
    if (sn_table_id_parse(table, &id, &err) != SN_OK)
        return;
    sn_policies_resolve(self->policies, self->catalog, &id, &policy);
    *out = (sn_scan_settings){
        .target_file_size_bytes = policy.compact.target_file_size_bytes,
        .min_input_files = policy.compact.min_input_files,
        .retention_ms = if_set(policy.expire_snapshots.older_than_ms),
        .retain_last = if_set(policy.expire_snapshots.retain_last),
        .orphan_age_ms = if_set(policy.remove_orphans.older_than_ms),
    };
    const char *const orderings[][2] = {{"sort", policy.compact.sort_by},
                                        {"zorder", policy.compact.zorder_by},
                                        {"hilbert", policy.compact.hilbert_by}};
    for (size_t i = 0; i < SN_COUNT_OF(orderings); i++) {
        if (!orderings[i][1])
            continue;
        snprintf(self->ordering, sizeof self->ordering, "%s(%s)", orderings[i][0], orderings[i][1]);
        out->ordering = self->ordering;
    }
    sn_policy_clear(&policy);
    sn_table_id_clear(&id);
}
