#include "rewrite/bound_reader.h"

#include "rewrite/unshred.h"

#include <inttypes.h>

/* Limits the batches that no page limits. */
#define MAX_GENERATED_ROWS 8192

struct sn_bound_reader {
    sn_pq_reader *pages;
    sn_unshredder *unshredder;

    sn_bound_file file;
    size_t leaf_index;
    const sn_pq_leaf *leaf;
    const sn_leaf_binding *binding;
    sn_pq_read_mode mode;
    int64_t next_row; /* Positions in the file. */
    int64_t end_row;

    sn_buffer constant; /* An absent leaf's value. Empty if it is null. */
    sn_pq_scratch scratch;
    sn_buffer converted;
    sn_buffer inherited;
};

sn_bound_reader *sn_bound_reader_new(sn_compressor *compressor, sn_budget *budget)
{
    sn_bound_reader *reader = SN_NEW(sn_bound_reader);
    reader->pages = sn_pq_reader_new(compressor, budget);
    reader->unshredder = sn_unshredder_new(compressor, budget);
    reader->constant.budget = reader->converted.budget = reader->inherited.budget = budget;
    sn_pq_scratch_init(&reader->scratch, budget);
    return reader;
}

void sn_bound_reader_free(sn_bound_reader *reader)
{
    if (!reader)
        return;
    sn_pq_reader_free(reader->pages);
    sn_unshredder_free(reader->unshredder);
    sn_buffer_clear(&reader->constant);
    sn_pq_scratch_clear(&reader->scratch);
    sn_buffer_clear(&reader->converted);
    sn_buffer_clear(&reader->inherited);
    free(reader);
}

static sn_status name_column(const sn_bound_reader *reader, sn_status status, sn_error *err)
{
    if (status == SN_OK)
        return SN_OK;
    return sn_context(err, status, "column \"%s\"",
                      sn_layout_leaf_field(reader->file.layout, reader->leaf_index)->path);
}

static sn_status prepare(sn_bound_reader *reader, const sn_chunk_source *source, size_t row_group,
                         sn_error *err)
{
    const sn_leaf_binding *binding = reader->binding;
    const sn_pq_footer *footer = reader->file.footer;
    if (binding->source != SN_NO_LEAF) {
        bool needs_values =
            binding->match == SN_LEAF_UNSHREDDED || binding->conversion.kind != SN_CONVERT_NOTHING;
        sn_pq_read_mode mode = needs_values ? SN_PQ_READ_VALUES : reader->mode;
        sn_chunk_source_begin(source, footer, row_group, binding->source,
                              binding->match == SN_LEAF_ABSENT ? SN_PQ_READ_INDICES : mode,
                              reader->pages);
    }
    if (binding->match == SN_LEAF_UNSHREDDED)
        return sn_unshredder_begin(reader->unshredder, source, footer, row_group, binding->source,
                                   err);

    const sn_value *fill = binding->partition_index < 0
                               ? &binding->fill
                               : &reader->file.origin.file->partition[binding->partition_index];
    reader->constant.size = 0;
    if (fill->kind == SN_VALUE_NULL)
        return SN_OK;
    return sn_conversion_store(fill, reader->leaf, &reader->constant, err);
}

sn_status sn_bound_reader_begin(sn_bound_reader *reader, const sn_bound_file *file,
                                sn_chunk_source source, size_t row_group, size_t leaf,
                                sn_pq_read_mode mode, sn_error *err)
{
    const sn_pq_row_group *group = &file->footer->row_groups[row_group];
    reader->file = *file;
    reader->leaf_index = leaf;
    reader->leaf = &file->layout->schema.leaves[leaf];
    reader->binding = &file->leaves[leaf];
    reader->mode = mode;
    reader->next_row = group->first_row;
    reader->end_row = group->first_row + group->row_count;
    return name_column(reader, prepare(reader, &source, row_group, err), err);
}

static const sn_pq_leaf *source_leaf(const sn_bound_reader *reader)
{
    return &reader->file.footer->schema.leaves[reader->binding->source];
}

/* Leaves out the entries that only continue a list inside the relative. */
static sn_status drop_deeper_entries(sn_bound_reader *reader, sn_pq_batch *batch, sn_error *err)
{
    sn_pq_scratch *scratch = &reader->scratch;
    SN_TRY(sn_buffer_resize(&scratch->rep, batch->entry_count, 1, err));
    size_t kept = 0;
    for (size_t i = 0; i < batch->entry_count; i++) {
        scratch->rep.data[kept] = batch->rep[i];
        scratch->def.data[kept] = scratch->def.data[i];
        kept += batch->rep[i] <= reader->binding->max_rep;
    }
    batch->entry_count = kept;
    batch->rep = scratch->rep.data;
    return SN_OK;
}

static sn_status map_levels(sn_bound_reader *reader, sn_pq_batch *batch, sn_error *err)
{
    const sn_leaf_binding *binding = reader->binding;
    SN_TRY(sn_buffer_resize(&reader->scratch.def, batch->entry_count, 1, err));
    uint8_t *def = reader->scratch.def.data;
    if (batch->def) {
        for (size_t i = 0; i < batch->entry_count; i++)
            def[i] = binding->def_map[batch->def[i]];
    } else {
        uint8_t present = binding->source == SN_NO_LEAF ? 0 : source_leaf(reader)->max_def;
        memset(def, binding->def_map[present], batch->entry_count);
    }
    if (memchr(def, SN_FORBIDDEN_LEVEL, batch->entry_count))
        return sn_fail(err, SN_UNSUPPORTED, "the file has a null where the table allows none");
    if (batch->rep && source_leaf(reader)->max_rep > binding->max_rep)
        SN_TRY(drop_deeper_entries(reader, batch, err));
    batch->def = reader->leaf->max_def ? def : NULL;
    return SN_OK;
}

