/*
 * A pipeline of three kinds of job, which any thread may take: load an input, build a part of a
 * row group, write the next part. Jobs of a kind start in order, so the part that the writer
 * waits for is always under way. One lock guards the scheduling; the jobs run outside it.
 */
#include "rewrite/bin_pack.h"

#include "base/parallel.h"
#include "rewrite/allowance.h"
#include "rewrite/column.h"
#include "rewrite/output.h"

typedef struct built_part {
    sn_pq_chunk *chunk; /* NULL until it is built, and once it is written. */
    size_t reserved_bytes;
    sn_step_bytes steps;
} built_part;

typedef struct group {
    struct group *next;
    sn_group_plan plan;
    sn_column_parts parts; /* None if the plan has no rows. */
    built_part *built;
    size_t started_count;
    size_t written_count;
    int64_t written_bytes;
    double later_bytes; /* `file_bytes` of the rows after it. */
} group;

/* What outlasts a restart. */
typedef struct packer {
    const sn_destination *destination;
    sn_partition_output output;
    sn_planner planner;
    sn_row_cursor file_start; /* The first row that is in no finished file. */
    sn_step_bytes file_steps;
    double kept_bytes; /* `file_bytes` of all rows. */
    int64_t input_bytes;
    int64_t reported_bytes;
} packer;

typedef struct pipeline {
    packer *packer;
    sn_allowance allowance;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    bool stopped;
    bool oversized;

    sn_source **sources; /* By input. */
    size_t *charges;     /* The memory that each counts for. */
    size_t next_load;
    size_t next_free;
    size_t loading_count;
    size_t source_bytes;
    size_t read_ahead_bytes;
    size_t footer_bytes; /* Of the last input, as a guess at the next one's. */

    group *filling;
    group *first; /* Planned, and not yet written. */
    group *last;
    size_t backlog_count; /* Parts that are begun but not written. */
    size_t backlog_bytes;
    bool writing;

    sn_column_builder **builders; /* Those that are idle; NULL if not yet made. */
    size_t idle_count;
    sn_block_pool pool;
} pipeline;

typedef enum job_kind {
    NO_JOB,
    LOAD,
    BUILD,
    WRITE,
} job_kind;

static const sn_task *task_of(const pipeline *self)
{
    return self->packer->destination->task;
}

static void group_free(group *self)
{
    if (!self)
        return;
    for (size_t i = 0; i < self->parts.count; i++)
        sn_pq_chunk_free(self->built[i].chunk);
    free(self->built);
    SN_VEC_CLEAR(&self->parts);
    sn_group_plan_clear(&self->plan);
    free(self);
}

static void free_sources_before(pipeline *self, size_t input)
{
    for (; self->next_free < input; self->next_free++) {
        sn_source_free(self->sources[self->next_free]);
        self->source_bytes -= self->charges[self->next_free];
    }
}

static void retire_groups(pipeline *self)
{
    while (self->first && self->first->written_count == self->first->parts.count) {
        group *done = self->first;
        size_t end_input = done->plan.end.input;
        self->first = done->next;
        if (!self->first)
            self->last = NULL;
        group_free(done);
        free_sources_before(self, end_input);
    }
}

static void close_group(pipeline *self)
{
    group *full = self->filling;
    self->filling = NULL;
    sn_column_parts_plan(self->packer->destination, &full->plan, &full->parts);
    full->built = sn_calloc(full->parts.count, sizeof *full->built);
    full->later_bytes = SN_MAX(self->packer->planner.unplanned_bytes, 0);
    *(self->last ? &self->last->next : &self->first) = full;
    self->last = full;
    retire_groups(self);
}

static bool has_part_to_start(const pipeline *self)
{
    return self->last && self->last->started_count < self->last->parts.count;
}

