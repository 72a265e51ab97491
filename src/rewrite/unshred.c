/*
 * Each leaf of the variant is read for the same rows, and has a cursor. Building a value consumes
 * exactly the entries that belong to it: one in every leaf below whatever is null or empty.
 */
#include "rewrite/unshred.h"

#include "rewrite/conversion.h"
#include "rewrite/shredding.h"

#define NO_ID SIZE_MAX

typedef struct part {
    sn_pq_reader *reader;
    sn_pq_column column;
    sn_pq_batch batch;
    size_t entry;
    size_t value;
} part;

/* A place for a value: the variant itself, a shredded field, or a shredded array's element. */
typedef struct slot {
    const sn_pq_node *group;
    sn_variant_parts parts;
    sn_variant_type type;  /* Of a primitive `typed_value`. */
    struct slot *children; /* The fields, by name, or the element. */
    sn_slice name;
    size_t last_id; /* Where the name was in an earlier row's metadata. */
} slot;

struct sn_unshredder {
    sn_compressor *compressor;
    sn_budget *budget;
    SN_VEC(part) parts; /* By leaf, from the variant's first. The metadata's is not used. */
    sn_arena plan;
    slot root;

    sn_slice metadata_bytes; /* Of the value in hand. */
    sn_variant_metadata metadata;
    bool metadata_is_read;
    sn_buffer members; /* A stack of sn_variant_member. */
    sn_buffer bytes;
    sn_buffer values;
};

sn_unshredder *sn_unshredder_new(sn_compressor *compressor, sn_budget *budget)
{
    sn_unshredder *u = SN_NEW(sn_unshredder);
    u->compressor = compressor;
    u->budget = u->plan.budget = u->members.budget = u->bytes.budget = u->values.budget = budget;
    return u;
}

void sn_unshredder_free(sn_unshredder *u)
{
    if (!u)
        return;
    for (size_t i = 0; i < u->parts.count; i++) {
        sn_pq_reader_free(u->parts.items[i].reader);
        sn_pq_column_clear(&u->parts.items[i].column);
    }
    SN_VEC_CLEAR(&u->parts);
    sn_arena_clear(&u->plan);
    sn_buffer_clear(&u->members);
    sn_buffer_clear(&u->bytes);
    sn_buffer_clear(&u->values);
    free(u);
}

static int compare_names(const void *a, const void *b)
{
    return sn_slice_compare(((const slot *)a)->name, ((const slot *)b)->name);
}

static slot plan_slot(sn_arena *arena, const sn_pq_node *group)
{
    slot s = {group, sn_variant_parts_of(group), .name = sn_slice_str(group->name)};
    const sn_pq_node *typed = s.parts.typed_value;
    if (!typed)
        return s;
    s.type = sn_shredded_type(typed);
    s.children = SN_ARENA_NEW(arena, slot, typed->child_count);
    const sn_pq_node *child = typed->logical.kind == SN_PQ_LIST ? typed + 2 : typed + 1;
    for (size_t i = 0; i < typed->child_count; i++, child = child->next_sibling)
        s.children[i] = plan_slot(arena, child);
    sn_sort(s.children, typed->child_count, sizeof(slot), compare_names);
    return s;
}

static bool is_metadata(const sn_unshredder *u, size_t index)
{
    return u->root.group->first_leaf + index == u->root.parts.metadata->first_leaf;
}

