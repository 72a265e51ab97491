/* parquet/stats.h: bounds and counts of a page or a column chunk. */
#ifndef SN_PARQUET_STATS_H
#define SN_PARQUET_STATS_H

#include "parquet/batch.h"

#define SN_PQ_UNKNOWN_COUNT (-1)

/*
 * Whatever is here is true: what a file claims but cannot be relied on for is dropped on reading.
 * Bounds are in the form of sn_pq_batch_value, hold for every value but NaN, and put -0 before +0.
 */
typedef struct sn_pq_stats {
    sn_slice min;
    sn_slice max;
    int64_t null_count; /* Entries without a value, or SN_PQ_UNKNOWN_COUNT. */
    int64_t nan_count;  /* Likewise. Always 0 for types other than FLOAT and DOUBLE. */
    bool has_bounds;
    bool min_is_exact; /* Known to be one of the values, not just a bound. */
    bool max_is_exact;
} sn_pq_stats;

/* Orders two values, neither of them NaN, of a leaf that has an order. */
int sn_pq_compare(const sn_pq_leaf *leaf, sn_slice a, sn_slice b);

/*
 * Exact statistics. The bounds borrow from the batch; there are none if the leaf has no order or no
 * value other than NaN.
 */
sn_pq_stats sn_pq_batch_stats(const sn_pq_leaf *leaf, const sn_pq_batch *batch);

/*
 * Whether the statistics of `entry_count` entries leave nothing unknown: both counts, and bounds
 * if there is anything to bound.
 */
bool sn_pq_stats_complete(const sn_pq_leaf *leaf, const sn_pq_stats *stats, int64_t entry_count);

/* A sum gives up its bounds rather than copy a longer one. */
#define SN_PQ_MAX_SUMMED_BYTES ((size_t)16 * 1024 * 1024)

/* The union of many statistics. It owns its bounds. Unknown in one part is unknown in the whole. */
typedef struct sn_pq_stats_sum {
    sn_pq_stats stats;
    bool lost_bounds;
    sn_buffer min;
    sn_buffer max;
} sn_pq_stats_sum;

void sn_pq_stats_sum_init(sn_pq_stats_sum *sum, sn_budget *budget);
void sn_pq_stats_sum_reset(sn_pq_stats_sum *sum);
void sn_pq_stats_sum_clear(sn_pq_stats_sum *sum);

SN_MUST_USE sn_status sn_pq_stats_sum_add(sn_pq_stats_sum *sum, const sn_pq_leaf *leaf,
                                          const sn_pq_stats *stats, int64_t entry_count,
                                          sn_error *err);

#endif
