/* Footers, indexes and pages. Whatever file can be copied gives a copy that passes an audit. */
#include "base/units.h"
#include "support/parquet_files.h"

/* A few bytes can stand for billions of nulls, which are valid but slow. */
#define MAX_ENTRIES 100000

static bool is_small(sn_slice file, sn_budget *budget)
{
    sn_error err;
    sn_arena arena = {.budget = budget};
    sn_pq_footer footer;
    bool is_small = sn_pq_footer_parse(file, &arena, &footer, &err) == SN_OK;
    for (size_t i = 0; is_small && i < footer.row_group_count; i++) {
        for (size_t leaf = 0; leaf < footer.schema.leaf_count; leaf++)
            is_small &= footer.row_groups[i].chunks[leaf].entry_count <= MAX_ENTRIES;
    }
    sn_arena_clear(&arena);
    return is_small;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    sn_error err;
    sn_budget budget;
    sn_budget_init(&budget, 64 * SN_MIB);
    sn_slice file = sn_slice_of(data, size);
    sn_buffer copy = {0};
    parquet_copy_options options = {.route = (parquet_route)(size % 3),
                                    .write = sn_pq_write_defaults(),
                                    .batch_rows = 50,
                                    .drop_every = size % 2 ? 3 : 0};
    options.write.codec = SN_CODEC_NONE;
    options.write.page_rows = 30;
    options.write.dictionary_bytes = 200;
    options.write.bloom_max_bytes = 64;
    if (options.route == PARQUET_BY_PAGES)
        options.drop_every = 0;

    if (is_small(file, &budget) && parquet_audit(file, &budget, &err) != SN_OVER_BUDGET &&
        parquet_copy(file, &options, &budget, &copy, &err) == SN_OK)
        SN_ASSERT(parquet_audit(sn_buffer_slice(&copy), NULL, &err) == SN_OK);
    sn_buffer_clear(&copy);
    SN_ASSERT(budget.used_bytes == 0);
    return 0;
}
