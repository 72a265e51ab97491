#include "catalog/parameters.h"

#include "base/text.h"
#include "net/settings.h"

#include <inttypes.h>
#include <strings.h>

/* The width of the column in which older metastores keep a value. */
#define MAX_VALUE_BYTES 4000

bool sn_parameters_mean_iceberg(const json_t *parameters)
{
    return strcasecmp(sn_json_string(parameters, "table_type", ""), "iceberg") == 0;
}

sn_status sn_parameters_location(const json_t *parameters, const char **location, sn_error *err)
{
    if (!sn_parameters_mean_iceberg(parameters))
        return sn_fail(err, SN_NOT_FOUND, "it is not an Iceberg table");
    *location = sn_setting(parameters, "metadata_location");
    if (!*location)
        return sn_fail(err, SN_CORRUPT, "its entry in the catalog has no metadata_location");
    return SN_OK;
}

/* Takes `value`. A copy that cannot be refreshed is dropped, because a stale one misleads. */
static void refresh(json_t *parameters, const char *key, char *value)
{
    if (value && strlen(value) <= MAX_VALUE_BYTES && json_object_get(parameters, key))
        sn_json_set_text(parameters, key, value);
    else
        json_object_del(parameters, key);
    free(value);
}

static void refresh_properties(json_t *parameters, const sn_metadata *base, const sn_metadata *next)
{
    const char *key;
    json_t *value;
    json_object_foreach(json_object_get(base->json, "properties"), key, value)
    {
        const char *current = sn_json_string(next->properties, key, NULL);
        if (sn_str_equal(current, json_string_value(value)) || strcmp(key, "table_type") == 0)
            continue;
        refresh(parameters, key, sn_strdup(current));
        if (strcmp(key, "gc.enabled") == 0)
            refresh(parameters, "external.table.purge", sn_strdup(current));
    }
}

static void refresh_figures(json_t *parameters, const sn_metadata *next)
{
    const sn_snapshot *head = next->current_snapshot;
    const json_t *summary = head ? head->summary : NULL;
    refresh(parameters, "numFiles", sn_strdup(sn_json_string(summary, "total-data-files", NULL)));
    refresh(parameters, "numRows", sn_strdup(sn_json_string(summary, "total-records", NULL)));
    refresh(parameters, "totalSize", sn_strdup(sn_json_string(summary, "total-files-size", NULL)));
    refresh(parameters, "snapshot-count", sn_strf("%zu", next->snapshot_count));
    refresh(parameters, "current-snapshot-id", head ? sn_strf("%" PRId64, head->id) : NULL);
    refresh(parameters, "current-snapshot-timestamp-ms",
            head ? sn_strf("%" PRId64, head->timestamp_ms) : NULL);
    refresh(parameters, "current-snapshot-summary",
            summary ? json_dumps(summary, JSON_COMPACT) : NULL);
}

void sn_parameters_advance(json_t *parameters, const sn_metadata *base, const sn_metadata *next)
{
    refresh_properties(parameters, base, next);
    refresh_figures(parameters, next);
    if (!json_equal(json_object_get(base->json, "default-spec-id"),
                    json_object_get(next->json, "default-spec-id")))
        json_object_del(parameters, "default-partition-spec");
    if (!json_equal(json_object_get(base->json, "default-sort-order-id"),
                    json_object_get(next->json, "default-sort-order-id")))
        json_object_del(parameters, "default-sort-order");
    json_object_del(parameters, "COLUMN_STATS_ACCURATE");
    json_object_set_new(parameters, "previous_metadata_location",
                        json_string_nocheck(base->file_location));
    json_object_set_new(parameters, "metadata_location", json_string_nocheck(next->file_location));
}
