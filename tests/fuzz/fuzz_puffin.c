/* Reads the input as a Puffin file, and as the footer of one. */
#include "iceberg/puffin.h"

#include "support/sample_table.h"

#define BUDGET_BYTES ((size_t)64 << 20)

static void read_file(sn_slice bytes)
{
    sample_storage storage;
    sample_storage_init(&storage);
    sample_storage_put(&storage, "in", bytes);
    sn_budget budget;
    sn_budget_init(&budget, BUDGET_BYTES);
    sn_error err;
    sn_input *input;
    SN_ASSERT(storage.base.ops->open(&storage.base, "in", &input, &err) == SN_OK);

    sn_puffin_footer footer;
    sn_buffer blob = {.budget = &budget};
    sn_status status = sn_puffin_read_footer(input, (int64_t)bytes.size, &budget, &footer, &err);
    for (size_t i = 0; status == SN_OK && i < footer.blob_count; i++)
        status = sn_puffin_read_blob(input, &footer.blobs[i], &blob, &err);
    sn_buffer_clear(&blob);
    sn_puffin_footer_clear(&footer);
    sn_input_close(input);
    sample_storage_clear(&storage);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    read_file(sn_slice_of(data, size));

    const uint32_t size_and_flags[] = {(uint32_t)size, 0};
    sn_text file = {0};
    sn_text_puts(&file, "PFA1some blobPFA1");
    sn_text_append(&file, data, size);
    sn_text_append(&file, size_and_flags, sizeof size_and_flags);
    sn_text_puts(&file, "PFA1");
    read_file(sn_slice_of(file.data, file.size));
    sn_text_clear(&file);
    return 0;
}
