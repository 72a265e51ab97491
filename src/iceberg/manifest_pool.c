#include "iceberg/manifest_pool.h"

#include "base/parallel.h"
#include "base/units.h"
#include "iceberg/table_threads.h"

/* A full-sized manifest being read, one being written, and room to spare. */
#define THREAD_BYTES ((size_t)(48 * SN_MIB))

typedef struct pool {
    sn_storage *storage;
    sn_budget *budget;
    sn_manifest_reader **readers;
    sn_manifest_work_fn work;
    void *context;
} pool;

static sn_status run_item(void *context, size_t item, size_t worker, sn_error *err)
{
    pool *self = context;
    if (!self->readers[worker])
        self->readers[worker] = sn_manifest_reader_new(self->storage, self->budget);
    return self->work(self->context, item, self->readers[worker], err);
}

sn_status sn_manifest_pool_run(const sn_env *env, const sn_metadata *metadata, sn_storage *storage,
                               size_t count, sn_manifest_work_fn work, void *context, sn_error *err)
{
    size_t threads = sn_table_threads(env, metadata, storage, THREAD_BYTES);
    pool self = {storage, env->budget, NULL, work, context};
    self.readers = (sn_manifest_reader **)sn_calloc(threads, sizeof(sn_manifest_reader *));
    sn_status status = sn_parallel_for(env, threads, count, run_item, &self, err);
    for (size_t i = 0; i < threads; i++)
        sn_manifest_reader_free(self.readers[i]);
    free((void *)self.readers);
    return status;
}
