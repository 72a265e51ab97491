/* rewrite/group_plan.h: decides which input rows make up each output row group. */
#ifndef SN_REWRITE_GROUP_PLAN_H
#define SN_REWRITE_GROUP_PLAN_H

#include "parquet/page.h"
#include "rewrite/source.h"

#include <pthread.h>

/* A place among a chunk's pages, from which a walk can go on. All zero for the start. */
typedef struct sn_bookmark {
    int64_t offset;
    int64_t entries_left;
    int64_t row;
    sn_pq_tally tally;
} sn_bookmark;

/* How far each leaf has got in an input row group that is split. It only saves reading. */
typedef struct sn_bookmarks {
    pthread_mutex_t lock;
    sn_bookmark leaves[];
} sn_bookmarks;

/* Neighbouring rows of one input row group. */
typedef struct sn_segment {
    const sn_source *source;
    const sn_roaring *dropped; /* Positions in the file. */
    size_t row_group;
    int64_t first_row; /* Within the row group. */
    int64_t row_count;
    int64_t kept_count;      /* Never 0. */
    sn_bookmarks *bookmarks; /* NULL if the segment is the whole row group. */
} sn_segment;

static inline const sn_pq_row_group *sn_segment_row_group(const sn_segment *segment)
{
    return &segment->source->footer.row_groups[segment->row_group];
}

/* How many of these rows of the segment's row group are dropped. */
int64_t sn_segment_count_dropped(const sn_segment *segment, int64_t first_row, int64_t row_count);

/* The kept rows' share of the input pages that a leaf of the layout is made from. */
double sn_segment_page_bytes(const sn_segment *segment, size_t leaf);

/* A row among a task's inputs. */
typedef struct sn_row_cursor {
    size_t input;
    size_t row_group;
    int64_t position; /* In the file. */
} sn_row_cursor;

typedef struct sn_group_plan {
    SN_VEC(sn_segment) segments; /* None if it has passed only over dropped rows. */
    sn_row_cursor start;
    sn_row_cursor end;
    int64_t row_count;
    double file_bytes;   /* Its rows' share of the input files' sizes. */
    double page_bytes;   /* Their share of the input pages, which is the first guess at its size. */
    double *leaf_bytes;  /* The same for each leaf. */
    size_t source_bytes; /* The memory of its sources. */
} sn_group_plan;

/* Sizes row groups from the inputs' footers, corrected by how earlier ones came out. */
typedef struct sn_planner {
    const sn_destination *destination;
    const sn_roaring *dropped; /* One for each input. */

    /* A row group ends at the first of these limits. */
    int64_t group_bytes;
    int64_t group_rows;
    size_t chunk_bytes;
    size_t source_bytes;

    double growth;    /* Bytes written for each byte of input pages; start it at 1. */
    double row_bytes; /* Bytes written for each row; start it at 0. */

    sn_row_cursor next;
    sn_bookmarks *bookmarks; /* Those of the row group that `next` is in. */
    double unplanned_bytes;  /* `file_bytes` of all rows from `next` on. */
} sn_planner;

/* Moves to `start`. Whatever was planned before must be gone, and its sources with it. */
void sn_planner_seek(sn_planner *self, sn_row_cursor start);

/* Starts a plan at the next row. Clear it with sn_group_plan_clear. */
void sn_planner_begin(const sn_planner *self, sn_group_plan *plan);
void sn_group_plan_clear(sn_group_plan *plan);

/*
 * Adds rows from `source`, which is input `self->next.input`, until it or the row group ends.
 * Returns whether the row group is full.
 */
bool sn_planner_fill(sn_planner *self, sn_source *source, sn_group_plan *plan);

/* The size that the row group will probably have. */
double sn_planner_estimate(const sn_planner *self, const sn_group_plan *plan);

/* Tells the planner the size that it did have. */
void sn_planner_learn(sn_planner *self, const sn_group_plan *plan, int64_t size_bytes);

#endif
