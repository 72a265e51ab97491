#include "catalog/select.h"

#include "base/map.h"
#include "base/text.h"

/* Stops a catalog that keeps inventing children. */
#define MAX_NAMESPACE_DEPTH 32

typedef struct search {
    sn_catalog *catalog;
    const sn_table_pattern *pattern;
    sn_table_ids found;
    sn_selection *selection;
} search;

/* Takes `scope`. */
static void add_gap(sn_selection *selection, char *scope, sn_status status, const char *message)
{
    SN_VEC_PUSH(&selection->gaps, (sn_selection_gap){scope, status, sn_strdup(message)});
}

static sn_status search_tables(search *s, const sn_namespace *levels, sn_error *err)
{
    sn_table_ids listed = {0};
    sn_status status = sn_catalog_list_tables(s->catalog, levels, &listed, err);
    for (size_t i = 0; i < listed.count; i++) {
        if (sn_table_pattern_matches(s->pattern, &listed.items[i])) {
            SN_VEC_PUSH(&s->found, listed.items[i]);
            listed.items[i] = (sn_table_id){0};
        }
    }
    sn_table_ids_clear(&listed);
    return status;
}

/* Fails only with SN_CANCELLED. */
static sn_status search_namespace(search *s, const sn_namespace *levels, sn_error *err)
{
    sn_namespaces children = {0};
    sn_status status = SN_OK;
    if (levels->count && sn_table_pattern_reaches(s->pattern, levels, false))
        status = search_tables(s, levels, err);

    /* The right to see a namespace's tables and the right to see its children are separate. */
    if ((status == SN_OK || status == SN_DENIED) &&
        sn_table_pattern_reaches(s->pattern, levels, true)) {
        sn_status listing = sn_catalog_list_namespaces(s->catalog, levels, &children, err);
        status = listing == SN_OK ? status : listing;
    }
    if (children.count && levels->count >= MAX_NAMESPACE_DEPTH) {
        sn_namespaces_clear(&children);
        status = sn_fail(err, SN_UNSUPPORTED, "namespaces nested over %d deep are not searched",
                         MAX_NAMESPACE_DEPTH);
    }
    if (status != SN_OK && status != SN_CANCELLED) {
        add_gap(s->selection, levels->count ? sn_namespace_text(levels) : sn_strdup("*"), status,
                err->message);
        status = SN_OK;
    }
    for (size_t i = 0; status == SN_OK && i < children.count; i++)
        status = search_namespace(s, &children.items[i], err);
    sn_namespaces_clear(&children);
    return status;
}

static int compare_ids(const void *a, const void *b)
{
    return strcmp(((const sn_table_id *)a)->text, ((const sn_table_id *)b)->text);
}

static sn_status select_pattern(sn_catalog *catalog, const sn_table_pattern *pattern, sn_map *seen,
                                sn_selection *out, sn_error *err)
{
    search s = {.catalog = catalog, .pattern = pattern, .selection = out};
    size_t last = pattern->parts.count - 1;
    sn_namespace start = {.items = pattern->parts.items,
                          .count = SN_MIN(pattern->exact_count, last)};
    sn_status status = SN_OK;
    if (pattern->exact_count > last)
        SN_VEC_PUSH(&s.found, sn_table_id_of(&start, pattern->parts.items[last]));
    else
        status = search_namespace(&s, &start, err);

    sn_sort(s.found.items, s.found.count, sizeof(sn_table_id), compare_ids);
    for (size_t i = 0; i < s.found.count; i++) {
        bool added;
        sn_map_put(seen, sn_slice_str(s.found.items[i].text), &added);
        if (added)
            SN_VEC_PUSH(&out->tables, s.found.items[i]);
        else
            sn_table_id_clear(&s.found.items[i]);
    }
    if (status == SN_OK && s.found.count == 0)
        status = SN_NOT_FOUND;
    SN_VEC_CLEAR(&s.found);
    return status;
}

static sn_status parse_pattern(const sn_catalog *catalog, const char *text, sn_table_pattern *out,
                               sn_error *err)
{
    return catalog->traits.lower_case_names ? sn_table_pattern_parse_lower(text, out, err)
                                            : sn_table_pattern_parse(text, out, err);
}

void sn_catalog_fold_name(const sn_catalog *catalog, sn_table_id *id)
{
    if (!catalog->traits.lower_case_names)
        return;
    sn_table_id lower = sn_table_id_lower(&id->parent, id->name);
    sn_table_id_clear(id);
    *id = lower;
}

sn_status sn_catalog_select(sn_catalog *catalog, const char *const *patterns, size_t count,
                            sn_selection *out, sn_error *err)
{
    sn_map seen = {0};
    sn_status status = SN_OK;
    for (size_t i = 0; status == SN_OK && i < SN_MAX(count, 1); i++) {
        sn_table_pattern pattern;
        size_t gap_count = out->gaps.count;
        SN_CHECK(parse_pattern(catalog, count ? patterns[i] : "*", &pattern, err));
        status = select_pattern(catalog, &pattern, &seen, out, err);
        sn_table_pattern_clear(&pattern);
        if (status != SN_NOT_FOUND)
            continue;
        status = SN_OK;
        if (count && out->gaps.count == gap_count)
            add_gap(out, sn_strdup(patterns[i]), SN_NOT_FOUND, "no table matches");
    }
done:
    sn_map_clear(&seen);
    return status;
}

void sn_selection_clear(sn_selection *selection)
{
    sn_table_ids_clear(&selection->tables);
    for (size_t i = 0; i < selection->gaps.count; i++) {
        free(selection->gaps.items[i].scope);
        free(selection->gaps.items[i].message);
    }
    SN_VEC_CLEAR(&selection->gaps);
}
