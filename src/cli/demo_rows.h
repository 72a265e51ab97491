/* cli/demo_rows.h: made-up rows for the demo's tables. The same range always gives the same rows.
 */
#ifndef SN_CLI_DEMO_ROWS_H
#define SN_CLI_DEMO_ROWS_H

#include "rewrite/output.h"

typedef struct sn_demo_shape sn_demo_shape;

/* Both have `id` as field 1 and a timestamp as field 2. */
extern const sn_demo_shape sn_demo_clicks;
extern const sn_demo_shape sn_demo_orders;

/* A new reference. */
json_t *sn_demo_schema(const sn_demo_shape *shape);

/* Row `i` has the id `first_id + i * id_step`, and a time `i` milliseconds after `time_ms`. */
typedef struct sn_demo_range {
    int64_t first_id;
    int64_t id_step;
    size_t row_count;
    int64_t time_ms;
} sn_demo_range;

/* Writes the rows as one file, and finishes it. */
SN_MUST_USE sn_status sn_demo_write_rows(const sn_demo_shape *shape, sn_demo_range range,
                                         sn_partition_output *output, sn_error *err);

#endif
