/*
 * Reads the input as a manifest and as a manifest list: first as a whole file, then as one record
 * under a sound header, then as a schema followed by a record. What is read must write back.
 */
#include "iceberg/manifest_format.h"

#include "support/sample_table.h"

#define BUDGET_BYTES ((size_t)64 << 20)
#define SPEC                                                       \
    "[{'source-id': 2, 'name': 'name', 'transform': 'identity'},"  \
    " {'source-id': 4, 'name': 'price', 'transform': 'identity'}," \
    " {'source-id': 5, 'name': 'score', 'transform': 'identity'}," \
    " {'source-id': 3, 'name': 'day', 'transform': 'day'}]"

typedef struct context {
    const sn_metadata *metadata;
    sample_storage storage;
    sn_manifest_reader *reader;
    sn_arena arena;
} context;

/* Returns the number of entries that the writer took, or of all entries if it is NULL. */
static int64_t read_entries(context *c, const sn_manifest_file *manifest,
                            sn_manifest_writer *writer)
{
    sn_error err;
    const sn_manifest_entry *entry;
    int64_t count = 0;
    if (sn_manifest_reader_open(c->reader, c->metadata, manifest, SN_METRICS_DECODED, &err) !=
        SN_OK)
        return 0;
    while (sn_manifest_reader_next(c->reader, &entry, &err) == SN_OK && entry)
        count += !writer || sn_manifest_writer_delete(writer, entry, &err) == SN_OK;
    return count;
}

static void read_file(context *c, sn_slice bytes)
{
    sn_error err;
    sample_storage_put(&c->storage, "in", bytes);
    sn_snapshot snapshot = {.manifest_list = "in"};
    sn_manifest_list list;
    if (sn_manifest_list_read(c->reader, c->metadata, &snapshot, &c->arena, &list, &err) == SN_OK) {
        snapshot.manifest_list = "out";
        if (sn_manifest_list_write(c->metadata, &snapshot, &list, &c->storage.base, NULL, &err) ==
            SN_OK)
            SN_ASSERT(sn_manifest_list_read(c->reader, c->metadata, &snapshot, &c->arena, &list,
                                            &err) == SN_OK);
    }

    sn_manifest_file manifest = {.path = "in", .first_row_id = sn_some(1)};
    if (read_entries(c, &manifest, NULL) == 0)
        return;
    sn_manifest_writer *writer;
    SN_ASSERT(sn_manifest_writer_new(c->metadata, 0, SN_MANIFEST_DATA, 1, NULL, &writer, &err) ==
              SN_OK);
    int64_t written = read_entries(c, &manifest, writer);
    SN_ASSERT(sn_manifest_writer_finish(writer, &c->storage.base, "out", &c->arena, &manifest,
                                        &err) == SN_OK);
    sn_manifest_writer_free(writer);
    SN_ASSERT(read_entries(c, &manifest, NULL) == written);
}

static void read_record(context *c, const char *schema, sn_slice record)
{
    sn_error err;
    sn_avro_writer writer;
    sn_slice file;
    sn_avro_writer_init(&writer, schema, SN_CODEC_NONE, 0, NULL, 0, NULL);
    sn_avro_write_fixed(&writer.record, record);
    SN_ASSERT(sn_avro_writer_end_record(&writer, &err) == SN_OK);
    SN_ASSERT(sn_avro_writer_finish(&writer, &file, &err) == SN_OK);
    read_file(c, file);
    sn_avro_writer_clear(&writer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* These outlive the call, so that the reader is reused as it is in earnest. */
    static context c;
    static sn_budget budget;
    static sn_text schemas[2];
    if (!c.metadata) {
        sn_budget_init(&budget, BUDGET_BYTES);
        c.metadata = sample_metadata(3, SPEC);
        c.arena.budget = &budget;
        sample_storage_init(&c.storage);
        c.reader = sn_manifest_reader_new(&c.storage.base, &budget);
        sn_manifest_schema(3, c.metadata->spec, &schemas[0]);
        sn_manifest_list_schema(3, &schemas[1]);
    }

    sn_slice input = sn_slice_of(data, size);
    read_file(&c, input);
    for (size_t i = 0; i < SN_COUNT_OF(schemas); i++)
        read_record(&c, sn_text_str(&schemas[i]), input);
    const uint8_t *end = size ? memchr(data, 0, size) : NULL;
    if (end)
        read_record(&c, (const char *)data, sn_slice_of(end + 1, size - (size_t)(end + 1 - data)));

    sample_storage_clear(&c.storage);
    sn_arena_clear(&c.arena);
    return 0;
}
