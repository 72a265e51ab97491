/* rewrite/task.h: one group of data files to rewrite, and what came of it. */
#ifndef SN_REWRITE_TASK_H
#define SN_REWRITE_TASK_H

#include "codec/roaring.h"
#include "iceberg/data_file.h"
#include "iceberg/ordering.h"
#include "rewrite/row_map.h"

typedef struct sn_task_input {
    /*
     * With its metrics, packed or not, if the manifest has them: they are checked against, and
     * spare decoding floats. `first_row_id` is the resolved one, absent if the rows have no id yet.
     */
    sn_data_file file;
    int64_t sequence_number; /* The data sequence number. */
    /*
     * The position deletes and vectors that apply, as indices into the task's. Equality deletes are
     * not listed: each of the task's applies to every input with a smaller sequence number,
     * whatever its partition. So one that is limited to a partition needs all inputs to be of that
     * partition.
     */
    const uint32_t *deletes;
    size_t delete_count;
} sn_task_input;

typedef struct sn_task_delete {
    sn_data_file file;
    int64_t sequence_number;
} sn_task_delete;

/* Owns nothing, and does not change while it runs. */
typedef struct sn_task {
    int format_version;
    const char *table_location;
    const json_t *properties; /* The table's, with the name mapping and write properties. */

    /* Every schema of the table. The first is the one to write; then the newest come first. */
    const sn_schema *const *schemas;
    size_t schema_count;
    int32_t last_column_id; /* An input with a greater field id is refused. */
    /* At least the specs of the inputs and the output. */
    const sn_partition_spec *const *specs;
    size_t spec_count;
    const sn_sort_order *sort_order; /* The table's, which bears on metrics modes. May be NULL. */

    /* Where the rows go. */
    int32_t spec_id;
    const sn_value *partition;
    size_t partition_count;
    bool repartition; /* Ignore `partition`: each row goes to its own partition of `spec_id`. */

    /* Every output of a partition but the last has a size between the two limits. */
    int64_t target_file_bytes;
    int64_t min_file_bytes;
    int64_t max_file_bytes;

    /* The order of each partition's rows, through all its outputs. */
    sn_ordering ordering;
    sn_optional sort_order_id; /* For the outputs' entries. `ordering` must satisfy that order. */
    const char *file_tag;      /* Outputs are named <uuid>-<file_tag>.parquet. May be NULL. */

    bool verify_full; /* Also compare a checksum of all rows in the inputs and the outputs. */

    const sn_task_input *inputs; /* With no ordering, their rows are written in this order. */
    size_t input_count;
    const sn_task_delete *deletes;
    size_t delete_count;
} sn_task;

/* NULL if the task does not have it. */
const sn_partition_spec *sn_task_spec(const sn_task *task, int32_t spec_id);

/* Stored bytes of input pages, by what was done with them. */
typedef struct sn_step_bytes {
    int64_t spliced;
    int64_t remapped;
    int64_t recoded;
} sn_step_bytes;

/* How rows came into their order. All 0 without an ordering. */
typedef struct sn_sort_figures {
    int64_t sorted_rows;
    int64_t merged_rows;  /* Were in order within their inputs. */
    int64_t spliced_rows; /* Were in order, and in inputs that overlap no other. */
    int64_t spilled_bytes;
} sn_sort_figures;

/* An input's rows, if all that stay are read as one sequence in the inputs' order. */
typedef struct sn_row_move {
    int64_t first_row; /* The place in that sequence of the first row that stayed. */
    int64_t row_count; /* Deleted ones included. */
    sn_roaring deleted;
} sn_row_move;

/* Owns all that it points to. */
typedef struct sn_task_result {
    sn_arena arena;
    SN_VEC(sn_data_file) outputs; /* None if every row was deleted. */

    /*
     * Every file that the task made and that may still exist: the outputs, and any that it gave up.
     * This alone is valid after a failure too. The caller discards what it does not commit.
     */
    sn_strings created;

    int64_t input_rows;
    int64_t deleted_rows;
    sn_step_bytes step_bytes;
    sn_sort_figures sort;

    sn_row_move *moves; /* One for each input; none if it is not known where rows went. */
    size_t move_count;
    sn_row_map *reordering; /* NULL if the outputs hold that sequence as it is. */
} sn_task_result;

void sn_task_result_init(sn_task_result *result, sn_budget *budget);
void sn_task_result_clear(sn_task_result *result);

/*
 * Finds where rows of the inputs are now. `by_input` has a set of positions for each input, and
 * `by_output` gains them in its set for each output. Rows that the task dropped as deleted, or that
 * the input lacks, are left out. The result must have `moves`.
 */
SN_MUST_USE sn_status sn_task_result_translate(const sn_task_result *result,
                                               const sn_roaring *by_input, sn_roaring *by_output,
                                               sn_error *err);

#endif
