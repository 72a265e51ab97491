#include "base/map.h"

#include "base/hash.h"

/* A slot holds 32 bits of the hash above the entry's index plus one. Zero is empty. */
static uint32_t hash_key(sn_slice key)
{
    return (uint32_t)sn_hash(key, 0);
}

static size_t table_bytes(size_t slot_count)
{
    return slot_count * sizeof(uint64_t) + slot_count / 2 * sizeof(sn_map_entry);
}

static uint64_t *probe(const sn_map *map, sn_slice key, uint32_t hash)
{
    for (size_t i = hash;; i++) {
        uint64_t *slot = &map->slots[i & (map->slot_count - 1)];
        if (*slot == 0 ||
            (*slot >> 32 == hash && sn_slice_equal(map->entries[(uint32_t)*slot - 1].key, key)))
            return slot;
    }
}

static void grow(sn_map *map)
{
    size_t slot_count = SN_MAX(map->slot_count * 2, 16);
    SN_ASSERT(slot_count <= UINT32_MAX);
    uint64_t *slots = sn_calloc(slot_count, sizeof *slots);
    for (size_t i = 0; i < map->slot_count; i++) {
        if (map->slots[i] == 0)
            continue;
        size_t at = map->slots[i] >> 32;
        while (slots[at & (slot_count - 1)])
            at++;
        slots[at & (slot_count - 1)] = map->slots[i];
    }
    sn_budget_overdraw(map->arena.budget, table_bytes(slot_count) - table_bytes(map->slot_count));
    free(map->slots);
    map->slots = slots;
    map->slot_count = slot_count;
    map->entries = reallocarray(map->entries, slot_count / 2, sizeof *map->entries);
    SN_ASSERT(map->entries);
}

sn_map_entry *sn_map_find(const sn_map *map, sn_slice key)
{
    uint64_t slot = map->count ? *probe(map, key, hash_key(key)) : 0;
    return slot ? &map->entries[(uint32_t)slot - 1] : NULL;
}

sn_map_entry *sn_map_put(sn_map *map, sn_slice key, bool *added)
{
    if (map->count == map->slot_count / 2)
        grow(map);
    uint32_t hash = hash_key(key);
    uint64_t *slot = probe(map, key, hash);
    if (added)
        *added = *slot == 0;
    if (*slot == 0) {
        map->entries[map->count++] = (sn_map_entry){.key = sn_arena_copy(&map->arena, key)};
        *slot = (uint64_t)hash << 32 | map->count;
    }
    return &map->entries[(uint32_t)*slot - 1];
}

void sn_map_clear(sn_map *map)
{
    sn_budget_release(map->arena.budget, table_bytes(map->slot_count));
    free(map->slots);
    free(map->entries);
    sn_arena_clear(&map->arena);
    *map = (sn_map){.arena = map->arena};
}
