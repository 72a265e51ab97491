/* Finds the variants that all inputs shred alike, and lays the output out the same way. */
#include "rewrite/layout_builder.h"

#include "base/parallel.h"
#include "parquet/footer.h"
#include "rewrite/shredding.h"

typedef struct candidate {
    const sn_pq_node *model; /* A variant as the first file shreds it. */
    atomic_bool contradicted;
} candidate;

typedef struct survey {
    const sn_env *env;
    sn_storage *storage;
    const sn_data_file *const *files;
    candidate *candidates; /* One for each node of the layout. Most have no model. */
    const sn_layout *layout;
    atomic_size_t open_count; /* Those with a model and not contradicted. */
} survey;

static sn_status read_footer(const survey *s, size_t index, sn_arena *arena, sn_pq_footer *out,
                             sn_error *err)
{
    const sn_data_file *file = s->files[index];
    sn_status status = sn_pq_footer_load(s->storage, file->path, file->size_bytes, arena, out, err);
    return sn_context(err, status, "reading %s", file->path);
}

static const sn_pq_node *find_node(const sn_pq_schema *schema, int32_t field_id)
{
    for (size_t i = 1; i < schema->node_count; i++)
        if (schema->nodes[i].has_field_id && schema->nodes[i].field_id == field_id)
            return &schema->nodes[i];
    return NULL;
}

static bool is_variant(const sn_pq_node *node)
{
    return node->logical.kind == SN_PQ_VARIANT;
}

static void choose_models(survey *s, const sn_pq_schema *first)
{
    const sn_pq_schema *schema = &s->layout->schema;
    for (size_t i = 0; i < schema->node_count; i++) {
        const sn_pq_node *model =
            is_variant(&schema->nodes[i]) ? find_node(first, schema->nodes[i].field_id) : NULL;
        sn_error ignored; /* Binding reports it. */
        if (model && sn_variant_check(model, &ignored) == SN_OK &&
            sn_variant_parts_of(model).typed_value) {
            s->candidates[i].model = model;
            s->open_count++;
        }
    }
}

static sn_status compare_with_first(void *context, size_t item, size_t worker, sn_error *err)
{
    (void)worker;
    survey *s = context;
    if (s->open_count == 0)
        return SN_OK;
    sn_arena arena = {.budget = s->env->budget};
    sn_pq_footer footer;
    sn_status status = read_footer(s, item + 1, &arena, &footer, err);
    for (size_t i = 0; status == SN_OK && i < s->layout->schema.node_count; i++) {
        candidate *variant = &s->candidates[i];
        if (!variant->model)
            continue;
        /* Without the id, the file may still have the column under a mapped name. */
        const sn_pq_node *node = find_node(&footer.schema, variant->model->field_id);
        if (!(node && sn_same_shredding(node, variant->model)) &&
            !atomic_exchange(&variant->contradicted, true))
            s->open_count--;
    }
    sn_arena_clear(&arena);
    return status;
}

static void copy_children(sn_layout_builder *builder, const sn_pq_node *model)
{
    for (const sn_pq_node *node = sn_pq_first_child(model); node; node = node->next_sibling) {
        sn_pq_node copy = {.name = sn_arena_strdup(builder->arena, node->name),
                           .type = node->type,
                           .type_length = node->type_length,
                           .repetition = node->repetition,
                           .logical = node->logical,
                           .child_count = node->child_count};
        sn_layout_builder_add(builder, copy, NULL);
        copy_children(builder, node);
    }
}

static sn_status adopt_models(const survey *s, sn_arena *arena, sn_layout *layout, sn_error *err)
{
    sn_layout_builder builder = {.arena = arena};
    for (size_t i = 0; i < layout->schema.node_count; i++) {
        sn_pq_node node = layout->schema.nodes[i];
        const sn_pq_node *model = s->candidates[i].contradicted ? NULL : s->candidates[i].model;
        size_t replaced = model ? node.child_count : 0;
        if (model)
            node.child_count = model->child_count;
        sn_layout_builder_add(&builder, node, layout->node_fields[i]);
        if (model)
            copy_children(&builder, model);
        i += replaced;
    }
    sn_status status = sn_layout_builder_finish(&builder, layout, err);
    sn_layout_builder_clear(&builder);
    return status;
}

sn_status sn_layout_keep_shredding(sn_layout *layout, sn_arena *arena, const sn_env *env,
                                   sn_storage *storage, const sn_data_file *const *files,
                                   size_t count, sn_error *err)
{
    bool has_variant = false;
    for (size_t i = 0; i < layout->schema.node_count; i++)
        has_variant |= is_variant(&layout->schema.nodes[i]);
    if (!has_variant || count == 0)
        return SN_OK;

    sn_status status;
    sn_arena scratch = {.budget = env->budget};
    survey s = {.env = env, .storage = storage, .files = files, .layout = layout};
    s.candidates = SN_ARENA_NEW(&scratch, candidate, layout->schema.node_count);
    sn_pq_footer first;
    SN_CHECK(read_footer(&s, 0, &scratch, &first, err));
    choose_models(&s, &first.schema);
    size_t threads = SN_MAX(env->threads, storage->ops->concurrency(storage, files[0]->path));
    SN_CHECK(sn_parallel_for(env, threads, count - 1, compare_with_first, &s, err));
    if (s.open_count)
        status = adopt_models(&s, arena, layout, err);
done:
    sn_arena_clear(&scratch);
    return status;
}
