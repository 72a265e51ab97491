/* base/arena.h: memory that is freed all at once. One thread at a time. */
#ifndef SN_BASE_ARENA_H
#define SN_BASE_ARENA_H

#include "base/alloc.h"
#include "base/budget.h"
#include "base/slice.h"

/* Initialise as `{.budget = budget}`. */
typedef struct sn_arena {
    sn_budget *budget;
    struct sn_arena_block *blocks;
    size_t size_bytes; /* All blocks together. */
} sn_arena;

/*
 * These cannot fail, so they are for sizes bounded by what is already in memory. They may overdraw
 * the budget: a loop over input calls sn_arena_check once per record.
 */
SN_ALLOCATES void *sn_arena_alloc(sn_arena *arena, size_t count, size_t item_bytes); /* Zeroed. */
SN_ALLOCATES char *sn_arena_strndup(sn_arena *arena, const void *text, size_t size_bytes);
char *sn_arena_strdup(sn_arena *arena, const char *text); /* NULL gives NULL. */
SN_ALLOCATES char *sn_arena_strf(sn_arena *arena, const char *fmt, ...) SN_PRINTF(2, 3);
sn_slice sn_arena_copy(sn_arena *arena, sn_slice bytes);
#define SN_ARENA_NEW(arena, type, count) ((type *)sn_arena_alloc((arena), (count), sizeof(type)))

/* SN_OVER_BUDGET unless `count` more items fit. Call it before allocating a count that input
 * claims. */
SN_MUST_USE sn_status sn_arena_check(const sn_arena *arena, size_t count, size_t item_bytes,
                                     sn_error *err);

/* Forgets every allocation but keeps one block for reuse. */
void sn_arena_reset(sn_arena *arena);

/* Frees everything. The arena stays usable, with the same budget. */
void sn_arena_clear(sn_arena *arena);

#endif
