/*
 * Walks the layout and the file's schema together. Wherever the file can say "null" or "empty" we
 * note the layout's level for the same thing, so that on reaching a leaf its level map is complete.
 * Lists nest alike on both sides, so repetition levels never change.
 */
#include "rewrite/column_match.h"

#include "rewrite/shredding.h"

#include <stdio.h>
#include <strings.h>

#define NO_ID (-1)

typedef struct walk {
    const sn_match_rules *rules;
    const sn_pq_schema *file;
    const sn_file_origin *origin;
    sn_arena *arena;
    sn_leaf_binding *leaves;
    uint8_t def_map[SN_PQ_MAX_DEPTH + 2]; /* Valid below the level of the file's node in hand. */
} walk;

/* A node of the file. */
typedef struct column {
    const sn_pq_node *node;
    const sn_name_mapping *names; /* May be NULL. */
    int32_t id;
    bool is_element; /* The node repeats because it is a list's element, in a legacy layout. */
} column;

static const sn_field *field_of(const walk *w, const sn_pq_node *out)
{
    return sn_layout_node_field(w->rules->layout, out);
}

static sn_status refuse(const sn_field *field, const char *reason, sn_error *err)
{
    return sn_fail(err, SN_UNSUPPORTED, "column \"%s\": %s", field->path, reason);
}

static bool has_own_id(const sn_pq_node *node)
{
    return node->has_field_id && node->field_id >= 0;
}

static column column_of(const sn_pq_node *node, const sn_name_mapping *parent, const char *name)
{
    column in = {node, sn_name_mapping_find(parent, sn_slice_str(name)), NO_ID, false};
    if (has_own_id(node))
        in.id = node->field_id;
    else if (in.names && in.names->has_id)
        in.id = in.names->id;
    return in;
}

int32_t sn_identity_partition_index(const sn_file_origin *origin, int32_t field_id)
{
    size_t count =
        origin->spec ? SN_MIN(origin->spec->field_count, origin->file->partition_count) : 0;
    for (size_t i = 0; i < count; i++) {
        const sn_partition_field *field = &origin->spec->fields[i];
        if (field->source_id == field_id && field->transform.kind == SN_TRANSFORM_IDENTITY)
            return (int32_t)i;
    }
    return -1;
}

/* Notes what it means that `in` is null, or has no entries. */
static void descend(walk *w, const sn_pq_node *out, const sn_pq_node *in)
{
    if (in->repetition != SN_PQ_REQUIRED)
        w->def_map[in->def_level - 1] =
            out->repetition == SN_PQ_REQUIRED ? SN_FORBIDDEN_LEVEL : (uint8_t)(out->def_level - 1);
}

/* Completes the level map: wherever `in` is present, the leaf has level `def`. */
static sn_leaf_binding *link_leaf(walk *w, const sn_pq_node *out, const sn_pq_node *in,
                                  size_t source, uint8_t def)
{
    size_t count = source == SN_NO_LEAF ? 1 : (size_t)w->file->leaves[source].max_def + 1;
    uint8_t *map = SN_ARENA_NEW(w->arena, uint8_t, count);
    bool same = count == (size_t)out->def_level + 1;
    for (size_t level = 0; level < count; level++) {
        map[level] = level < in->def_level ? w->def_map[level] : def;
        same &= map[level] == level;
    }
    sn_leaf_binding *leaf = &w->leaves[out->first_leaf];
    *leaf = (sn_leaf_binding){.match = same ? SN_LEAF_IDENTICAL : SN_LEAF_CONVERTED,
                              .source = source,
                              .def_map = map,
                              .same_levels = same,
                              .max_rep = in->rep_level,
                              .partition_index = -1};
    return leaf;
}

/* The leaf below `parent` that is likely the cheapest to read for its levels. */
static size_t choose_relative(const walk *w, const sn_pq_node *parent)
{
    size_t best = SN_NO_LEAF;
    int best_cost = INT_MAX;
    for (size_t i = 0; parent->def_level > 0 && i < parent->leaf_count; i++) {
        const sn_pq_leaf *leaf = &w->file->leaves[parent->first_leaf + i];
        int cost = 2 * leaf->max_rep + (leaf->type == SN_PQ_BYTE_ARRAY);
        if (cost < best_cost) {
            best = parent->first_leaf + i;
            best_cost = cost;
        }
    }
    return best;
}