sn_status sn_unshredder_begin(sn_unshredder *u, const sn_chunk_source *source,
                              const sn_pq_footer *footer, size_t row_group, size_t metadata_leaf,
                              sn_error *err)
{
    const sn_pq_node *group = footer->schema.leaves[metadata_leaf].node->parent;
    sn_arena_reset(&u->plan);
    u->root = plan_slot(&u->plan, group);
    for (size_t i = 0; i < group->leaf_count; i++) {
        const sn_pq_leaf *leaf = &footer->schema.leaves[group->first_leaf + i];
        if (i == u->parts.count) {
            SN_VEC_PUSH(&u->parts, (part){.reader = sn_pq_reader_new(u->compressor, u->budget)});
            sn_pq_column_init(&u->parts.items[i].column, leaf, u->budget);
        }
        sn_pq_column_reset(&u->parts.items[i].column, leaf);
        if (!is_metadata(u, i))
            sn_chunk_source_begin(source, footer, row_group, group->first_leaf + i,
                                  SN_PQ_READ_VALUES, u->parts.items[i].reader);
    }
    return sn_arena_check(&u->plan, 0, 1, err);
}

static sn_status disagree(sn_error *err)
{
    return sn_fail(err, SN_CORRUPT, "the columns of a shredded variant contradict each other");
}

static sn_status load_rows(part *p, size_t row_count, sn_error *err)
{
    sn_pq_column_reset(&p->column, p->column.leaf);
    while (p->column.row_count < row_count) {
        sn_pq_batch batch;
        SN_TRY(sn_pq_reader_next(p->reader, row_count - p->column.row_count, &batch, err));
        if (batch.row_count == 0)
            return disagree(err);
        SN_TRY(sn_pq_column_append(&p->column, &batch, err));
    }
    p->batch = sn_pq_column_batch(&p->column);
    p->entry = p->value = 0;
    return SN_OK;
}

static part *first_part(const sn_unshredder *u, const sn_pq_node *node)
{
    return &u->parts.items[node->first_leaf - u->root.group->first_leaf];
}

static bool reaches(const part *p, const sn_pq_node *node)
{
    return p->entry < p->batch.entry_count &&
           (!p->batch.def || p->batch.def[p->entry] >= node->def_level);
}

static bool is_present(const sn_unshredder *u, const sn_pq_node *node)
{
    return node && reaches(first_part(u, node), node);
}

/* Consumes the entries that say that `node`, if there is one, is absent. */
static sn_status skip(sn_unshredder *u, const sn_pq_node *node, sn_error *err)
{
    for (size_t i = 0; node && i < node->leaf_count; i++) {
        part *p = first_part(u, node) + i;
        if (p->entry == p->batch.entry_count || reaches(p, node))
            return disagree(err);
        p->entry++;
    }
    return SN_OK;
}

/* Consumes the value of a leaf that is present. */
static sn_slice take(sn_unshredder *u, const sn_pq_node *node)
{
    part *p = first_part(u, node);
    p->entry++;
    return sn_pq_batch_value(p->column.leaf, &p->batch, p->value++);
}

static sn_status append_decimal(sn_unshredder *u, const slot *s, sn_slice stored, sn_error *err)
{
    uint8_t payload[1 + sizeof(sn_int128)] = {(uint8_t)s->parts.typed_value->logical.scale};
    sn_int128 wide;
    if (s->type == SN_VARIANT_DECIMAL16) {
        if (!sn_decimal_from_bytes(stored, &wide))
            return sn_fail(err, SN_CORRUPT, "a shredded decimal does not fit 16 bytes");
        stored = sn_slice_of(&wide, sizeof wide);
    }
    memcpy(payload + 1, stored.data, stored.size);
    return sn_variant_append(&u->bytes, s->type, sn_slice_of(payload, 1 + stored.size), err);
}

static sn_status build_primitive(sn_unshredder *u, const slot *s, sn_error *err)
{
    sn_slice stored = take(u, s->parts.typed_value);
    switch (s->type) {
    case SN_VARIANT_TRUE:
        return sn_variant_append(&u->bytes, stored.data[0] ? SN_VARIANT_TRUE : SN_VARIANT_FALSE,
                                 (sn_slice){0}, err);
    case SN_VARIANT_DECIMAL4:
    case SN_VARIANT_DECIMAL8:
    case SN_VARIANT_DECIMAL16:
        return append_decimal(u, s, stored, err);
    case SN_VARIANT_INT8:
        stored.size = sizeof(int8_t);
        break;
    case SN_VARIANT_INT16:
        stored.size = sizeof(int16_t);
        break;
    default:
        break;
    }
    return sn_variant_append(&u->bytes, s->type, stored, err);
}

