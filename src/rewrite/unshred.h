/*
 * rewrite/unshred.h: puts shredded variants back together, as parquet-format's VariantShredding.md
 * prescribes. A variant's metadata is never changed.
 */
#ifndef SN_REWRITE_UNSHRED_H
#define SN_REWRITE_UNSHRED_H

#include "rewrite/chunk_source.h"

/* Rows assembled at a time, which bounds the copies of their parts. */
#define SN_UNSHRED_MAX_ROWS 512

typedef struct sn_unshredder sn_unshredder;

sn_unshredder *sn_unshredder_new(sn_compressor *compressor, sn_budget *budget);
void sn_unshredder_free(sn_unshredder *unshredder);

/* Starts on the variant that `metadata_leaf` belongs to, which sn_variant_parts_of accepts. */
SN_MUST_USE sn_status sn_unshredder_begin(sn_unshredder *unshredder, const sn_chunk_source *source,
                                          const sn_pq_footer *footer, size_t row_group,
                                          size_t metadata_leaf, sn_error *err);

/*
 * `batch` holds the next rows of the metadata leaf, without indices. Each of its values is replaced
 * by the whole variant value, which is valid until the next call.
 */
SN_MUST_USE sn_status sn_unshredder_next(sn_unshredder *unshredder, sn_pq_batch *batch,
                                         sn_error *err);

#endif
