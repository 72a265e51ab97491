#include "rewrite/allowance.h"

#include "base/units.h"

#define MIB ((size_t)SN_MIB)

/* A read window, a page on each side, a dictionary on each side, and the codec's contexts. */
#define BUILDER_BYTES (12 * MIB)

/* Less work than this does not repay starting a thread. */
#define THREAD_WORK_BYTES (MIB / 2)

/*
 * A local file is read chunk by chunk, into memory that is reused. With chunks under this size the
 * system calls would cost more than fresh memory for the whole file does.
 */
#define LOCAL_SMALL_CHUNK_BYTES ((size_t)8 * 1024)
#define LOCAL_READ_AHEAD_BYTES (16 * MIB)

/* Above this size, a request's latency is small beside the transfer of a chunk. */
#define REMOTE_WHOLE_FILE_BYTES (64 * MIB)

/* Builders that fetch their own chunks mostly wait, so each core gets several. */
#define REMOTE_BUILDERS_PER_CORE 4

/* How far a builder may run ahead of the writer, and all of them together. */
#define BUILDER_BACKLOG_BYTES (16 * MIB)
#define MAX_BACKLOG_GROUPS 3

/* Footers alone can outweigh the data of tiny files. */
#define MIN_GROUP_SOURCE_BYTES (64 * MIB)

static size_t bytes_above(const sn_task *task, size_t limit_bytes)
{
    size_t total = 0;
    for (size_t i = 0; i < task->input_count; i++)
        if ((size_t)task->inputs[i].file.size_bytes > limit_bytes)
            total += (size_t)task->inputs[i].file.size_bytes;
    return total;
}

/*
 * A quarter of the memory is for builders, a quarter for chunks, and most of the rest for inputs.
 * The output's footer counts only for wide tables, whose builders and chunks need little.
 */
sn_allowance sn_allowance_make(const sn_destination *destination, size_t memory_bytes)
{
    const sn_task *task = destination->task;
    sn_storage *storage = destination->storage;
    size_t requests = storage->ops->concurrency(storage, task->inputs[0].file.path);
    size_t total_bytes = bytes_above(task, 0);
    size_t group_bytes = (size_t)destination->row_group_bytes;
    size_t cores = SN_MAX(destination->env->threads, 1);
    sn_allowance out = {.is_remote = requests > 1};

    out.group_source_bytes =
        SN_MIN(memory_bytes / 5, SN_MAX(2 * group_bytes, MIN_GROUP_SOURCE_BYTES));
    out.source_bytes = 2 * out.group_source_bytes;
    if (out.is_remote) {
        out.whole_file_bytes = SN_MIN(REMOTE_WHOLE_FILE_BYTES, out.group_source_bytes / 2);
        out.read_ahead_bytes = SN_MIN(out.group_source_bytes, SN_MAX(group_bytes, 64 * MIB));
    } else {
        /* Holding whole files must not be what ends a row group. */
        bool fits = out.group_source_bytes / 3 * 2 >= SN_MIN(group_bytes, total_bytes);
        size_t small_bytes = LOCAL_SMALL_CHUNK_BYTES * destination->layout.schema.leaf_count;
        out.whole_file_bytes = fits ? SN_MIN(small_bytes, out.group_source_bytes / 8) : 0;
        out.read_ahead_bytes = LOCAL_READ_AHEAD_BYTES;
    }

    size_t builders = SN_MIN(cores, total_bytes / THREAD_WORK_BYTES + 1);
    if (out.is_remote && bytes_above(task, out.whole_file_bytes) > total_bytes / 4)
        builders *= REMOTE_BUILDERS_PER_CORE;
    out.builders = SN_MAX(SN_MIN(builders, memory_bytes / 4 / BUILDER_BYTES), 1);
    out.loaders = out.is_remote ? SN_MIN(requests, task->input_count) : out.builders;
    /* Writing mostly waits, and on a network so does loading, so they get threads of their own. */
    bool has_writer = out.is_remote || total_bytes > THREAD_WORK_BYTES;
    out.threads = out.builders + has_writer + (out.is_remote ? out.loaders : 0);

    out.max_backlog_bytes =
        SN_MIN(memory_bytes / 4, SN_MAX(MAX_BACKLOG_GROUPS * group_bytes, BUILDER_BACKLOG_BYTES));
    out.backlog_bytes = SN_MIN(out.max_backlog_bytes, out.builders * BUILDER_BACKLOG_BYTES);
    out.chunk_bytes = memory_bytes / 4;
    out.footer_bytes = memory_bytes / 3 + 1;
    return out;
}
