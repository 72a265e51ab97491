#include "rewrite/binding.h"

#include "base/map.h"
#include "rewrite/column_match.h"

#include <pthread.h>

struct sn_binder {
    sn_match_rules rules;
    pthread_mutex_t lock; /* Guards the rest. */
    sn_map shapes;        /* From describe_shape's bytes to the leaves' bindings. */
    sn_arena arena;
};

sn_file_origin sn_input_origin(const sn_task *task, size_t input)
{
    const sn_task_input *entry = &task->inputs[input];
    return (sn_file_origin){&entry->file, sn_task_spec(task, entry->file.spec_id),
                            entry->sequence_number};
}

sn_binder *sn_binder_new(const sn_layout *layout, const sn_name_mapping *mapping,
                         int32_t last_column_id, sn_budget *budget)
{
    sn_binder *binder = SN_NEW(sn_binder);
    binder->rules = (sn_match_rules){layout, mapping, last_column_id};
    binder->shapes.arena.budget = binder->arena.budget = budget;
    pthread_mutex_init(&binder->lock, NULL);
    return binder;
}

void sn_binder_free(sn_binder *binder)
{
    if (!binder)
        return;
    pthread_mutex_destroy(&binder->lock);
    sn_map_clear(&binder->shapes);
    sn_arena_clear(&binder->arena);
    free(binder);
}

/* Appends everything that sn_match_columns looks at. */
static void describe_shape(const sn_pq_schema *schema, const sn_file_origin *origin, sn_text *out)
{
    for (size_t i = 0; i < schema->node_count; i++) {
        const sn_pq_node *node = &schema->nodes[i];
        const sn_pq_logical *logical = &node->logical;
        int32_t numbers[] = {(int32_t)node->child_count, node->has_field_id ? node->field_id : -1,
                             node->type_length, logical->precision, logical->scale};
        uint8_t codes[] = {(uint8_t)node->type,    (uint8_t)node->repetition,
                           (uint8_t)logical->kind, (uint8_t)logical->unit,
                           logical->is_utc,        logical->is_signed,
                           logical->bit_width,     logical->version};
        sn_text_append(out, numbers, sizeof numbers);
        sn_text_append(out, codes, sizeof codes);
        sn_text_append(out, node->name, strlen(node->name) + 1);
    }
    for (size_t i = 0; origin->spec && i < origin->spec->field_count; i++) {
        int32_t id = origin->spec->fields[i].source_id;
        int32_t index = sn_identity_partition_index(origin, id);
        int32_t identity[] = {id, index,
                              index < 0 ? 0 : (int32_t)origin->file->partition[index].kind};
        sn_text_append(out, identity, sizeof identity);
    }
}

sn_status sn_binder_bind(sn_binder *binder, const sn_pq_footer *footer, sn_file_origin origin,
                         sn_bound_file *out, sn_error *err)
{
    *out = (sn_bound_file){.layout = binder->rules.layout, .footer = footer, .origin = origin};
    sn_text text = {0};
    describe_shape(&footer->schema, &origin, &text);
    sn_slice shape = sn_slice_of(text.data, text.size);

    sn_status status = SN_OK;
    pthread_mutex_lock(&binder->lock);
    out->leaves = sn_map_get(&binder->shapes, shape);
    if (!out->leaves) {
        status = sn_match_columns(&binder->rules, &footer->schema, &origin, &binder->arena,
                                  &out->leaves, err);
        if (status == SN_OK)
            sn_map_put(&binder->shapes, shape, NULL)->value = (void *)out->leaves;
    }
    pthread_mutex_unlock(&binder->lock);
    sn_text_clear(&text);
    return status;
}

bool sn_bound_inherits(const sn_bound_file *file, size_t leaf)
{
    int32_t id = file->layout->schema.leaves[leaf].node->field_id;
    return (id == SN_FIELD_ID_ROW_ID || id == SN_FIELD_ID_LAST_UPDATED_SEQUENCE_NUMBER) &&
           file->origin.file->first_row_id.present;
}

size_t sn_bound_identical_leaf(const sn_bound_file *file, size_t row_group, size_t leaf)
{
    const sn_leaf_binding *binding = &file->leaves[leaf];
    if (binding->match != SN_LEAF_IDENTICAL)
        return SN_NO_LEAF;
    const sn_pq_chunk_info *chunk = &file->footer->row_groups[row_group].chunks[binding->source];
    if (sn_bound_inherits(file, leaf) && chunk->stats.null_count != 0)
        return SN_NO_LEAF;
    return binding->source;
}
