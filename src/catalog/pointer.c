/*
 * P1. The new metadata file is complete, durable and uniquely named before anything points at it.
 * P2. The pointer moves only from the file that the change was applied to.
 * P3. The swap is tried once. We take back the file that we have just written only after a definite
 *     refusal: a request whose answer was lost may still be on its way.
 * P4. A refusal alone does not allow that either. It may answer a repeat of a swap that worked,
 * made by a proxy or by Hive's own retries, or come from a listener that ran afterwards. The table
 *     must be seen to do without the file.
 */
#include "catalog/pointer.h"

#include "base/text.h"
#include "iceberg/update.h"

/* Writers that delete old metadata files can remove one between our two reads. */
#define MAX_LOAD_ATTEMPTS 3

sn_status sn_pointer_load_table(sn_catalog *catalog, const sn_table_id *id,
                                const char *known_location, sn_table **out, sn_error *err)
{
    sn_pointer_catalog *self = (sn_pointer_catalog *)catalog;
    for (int attempt = 0; attempt < MAX_LOAD_ATTEMPTS; attempt++) {
        char *location;
        sn_metadata *metadata = NULL;
        sn_status status = SN_OK;
        SN_TRY(self->locate(self, id, &location, err));
        if (!sn_str_equal(location, known_location))
            status = sn_metadata_read(self->storage, location, self->env->budget, &metadata, err);
        free(location);
        if (metadata)
            *out = sn_table_new(id, metadata, self->storage);
        if (status != SN_NOT_FOUND)
            return status;
    }
    return sn_context(err, SN_CORRUPT, "the catalog points at a metadata file that is missing");
}

sn_pointer_catalog *sn_pointer_catalog_of(sn_catalog *catalog)
{
    return catalog->ops->load_table == sn_pointer_load_table ? (sn_pointer_catalog *)catalog : NULL;
}

sn_status sn_pointer_check(const sn_table *base, const char *location, sn_error *err)
{
    if (sn_str_equal(location, base->metadata_location))
        return SN_OK;
    return sn_fail(err, SN_CONFLICT, "another writer committed first");
}

/* Saves writing a file that cannot win. The swap checks again. */
static sn_status check_not_stale(sn_pointer_catalog *self, const sn_table *base, sn_error *err)
{
    char *location;
    SN_TRY(self->locate(self, &base->id, &location, err));
    sn_status status = sn_pointer_check(base, location, err);
    free(location);
    return status;
}

/* Whether `location` is the table's metadata file, or one of those before it. */
static bool descends_from(const sn_metadata *metadata, const char *location)
{
    for (size_t i = 0; i < metadata->previous_file_count; i++)
        if (sn_str_equal(metadata->previous_files[i], location))
            return true;
    return sn_str_equal(metadata->file_location, location);
}

static sn_status swap_once(sn_pointer_catalog *self, const sn_table *base, const sn_metadata *next,
                           sn_error *err)
{
    sn_status outcome = self->swap(self, base, next, err);
    if (outcome == SN_OK || outcome == SN_COMMIT_UNKNOWN) /* P3 */
        return outcome;

    sn_table *now = NULL;
    sn_error problem;
    sn_status status = /* P4 */
        sn_pointer_load_table(&self->base, &base->id, base->metadata_location, &now, &problem);
    /* A log that no longer reaches back to the base may have lost our file too. */
    bool unused = now ? descends_from(now->metadata, base->metadata_location) : status == SN_OK;
    bool removed;
    if (now && descends_from(now->metadata, next->file_location))
        outcome = SN_OK;
    else if (unused)
        status =
            self->storage->ops->remove(self->storage, &next->file_location, 1, &removed, &problem);
    if (status != SN_OK)
        sn_log(self->env, SN_LOG_DEBUG, "left %s: %s", next->file_location, problem.message);
    sn_table_free(now);
    return outcome;
}

sn_status sn_pointer_commit(sn_catalog *catalog, const sn_table *base, const json_t *change,
                            sn_table **out, sn_error *err)
{
    sn_pointer_catalog *self = (sn_pointer_catalog *)catalog;
    SN_TRY(sn_metadata_check(base->metadata, json_object_get(change, "requirements"), err));
    SN_TRY(check_not_stale(self, base, err));

    sn_next_metadata next = {0};
    sn_metadata *metadata = NULL;
    sn_status status;
    SN_CHECK(sn_metadata_apply(base->metadata, json_object_get(change, "updates"),
                               sn_clock_now_ms(self->env->clock), &next, err));
    /* What we could not load ourselves is never published. */
    SN_CHECK(sn_metadata_from_json(next.json, next.location, self->env->budget, &metadata, err));
    SN_CHECK(sn_next_metadata_write(&next, self->storage, self->env->budget, err)); /* P1 */
    SN_CHECK(swap_once(self, base, metadata, err));

    *out = sn_table_new(&base->id, metadata, self->storage);
    metadata = NULL;
done:
    sn_metadata_free(metadata);
    sn_next_metadata_clear(&next);
    return status;
}
