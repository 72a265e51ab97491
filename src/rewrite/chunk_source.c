#include "rewrite/chunk_source.h"

sn_status sn_chunk_source_open(sn_chunk_source *source, sn_storage *storage,
                               const sn_data_file *file, sn_buffer *whole, sn_arena *arena,
                               sn_pq_footer *footer, sn_error *err)
{
    if (!whole) {
        SN_TRY(storage->ops->open(storage, file->path, &source->input, err));
        return sn_pq_footer_read(source->input, file->size_bytes, arena, footer, err);
    }
    SN_TRY(storage->ops->read_all(storage, file->path, whole, err));
    source->bytes = sn_buffer_slice(whole);
    return sn_pq_footer_parse(source->bytes, arena, footer, err);
}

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
