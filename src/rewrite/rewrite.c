#include "rewrite/rewrite.h"

#include "rewrite/arrange.h"
#include "rewrite/deletes.h"
#include "rewrite/repartition.h"
#include "rewrite/row_checksum.h"

#include <inttypes.h>

static sn_status count_rows(const sn_task *task, const sn_roaring *deleted, sn_task_result *result,
                            sn_error *err)
{
    for (size_t i = 0; i < task->input_count; i++) {
        if (__builtin_add_overflow(result->input_rows, task->inputs[i].file.record_count,
                                   &result->input_rows))
            return sn_fail(err, SN_CORRUPT, "the manifests give %s too many rows",
                           task->inputs[i].file.path);
        result->deleted_rows += (int64_t)sn_roaring_cardinality(&deleted[i]);
    }
    return SN_OK;
}

static sn_status check_rows(const sn_task_result *result, sn_error *err)
{
    int64_t written = 0;
    for (size_t i = 0; i < result->outputs.count; i++)
        written += result->outputs.items[i].record_count;
    if (written != result->input_rows - result->deleted_rows)
        return sn_fail(err, SN_CORRUPT,
                       "%" PRId64 " rows were written, but %" PRId64 " were read and %" PRId64
                       " deleted",
                       written, result->input_rows, result->deleted_rows);
    return SN_OK;
}

static sn_status verify_rows(const sn_destination *destination, const sn_roaring *deleted,
                             const sn_task_result *result, sn_error *err)
{
    size_t count = destination->task->input_count;
    sn_verify_input *inputs = sn_calloc(count, sizeof *inputs);
    for (size_t i = 0; i < count; i++)
        inputs[i] = (sn_verify_input){sn_input_origin(destination->task, i), &deleted[i]};
    sn_verify_job job = {
        .storage = destination->storage,
        .layout = &destination->layout,
        .binder = destination->binder,
        .inputs = inputs,
        .input_count = count,
        .outputs = result->outputs.items,
        .output_count = result->outputs.count,
    };
    sn_status status = sn_verify_rows(destination->env, &job, err);
    free(inputs);
    return status;
}

/* Takes the sets out of `deleted`. */
static void record_moves(const sn_task *task, sn_roaring *deleted, sn_task_result *result)
{
    result->moves = SN_ARENA_NEW(&result->arena, sn_row_move, task->input_count);
    result->move_count = task->input_count;
    int64_t row = 0;
    for (size_t i = 0; i < task->input_count; i++) {
        int64_t row_count = task->inputs[i].file.record_count;
        result->moves[i] = (sn_row_move){row, row_count, deleted[i]};
        row += row_count - (int64_t)sn_roaring_cardinality(&deleted[i]);
        deleted[i] = (sn_roaring){0};
    }
}

sn_status sn_rewrite(const sn_env *env, sn_storage *storage, const sn_task *task,
                     size_t memory_bytes, sn_task_result *result, sn_error *err)
{
    if (task->input_count == 0)
        return SN_OK;
    sn_roaring *deleted = sn_calloc(task->input_count, sizeof *deleted);
    for (size_t i = 0; i < task->input_count; i++)
        deleted[i].budget = env->budget;

    sn_status status;
    sn_destination destination;
    SN_CHECK(sn_destination_init(&destination, env, storage, task, err));
    if (task->delete_count)
        SN_CHECK(sn_deletes_resolve(env, storage, task, memory_bytes, deleted, err));
    SN_CHECK(count_rows(task, deleted, result, err));

    memory_bytes = SN_MIN(memory_bytes, sn_budget_available(env->budget));
    if (task->repartition)
        SN_CHECK(sn_repartition(&destination, deleted, memory_bytes, result, err));
    else
        SN_CHECK(sn_arrange(&destination, task->partition, deleted, memory_bytes, result, err));
    SN_CHECK(check_rows(result, err));
    if (task->verify_full)
        SN_CHECK(verify_rows(&destination, deleted, result, err));
    if (!task->repartition)
        record_moves(task, deleted, result);
done:
    sn_destination_clear(&destination);
    for (size_t i = 0; i < task->input_count; i++)
        sn_roaring_clear(&deleted[i]);
    free(deleted);
    return status;
}
