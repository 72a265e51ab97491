#include "rewrite/column_parts.h"

/*
 * Below these sizes a page compresses markedly worse than it would with its neighbours, and its
 * header and index entries begin to count. Text gains more from a long history than numbers do.
 */
#define TINY_TEXT_PAGE_BYTES ((size_t)32 * 1024)
#define TINY_PAGE_BYTES ((size_t)8 * 1024)

#define PARTS_PER_ROW_GROUP 32

/* One kind of input outweighs the others if it has this many times their bytes. */
#define CLEAR_MAJORITY 2

bool sn_is_tiny_page(const sn_destination *destination, size_t leaf, size_t uncompressed_bytes,
                     int64_t row_count)
{
    const sn_pq_write_options *options = &destination->columns[leaf].options;
    bool is_text = destination->layout.schema.leaves[leaf].type == SN_PQ_BYTE_ARRAY;
    size_t tiny_bytes = is_text ? TINY_TEXT_PAGE_BYTES : TINY_PAGE_BYTES;
    return uncompressed_bytes < SN_MIN(tiny_bytes, options->page_bytes / 2) &&
           (size_t)row_count < options->page_rows / 2;
}

/* What the inputs' writers made of a column, in bytes. */
typedef struct evidence {
    double dictionary; /* They kept a dictionary to the end. */
    double plain;      /* They had none, or gave it up. */
    double unknown;    /* They had too few rows to tell. */
} evidence;

static evidence weigh(const sn_destination *destination, const sn_group_plan *plan, size_t leaf)
{
    evidence out = {0};
    for (size_t i = 0; i < plan->segments.count; i++) {
        const sn_segment *segment = &plan->segments.items[i];
        const sn_leaf_binding *binding = &segment->source->bound.leaves[leaf];
        if (binding->match == SN_LEAF_ABSENT)
            continue;
        const sn_pq_row_group *group = sn_segment_row_group(segment);
        const sn_pq_chunk_info *chunk = &group->chunks[binding->source];
        double bytes = sn_segment_page_bytes(segment, leaf);
        if (sn_pq_chunk_has_dictionary(chunk) && chunk->plain_pages == 0)
            out.dictionary += bytes;
        else if (sn_is_tiny_page(destination, leaf, (size_t)chunk->uncompressed_bytes,
                                 group->row_count))
            out.unknown += bytes;
        else
            out.plain += bytes;
    }
    return out;
}

static void plan_leaf(const sn_destination *destination, const sn_group_plan *plan, size_t leaf,
                      sn_column_parts *out)
{
    evidence found = weigh(destination, plan, leaf);
    double part_bytes = (double)destination->row_group_bytes / PARTS_PER_ROW_GROUP;
    /* Parts cannot share a dictionary or a bloom filter. */
    bool divide = found.plain > CLEAR_MAJORITY * (found.dictionary + found.unknown) &&
                  destination->columns[leaf].options.bloom_max_bytes == 0;
    sn_column_part part = {
        .leaf = leaf,
        .segments = plan->segments.items,
        .starts_chunk = true,
        .guards_dictionary = found.dictionary > CLEAR_MAJORITY * found.plain,
    };
    for (size_t i = 0; i < plan->segments.count; i++) {
        const sn_segment *segment = &plan->segments.items[i];
        part.page_bytes += sn_segment_page_bytes(segment, leaf);
        part.segment_count++;
        part.ends_chunk = i + 1 == plan->segments.count;
        if (part.ends_chunk || (divide && part.page_bytes >= part_bytes)) {
            SN_VEC_PUSH(out, part);
            part = (sn_column_part){.leaf = leaf, .segments = segment + 1};
        }
    }
}

void sn_column_parts_plan(const sn_destination *destination, const sn_group_plan *plan,
                          sn_column_parts *out)
{
    for (size_t leaf = 0; leaf < destination->layout.schema.leaf_count; leaf++)
        plan_leaf(destination, plan, leaf, out);
}
