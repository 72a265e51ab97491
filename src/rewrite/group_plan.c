#include "rewrite/group_plan.h"

/* Splitting an input row group costs a page of every column, so between these sizes we do not. */
#define FULL_ENOUGH 0.9
#define OVERFULL 1.05

/* The last rows of all may stretch a row group this far, rather than make a sliver of their own. */
#define OVERFULL_AT_END 1.1

/* The first guess for a column that inputs do not store, such as a constant or a row id. */
#define GENERATED_ROW_BYTES 0.01

int64_t sn_segment_count_dropped(const sn_segment *segment, int64_t first_row, int64_t row_count)
{
    uint64_t begin = (uint64_t)(sn_segment_row_group(segment)->first_row + first_row);
    return (int64_t)sn_roaring_count_range(segment->dropped, begin, begin + (uint64_t)row_count);
}

static double file_share_bytes(const sn_data_file *file, int64_t row_count)
{
    return row_count ? (double)file->size_bytes * (double)row_count / (double)file->record_count
                     : 0;
}

void sn_planner_seek(sn_planner *self, sn_row_cursor start)
{
    const sn_task *task = self->destination->task;
    self->next = start;
    self->bookmarks = NULL;
    self->unplanned_bytes = 0;
    for (size_t i = start.input; i < task->input_count; i++) {
        const sn_data_file *file = &task->inputs[i].file;
        uint64_t first = i == start.input ? (uint64_t)start.position : 0;
        uint64_t end = (uint64_t)file->record_count;
        uint64_t kept = end - first - sn_roaring_count_range(&self->dropped[i], first, end);
        self->unplanned_bytes += file_share_bytes(file, (int64_t)kept);
    }
}

void sn_planner_begin(const sn_planner *self, sn_group_plan *plan)
{
    *plan = (sn_group_plan){
        .start = self->next,
        .end = self->next,
        .leaf_bytes = sn_calloc(self->destination->layout.schema.leaf_count, sizeof(double)),
    };
}

void sn_group_plan_clear(sn_group_plan *plan)
{
    SN_VEC_CLEAR(&plan->segments);
    free(plan->leaf_bytes);
}

/*
 * Tiny or poorly compressed inputs shrink, but those after them may not, so a low growth is
 * believed only as far as the size of a row bears it out.
 */
static double estimate(const sn_planner *self, double page_bytes, int64_t row_count)
{
    double by_rows = SN_MIN(page_bytes, self->row_bytes * (double)row_count);
    return SN_MAX(page_bytes * self->growth, by_rows);
}

double sn_planner_estimate(const sn_planner *self, const sn_group_plan *plan)
{
    return estimate(self, plan->page_bytes, plan->row_count);
}

void sn_planner_learn(sn_planner *self, const sn_group_plan *plan, int64_t size_bytes)
{
    self->growth = (double)size_bytes / plan->page_bytes;
    self->row_bytes = (double)size_bytes / (double)plan->row_count;
}

static double leaf_row_bytes(const sn_segment *segment, size_t leaf)
{
    const sn_source *source = segment->source;
    const sn_leaf_binding *binding = &source->bound.leaves[leaf];
    if (binding->match == SN_LEAF_ABSENT)
        return GENERATED_ROW_BYTES;
    const sn_pq_row_group *group = sn_segment_row_group(segment);
    const sn_pq_chunk_info *chunk = &group->chunks[binding->source];
    bool compress = source->destination->columns[leaf].options.codec != SN_CODEC_NONE;
    int64_t bytes = compress ? chunk->pages.size_bytes : chunk->uncompressed_bytes;
    return (double)SN_MAX(bytes, 1) / (double)group->row_count;
}

double sn_segment_page_bytes(const sn_segment *segment, size_t leaf)
{
    return leaf_row_bytes(segment, leaf) * (double)segment->kept_count;
}