/* Plans no further ahead than it must, to know as much as it can of how row groups come out. */
static void plan_groups(pipeline *self)
{
    sn_planner *planner = &self->packer->planner;
    size_t input_count = task_of(self)->input_count;
    planner->group_bytes = sn_partition_output_group_bytes(&self->packer->output);
    while (!has_part_to_start(self) && planner->next.input < input_count &&
           self->sources[planner->next.input]) {
        size_t input = planner->next.input;
        if (!self->filling) {
            self->filling = SN_NEW(group);
            sn_planner_begin(planner, &self->filling->plan);
        }
        bool full = sn_planner_fill(planner, self->sources[input], &self->filling->plan);
        if (planner->next.input > input)
            self->read_ahead_bytes -= self->charges[input];
        if (full || planner->next.input == input_count)
            close_group(self);
    }
}

static bool is_read_whole(const pipeline *self, size_t input)
{
    return (size_t)task_of(self)->inputs[input].file.size_bytes <= self->allowance.whole_file_bytes;
}

static size_t expected_source_bytes(const pipeline *self, size_t input)
{
    size_t size_bytes = (size_t)task_of(self)->inputs[input].file.size_bytes;
    return self->footer_bytes + (is_read_whole(self, input) ? size_bytes : 0);
}

static bool can_load(const pipeline *self)
{
    const sn_allowance *allowed = &self->allowance;
    if (self->next_load == task_of(self)->input_count || self->loading_count == allowed->loaders)
        return false;
    /* A local load needs a core, as a builder does. */
    if (!allowed->is_remote && self->loading_count >= self->idle_count)
        return false;
    if (!self->first && self->loading_count == 0)
        return true; /* Nothing else could go on, or give memory back. */
    size_t size_bytes = expected_source_bytes(self, self->next_load);
    return self->source_bytes + size_bytes <= allowed->source_bytes &&
           self->read_ahead_bytes < allowed->read_ahead_bytes;
}

static size_t expected_part_bytes(const pipeline *self)
{
    double bytes = self->last->parts.items[self->last->started_count].page_bytes;
    return (size_t)(bytes * SN_MAX(self->packer->planner.growth, 1)) + 1;
}

static bool can_build(const pipeline *self)
{
    const sn_allowance *allowed = &self->allowance;
    if (!has_part_to_start(self) || self->idle_count == 0)
        return false;
    size_t limit_bytes = self->backlog_count <= allowed->builders ? allowed->max_backlog_bytes
                                                                  : allowed->backlog_bytes;
    return self->backlog_count == 0 ||
           self->backlog_bytes + expected_part_bytes(self) <= limit_bytes;
}

static job_kind next_job(const pipeline *self)
{
    if (!self->writing && self->first && self->first->built[self->first->written_count].chunk)
        return WRITE;
    /* Requests should be in flight early; a local file is best read just before it is needed. */
    if (self->allowance.is_remote && can_load(self))
        return LOAD;
    if (can_build(self))
        return BUILD;
    return can_load(self) ? LOAD : NO_JOB;
}

/* Lets go of the lock for a job that has been claimed, and passes on the word if there is more. */
static void leave(pipeline *self)
{
    plan_groups(self);
    if (next_job(self) != NO_JOB)
        pthread_cond_signal(&self->wake);
    pthread_mutex_unlock(&self->lock);
}

static void charge_source(pipeline *self, size_t input, size_t size_bytes)
{
    self->source_bytes += size_bytes - self->charges[input];
    self->read_ahead_bytes += size_bytes - self->charges[input];
    self->charges[input] = size_bytes;
}

static sn_status load(pipeline *self, sn_error *err)
{
    size_t input = self->next_load++;
    charge_source(self, input, expected_source_bytes(self, input));
    self->loading_count++;
    leave(self);

    sn_source *source;
    sn_status status =
        sn_source_open(self->packer->destination, input, is_read_whole(self, input), &source, err);

    pthread_mutex_lock(&self->lock);
    self->loading_count--;
    if (status == SN_OK) {
        if (input == 0)
            sn_destination_follow_codec(self->packer->destination, &source->footer);
        self->sources[input] = source;
        self->footer_bytes = source->arena.size_bytes;
        charge_source(self, input, sn_source_memory_bytes(source));
    }
    return status;
}

