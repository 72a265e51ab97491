#include "iceberg/table_threads.h"

size_t sn_table_threads(const sn_env *env, const sn_metadata *metadata, sn_storage *storage,
                        size_t thread_bytes)
{
    size_t in_flight = storage->ops->concurrency(storage, metadata->location);
    size_t useful = SN_MAX(env->threads, in_flight);
    size_t affordable = thread_bytes ? sn_budget_available(env->budget) / thread_bytes : useful;
    return SN_MAX(SN_MIN(useful, affordable), 1);
}