/* Gives every leaf below `out` the level `def` wherever the file's `parent` is present. */
static sn_status link_absent(walk *w, const sn_pq_node *out, const sn_pq_node *parent, uint8_t def,
                             sn_error *err)
{
    size_t source = choose_relative(w, parent);
    if (source == SN_NO_LEAF && parent->def_level > 0)
        return refuse(field_of(w, out), "the struct around it has no columns in this file", err);
    for (size_t i = out->first_leaf; i < out->first_leaf + out->leaf_count; i++) {
        sn_leaf_binding *leaf =
            link_leaf(w, w->rules->layout->schema.leaves[i].node, parent, source, def);
        leaf->match = SN_LEAF_ABSENT;
        leaf->same_levels = false;
    }
    return SN_OK;
}

static sn_status fill_null(walk *w, const sn_pq_node *out, const sn_pq_node *parent, sn_error *err)
{
    if (out->repetition == SN_PQ_REQUIRED)
        return refuse(field_of(w, out), "it is required, but the file has no values for it", err);
    return link_absent(w, out, parent, (uint8_t)(out->def_level - 1), err);
}

static sn_status fill_from_partition(walk *w, const sn_pq_node *out, const sn_pq_node *parent,
                                     int32_t index, sn_error *err)
{
    sn_value_kind kind = w->origin->file->partition[index].kind;
    if (kind == SN_VALUE_NULL)
        return fill_null(w, out, parent, err);
    if (kind != sn_value_kind_of(&field_of(w, out)->type))
        return refuse(field_of(w, out), "the file's partition value has another type", err);
    SN_TRY(link_absent(w, out, parent, out->def_level, err));
    w->leaves[out->first_leaf].partition_index = index;
    return SN_OK;
}

/* Fills a field that the file lacks. `enclosing` is the default of a struct that it also lacks. */
static sn_status fill(walk *w, const sn_pq_node *out, const sn_pq_node *parent,
                      const json_t *enclosing, sn_error *err)
{
    const sn_field *field = field_of(w, out);
    int32_t index = sn_identity_partition_index(w->origin, field->id);
    if (index >= 0)
        return fill_from_partition(w, out, parent, index, err);

    char key[16];
    (void)snprintf(key, sizeof key, "%d", field->id);
    const json_t *value = json_object_get(enclosing, key);
    value = value ? value : field->initial_default;
    if (!value || json_is_null(value) || field->type.kind == SN_TYPE_UNKNOWN)
        return fill_null(w, out, parent, err);

    if (sn_type_is_primitive(&field->type)) {
        SN_TRY(link_absent(w, out, parent, out->def_level, err));
        sn_status status = sn_value_from_json(w->arena, &field->type, value,
                                              &w->leaves[out->first_leaf].fill, err);
        return sn_context(err, status, "the initial default of column \"%s\"", field->path);
    }
    if (field->type.kind == SN_TYPE_STRUCT) {
        for (const sn_pq_node *child = out + 1; child; child = child->next_sibling)
            SN_TRY(fill(w, child, parent, value, err));
        return SN_OK;
    }
    const json_t *entries =
        field->type.kind == SN_TYPE_MAP ? json_object_get(value, "keys") : value;
    if (field->type.kind == SN_TYPE_VARIANT || !json_is_array(entries) || json_array_size(entries))
        return refuse(field, "its initial default is not supported: only an empty one is", err);
    return link_absent(w, out, parent, out->def_level, err);
}

static sn_status match_field(walk *w, const sn_pq_node *out, column in, sn_error *err);

static int compare_ids(const void *a, const void *b)
{
    int32_t left = ((const column *)a)->id, right = ((const column *)b)->id;
    return SN_COMPARE(left, right);
}

static bool differs_only_in_case(const sn_name_mapping *parent, const char *name)
{
    for (size_t i = 0; parent && i < parent->field_count; i++)
        for (size_t j = 0; j < parent->fields[i].name_count; j++)
            if (strcasecmp(parent->fields[i].names[j], name) == 0)
                return true;
    return false;
}

/* Why the file's `child` cannot be trusted to be, or not to be, a field of `owner`. Else NULL. */
static const char *doubt_about(const walk *w, const sn_field *owner, column parent, column child)
{
    if (child.id == NO_ID && !w->rules->mapping)
        return "has no field id, and the table has no name mapping; set " SN_PROPERTY_NAME_MAPPING;
    if (child.id == NO_ID && !child.names && differs_only_in_case(parent.names, child.node->name))
        return "is in the name mapping only in another case; add this spelling to it";
    if (child.id > w->rules->last_column_id && child.id <= SN_FIELD_ID_MAX)
        return "has a field id that the table never assigned";
    const sn_schema *table = w->rules->layout->table;
    const sn_field *field = table ? sn_schema_field(table, child.id) : NULL;
    if (field && field->parent != owner)
        return "has the field id of a column elsewhere in the schema";
    return NULL;
}

