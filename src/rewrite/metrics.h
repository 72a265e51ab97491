/* rewrite/metrics.h: what a manifest records about the columns of a Parquet file that we wrote. */
#ifndef SN_REWRITE_METRICS_H
#define SN_REWRITE_METRICS_H

#include "rewrite/destination.h"

/* Reads a value or a bound of a layout's leaf, which stores `type`. `*out` borrows from it. */
SN_MUST_USE sn_status sn_leaf_value(const sn_pq_leaf *leaf, const sn_type *type, sn_slice stored,
                                    sn_value *out, sn_error *err);

/*
 * Sets the record count, size, split offsets and column metrics of `file` from the footer that
 * sn_pq_writer_finish gave. `columns` has an entry for each leaf. The results live in `arena`.
 */
SN_MUST_USE sn_status sn_metrics_describe(const sn_pq_footer *footer,
                                          const sn_destination_column *columns, sn_arena *arena,
                                          sn_data_file *file, sn_error *err);

#endif