/* How many rows like the segment's the plan can take, to end at `fullness` times its limits. */
static double room_rows(const sn_planner *self, const sn_group_plan *plan,
                        const sn_segment *segment, double fullness)
{
    double rows = (double)(self->group_rows - plan->row_count), row_bytes = 0;
    double chunk_bytes = (double)self->chunk_bytes * fullness / SN_MAX(self->growth, 1);
    for (size_t leaf = 0; leaf < self->destination->layout.schema.leaf_count; leaf++) {
        double bytes = leaf_row_bytes(segment, leaf);
        rows = SN_MIN(rows, (chunk_bytes - plan->leaf_bytes[leaf]) / bytes);
        row_bytes += bytes;
    }
    double room_bytes = (double)self->group_bytes * fullness - sn_planner_estimate(self, plan);
    return SN_MIN(rows, room_bytes / estimate(self, row_bytes, 1));
}

/* Shortens the segment to its first `kept_count` kept rows. */
static void cut(sn_segment *segment, int64_t kept_count)
{
    int64_t low = kept_count, high = kept_count + segment->row_count - segment->kept_count;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (middle - sn_segment_count_dropped(segment, segment->first_row, middle) < kept_count)
            low = middle + 1;
        else
            high = middle;
    }
    segment->row_count = low;
    segment->kept_count = kept_count;
}

/* How many of the segment's kept rows go in this row group. */
static int64_t rows_to_take(const sn_planner *self, const sn_group_plan *plan,
                            const sn_segment *segment)
{
    double share_bytes = file_share_bytes(segment->source->file, segment->kept_count);
    double kept = (double)segment->kept_count;
    double rows_to_end = kept * SN_MAX(self->unplanned_bytes / share_bytes, 1);
    if (kept <= room_rows(self, plan, segment, OVERFULL) ||
        rows_to_end <= room_rows(self, plan, segment, OVERFULL_AT_END))
        return segment->kept_count;
    if (plan->row_count && room_rows(self, plan, segment, FULL_ENOUGH) < 1)
        return 0;
    double rows = room_rows(self, plan, segment, 1);
    return rows < 1 ? 1 : (int64_t)rows;
}

static void add_segment(sn_planner *self, sn_source *source, sn_segment segment,
                        sn_group_plan *plan)
{
    size_t leaf_count = self->destination->layout.schema.leaf_count;
    if (segment.row_count < sn_segment_row_group(&segment)->row_count && !self->bookmarks) {
        self->bookmarks = sn_arena_alloc(&source->arena, 1,
                                         sizeof(sn_bookmarks) + leaf_count * sizeof(sn_bookmark));
        self->bookmarks->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    }
    segment.bookmarks = self->bookmarks;
    SN_VEC_PUSH(&plan->segments, segment);

    for (size_t leaf = 0; leaf < leaf_count; leaf++) {
        double bytes = sn_segment_page_bytes(&segment, leaf);
        plan->leaf_bytes[leaf] += bytes;
        plan->page_bytes += bytes;
    }
    double share_bytes = file_share_bytes(source->file, segment.kept_count);
    plan->file_bytes += share_bytes;
    self->unplanned_bytes -= share_bytes;
    plan->row_count += segment.kept_count;
}

static bool fill(sn_planner *self, sn_source *source, sn_group_plan *plan)
{
    sn_row_cursor *next = &self->next;
    for (; next->row_group < source->footer.row_group_count; next->row_group++) {
        const sn_pq_row_group *group = &source->footer.row_groups[next->row_group];
        sn_segment segment = {
            .source = source,
            .dropped = &self->dropped[next->input],
            .row_group = next->row_group,
            .first_row = next->position - group->first_row,
        };
        segment.row_count = group->row_count - segment.first_row;
        int64_t kept_count =
            segment.row_count -
            sn_segment_count_dropped(&segment, segment.first_row, segment.row_count);
        segment.kept_count = kept_count;
        int64_t taken = kept_count ? rows_to_take(self, plan, &segment) : 0;
        if (taken < kept_count)
            cut(&segment, taken);
        if (taken)
            add_segment(self, source, segment, plan);
        next->position += segment.row_count;
        if (taken < kept_count)
            return true;
        self->bookmarks = NULL;
    }
    *next = (sn_row_cursor){.input = next->input + 1};
    return false;
}

bool sn_planner_fill(sn_planner *self, sn_source *source, sn_group_plan *plan)
{
    size_t memory_bytes = sn_source_memory_bytes(source);
    if (plan->source_bytes && plan->source_bytes + memory_bytes > self->source_bytes)
        return true;
    plan->source_bytes += memory_bytes;
    bool full = fill(self, source, plan);
    plan->end = self->next;
    return full;
}
