/* Loads the input as table metadata, uses what it declares, and makes the next version. */
#include "iceberg/manifest.h"
#include "iceberg/update.h"
#include "iceberg/write_properties.h"

#include "support/sample_table.h"

#define BUDGET_BYTES ((size_t)64 << 20)

static void read_defaults(const sn_schema *schema, sn_arena *arena)
{
    for (size_t i = 0; i < schema->total_field_count; i++) {
        const sn_field *field = schema->by_id[i];
        sn_value value;
        sn_error err;
        if (sn_value_from_json(arena, &field->type, field->initial_default, &value, &err) == SN_OK)
            json_decref(sn_value_to_json(&field->type, &value));
    }
}

static void use(const sn_metadata *metadata)
{
    sn_error err;
    sn_arena arena = {0};
    const sn_column_settings *settings;
    if (sn_column_settings_parse(&arena, metadata->properties, metadata->schema,
                                 metadata->sort_order, &settings, &err) == SN_OK)
        read_defaults(metadata->schema, &arena);
    sn_arena_clear(&arena);

    sn_manifest_writer *writer;
    if (sn_manifest_writer_new(metadata, metadata->spec->id, SN_MANIFEST_DATA, 1, NULL, &writer,
                               &err) == SN_OK)
        sn_manifest_writer_free(writer);

    json_t *updates = sample_json(
        "[{'action': 'set-snapshot-ref', 'ref-name': 'main', 'type': 'branch', 'snapshot-id': 1},"
        " {'action': 'remove-snapshots', 'snapshot-ids': [2]}]");
    sn_next_metadata next;
    if (sn_metadata_apply(metadata, updates, SAMPLE_TIME_MS, &next, &err) == SN_OK)
        sn_next_metadata_clear(&next);
    json_decref(updates);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    sn_budget budget;
    sn_budget_init(&budget, BUDGET_BYTES);
    sn_metadata *metadata;
    sn_error err;
    if (sn_metadata_parse(sn_slice_of(data, size), "mem://t/v1.json", &budget, &metadata, &err) ==
        SN_OK)
        use(metadata);
    sn_metadata_free(metadata);
    SN_ASSERT(sn_budget_available(&budget) == BUDGET_BYTES);
    return 0;
}
