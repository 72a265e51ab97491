#include "ops/step.h"

static const char *const names[SN_OPERATION_COUNT] = {
    [SN_OPERATION_SET_PROPERTIES] = "set-properties",
    [SN_OPERATION_EXPIRE_DATA] = "expire-data",
    [SN_OPERATION_CONVERT_DELETES] = "convert-deletes",
    [SN_OPERATION_REWRITE_POSITION_DELETES] = "rewrite-position-deletes",
    [SN_OPERATION_COMPACT] = "compact",
    [SN_OPERATION_REWRITE_MANIFESTS] = "rewrite-manifests",
    [SN_OPERATION_COMPUTE_STATS] = "compute-stats",
    [SN_OPERATION_EXPIRE_SNAPSHOTS] = "expire-snapshots",
    [SN_OPERATION_REMOVE_ORPHANS] = "remove-orphans",
};

const char *sn_operation_name(sn_operation operation)
{
    return names[operation];
}

sn_operation sn_operation_named(const char *name)
{
    sn_operation operation = 0;
    while (operation < SN_OPERATION_COUNT && strcmp(names[operation], name) != 0)
        operation++;
    return operation;
}

sn_step *sn_step_new(sn_operation operation)
{
    return json_pack("{sss{}}", "operation", names[operation], "options");
}

sn_operation sn_step_operation(const sn_step *step)
{
    return sn_operation_named(sn_json_string(step, "operation", ""));
}

json_t *sn_step_options(const sn_step *step)
{
    return json_object_get(step, "options");
}

json_t *sn_step_partition(const sn_partition_spec *spec, const sn_value *tuple)
{
    sn_text name = {0};
    sn_partition_format(spec, tuple, &name);
    json_t *partition = json_pack("{si}", "spec_id", spec->id);
    sn_json_set_text(partition, "name", sn_text_str(&name));
    json_object_set_new(partition, "values", sn_partition_to_json(tuple, spec->field_count));
    sn_text_clear(&name);
    return partition;
}

static void split_names(const char *list, sn_strings *out)
{
    do {
        list += strspn(list, " ");
        size_t length = strcspn(list, ","), trimmed = length;
        while (trimmed && list[trimmed - 1] == ' ')
            trimmed--;
        SN_VEC_PUSH(out, sn_strndup(list, trimmed));
        list += length;
    } while (*list++);
}

void sn_step_columns(const sn_step *step, sn_strings *out)
{
    const json_t *lists = json_object_get(sn_step_options(step), "columns");
    for (size_t i = 0; i < json_array_size(lists); i++)
        split_names(json_string_value(json_array_get(lists, i)), out);
}
