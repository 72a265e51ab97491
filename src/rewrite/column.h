/*
 * rewrite/column.h: builds a column chunk, or a part of one, from its segments, taking for each
 * page the cheapest step that is right: splice, remap or recode.
 */
#ifndef SN_REWRITE_COLUMN_H
#define SN_REWRITE_COLUMN_H

#include "rewrite/column_parts.h"

/* Keep one per worker: it reuses its buffers from chunk to chunk. */
typedef struct sn_column_builder sn_column_builder;

/* `pool` must outlive the chunks that it builds. */
sn_column_builder *sn_column_builder_new(const sn_destination *destination, sn_block_pool *pool);
void sn_column_builder_free(sn_column_builder *self);

/*
 * Checks every page that it uses, and the chunk's row and null counts. `*out` may borrow from the
 * segments' sources. Errors name the input file.
 */
SN_MUST_USE sn_status sn_column_build(sn_column_builder *self, const sn_column_part *part,
                                      sn_pq_chunk **out, sn_step_bytes *steps, sn_error *err);

#endif
