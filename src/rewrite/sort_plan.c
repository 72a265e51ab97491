#include "rewrite/sort_plan.h"

#include "rewrite/output.h"
#include "rewrite/sort_merge.h"

/* A row group may come out this much larger than was planned, and still fit memory. */
#define TOLERATED_GROWTH 1.4
/* Those of this row group and the next. */
#define ROW_STEP_BYTES (4 * sizeof(sn_merge_step))

#define WEIGHING_STRIDES 16

/* Of the rows between two places in the runs. */
static double cell_bytes_between(const sn_sorter *sorter, const int64_t *first_rows,
                                 const int64_t *end_rows)
{
    double size_bytes = 0;
    for (size_t r = 0; r < sorter->store->runs.count; r++)
        for (size_t leaf = 0; leaf < sorter->leaf_count && first_rows[r] < end_rows[r]; leaf++)
            size_bytes += sn_run_stream_bytes(&sorter->store->runs.items[r]->streams[leaf],
                                              first_rows[r], end_rows[r]);
    return size_bytes;
}

sn_sort_planner sn_sort_planner_make(const sn_sorter *sorter, size_t memory_bytes)
{
    double row_bytes = (double)sorter->input_bytes / (double)sorter->input_rows, all_cell_bytes = 0;
    for (size_t leaf = 0; leaf < sorter->leaf_count; leaf++)
        all_cell_bytes += sn_sorter_cell_bytes(sorter, leaf);
    return (sn_sort_planner){sorter, memory_bytes, row_bytes,
                             row_bytes * (double)sorter->row_count / all_cell_bytes};
}

static double row_memory_bytes(const sn_sort_planner *self)
{
    return TOLERATED_GROWTH * self->row_bytes + ROW_STEP_BYTES;
}

size_t sn_sort_planner_rows(const sn_sort_planner *self, double size_bytes)
{
    double affordable = (double)self->memory_bytes / row_memory_bytes(self);
    double rows = SN_MIN(size_bytes / self->row_bytes, affordable);
    return (size_t)SN_MAX(SN_MIN(rows, SN_MAX_GROUP_ROWS), 1);
}

size_t sn_sort_planner_lookahead(const sn_sort_planner *self, size_t row_count, size_t left_count)
{
    size_t most =
        (size_t)((double)row_count * (self->sorter->curve ? SN_LATEST_CUT : SN_FOLD_TAIL_FACTOR));
    if (left_count <= most)
        return left_count;
    return self->sorter->curve ? most : row_count;
}

/* A file or row group that reaches over the edge of a large cell has far wider bounds. */
static size_t cut_on_curve(const sn_merge_step *steps, size_t row_count, size_t step_count)
{
    size_t best = row_count;
    for (size_t row = (size_t)((double)row_count * SN_EARLIEST_CUT) + 1; row < step_count; row++)
        if (sn_step_common_bits(steps[row]) < sn_step_common_bits(steps[best]))
            best = row;
    return best;
}

/*
 * Sorting brings like rows together, so the next may be far larger than the last. Returns all rows
 * if they are not, and else about as many as make `size_bytes`.
 */
static size_t cut_by_size(const sn_sort_planner *self, const int64_t *run_rows,
                          const sn_merge_step *steps, size_t row_count, double size_bytes)
{
    size_t run_count = self->sorter->store->runs.count, place_bytes = run_count * sizeof(int64_t);
    int64_t *places = sn_calloc(2, place_bytes), *next = places + run_count;
    memcpy(places, run_rows, place_bytes);
    size_t taken = 0;
    double taken_bytes = 0, limit_bytes = size_bytes * TOLERATED_GROWTH;
    for (size_t stride = row_count; taken < row_count && taken_bytes < size_bytes;) {
        stride = SN_MIN(stride, row_count - taken);
        sn_steps_advance(steps + taken, stride, memcpy(next, places, place_bytes));
        double added_bytes = self->cell_bytes * cell_bytes_between(self->sorter, places, next);
        if (taken_bytes + added_bytes > limit_bytes && stride > 1) {
            stride = SN_MAX(stride / WEIGHING_STRIDES, 1);
            continue;
        }
        memcpy(places, next, place_bytes);
        taken += stride;
        taken_bytes += added_bytes;
    }
    free(places);
    return taken;
}

size_t sn_sort_planner_cut(const sn_sort_planner *self, const int64_t *run_rows,
                           const sn_merge_step *steps, size_t row_count, size_t left_count)
{
    size_t count = sn_sort_planner_lookahead(self, row_count, left_count);
    if (count > row_count && count < left_count)
        count = cut_on_curve(steps, row_count, count);
    return cut_by_size(self, run_rows, steps, count, (double)row_count * self->row_bytes);
}

void sn_sort_planner_learn(sn_sort_planner *self, const int64_t *first_rows,
                           const int64_t *end_rows, size_t row_count, int64_t size_bytes)
{
    self->row_bytes = (double)size_bytes / (double)row_count;
    self->cell_bytes = (double)size_bytes / cell_bytes_between(self->sorter, first_rows, end_rows);
}

void sn_sort_planner_shrink(sn_sort_planner *self)
{
    size_t rows = sn_sort_planner_rows(self, (double)self->sorter->destination->row_group_bytes);
    rows = SN_MIN(rows, (size_t)self->sorter->row_count);
    self->memory_bytes = (size_t)((double)rows * row_memory_bytes(self) / 3);
}
