#include "rewrite/task.h"

#define STEP_POSITIONS 1024

const sn_partition_spec *sn_task_spec(const sn_task *task, int32_t spec_id)
{
    for (size_t i = 0; i < task->spec_count; i++)
        if (task->specs[i]->id == spec_id)
            return task->specs[i];
    return NULL;
}

void sn_task_result_init(sn_task_result *result, sn_budget *budget)
{
    *result = (sn_task_result){.arena.budget = budget};
}

void sn_task_result_clear(sn_task_result *result)
{
    for (size_t i = 0; i < result->move_count; i++)
        sn_roaring_clear(&result->moves[i].deleted);
    sn_row_map_free(result->reordering);
    SN_VEC_CLEAR(&result->outputs);
    sn_strings_clear(&result->created);
    sn_arena_clear(&result->arena);
    sn_task_result_init(result, result->arena.budget);
}

static sn_status add_origins(const sn_row_move *move, const sn_roaring *set, sn_roaring *origins,
                             sn_error *err)
{
    uint64_t positions[STEP_POSITIONS];
    for (uint64_t from = 0;; from = positions[STEP_POSITIONS - 1] + 1) {
        size_t count = sn_roaring_extract(set, from, positions, STEP_POSITIONS);
        for (size_t i = 0; i < count && positions[i] < (uint64_t)move->row_count; i++) {
            if (sn_roaring_contains(&move->deleted, positions[i]))
                continue;
            uint64_t kept_before = positions[i] - sn_roaring_rank(&move->deleted, positions[i]);
            SN_TRY(sn_roaring_add(origins, (uint64_t)move->first_row + kept_before, err));
        }
        if (count < STEP_POSITIONS)
            return SN_OK;
    }
}

/* `rows` counts through all outputs. */
static sn_status divide_rows(const sn_task_result *result, const sn_roaring *rows,
                             sn_roaring *by_output, sn_error *err)
{
    uint64_t positions[STEP_POSITIONS], first_row = 0;
    size_t output = 0;
    for (uint64_t from = 0;; from = positions[STEP_POSITIONS - 1] + 1) {
        size_t count = sn_roaring_extract(rows, from, positions, STEP_POSITIONS);
        for (size_t i = 0; i < count; i++) {
            while (output < result->outputs.count &&
                   positions[i] - first_row >= (uint64_t)result->outputs.items[output].record_count)
                first_row += (uint64_t)result->outputs.items[output++].record_count;
            if (output == result->outputs.count)
                return sn_fail(err, SN_CORRUPT, "a rewrite's outputs lack rows of its inputs");
            SN_TRY(sn_roaring_add(&by_output[output], positions[i] - first_row, err));
        }
        if (count < STEP_POSITIONS)
            return SN_OK;
    }
}

sn_status sn_task_result_translate(const sn_task_result *result, const sn_roaring *by_input,
                                   sn_roaring *by_output, sn_error *err)
{
    SN_ASSERT(result->move_count > 0);
    sn_roaring origins = {.budget = result->arena.budget}, rows = origins;
    sn_status status;
    for (size_t i = 0; i < result->move_count; i++)
        SN_CHECK(add_origins(&result->moves[i], &by_input[i], &origins, err));
    if (result->reordering && sn_roaring_end(&origins) > 0)
        SN_CHECK(sn_row_map_find(result->reordering, &origins, &rows, err));
    status = divide_rows(result, result->reordering ? &rows : &origins, by_output, err);
done:
    sn_roaring_clear(&rows);
    sn_roaring_clear(&origins);
    return status;
}