static sn_status build(pipeline *self, sn_error *err)
{
    group *owner = self->last;
    built_part *slot = &owner->built[owner->started_count];
    slot->reserved_bytes = expected_part_bytes(self);
    self->backlog_bytes += slot->reserved_bytes;
    self->backlog_count++;
    const sn_column_part *part = &owner->parts.items[owner->started_count++];
    sn_column_builder *builder = self->builders[--self->idle_count];
    leave(self);

    if (!builder)
        builder = sn_column_builder_new(self->packer->destination, &self->pool);
    sn_pq_chunk *chunk;
    sn_status status = sn_column_build(builder, part, &chunk, &slot->steps, err);

    pthread_mutex_lock(&self->lock);
    self->builders[self->idle_count++] = builder;
    slot->chunk = chunk;
    return status;
}

static void add_steps(sn_step_bytes *sum, sn_step_bytes part)
{
    sum->spliced += part.spliced;
    sum->remapped += part.remapped;
    sum->recoded += part.recoded;
}

static sn_status finish_file(packer *self, sn_row_cursor next_start, sn_error *err)
{
    SN_TRY(sn_partition_output_finish(&self->output, err));
    add_steps(&self->output.result->step_bytes, self->file_steps);
    self->file_steps = (sn_step_bytes){0};
    self->file_start = next_start;
    return SN_OK;
}

/* After a restart, nothing is reported until the work is back where it was. */
static void report_progress(packer *self, double left_bytes)
{
    double share = left_bytes > 0 ? 1 - left_bytes / self->kept_bytes : 1;
    int64_t done_bytes = SN_MIN((int64_t)(share * (double)self->input_bytes), self->input_bytes);
    if (done_bytes > self->reported_bytes) {
        sn_progress(self->destination->env, done_bytes - self->reported_bytes, 0);
        self->reported_bytes = done_bytes;
    }
}

static void judge_group(pipeline *self, const group *done)
{
    packer *owner = self->packer;
    sn_planner_learn(&owner->planner, &done->plan, done->written_bytes);
    self->oversized = sn_partition_output_is_oversized(&owner->output, done->plan.row_count);
    self->stopped |= self->oversized;
}

static sn_status write_part(pipeline *self, sn_error *err)
{
    packer *owner = self->packer;
    group *head = self->first;
    built_part *slot = &head->built[head->written_count];
    double group_bytes = sn_planner_estimate(&owner->planner, &head->plan);
    double left_bytes = group_bytes * (1 + head->later_bytes / head->plan.file_bytes);
    bool roll =
        head->written_count == 0 &&
        sn_partition_output_is_full(&owner->output, (int64_t)group_bytes, (int64_t)left_bytes);
    self->writing = true;
    leave(self);

    sn_status status = roll ? finish_file(owner, head->plan.start, err) : SN_OK;
    if (status == SN_OK)
        status = head->parts.items[head->written_count].ends_chunk
                     ? sn_partition_output_add(&owner->output, slot->chunk, err)
                     : sn_partition_output_add_part(&owner->output, slot->chunk, err);
    add_steps(&owner->file_steps, slot->steps);
    head->written_bytes += sn_pq_chunk_describe(slot->chunk)->pages.size_bytes;
    sn_pq_chunk_free(slot->chunk);
    double unwritten = 1 - (double)(head->written_count + 1) / (double)head->parts.count;
    report_progress(owner, head->later_bytes + unwritten * head->plan.file_bytes);

    pthread_mutex_lock(&self->lock);
    self->writing = false;
    slot->chunk = NULL;
    self->backlog_count--;
    self->backlog_bytes -= slot->reserved_bytes;
    if (roll)
        owner->output.oversize_count = 0;
    if (++head->written_count == head->parts.count && status == SN_OK)
        judge_group(self, head);
    retire_groups(self);
    return status;
}

static sn_status work(void *context, size_t item, size_t worker, sn_error *err)
{
    (void)item;
    (void)worker;
    pipeline *self = context;
    const packer *owner = self->packer;
    sn_status status = SN_OK;
    pthread_mutex_lock(&self->lock);
    while (status == SN_OK && !self->stopped) {
        plan_groups(self);
        if (!self->first && owner->planner.next.input == task_of(self)->input_count)
            break;
        switch (next_job(self)) {
        case LOAD:
            status = load(self, err);
            break;
        case BUILD:
            status = build(self, err);
            break;
        case WRITE:
            status = write_part(self, err);
            break;
        case NO_JOB:
            pthread_cond_wait(&self->wake, &self->lock);
            break;
        }
        if (status == SN_OK)
            status = sn_env_poll(owner->destination->env, err);
    }
    self->stopped = true;
    pthread_cond_broadcast(&self->wake);
    pthread_mutex_unlock(&self->lock);
    return status;
}

