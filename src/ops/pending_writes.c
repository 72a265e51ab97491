#include "ops/pending_writes.h"

#include "iceberg/manifest.h"

#define JOB_ID_DIGITS 32

static const char *name_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool sn_may_be_pending_manifest(const char *path)
{
    const char *name = name_of(path);
    return strspn(name, "0123456789abcdef") == JOB_ID_DIGITS && name[JOB_ID_DIGITS] == '-' &&
           sn_ends_with(name, ".avro");
}

static sn_status keep(sn_sweep *sweep, const char *path, sn_error *err)
{
    return sn_ledger_add(sweep->ledger, (sn_ledger_file){.path = path, .marks = SN_MARK_IN_USE},
                         err);
}

static sn_status keep_entries(sn_sweep *sweep, const sn_metadata *metadata,
                              sn_manifest_reader *reader, const sn_manifest_file *manifest,
                              sn_error *err)
{
    SN_TRY(sn_manifest_reader_open(reader, metadata, manifest, SN_METRICS_SKIPPED, err));
    for (;;) {
        const sn_manifest_entry *entry;
        SN_TRY(sn_manifest_reader_next(reader, &entry, err));
        if (!entry)
            return SN_OK;
        SN_TRY(keep(sweep, entry->file.path, err));
    }
}

/* No list says which spec and content the manifest has, so each is tried. */
static sn_status keep_manifest(sn_sweep *sweep, const sn_metadata *metadata,
                               sn_manifest_reader *reader, const char *path, sn_error *err)
{
    SN_TRY(keep(sweep, path, err));
    sn_status status = SN_CORRUPT;
    for (size_t i = 0; i < 2 * metadata->spec_count && status == SN_CORRUPT; i++) {
        sn_manifest_file manifest = {.path = path,
                                     .spec_id = metadata->specs[i / 2]->id,
                                     .content = i % 2 ? SN_MANIFEST_DELETES : SN_MANIFEST_DATA};
        status = keep_entries(sweep, metadata, reader, &manifest, err);
    }
    /* A running job deletes the manifest once it has committed the files. */
    return sn_context(err, status == SN_NOT_FOUND ? SN_OK : status,
                      "keeping a Flink job's pending files");
}

sn_status sn_keep_pending_writes(sn_sweep *sweep, const sn_table *table, const sn_strings *paths,
                                 sn_error *err)
{
    const sn_metadata *metadata = table->metadata;
    sn_map jobs = {0};
    for (size_t i = 0; i < metadata->snapshot_count; i++)
        sn_map_put(&jobs,
                   sn_slice_str(sn_json_string(metadata->snapshots[i].summary, "flink.job-id", "")),
                   NULL);

    sn_status status = SN_OK;
    sn_manifest_reader *reader = sn_manifest_reader_new(table->storage, sweep->op->env->budget);
    for (size_t i = 0; i < paths->count && status == SN_OK; i++)
        if (sn_map_find(&jobs, sn_slice_of(name_of(paths->items[i]), JOB_ID_DIGITS)))
            status = keep_manifest(sweep, metadata, reader, paths->items[i], err);
    sn_manifest_reader_free(reader);
    sn_map_clear(&jobs);
    return status;
}