static sn_status build(sn_unshredder *u, slot *s, sn_error *err);

/* Where a value is required, a missing one reads as a variant null. */
static sn_status build_required(sn_unshredder *u, slot *s, sn_error *err)
{
    size_t start = u->bytes.size;
    SN_TRY(build(u, s, err));
    if (u->bytes.size > start)
        return SN_OK;
    return sn_variant_append(&u->bytes, SN_VARIANT_NULL, (sn_slice){0}, err);
}

static sn_status push_member(sn_unshredder *u, sn_variant_member member, sn_error *err)
{
    return sn_buffer_append(&u->members, &member, sizeof member, err);
}

/* Takes the members above `mark` off the stack. They are valid until the next is pushed. */
static sn_variant_member *pop_members(sn_unshredder *u, size_t mark, size_t *count)
{
    *count = (u->members.size - mark) / sizeof(sn_variant_member);
    u->members.size = mark;
    return *count ? (sn_variant_member *)(u->members.data + mark) : NULL;
}

static sn_status build_array(sn_unshredder *u, slot *s, sn_error *err)
{
    const sn_pq_node *entries = s->parts.typed_value + 1;
    const part *p = first_part(u, entries);
    size_t start = u->bytes.size, mark = u->members.size, count;
    bool more = is_present(u, entries);
    if (!more)
        SN_TRY(skip(u, entries, err));
    while (more) {
        SN_TRY(push_member(u, (sn_variant_member){.offset = u->bytes.size}, err));
        SN_TRY(build_required(u, s->children, err));
        more = p->entry < p->batch.entry_count && p->batch.rep[p->entry] == entries->rep_level;
    }
    const sn_variant_member *elements = pop_members(u, mark, &count);
    return sn_variant_wrap_array(&u->bytes, start, elements, count, err);
}

/* Rows mostly number their names alike, so the search starts where the last one ended. */
static size_t find_id(const sn_variant_metadata *metadata, slot *field)
{
    size_t id = field->last_id;
    for (size_t tried = 0; tried < metadata->count; tried++, id++) {
        id = id < metadata->count ? id : 0;
        if (sn_slice_equal(sn_variant_name(metadata, id), field->name))
            return field->last_id = id;
    }
    return NO_ID;
}

/* Adds the fields that were not shredded. Values may be in any order, so they move as one block. */
static sn_status add_remainder(sn_unshredder *u, const slot *s, sn_slice value, sn_error *err)
{
    sn_variant_object rest;
    SN_TRY(sn_variant_object_read(&u->metadata, value, &rest, err));
    for (size_t i = 0; i < rest.count; i++) {
        size_t id = sn_variant_number(rest.ids, i);
        sn_variant_member field = {u->bytes.size + sn_variant_number(rest.offsets, i), id,
                                   sn_variant_name(&u->metadata, id)};
        const slot *twin = bsearch(&(slot){.name = field.name}, s->children,
                                   s->parts.typed_value->child_count, sizeof(slot), compare_names);
        if (twin)
            return sn_fail(err, SN_CORRUPT, "a variant's field \"%s\" is both shredded and not",
                           twin->group->name);
        SN_TRY(push_member(u, field, err));
    }
    return sn_buffer_append(&u->bytes, rest.values.data, rest.values.size, err);
}