static void pipeline_clear(pipeline *self)
{
    group_free(self->filling);
    while (self->first) {
        group *next = self->first->next;
        group_free(self->first);
        self->first = next;
    }
    for (size_t i = 0; i < self->idle_count; i++)
        sn_column_builder_free(self->builders[i]);
    free_sources_before(self, self->next_load);
    sn_block_pool_clear(&self->pool);
    free((void *)self->builders);
    free(self->charges);
    free((void *)self->sources);
    pthread_cond_destroy(&self->wake);
    pthread_mutex_destroy(&self->lock);
}

/* Writes from the start of the first unfinished file to the end, or until a file is oversized. */
static sn_status run_pipeline(packer *owner, size_t memory_bytes, bool *oversized, sn_error *err)
{
    const sn_destination *destination = owner->destination;
    size_t input_count = destination->task->input_count;
    sn_allowance allowance = sn_allowance_make(destination, memory_bytes);
    owner->output.footer_bytes = allowance.footer_bytes;
    owner->planner.chunk_bytes = allowance.chunk_bytes;
    owner->planner.source_bytes = allowance.group_source_bytes;
    sn_planner_seek(&owner->planner, owner->file_start);
    owner->kept_bytes = SN_MAX(owner->kept_bytes, owner->planner.unplanned_bytes);

    pipeline self = {
        .packer = owner,
        .allowance = allowance,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .wake = PTHREAD_COND_INITIALIZER,
        .sources = (sn_source **)sn_calloc(input_count, sizeof(sn_source *)),
        .charges = sn_calloc(input_count, sizeof(size_t)),
        .next_load = owner->file_start.input,
        .next_free = owner->file_start.input,
        .builders = (sn_column_builder **)sn_calloc(allowance.builders, sizeof(void *)),
        .idle_count = allowance.builders,
    };
    sn_block_pool_init(&self.pool, destination->env->budget);
    sn_status status =
        sn_parallel_for(destination->env, allowance.threads, allowance.threads, work, &self, err);
    if (status == SN_OVER_BUDGET && self.first)
        owner->planner.group_rows = self.first->plan.row_count / 4 + 1;
    pipeline_clear(&self);
    *oversized = status == SN_OK && self.oversized;
    if (status != SN_OK || *oversized)
        return status;
    return finish_file(owner, owner->planner.next, err);
}

sn_status sn_bin_pack(const sn_destination *destination, const sn_value *partition,
                      const sn_roaring *dropped, size_t memory_bytes, sn_task_result *result,
                      sn_error *err)
{
    packer self = {
        .destination = destination,
        .output = {.destination = destination, .partition = partition, .result = result},
        .planner = {.destination = destination,
                    .dropped = dropped,
                    .group_rows = SN_MAX_GROUP_ROWS,
                    .growth = 1},
    };
    for (size_t i = 0; i < destination->task->input_count; i++)
        self.input_bytes += destination->task->inputs[i].file.size_bytes;

    for (int shortage_count = 0;;) {
        bool oversized;
        sn_status status = run_pipeline(&self, memory_bytes, &oversized, err);
        sn_partition_output_discard(&self.output);
        self.file_steps = (sn_step_bytes){0};
        if (oversized) {
            self.output.oversize_count++;
        } else if (status == SN_OVER_BUDGET && shortage_count++ < SN_MAX_RESTARTS) {
            sn_log(destination->env, SN_LOG_DEBUG, "going on with less memory: %s", err->message);
            memory_bytes = SN_MIN(memory_bytes, sn_budget_available(destination->env->budget)) / 2;
        } else {
            if (status == SN_OK)
                report_progress(&self, 0);
            return status;
        }
    }
}