/* Lists the children of a struct by ascending id. */
static sn_status list_children(const walk *w, const sn_field *owner, column in, column *children,
                               sn_error *err)
{
    size_t count = in.node->child_count;
    const sn_pq_node *node = in.node + 1;
    for (size_t i = 0; i < count; i++, node = node->next_sibling) {
        children[i] = column_of(node, in.names, node->name);
        const char *doubt = doubt_about(w, owner, in, children[i]);
        if (doubt)
            return sn_fail(err, SN_UNSUPPORTED, "the file's column \"%s\" %s",
                           sn_pq_node_path(node).text, doubt);
    }
    sn_sort(children, count, sizeof *children, compare_ids);
    if (count && children[count - 1].id == NO_ID)
        return sn_fail(err, SN_UNSUPPORTED,
                       "the name mapping has neither the file's column \"%s\" nor any beside it",
                       sn_pq_node_path(in.node + 1).text);
    for (size_t i = 1; i < count; i++)
        if (children[i].id != NO_ID && children[i].id == children[i - 1].id)
            return sn_fail(err, SN_UNSUPPORTED, "two of the file's columns have field id %d",
                           children[i].id);
    return SN_OK;
}

/* The spec puts a partition value after a column with the id, but before one found by name. */
static bool partition_overrides(const walk *w, const column *child)
{
    int32_t index =
        has_own_id(child->node) ? -1 : sn_identity_partition_index(w->origin, child->id);
    return index >= 0 && w->origin->file->partition[index].kind != SN_VALUE_NULL;
}

static sn_status match_struct(walk *w, const sn_pq_node *out, column in, sn_error *err)
{
    sn_status status;
    column *children = sn_calloc(in.node->child_count + 1, sizeof *children);
    SN_CHECK(list_children(w, field_of(w, out), in, children, err));
    for (const sn_pq_node *node = out + 1; node; node = node->next_sibling) {
        column key = {.id = node->field_id};
        const column *child =
            bsearch(&key, children, in.node->child_count, sizeof *children, compare_ids);
        if (child && !partition_overrides(w, child))
            SN_CHECK(match_field(w, node, *child, err));
        else
            SN_CHECK(fill(w, node, in.node, NULL, err));
    }
done:
    free(children);
    return status;
}

/* Matches an element, key or value, which its position identifies. */
static sn_status match_entry(walk *w, const sn_pq_node *out, column in, sn_error *err)
{
    if (in.id != NO_ID && in.id != out->field_id)
        return refuse(field_of(w, out), "the file gives it another field id", err);
    return match_field(w, out, in, err);
}

/* The repeated node of a list or map, or NULL if `node` is not one. */
static const sn_pq_node *entries_of(const sn_pq_node *node)
{
    bool fits = node->child_count == 1 && node[1].repetition == SN_PQ_REPEATED;
    return fits ? node + 1 : NULL;
}

static bool is_map(const sn_pq_node *node)
{
    return node->logical.kind == SN_PQ_MAP || node->logical.kind == SN_PQ_MAP_KEY_VALUE;
}

/* Parquet's backward-compatibility rules for lists. */
static bool repeats_the_element(const sn_pq_node *entries)
{
    if (entries->child_count != 1 || entries[1].repetition == SN_PQ_REPEATED)
        return true;
    const char *list_name = entries->parent->name;
    return strcmp(entries->name, "array") == 0 ||
           (sn_starts_with(entries->name, list_name) &&
            strcmp(entries->name + strlen(list_name), "_tuple") == 0);
}

static sn_status match_list(walk *w, const sn_pq_node *out, column in, sn_error *err)
{
    const sn_pq_node *entries = entries_of(in.node);
    bool is_set = entries && is_map(in.node) && entries->child_count == 1; /* It has only keys. */
    if (!entries || (in.node->logical.kind != SN_PQ_LIST && !is_set))
        return refuse(field_of(w, out), "it is not a list in this file", err);
    descend(w, out + 1, entries);
    bool legacy = repeats_the_element(entries);
    column element = column_of(legacy ? entries : entries + 1, in.names, "element");
    element.is_element = legacy;
    return match_entry(w, out + 2, element, err);
}

/* A repeated node on its own is a required list of required elements. Its id is the list's. */
static sn_status match_bare_list(walk *w, const sn_pq_node *out, column in, sn_error *err)
{
    if (out->logical.kind != SN_PQ_LIST)
        return refuse(field_of(w, out), "it is a list in this file", err);
    descend(w, out + 1, in.node);
    column element = column_of(in.node, in.names, "element");
    element.is_element = true;
    return match_field(w, out + 2, element, err);
}

