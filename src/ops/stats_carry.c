/*
 * Spark uses only the statistics of the very snapshot that it scans, so a rewrite would hide them.
 * They are copied, not shared: a blob names its snapshot, and the parent's file goes when it
 * expires.
 */
#include "ops/stats_carry.h"

void sn_change_set_statistics(sn_change *change, const sn_statistics_writer *writer)
{
    json_t *update = sn_change_update(change, "set-statistics");
    /* Older REST servers need the id outside the entry too. */
    json_object_set(update, "snapshot-id", json_object_get(writer->entry, "snapshot-id"));
    json_object_set(update, "statistics", writer->entry);
}

/* Blobs of other types are left behind: they may describe files, which a rewrite does change. */
static bool is_carried(const sn_metadata *metadata, const sn_puffin_blob *blob)
{
    return sn_blob_is_sketch(blob) && sn_schema_field(metadata->schema, blob->field_ids[0]);
}

static sn_status copy_sketches(sn_session *session, const sn_snapshot *snapshot,
                               sn_statistics_reader *reader, sn_statistics_writer *writer,
                               sn_error *err)
{
    const sn_table *table = session->table;
    sn_buffer bytes = {.budget = session->op->env->budget};
    sn_status status = SN_OK;
    for (size_t i = 0; i < reader->footer.blob_count; i++) {
        sn_puffin_blob blob = reader->footer.blobs[i];
        if (!is_carried(table->metadata, &blob))
            continue;
        SN_CHECK(sn_puffin_read_blob(&reader->input, &blob, &bytes, err));
        if (!writer->path)
            SN_CHECK(sn_statistics_writer_open(writer, table->metadata, snapshot->id,
                                               table->storage, bytes.budget, err));
        /* One that was out of date for the parent stays so. */
        if (blob.snapshot_id == snapshot->parent_id) {
            blob.snapshot_id = snapshot->id;
            blob.sequence_number = snapshot->sequence_number;
        }
        SN_CHECK(sn_statistics_writer_add(writer, blob, sn_buffer_slice(&bytes), err));
    }
    if (writer->path)
        status = sn_statistics_writer_finish(writer, err);
done:
    sn_buffer_clear(&bytes);
    return status;
}

char *sn_stats_carry(sn_session *session, const sn_snapshot *snapshot, sn_change *change)
{
    const sn_table *table = session->table;
    const sn_statistics_file *entry = sn_statistics_find(
        table->metadata->statistics, table->metadata->statistics_count, snapshot->parent_id);
    if (!entry)
        return NULL;

    sn_error err;
    sn_statistics_reader reader;
    sn_statistics_writer writer = {0};
    char *path = NULL;
    sn_status status =
        sn_statistics_reader_open(&reader, table->storage, entry, session->op->env->budget, &err);
    if (status == SN_OK)
        status = sn_context(&err, copy_sketches(session, snapshot, &reader, &writer, &err),
                            "copying %s", entry->path);
    if (status != SN_OK) {
        sn_receipt_warn(session->op->receipt,
                        "the statistics were not carried over, so run compute-stats: %s",
                        err.message);
    } else if (writer.path) {
        sn_change_set_statistics(change, &writer);
        path = sn_strdup(writer.path);
    }
    sn_statistics_writer_close(&writer);
    sn_statistics_reader_close(&reader);
    return path;
}
