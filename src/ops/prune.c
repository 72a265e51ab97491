#include "ops/prune.h"

#include "ops/discard.h"

static bool keeps_spec(const sn_metadata *metadata, const sn_reach *reach,
                       const sn_partition_spec *spec)
{
    return spec == metadata->spec || (sn_reach_spec_marks(reach, spec->id) & SN_MARK_IN_USE);
}

/* A snapshot that does not say which schema it had could have had any. */
static bool is_snapshot_schema(const sn_metadata *metadata, const uint32_t *marks,
                               const sn_schema *schema)
{
    for (size_t i = 0; i < metadata->snapshot_count; i++) {
        sn_optional id = metadata->snapshots[i].schema_id;
        if ((marks[i] & SN_MARK_IN_USE) && (!id.present || id.value == schema->id))
            return true;
    }
    return false;
}

static bool is_needed_field(const sn_metadata *metadata, const sn_reach *reach, int32_t id)
{
    for (size_t i = 0; i < metadata->spec_count; i++)
        for (size_t j = 0; j < metadata->specs[i]->field_count; j++)
            if (metadata->specs[i]->fields[j].source_id == id &&
                keeps_spec(metadata, reach, metadata->specs[i]))
                return true;
    return sn_reach_key_marks(reach, id) & SN_MARK_IN_USE;
}

/* Whether it holds the newest definition of a dropped column that partitions or deletes still use.
 */
static bool defines_needed_field(const sn_metadata *metadata, const sn_reach *reach,
                                 const sn_schema *schema)
{
    for (size_t i = 0; i < schema->total_field_count; i++) {
        const sn_field *field = schema->by_id[i];
        if (sn_metadata_field(metadata, field->id) == field &&
            is_needed_field(metadata, reach, field->id))
            return true;
    }
    return false;
}

static void remove_ids(sn_change *change, const char *action, const char *key, json_t *ids,
                       const char *requirement, const char *current_key, int32_t current_id)
{
    if (json_array_size(ids) == 0)
        return;
    sn_json_set_int(sn_change_require(change, requirement), current_key, current_id);
    json_object_set(sn_change_update(change, action), key, ids);
}

void sn_prune_metadata(const sn_metadata *metadata, const sn_reach *reach, const uint32_t *marks,
                       sn_pruning *pruning, sn_change *change)
{
    sn_pruning_clear(pruning);
    *pruning = (sn_pruning){json_array(), json_array()};
    for (size_t i = 0; i < metadata->spec_count; i++)
        if (!keeps_spec(metadata, reach, metadata->specs[i]))
            json_array_append_new(pruning->spec_ids, json_integer(metadata->specs[i]->id));
    for (size_t i = 0; i < metadata->schema_count; i++) {
        const sn_schema *schema = metadata->schemas[i];
        if (schema != metadata->schema && !is_snapshot_schema(metadata, marks, schema) &&
            !defines_needed_field(metadata, reach, schema))
            json_array_append_new(pruning->schema_ids, json_integer(schema->id));
    }
    remove_ids(change, "remove-partition-specs", "spec-ids", pruning->spec_ids,
               "assert-default-spec-id", "default-spec-id", metadata->spec->id);
    remove_ids(change, "remove-schemas", "schema-ids", pruning->schema_ids,
               "assert-current-schema-id", "current-schema-id", metadata->schema->id);
}

static int32_t id_at(const json_t *ids, size_t index)
{
    return (int32_t)json_integer_value(json_array_get(ids, index));
}

bool sn_pruning_is_done(const sn_pruning *pruning, const sn_metadata *metadata)
{
    for (size_t i = 0; i < json_array_size(pruning->schema_ids); i++)
        if (sn_metadata_schema(metadata, id_at(pruning->schema_ids, i)))
            return false;
    for (size_t i = 0; i < json_array_size(pruning->spec_ids); i++)
        if (sn_metadata_spec(metadata, id_at(pruning->spec_ids, i)))
            return false;
    return true;
}

void sn_pruning_report(const sn_pruning *pruning, sn_receipt *receipt)
{
    json_object_set(receipt, "pruned_schema_ids", pruning->schema_ids);
    json_object_set(receipt, "pruned_spec_ids", pruning->spec_ids);
}

void sn_pruning_clear(sn_pruning *pruning)
{
    json_decref(pruning->schema_ids);
    json_decref(pruning->spec_ids);
    *pruning = (sn_pruning){0};
}