static sn_status match_map(walk *w, const sn_pq_node *out, column in, sn_error *err)
{
    const sn_pq_node *entries = entries_of(in.node);
    if (!entries || !is_map(in.node) || entries->child_count < 1 || entries->child_count > 2)
        return refuse(field_of(w, out), "it is not a map in this file", err);
    descend(w, out + 1, entries);
    const sn_pq_node *key = entries + 1, *out_key = out + 2;
    SN_TRY(match_entry(w, out_key, column_of(key, in.names, "key"), err));
    if (!key->next_sibling)
        return fill_null(w, out_key->next_sibling, entries, err);
    return match_entry(w, out_key->next_sibling, column_of(key->next_sibling, in.names, "value"),
                       err);
}

/* Links the leaves below two nodes whose children have the same shape. */
static void link_alike(walk *w, const sn_pq_node *out, const sn_pq_node *in)
{
    if (out->type != SN_PQ_GROUP) {
        link_leaf(w, out, in, in->first_leaf, out->def_level);
        return;
    }
    for (out++, in++; out; out = out->next_sibling, in = in->next_sibling) {
        descend(w, out, in);
        link_alike(w, out, in);
    }
}

static sn_status match_variant(walk *w, const sn_pq_node *out, const sn_pq_node *in, sn_error *err)
{
    const sn_field *field = field_of(w, out);
    SN_TRY(sn_context(err, sn_variant_check(in, err), "column \"%s\"", field->path));
    sn_variant_parts ours = sn_variant_parts_of(out), theirs = sn_variant_parts_of(in);
    if (sn_same_shredding(out, in)) {
        link_alike(w, out, in);
        return SN_OK;
    }
    if (ours.typed_value)
        return refuse(field, "it is not shredded as in the other files", err);

    descend(w, ours.metadata, theirs.metadata);
    link_alike(w, ours.metadata, theirs.metadata);
    if (!theirs.typed_value && theirs.value->repetition == SN_PQ_REQUIRED) {
        link_alike(w, ours.value, theirs.value);
    } else {
        /* There is a value wherever there is metadata. */
        w->leaves[ours.value->first_leaf] = w->leaves[ours.metadata->first_leaf];
        w->leaves[ours.value->first_leaf].match = SN_LEAF_UNSHREDDED;
    }
    return SN_OK;
}

static sn_status match_primitive(walk *w, const sn_pq_node *out, const sn_pq_node *in,
                                 sn_error *err)
{
    const sn_field *field = field_of(w, out);
    if (in->type == SN_PQ_GROUP)
        return refuse(field, "it is nested in this file", err);
    sn_leaf_binding *leaf = link_leaf(w, out, in, in->first_leaf, out->def_level);
    sn_status status = sn_conversion_plan(in, &field->type, out, &leaf->conversion, err);
    if (leaf->conversion.kind != SN_CONVERT_NOTHING)
        leaf->match = SN_LEAF_CONVERTED;
    return sn_context(err, status, "column \"%s\"", field->path);
}

static sn_status match_field(walk *w, const sn_pq_node *out, column in, sn_error *err)
{
    const sn_field *field = field_of(w, out);
    bool is_bare_list = in.node->repetition == SN_PQ_REPEATED && !in.is_element;
    bool always_null = in.node->logical.kind == SN_PQ_UNKNOWN && !is_bare_list;
    if (always_null || field->type.kind == SN_TYPE_UNKNOWN)
        return fill_null(w, out, in.is_element ? in.node : in.node->parent, err);
    if (is_bare_list)
        return match_bare_list(w, out, in, err);
    if (!in.is_element)
        descend(w, out, in.node);

    switch (field->type.kind) {
    case SN_TYPE_STRUCT:
        if (in.node->type != SN_PQ_GROUP || in.node->logical.kind != SN_PQ_NO_LOGICAL)
            return refuse(field, "it is not a struct in this file", err);
        return match_struct(w, out, in, err);
    case SN_TYPE_LIST:
        return match_list(w, out, in, err);
    case SN_TYPE_MAP:
        return match_map(w, out, in, err);
    case SN_TYPE_VARIANT:
        return match_variant(w, out, in.node, err);
    default:
        return match_primitive(w, out, in.node, err);
    }
}

sn_status sn_match_columns(const sn_match_rules *rules, const sn_pq_schema *file,
                           const sn_file_origin *origin, sn_arena *arena,
                           const sn_leaf_binding **out, sn_error *err)
{
    const sn_pq_schema *schema = &rules->layout->schema;
    SN_TRY(sn_arena_check(arena, schema->leaf_count, sizeof **out, err));
    walk w = {.rules = rules,
              .file = file,
              .origin = origin,
              .arena = arena,
              .leaves = SN_ARENA_NEW(arena, sn_leaf_binding, schema->leaf_count)};
    *out = w.leaves;
    return match_struct(&w, schema->nodes, (column){.node = file->nodes, .names = rules->mapping},
                        err);
}
