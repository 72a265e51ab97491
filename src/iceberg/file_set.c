#include "iceberg/file_set.h"

void sn_file_set_add(sn_file_set *set, const sn_live_file *file)
{
    sn_map_entry *entry = sn_map_put_address(&set->masks, file->manifest, NULL);
    if (!entry->value)
        entry->value = SN_ARENA_NEW(&set->masks.arena, bool, file->manifest->file_count);
    ((bool *)entry->value)[file - file->manifest->files] = true;
}

const bool *sn_file_set_mask(const sn_file_set *set, const sn_live_manifest *manifest)
{
    const sn_map_entry *entry = sn_map_find_address(&set->masks, manifest);
    return entry ? entry->value : NULL;
}

bool sn_file_set_contains(const sn_file_set *set, const sn_live_file *file)
{
    const bool *mask = sn_file_set_mask(set, file->manifest);
    return mask && mask[file - file->manifest->files];
}

void sn_file_set_clear(sn_file_set *set)
{
    sn_map_clear(&set->masks);
}
