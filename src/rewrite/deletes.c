#include "rewrite/deletes.h"

#include "base/parallel.h"
#include "rewrite/equality_deletes.h"
#include "rewrite/position_deletes.h"
#include "rewrite/projection.h"

#include <pthread.h>

#define LOCK_COUNT 16

typedef struct position_job {
    const sn_env *env;
    sn_storage *storage;
    const sn_task *task;
    sn_roaring *deleted;
    sn_map inputs_by_path;
    SN_VEC(uint32_t) files; /* The deletes that some input lists. */
    sn_position_reader **readers;
    pthread_mutex_t locks[LOCK_COUNT]; /* Input `i`'s set is under lock `i % LOCK_COUNT`. */
} position_job;

typedef struct position_scan {
    position_job *job;
    uint32_t file;
} position_scan;

static bool lists(const sn_task_input *input, uint32_t file)
{
    for (size_t i = 0; i < input->delete_count; i++)
        if (input->deletes[i] == file)
            return true;
    return false;
}

static sn_status add_positions(void *context, sn_slice data_path, const int64_t *positions,
                               size_t count, sn_error *err)
{
    const position_scan *scan = context;
    position_job *job = scan->job;
    const sn_map_entry *found = sn_map_find(&job->inputs_by_path, data_path);
    if (!found)
        return SN_OK;
    size_t index = (size_t)found->number;
    const sn_task_input *input = &job->task->inputs[index];
    /* Naming a file is not enough: a delete older than its data does not apply. */
    if (!lists(input, scan->file))
        return SN_OK;

    sn_status status = SN_OK;
    pthread_mutex_lock(&job->locks[index % LOCK_COUNT]);
    for (size_t i = 0; i < count && status == SN_OK; i++) {
        if (positions[i] < 0)
            status = sn_fail(err, SN_CORRUPT, "a position is negative");
        else if (positions[i] < input->file.record_count)
            status = sn_roaring_add(&job->deleted[index], (uint64_t)positions[i], err);
    }
    pthread_mutex_unlock(&job->locks[index % LOCK_COUNT]);
    return status;
}

static sn_status scan_file(void *context, size_t item, size_t worker, sn_error *err)
{
    position_job *job = context;
    position_scan scan = {job, job->files.items[item]};
    if (!job->readers[worker])
        job->readers[worker] = sn_position_reader_new(job->env, job->storage);
    return sn_position_reader_scan(job->readers[worker], &job->task->deletes[scan.file].file,
                                   add_positions, &scan, err);
}

static void list_work(position_job *job)
{
    const sn_task *task = job->task;
    bool *listed = sn_calloc(task->delete_count, sizeof *listed);
    for (size_t i = 0; i < task->input_count; i++) {
        const sn_task_input *input = &task->inputs[i];
        if (input->delete_count > 0)
            sn_map_put(&job->inputs_by_path, sn_slice_str(input->file.path), NULL)->number =
                (int64_t)i;
        for (size_t j = 0; j < input->delete_count; j++) {
            uint32_t file = input->deletes[j];
            if (!listed[file])
                SN_VEC_PUSH(&job->files, file);
            listed[file] = true;
        }
    }
    free(listed);
}

static sn_status resolve_positions(position_job *job, size_t memory_bytes, sn_error *err)
{
    size_t threads = sn_projection_threads(job->env, job->storage, job->task->deletes[0].file.path,
                                           memory_bytes / 2);
    list_work(job);
    job->readers = sn_calloc(threads, sizeof(sn_position_reader *));
    for (size_t i = 0; i < LOCK_COUNT; i++)
        pthread_mutex_init(&job->locks[i], NULL);

    sn_status status = sn_parallel_for(job->env, threads, job->files.count, scan_file, job, err);

    for (size_t i = 0; i < LOCK_COUNT; i++)
        pthread_mutex_destroy(&job->locks[i]);
    for (size_t i = 0; i < threads; i++)
        sn_position_reader_free(job->readers[i]);
    free(job->readers);
    SN_VEC_CLEAR(&job->files);
    sn_map_clear(&job->inputs_by_path);
    return status;
}

sn_status sn_deletes_resolve(const sn_env *env, sn_storage *storage, const sn_task *task,
                             size_t memory_bytes, sn_roaring *deleted, sn_error *err)
{
    if (task->delete_count == 0 || task->input_count == 0)
        return SN_OK;
    position_job job = {.env = env,
                        .storage = storage,
                        .task = task,
                        .deleted = deleted,
                        .inputs_by_path.arena.budget = env->budget};
    SN_TRY(resolve_positions(&job, memory_bytes, err));
    return sn_equality_deletes_resolve(env, storage, task, memory_bytes, deleted, err);
}
