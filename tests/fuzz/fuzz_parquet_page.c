/* A page of any type and encoding decodes to the same values whole and in steps, or fails. */
#include "base/hash.h"
#include "base/units.h"
#include "parquet/decoder.h"

/* The first bytes of the input describe the page; the rest are its body. */
enum {
    TYPE,
    ENCODING,
    LEVELS,
    FORM,
    COUNT,
    STEP,
    BODY
};

static sn_status digest_page(sn_pq_decoder *decoder, const sn_pq_leaf *leaf, const sn_pq_page *page,
                             size_t step, uint64_t *digest, sn_error *err)
{
    SN_TRY(sn_pq_decoder_load(decoder, page, err));
    while (sn_pq_decoder_remaining(decoder) > 0) {
        sn_pq_batch batch;
        SN_TRY(sn_pq_decoder_next(decoder, step, &batch, err));
        for (size_t i = 0, value = 0; i < batch.entry_count; i++) {
            uint8_t def = batch.def ? batch.def[i] : leaf->max_def;
            *digest = sn_hash_mix(*digest + def + (batch.rep ? batch.rep[i] * 256u : 0));
            if (def == leaf->max_def)
                *digest = sn_hash(sn_pq_batch_value(leaf, &batch, value++), *digest);
        }
    }
    return SN_OK;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const size_t value_bytes[] = {1, 4, 8, 12, 4, 8, sizeof(sn_slice), 3};
    static const uint8_t zeros[1200];
    if (size < BODY)
        return 0;
    sn_pq_leaf leaf = {.type = (sn_pq_type)(data[TYPE] % 8),
                       .value_bytes = value_bytes[data[TYPE] % 8],
                       .max_def = data[LEVELS] % 8,
                       .max_rep = data[LEVELS] / 8 % 4};
    sn_pq_page dictionary = {.type = SN_PQ_DICTIONARY_PAGE,
                             .entry_count = 100,
                             .uncompressed_bytes = sizeof zeros,
                             .body = {zeros, sizeof zeros}};
    sn_pq_page page = {.type = data[FORM] & 1 ? SN_PQ_DATA_PAGE_V2 : SN_PQ_DATA_PAGE,
                       .encoding = (sn_pq_encoding)(data[ENCODING] % 11),
                       .entry_count = data[COUNT],
                       .uncompressed_bytes = size - BODY,
                       .body = {data + BODY, size - BODY},
                       .def_encoding = data[FORM] & 2 ? SN_PQ_BIT_PACKED : SN_PQ_RLE,
                       .rep_encoding = SN_PQ_RLE,
                       .rep_bytes = leaf.max_rep ? (size - BODY) / 4 : 0,
                       .def_bytes = leaf.max_def ? (size - BODY) / 4 : 0};

    sn_error err;
    sn_budget budget;
    sn_budget_init(&budget, 16 * SN_MIB);
    sn_compressor *compressor = sn_compressor_new();
    sn_pq_decoder *decoder = sn_pq_decoder_new(compressor, &budget);
    sn_pq_decoder_begin(decoder, &leaf, SN_CODEC_NONE);
    SN_ASSERT(sn_pq_decoder_load(decoder, &dictionary, &err) == SN_OK);

    uint64_t whole = 0, in_steps = 0;
    bool is_sound = digest_page(decoder, &leaf, &page, SIZE_MAX, &whole, &err) == SN_OK;
    sn_status status = digest_page(decoder, &leaf, &page, data[STEP] + 1u, &in_steps, &err);
    SN_ASSERT(is_sound ? status == SN_OK && whole == in_steps : status != SN_OK);
    sn_pq_decoder_free(decoder);
    sn_compressor_free(compressor);
    return 0;
}
