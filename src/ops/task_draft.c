#include "ops/task_draft.h"

void sn_task_draft_init(sn_task_draft *draft, const sn_metadata *metadata, sn_budget *budget)
{
    *draft = (sn_task_draft){.arena.budget = budget, .places.arena.budget = budget};
    draft->task = (sn_task){
        .format_version = metadata->format_version,
        .table_location = metadata->location,
        .properties = metadata->properties,
        .last_column_id = metadata->last_column_id,
        .schemas = metadata->schemas,
        .schema_count = metadata->schema_count,
        .specs = metadata->specs,
        .spec_count = metadata->spec_count,
        .sort_order = metadata->sort_order,
        .spec_id = metadata->spec->id,
    };
}

void sn_task_draft_clear(sn_task_draft *draft)
{
    SN_VEC_CLEAR(&draft->inputs);
    SN_VEC_CLEAR(&draft->deletes);
    sn_map_clear(&draft->places);
    sn_arena_clear(&draft->arena);
}

static uint32_t add_delete(sn_task_draft *draft, const sn_live_file *file)
{
    bool is_new;
    sn_map_entry *place = sn_map_put_address(&draft->places, file, &is_new);
    if (is_new) {
        place->number = (int64_t)draft->deletes.count;
        SN_VEC_PUSH(&draft->deletes,
                    (sn_task_delete){sn_live_file_describe(file), file->sequence_number});
        draft->task.deletes = draft->deletes.items;
        draft->task.delete_count = draft->deletes.count;
    }
    return (uint32_t)place->number;
}

void sn_task_draft_add_input(sn_task_draft *draft, const sn_live_file *data,
                             const sn_data_file *entry, const sn_live_file *const *deletes,
                             size_t delete_count)
{
    uint32_t *places = SN_ARENA_NEW(&draft->arena, uint32_t, delete_count);
    for (size_t i = 0; i < delete_count; i++)
        places[i] = add_delete(draft, deletes[i]);
    SN_VEC_PUSH(&draft->inputs, (sn_task_input){
                                    .file = entry ? *entry : sn_live_file_describe(data),
                                    .sequence_number = data->sequence_number,
                                    .deletes = places,
                                    .delete_count = delete_count,
                                });
    draft->task.inputs = draft->inputs.items;
    draft->task.input_count = draft->inputs.count;
}

void sn_task_draft_add_viewed(sn_task_draft *draft, const sn_file_view *view, size_t index,
                              const sn_data_file *entry)
{
    size_t count = view->starts[index + 1] - view->starts[index];
    sn_task_draft_add_input(draft, view->data.items[index], entry,
                            count ? &view->position.items[view->starts[index]] : NULL, count);
}

void sn_task_draft_add_equality(sn_task_draft *draft, const sn_live_file_list *deletes)
{
    for (size_t i = 0; i < deletes->count; i++)
        add_delete(draft, deletes->items[i]);
}

sn_roaring *sn_row_sets_new(size_t count, sn_budget *budget)
{
    sn_roaring *sets = sn_calloc(count, sizeof *sets);
    for (size_t i = 0; i < count; i++)
        sets[i].budget = budget;
    return sets;
}

void sn_row_sets_free(sn_roaring *sets, size_t count)
{
    for (size_t i = 0; sets && i < count; i++)
        sn_roaring_clear(&sets[i]);
    free(sets);
}
