/* rewrite/metrics.h: what a manifest records about the columns of a Parquet file that we wrote. */
#ifndef SN_REWRITE_METRICS_H
#define SN_REWRITE_METRICS_H

#include "rewrite/destination.h"

/*
 * Sets the record count, size, split offsets and column metrics of `file` from the footer that
 * sn_pq_writer_finish gave. `columns` has an entry for each leaf. The results live in `arena`.
 */
SN_MUST_USE sn_status sn_metrics_describe(const sn_pq_footer *footer,
                                          const sn_destination_column *columns, sn_arena *arena,
                                          sn_data_file *file, sn_error *err);

#endif
