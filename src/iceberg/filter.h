/*
 * iceberg/filter.h: a SQL predicate that selects partitions.
 *
 * It takes comparisons, [NOT] IN, [NOT] BETWEEN, IS [NOT] NULL, IS [NOT] NAN, [NOT] LIKE 'x%', AND,
 * OR, NOT and parentheses, on columns that partition fields derive from or on those fields by name.
 * Tests are inclusive: false means that no row there can match. Immutable, so threads may share it.
 */
#ifndef SN_ICEBERG_FILTER_H
#define SN_ICEBERG_FILTER_H

#include "iceberg/manifest.h"

typedef struct sn_filter sn_filter;

/*
 * Binds `text` to the current schema and to every spec. SN_INVALID says what is wrong and where.
 * The filter does not borrow from `metadata`; a spec added later matches everything.
 */
SN_MUST_USE sn_status sn_filter_parse(const sn_metadata *metadata, const char *text,
                                      sn_filter **out, sn_error *err);

void sn_filter_free(sn_filter *filter);

/* A NULL filter matches everything. */
bool sn_filter_matches_file(const sn_filter *filter, const sn_data_file *file);
bool sn_filter_matches_manifest(const sn_filter *filter, const sn_manifest_file *manifest);

#endif
