/*
 * ops/entry_store.h: the entries of a plan's manifests, sorted by partition and ready to write.
 * Each manifest is read once. The entries stay in memory up to a limit, and the rest spill.
 */
#ifndef SN_OPS_ENTRY_STORE_H
#define SN_OPS_ENTRY_STORE_H

#include "base/spill.h"
#include "catalog/catalog.h"
#include "ops/manifest_plan.h"

typedef struct sn_stored_entry {
    const sn_live_file *file;
    const uint8_t *held; /* NULL if the record is in the spill file. */
    int64_t offset;
    uint32_t size_bytes;
    uint32_t rank;  /* Of its partition. */
    uint32_t input; /* Its manifest's index in the plan's `inputs`. */
} sn_stored_entry;

typedef struct sn_entry_store {
    /* A run's are those from `starts[run.begin]` up to `starts[run.end]`, oldest first if tied. */
    sn_stored_entry *entries;
    size_t *starts;

    /* Private. */
    sn_buffer memory;
    sn_arena *arenas;
    size_t arena_count;
    sn_spill *spill;
} sn_entry_store;

/*
 * SN_UNSUPPORTED if an entry has a field that we cannot carry. The store borrows from `files`.
 * Clear it even after a failure.
 */
SN_MUST_USE sn_status sn_entry_store_fill(sn_entry_store *store, const sn_env *env,
                                          const sn_table *table, const sn_live_files *files,
                                          const sn_manifest_plan *plan, sn_error *err);

/* Writes an entry as EXISTING. Several threads may do so, each with a `scratch` of its own. */
SN_MUST_USE sn_status sn_entry_store_write(const sn_entry_store *store,
                                           const sn_stored_entry *entry, sn_manifest_writer *writer,
                                           sn_buffer *scratch, sn_error *err);

void sn_entry_store_clear(sn_entry_store *store);

#endif
