#include "parquet/decoder.h"

#include "parquet/kernels.h"
#include "parquet/values.h"

#include <inttypes.h>

typedef struct levels {
    uint8_t max;
    sn_pq_rle rle;
    bool is_bit_packed; /* The deprecated encoding, highest bit first, which lies at `rle.in`. */
    size_t next_bit;
    sn_buffer decoded;
} levels;

struct sn_pq_decoder {
    sn_compressor *compressor;
    const sn_pq_leaf *leaf;
    sn_codec codec;

    sn_buffer dictionary_page;
    sn_pq_values dictionary_values;
    sn_pq_batch dictionary;

    sn_buffer page;
    int64_t page_offset;
    size_t remaining;
    bool has_indices;
    levels rep;
    levels def;
    sn_pq_values values;
};

sn_pq_decoder *sn_pq_decoder_new(sn_compressor *compressor, sn_budget *budget)
{
    sn_pq_decoder *self = SN_NEW(sn_pq_decoder);
    self->compressor = compressor;
    self->dictionary_page.budget = self->page.budget = budget;
    self->rep.decoded.budget = self->def.decoded.budget = budget;
    sn_pq_values_init(&self->dictionary_values, budget);
    sn_pq_values_init(&self->values, budget);
    return self;
}

void sn_pq_decoder_free(sn_pq_decoder *decoder)
{
    if (!decoder)
        return;
    sn_buffer_clear(&decoder->dictionary_page);
    sn_buffer_clear(&decoder->page);
    sn_buffer_clear(&decoder->rep.decoded);
    sn_buffer_clear(&decoder->def.decoded);
    sn_pq_values_clear(&decoder->dictionary_values);
    sn_pq_values_clear(&decoder->values);
    free(decoder);
}

void sn_pq_decoder_begin(sn_pq_decoder *decoder, const sn_pq_leaf *leaf, sn_codec codec)
{
    decoder->leaf = leaf;
    decoder->codec = codec;
    decoder->dictionary = (sn_pq_batch){0};
    decoder->remaining = 0;
    decoder->rep.max = leaf->max_rep;
    decoder->def.max = leaf->max_def;
}

sn_pq_batch sn_pq_decoder_dictionary(const sn_pq_decoder *decoder)
{
    return decoder->dictionary;
}

size_t sn_pq_decoder_remaining(const sn_pq_decoder *decoder)
{
    return decoder->remaining;
}

/* Even an uncompressed page is copied, because the kernels rely on a buffer's padding. */
static sn_status decompress(sn_pq_decoder *self, const sn_pq_page *page, sn_buffer *out,
                            sn_error *err)
{
    bool is_v2 = page->type == SN_PQ_DATA_PAGE_V2;
    size_t level_bytes = is_v2 ? page->rep_bytes + page->def_bytes : 0;
    sn_slice rest = sn_slice_of(page->body.data + level_bytes, page->body.size - level_bytes);
    out->size = 0;
    SN_TRY(sn_buffer_append(out, page->body.data, level_bytes, err));
    return sn_decompress(self->compressor,
                         is_v2 && !page->is_compressed ? SN_CODEC_NONE : self->codec, rest,
                         page->uncompressed_bytes - level_bytes, out, err);
}

static sn_status load_dictionary(sn_pq_decoder *self, const sn_pq_page *page, sn_error *err)
{
    const void *values;
    self->dictionary = (sn_pq_batch){0};
    if (page->encoding != SN_PQ_PLAIN && page->encoding != SN_PQ_PLAIN_DICTIONARY)
        return sn_fail(err, SN_UNSUPPORTED, "a dictionary has encoding %u", page->encoding);
    SN_TRY(decompress(self, page, &self->dictionary_page, err));
    sn_pq_values_begin(&self->dictionary_values, self->leaf, SN_PQ_PLAIN,
                       sn_buffer_slice(&self->dictionary_page));
    SN_TRY(sn_pq_values_read(&self->dictionary_values, page->entry_count, &values, err));
    self->dictionary = sn_pq_batch_of(values, page->entry_count);
    return SN_OK;
}

static sn_status take_levels(levels *self, sn_cursor *in, size_t size_bytes, bool is_bit_packed,
                             sn_error *err)
{
    sn_slice bytes;
    SN_TRY(sn_cursor_read(in, size_bytes, &bytes, err));
    self->rle = (sn_pq_rle){.in = sn_cursor_of(bytes), .width = sn_pq_bit_width(self->max)};
    self->is_bit_packed = is_bit_packed;
    self->next_bit = 0;
    return SN_OK;
}

static sn_status take_v1_levels(levels *self, sn_cursor *in, sn_pq_encoding encoding, size_t count,
                                sn_error *err)
{
    unsigned width = sn_pq_bit_width(self->max);
    if (width == 0)
        return SN_OK;
    if (encoding == SN_PQ_BIT_PACKED)
        return take_levels(self, in, (count * width + 7) / 8, true, err);
    if (encoding != SN_PQ_RLE)
        return sn_fail(err, SN_CORRUPT, "encoding %u cannot hold levels", encoding);
    self->is_bit_packed = false;
    return sn_pq_rle_init_sized(&self->rle, in, width, err);
}

