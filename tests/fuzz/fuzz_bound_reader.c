/* Binds any Parquet file to a nested table with a variant, and reads every leaf. */
#include "base/units.h"
#include "rewrite/bound_reader.h"

#define MAX_BATCHES 50 /* A few bytes can claim billions of rows. */

static const char SCHEMA[] =
    "{\"type\": \"struct\", \"fields\": ["
    "{\"id\": 1, \"name\": \"t\", \"required\": false, \"type\": \"timestamp\"},"
    "{\"id\": 2, \"name\": \"v\", \"required\": false, \"type\": \"variant\"},"
    "{\"id\": 3, \"name\": \"l\", \"required\": false, \"type\": {\"type\": \"list\","
    " \"element-id\": 4, \"element-required\": false,"
    " \"element\": {\"type\": \"struct\", \"fields\": ["
    "{\"id\": 5, \"name\": \"d\", \"required\": false, \"type\": \"decimal(20, 2)\"},"
    "{\"id\": 6, \"name\": \"n\", \"required\": true, \"type\": \"long\", \"initial-default\": 1}"
    "]}}}]}";

static void check_batch(const sn_pq_leaf *leaf, const sn_pq_batch *batch)
{
    size_t values = 0, rows = 0;
    for (size_t i = 0; i < batch->entry_count; i++) {
        SN_ASSERT(!batch->def || batch->def[i] <= leaf->max_def);
        SN_ASSERT(leaf->max_rep ? batch->rep[i] <= leaf->max_rep : !batch->rep);
        values += !batch->def || batch->def[i] == leaf->max_def;
        rows += !batch->rep || batch->rep[i] == 0;
    }
    SN_ASSERT(values == batch->value_count && rows == batch->row_count);
    for (size_t i = 0; i < values; i++) {
        sn_slice value = sn_pq_batch_value(leaf, batch, i);
        volatile uint8_t last = value.size ? value.data[value.size - 1] : 0;
        (void)last;
    }
}

static sn_status read_leaf(sn_bound_reader *reader, const sn_bound_file *file, sn_slice bytes,
                           size_t leaf, sn_error *err)
{
    sn_pq_read_mode mode = bytes.size % 2 ? SN_PQ_READ_INDICES : SN_PQ_READ_VALUES;
    SN_TRY(
        sn_bound_reader_begin(reader, file, (sn_chunk_source){.bytes = bytes}, 0, leaf, mode, err));
    sn_pq_batch batch = {.row_count = 1};
    for (int i = 0; i < MAX_BATCHES && batch.row_count; i++) {
        SN_TRY(sn_bound_reader_next(reader, 100, &batch, err));
        check_batch(&file->layout->schema.leaves[leaf], &batch);
    }
    return SN_OK;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    sn_error err;
    sn_budget budget;
    sn_budget_init(&budget, 64 * SN_MIB);
    sn_arena arena = {.budget = &budget};
    json_t *json;
    const sn_schema *schema;
    sn_layout layout;
    SN_ASSERT(sn_json_parse(sn_slice_str(SCHEMA), &json, &err) == SN_OK &&
              sn_schema_parse(&arena, json, &schema, &err) == SN_OK &&
              sn_layout_of_table(&arena, schema, true, &layout, &err) == SN_OK);
    sn_binder *binder = sn_binder_new(&layout, NULL, INT32_MAX, &budget);
    sn_compressor *compressor = sn_compressor_new();
    sn_bound_reader *reader = sn_bound_reader_new(compressor, &budget);

    sn_slice bytes = sn_slice_of(data, size);
    sn_data_file file = {.first_row_id = sn_some(1)};
    sn_pq_footer footer;
    sn_bound_file bound;
    if (sn_pq_footer_parse(bytes, &arena, &footer, &err) == SN_OK && footer.row_group_count &&
        sn_binder_bind(binder, &footer, (sn_file_origin){.file = &file}, &bound, &err) == SN_OK)
        for (size_t leaf = 0; leaf < layout.schema.leaf_count; leaf++)
            if (read_leaf(reader, &bound, bytes, leaf, &err) == SN_OVER_BUDGET)
                break;

    sn_bound_reader_free(reader);
    sn_compressor_free(compressor);
    sn_binder_free(binder);
    sn_arena_clear(&arena);
    json_decref(json);
    SN_ASSERT(budget.used_bytes == 0);
    return 0;
}