/* Makes the batch's values `count` copies of the constant. */
static sn_status repeat_constant(sn_bound_reader *reader, size_t count, sn_pq_batch *batch,
                                 sn_error *err)
{
    sn_buffer *indices = &reader->scratch.indices;
    SN_TRY(sn_buffer_resize(indices, count, sizeof(uint32_t), err));
    batch->value_count = count;
    batch->values = count ? reader->constant.data : indices->data;
    batch->indices = count ? memset(indices->data, 0, indices->size) : NULL;
    batch->dictionary_count = count ? 1 : 0;
    if (reader->mode == SN_PQ_READ_INDICES)
        return SN_OK;
    return sn_pq_batch_materialise(reader->leaf, batch, &reader->scratch, err);
}

/* Gives an absent leaf its values, and repetition levels if only it has lists. */
static sn_status fill_absent(sn_bound_reader *reader, sn_pq_batch *batch, sn_error *err)
{
    sn_pq_scratch *scratch = &reader->scratch;
    if (reader->leaf->max_rep == 0) {
        batch->rep = NULL;
    } else if (!batch->rep) {
        SN_TRY(sn_buffer_resize(&scratch->rep, batch->entry_count, 1, err));
        batch->rep = memset(scratch->rep.data, 0, batch->entry_count);
    }
    size_t count = 0;
    if (reader->constant.size)
        for (size_t i = 0; i < batch->entry_count; i++)
            count += scratch->def.data[i] == reader->leaf->max_def;
    return repeat_constant(reader, count, batch, err);
}

/* A null row id is the file's first plus the position; a null sequence number is the file's. */
static sn_status inherit_lineage(sn_bound_reader *reader, sn_pq_batch *batch, sn_error *err)
{
    const sn_file_origin *origin = &reader->file.origin;
    int64_t first = origin->sequence_number, step = 0;
    if (reader->leaf->node->field_id == SN_FIELD_ID_ROW_ID) {
        int64_t first_row_id = origin->file->first_row_id.value;
        if (first_row_id < 0 || first_row_id > INT64_MAX - reader->end_row)
            return sn_fail(err, SN_CORRUPT, "%" PRId64 " cannot be a first row id", first_row_id);
        first = first_row_id + reader->next_row;
        step = 1;
    } else if (reader->binding->match == SN_LEAF_ABSENT) {
        sn_value constant = sn_value_integer(first);
        SN_TRY(sn_conversion_store(&constant, reader->leaf, &reader->constant, err));
        batch->def = NULL;
        return repeat_constant(reader, batch->row_count, batch, err);
    }
    SN_TRY(sn_buffer_resize(&reader->inherited, batch->row_count, sizeof(int64_t), err));
    int64_t *values = (int64_t *)reader->inherited.data;
    for (size_t row = 0, stored = 0; row < batch->row_count; row++)
        values[row] =
            batch->def[row]
                ? (int64_t)sn_load_u64(sn_pq_batch_value(reader->leaf, batch, stored++).data)
                : first + step * (int64_t)row;
    *batch = sn_pq_batch_of(values, batch->row_count);
    return SN_OK;
}

/* Turns a batch of the source into one of the layout's leaf. */
static sn_status convert(sn_bound_reader *reader, sn_pq_batch *batch, sn_error *err)
{
    const sn_leaf_binding *binding = reader->binding;
    if (binding->match == SN_LEAF_UNSHREDDED)
        SN_TRY(sn_unshredder_next(reader->unshredder, batch, err));
    if (!binding->same_levels)
        SN_TRY(map_levels(reader, batch, err));
    if (binding->match == SN_LEAF_ABSENT)
        SN_TRY(fill_absent(reader, batch, err));
    if (binding->conversion.kind != SN_CONVERT_NOTHING) {
        SN_TRY(sn_conversion_apply(&binding->conversion, source_leaf(reader), reader->leaf,
                                   batch->values, batch->value_count, &reader->converted, err));
        batch->values = reader->converted.data;
    }
    if (batch->value_count < batch->entry_count &&
        sn_bound_inherits(&reader->file, reader->leaf_index))
        return inherit_lineage(reader, batch, err);
    return SN_OK;
}

sn_status sn_bound_reader_next(sn_bound_reader *reader, size_t max_rows, sn_pq_batch *out,
                               sn_error *err)
{
    if (reader->binding->match == SN_LEAF_UNSHREDDED)
        max_rows = SN_MIN(max_rows, SN_UNSHRED_MAX_ROWS);
    if (reader->binding->source == SN_NO_LEAF) {
        size_t rows = (size_t)SN_MIN(reader->end_row - reader->next_row, MAX_GENERATED_ROWS);
        *out = sn_pq_batch_of(NULL, SN_MIN(rows, max_rows));
    } else {
        SN_TRY(sn_pq_reader_next(reader->pages, max_rows, out, err));
    }
    if (out->row_count > 0)
        SN_TRY(name_column(reader, convert(reader, out, err), err));
    reader->next_row += (int64_t)out->row_count;
    return SN_OK;
}

sn_status sn_bound_reader_skip(sn_bound_reader *reader, int64_t row_count, sn_error *err)
{
    SN_ASSERT(row_count <= reader->end_row - reader->next_row);
    if (reader->binding->match == SN_LEAF_UNSHREDDED) {
        for (sn_pq_batch batch; row_count > 0; row_count -= (int64_t)batch.row_count)
            SN_TRY(sn_bound_reader_next(reader, (size_t)row_count, &batch, err));
        return SN_OK;
    }
    reader->next_row += row_count;
    if (reader->binding->source == SN_NO_LEAF)
        return SN_OK;
    return sn_pq_reader_skip(reader->pages, row_count, err);
}