static sn_status load_data(sn_pq_decoder *self, const sn_pq_page *page, sn_error *err)
{
    SN_TRY(decompress(self, page, &self->page, err));
    sn_cursor in = sn_cursor_of(sn_buffer_slice(&self->page));
    if (page->type == SN_PQ_DATA_PAGE_V2) {
        SN_TRY(take_levels(&self->rep, &in, page->rep_bytes, false, err));
        SN_TRY(take_levels(&self->def, &in, page->def_bytes, false, err));
    } else {
        SN_TRY(take_v1_levels(&self->rep, &in, page->rep_encoding, page->entry_count, err));
        SN_TRY(take_v1_levels(&self->def, &in, page->def_encoding, page->entry_count, err));
    }
    sn_pq_values_begin(&self->values, self->leaf, page->encoding,
                       sn_slice_of(in.at, sn_cursor_remaining(&in)));
    self->has_indices = sn_pq_page_uses_dictionary(page);
    self->remaining = page->entry_count;
    return SN_OK;
}

static sn_status in_page(const sn_pq_decoder *self, sn_status status, sn_error *err)
{
    return sn_context(err, status, "the page at byte %" PRId64, self->page_offset);
}

sn_status sn_pq_decoder_load(sn_pq_decoder *decoder, const sn_pq_page *page, sn_error *err)
{
    decoder->remaining = 0;
    decoder->page_offset = page->offset;
    SN_TRY(sn_pq_page_check_crc(page, err));
    if (page->type == SN_PQ_DICTIONARY_PAGE)
        return in_page(decoder, load_dictionary(decoder, page, err), err);
    return in_page(decoder, load_data(decoder, page, err), err);
}

static void unpack_highest_first(levels *self, size_t count)
{
    unsigned width = self->rle.width;
    for (size_t i = 0; i < count; i++, self->next_bit += width) {
        const uint8_t *at = self->rle.in.at + self->next_bit / 8;
        unsigned bits = (unsigned)at[0] << 8 | at[1];
        self->decoded.data[i] =
            (uint8_t)(bits >> (16 - width - self->next_bit % 8) & ((1u << width) - 1));
    }
}

/* `*matches` becomes the number of levels that equal `wanted`. */
static sn_status read_levels(levels *self, size_t count, uint8_t wanted, size_t *matches,
                             sn_error *err)
{
    SN_TRY(sn_buffer_resize(&self->decoded, count, 1, err));
    if (self->is_bit_packed)
        unpack_highest_first(self, count);
    else
        SN_TRY(sn_pq_rle_read_levels(&self->rle, count, self->decoded.data, err));
    uint8_t greatest = 0;
    *matches = sn_pq_kernels_best()->tally(self->decoded.data, count, wanted, &greatest);
    if (greatest > self->max)
        return sn_fail(err, SN_CORRUPT, "it has a level of %u where the schema allows %u", greatest,
                       self->max);
    return SN_OK;
}

static sn_status attach_dictionary(const sn_pq_decoder *self, sn_pq_batch *batch, sn_error *err)
{
    batch->indices = batch->values;
    batch->values = self->dictionary.values;
    batch->dictionary_count = self->dictionary.value_count;
    sn_pq_key_range range =
        sn_pq_kernels_best()->range32(batch->indices, batch->value_count, (sn_pq_key_flips){0});
    if (range.min < 0 || range.max >= (int64_t)batch->dictionary_count)
        return sn_fail(err, SN_CORRUPT, "it points past the end of a dictionary of %zu values",
                       batch->dictionary_count);
    return SN_OK;
}

static sn_status decode(sn_pq_decoder *self, size_t count, sn_pq_batch *out, sn_error *err)
{
    *out = sn_pq_batch_of(NULL, count);
    levels *def = &self->def;
    if (self->rep.max > 0) {
        SN_TRY(read_levels(&self->rep, count, 0, &out->row_count, err));
        out->rep = self->rep.decoded.data;
    }
    if (def->max > 0 && count > 0 &&
        (def->is_bit_packed || !sn_pq_rle_skip_run(&def->rle, def->max, count))) {
        SN_TRY(read_levels(def, count, def->max, &out->value_count, err));
        out->def = out->value_count < count ? def->decoded.data : NULL;
    }
    SN_TRY(sn_pq_values_read(&self->values, out->value_count, &out->values, err));
    return self->has_indices ? attach_dictionary(self, out, err) : SN_OK;
}

sn_status sn_pq_decoder_next(sn_pq_decoder *decoder, size_t max_entries, sn_pq_batch *out,
                             sn_error *err)
{
    size_t count = SN_MIN(max_entries, decoder->remaining);
    decoder->remaining -= count;
    return in_page(decoder, decode(decoder, count, out, err), err);
}
