#include "rewrite/chunk_source.h"

void sn_chunk_source_begin(const sn_chunk_source *source, const sn_pq_footer *footer,
                           size_t row_group, size_t leaf, sn_pq_read_mode mode,
                           sn_pq_reader *reader)
{
    const sn_pq_row_group *group = &footer->row_groups[row_group];
    const sn_pq_chunk_info *chunk = &group->chunks[leaf];
    sn_pq_range range = {chunk->pages.offset - source->offset, chunk->pages.size_bytes};
    sn_slice bytes = {0};
    if (range.size_bytes > 0) {
        if (range.offset < 0 || range.offset + range.size_bytes > (int64_t)source->bytes.size) {
            SN_ASSERT(source->input);
            sn_pq_reader_begin_input(reader, source->input, footer, row_group, leaf, mode);
            return;
        }
        bytes = sn_pq_range_in(source->bytes, range);
    }
    sn_pq_reader_begin(reader, sn_pq_pages_in_memory(&footer->schema.leaves[leaf], chunk, bytes),
                       group->row_count, mode);
}
