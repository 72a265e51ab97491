/* base/map.h: a hash map from bytes to pointers or integers that remembers insertion order. */
#ifndef SN_BASE_MAP_H
#define SN_BASE_MAP_H

#include "base/arena.h"

typedef struct sn_map_entry {
    sn_slice key; /* The map's own copy, followed by a NUL. */
    union {
        void *value;
        int64_t number;
    };
} sn_map_entry;

/*
 * Initialise as `{.arena.budget = budget}` or `{0}`. Like an arena it may overdraw the budget.
 * Walk `entries[0..count)` to iterate. Several threads may look up while none inserts.
 */
typedef struct sn_map {
    sn_arena arena;
    sn_map_entry *entries;
    size_t count;
    uint64_t *slots;
    size_t slot_count;
} sn_map;

/* NULL if absent. The pointer holds until the next insertion. */
sn_map_entry *sn_map_find(const sn_map *map, sn_slice key);

/* Finds the entry, or adds it with a zero value. `added` may be NULL. */
sn_map_entry *sn_map_put(sn_map *map, sn_slice key, bool *added);

static inline void *sn_map_get(const sn_map *map, sn_slice key)
{
    const sn_map_entry *entry = sn_map_find(map, key);
    return entry ? entry->value : NULL;
}

/* For a map whose keys are addresses. */
static inline sn_map_entry *sn_map_put_address(sn_map *map, const void *address, bool *added)
{
    return sn_map_put(map, sn_slice_of((const void *)&address, sizeof address), added);
}

static inline sn_map_entry *sn_map_find_address(const sn_map *map, const void *address)
{
    return sn_map_find(map, sn_slice_of((const void *)&address, sizeof address));
}

void sn_map_clear(sn_map *map);

#endif
