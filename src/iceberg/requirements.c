/* Checks the requirements of a commit against a table's metadata. */
#include "iceberg/update.h"

#include <inttypes.h>
#include <strings.h>

static sn_status check_ref(const sn_metadata *metadata, const json_t *requirement, sn_error *err)
{
    const char *name;
    SN_TRY(sn_json_need_string(requirement, "ref", &name, err));
    const sn_ref *ref = sn_metadata_ref(metadata, name);
    sn_optional expected = sn_optional_from_json(requirement, "snapshot-id");
    if (ref && !expected.present)
        return sn_fail(err, SN_CONFLICT, "another writer created %s", name);
    if (!ref && expected.present)
        return sn_fail(err, SN_CONFLICT, "another writer removed %s", name);
    if (ref && ref->snapshot_id != expected.value)
        return sn_fail(err, SN_CONFLICT,
                       "another writer moved %s from snapshot %" PRId64 " to %" PRId64, name,
                       expected.value, ref->snapshot_id);
    return SN_OK;
}

static sn_status check_uuid(const sn_metadata *metadata, const json_t *requirement, sn_error *err)
{
    const char *uuid;
    SN_TRY(sn_json_need_string(requirement, "uuid", &uuid, err));
    if (metadata->uuid && strcasecmp(uuid, metadata->uuid) == 0)
        return SN_OK;
    return sn_fail(err, SN_CONFLICT, "the table was replaced by another of the same name");
}

static sn_status check_one(const sn_metadata *metadata, const json_t *requirement, sn_error *err)
{
    const char *type;
    SN_TRY(sn_json_need_string(requirement, "type", &type, err));
    if (strcmp(type, "assert-ref-snapshot-id") == 0)
        return check_ref(metadata, requirement, err);
    if (strcmp(type, "assert-table-uuid") == 0)
        return check_uuid(metadata, requirement, err);
    if (strcmp(type, "assert-create") == 0)
        return sn_fail(err, SN_CONFLICT, "the table already exists");

    /* Each of these is named "assert-" and the member that holds the expected id. */
    const struct {
        const char *key;
        int32_t actual;
    } ids[] = {
        {"current-schema-id", metadata->schema->id},
        {"last-assigned-field-id", metadata->last_column_id},
        {"last-assigned-partition-id", metadata->last_partition_id},
        {"default-spec-id", metadata->spec->id},
        {"default-sort-order-id", metadata->sort_order->id},
    };
    for (size_t i = 0; i < SN_COUNT_OF(ids) && sn_starts_with(type, "assert-"); i++) {
        if (strcmp(type + strlen("assert-"), ids[i].key) != 0)
            continue;
        int32_t expected;
        SN_TRY(sn_json_need_i32(requirement, ids[i].key, &expected, err));
        if (expected == ids[i].actual)
            return SN_OK;
        return sn_fail(err, SN_CONFLICT, "another writer changed %s from %d to %d", ids[i].key,
                       expected, ids[i].actual);
    }
    return sn_fail(err, SN_UNSUPPORTED, "the requirement '%.100s' is not supported", type);
}

sn_status sn_metadata_check(const sn_metadata *metadata, const json_t *requirements, sn_error *err)
{
    for (size_t i = 0; i < json_array_size(requirements); i++)
        SN_TRY(check_one(metadata, json_array_get(requirements, i), err));
    return SN_OK;
}
