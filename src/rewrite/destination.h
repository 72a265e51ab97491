/* rewrite/destination.h: the form that a task's output files take. Threads share it. */
#ifndef SN_REWRITE_DESTINATION_H
#define SN_REWRITE_DESTINATION_H

#include "base/map.h"
#include "iceberg/write_properties.h"
#include "parquet/chunk_writer.h"
#include "rewrite/binding.h"
#include "rewrite/task.h"

typedef struct sn_destination_column {
    const sn_field *field;
    sn_pq_write_options options;
    sn_metrics_mode metrics;
} sn_destination_column;

typedef struct sn_destination {
    const sn_env *env;
    sn_storage *storage;
    const sn_task *task;
    const sn_partition_spec *spec;

    sn_layout layout;
    sn_destination_column *columns; /* One for each leaf of the layout. */
    sn_binder *binder;              /* Binds inputs to the layout. */
    int64_t row_group_bytes;        /* A whole number of these make a file. */
    char *schema_json;
    sn_pq_sorting_column sorting[SN_MAX_SORT_FIELDS]; /* What Parquet can say of the ordering. */
    size_t sorting_count;

    sn_map leaves_by_field_id;
    sn_arena arena;
} sn_destination;

/* The arguments must outlive `self`, which must not move. Clear it after a failure too. */
SN_MUST_USE sn_status sn_destination_init(sn_destination *self, const sn_env *env,
                                          sn_storage *storage, const sn_task *task, sn_error *err);
void sn_destination_clear(sn_destination *self);

/*
 * Where a table names no codec, Java writes gzip and PyIceberg zstd. If the first input has zstd we
 * keep to it, so that pages can be spliced. This is the only change that a destination's columns
 * ever see: call it before any of them is planned or built.
 */
void sn_destination_follow_codec(const sn_destination *self, const sn_pq_footer *first_input);

/* The leaf that stores a primitive field, else SN_NO_LEAF. */
size_t sn_destination_leaf(const sn_destination *self, int32_t field_id);

#endif