static sn_status build_object(sn_unshredder *u, slot *s, const sn_slice *remainder, sn_error *err)
{
    if (!u->metadata_is_read)
        SN_TRY(sn_variant_metadata_read(u->metadata_bytes, &u->metadata, err));
    u->metadata_is_read = true;

    size_t start = u->bytes.size, mark = u->members.size, count;
    for (size_t i = 0; i < s->parts.typed_value->child_count; i++) {
        slot *field = &s->children[i];
        size_t offset = u->bytes.size;
        SN_TRY(build(u, field, err));
        if (u->bytes.size == offset)
            continue;
        size_t id = find_id(&u->metadata, field);
        if (id == NO_ID)
            return sn_fail(err, SN_CORRUPT, "a variant's metadata lacks its shredded field \"%s\"",
                           field->group->name);
        SN_TRY(push_member(u, (sn_variant_member){offset, id, field->name}, err));
    }
    if (remainder)
        SN_TRY(add_remainder(u, s, *remainder, err));
    sn_variant_member *fields = pop_members(u, mark, &count);
    return sn_variant_wrap_object(&u->bytes, start, fields, count, err);
}

/* Appends the slot's value, or nothing if it is missing. */
static sn_status build(sn_unshredder *u, slot *s, sn_error *err)
{
    const sn_pq_node *typed = s->parts.typed_value;
    bool has_value = is_present(u, s->parts.value);
    sn_slice value = has_value ? take(u, s->parts.value) : (sn_slice){0};
    if (!has_value)
        SN_TRY(skip(u, s->parts.value, err));
    if (!is_present(u, typed)) {
        SN_TRY(skip(u, typed, err));
        return sn_buffer_append(&u->bytes, value.data, value.size, err);
    }
    if (typed->type == SN_PQ_GROUP && typed->logical.kind != SN_PQ_LIST)
        return build_object(u, s, has_value ? &value : NULL, err);
    if (has_value)
        return sn_fail(err, SN_CORRUPT, "\"%s\" has both a value and a typed value",
                       sn_pq_node_path(s->group).text);
    return typed->type == SN_PQ_GROUP ? build_array(u, s, err) : build_primitive(u, s, err);
}

/* Builds the values back to back, noting only their sizes, as the buffer may yet move. */
static sn_status build_all(sn_unshredder *u, const sn_pq_batch *batch, sn_slice *values,
                           sn_error *err)
{
    const sn_slice *metadata = batch->values;
    const sn_variant_parts *parts = &u->root.parts;
    u->metadata_is_read = false;
    for (size_t entry = 0, i = 0; entry < batch->entry_count; entry++) {
        if (batch->def && batch->def[entry] < parts->metadata->def_level) {
            SN_TRY(skip(u, parts->value, err));
            SN_TRY(skip(u, parts->typed_value, err));
            continue;
        }
        u->metadata_is_read = u->metadata_is_read && sn_slice_equal(metadata[i], u->metadata_bytes);
        u->metadata_bytes = metadata[i];
        size_t start = u->bytes.size;
        SN_TRY(build_required(u, &u->root, err));
        values[i++].size = u->bytes.size - start;
    }
    return SN_OK;
}

sn_status sn_unshredder_next(sn_unshredder *u, sn_pq_batch *batch, sn_error *err)
{
    size_t part_count = u->root.group->leaf_count;
    for (size_t i = 0; i < part_count; i++)
        if (!is_metadata(u, i))
            SN_TRY(load_rows(&u->parts.items[i], batch->row_count, err));
    SN_TRY(sn_buffer_resize(&u->values, batch->value_count, sizeof(sn_slice), err));
    sn_slice *values = (sn_slice *)u->values.data;
    u->bytes.size = u->members.size = 0;
    SN_TRY(build_all(u, batch, values, err));

    for (size_t i = 0; i < part_count; i++)
        if (!is_metadata(u, i) && u->parts.items[i].entry != u->parts.items[i].batch.entry_count)
            return disagree(err);
    for (size_t i = 0, offset = 0; i < batch->value_count; offset += values[i++].size)
        values[i].data = u->bytes.data + offset;
    batch->values = values;
    return SN_OK;
}
