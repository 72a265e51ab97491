#include "base/arena.h"

#include <stdarg.h>
#include <stdio.h>

#define MIN_BLOCK_BYTES 1024
#define MAX_BLOCK_BYTES (256 * 1024)
#define ALIGNMENT 16

struct sn_arena_block {
    struct sn_arena_block *next;
    size_t used_bytes;
    size_t capacity_bytes;
    _Alignas(ALIGNMENT) uint8_t data[];
};

static struct sn_arena_block *add_block(sn_arena *arena, size_t needed_bytes)
{
    size_t usual_bytes = SN_MIN(SN_MAX(arena->size_bytes / 2, MIN_BLOCK_BYTES), MAX_BLOCK_BYTES);
    size_t capacity_bytes = SN_MAX(needed_bytes, usual_bytes);
    struct sn_arena_block *block = malloc(sizeof *block + capacity_bytes);
    SN_ASSERT(block);
    block->used_bytes = 0;
    block->capacity_bytes = capacity_bytes;
    sn_budget_overdraw(arena->budget, capacity_bytes);
    arena->size_bytes += capacity_bytes;

    /* An oversized block is full at once, so the current block stays in front. */
    struct sn_arena_block **link =
        arena->blocks && needed_bytes >= usual_bytes ? &arena->blocks->next : &arena->blocks;
    block->next = *link;
    *link = block;
    return block;
}

static void *take(sn_arena *arena, size_t size_bytes, size_t alignment)
{
    struct sn_arena_block *block = arena->blocks;
    size_t start = block ? (block->used_bytes + alignment - 1) & ~(alignment - 1) : 0;
    if (!block || start + size_bytes > block->capacity_bytes) {
        block = add_block(arena, size_bytes);
        start = 0;
    }
    block->used_bytes = start + size_bytes;
    return block->data + start;
}

void *sn_arena_alloc(sn_arena *arena, size_t count, size_t item_bytes)
{
    size_t size_bytes;
    SN_ASSERT(!__builtin_mul_overflow(count, item_bytes, &size_bytes) && size_bytes < SIZE_MAX / 2);
    return memset(take(arena, size_bytes, item_bytes % ALIGNMENT ? 8 : ALIGNMENT), 0, size_bytes);
}

char *sn_arena_strndup(sn_arena *arena, const void *text, size_t size_bytes)
{
    char *copy = take(arena, size_bytes + 1, 1);
    if (size_bytes)
        memcpy(copy, text, size_bytes);
    copy[size_bytes] = '\0';
    return copy;
}

char *sn_arena_strdup(sn_arena *arena, const char *text)
{
    return text ? sn_arena_strndup(arena, text, strlen(text)) : NULL;
}

char *sn_arena_strf(sn_arena *arena, const char *fmt, ...)
{
    va_list args;
    va_start(args, fmt);
    int length = vsnprintf(NULL, 0, fmt, args);
    va_end(args);
    SN_ASSERT(length >= 0);

    char *text = take(arena, (size_t)length + 1, 1);
    va_start(args, fmt);
    vsnprintf(text, (size_t)length + 1, fmt, args);
    va_end(args);
    return text;
}

sn_slice sn_arena_copy(sn_arena *arena, sn_slice bytes)
{
    return sn_slice_of(sn_arena_strndup(arena, bytes.data, bytes.size), bytes.size);
}

sn_status sn_arena_check(const sn_arena *arena, size_t count, size_t item_bytes, sn_error *err)
{
    size_t size_bytes;
    if (__builtin_mul_overflow(count, item_bytes, &size_bytes) || size_bytes >= SIZE_MAX / 2)
        return sn_fail(err, SN_OVER_BUDGET, "a list of %zu items is too large", count);
    if (size_bytes < sn_budget_available(arena->budget))
        return SN_OK;
    SN_TRY(sn_budget_charge(arena->budget, size_bytes, err));
    sn_budget_release(arena->budget, size_bytes);
    return SN_OK;
}

static void free_blocks(sn_arena *arena, struct sn_arena_block **link)
{
    while (*link) {
        struct sn_arena_block *block = *link;
        *link = block->next;
        sn_budget_release(arena->budget, block->capacity_bytes);
        arena->size_bytes -= block->capacity_bytes;
        free(block);
    }
}

void sn_arena_reset(sn_arena *arena)
{
    if (!arena->blocks)
        return;
    free_blocks(arena, &arena->blocks->next);
    arena->blocks->used_bytes = 0;
}

void sn_arena_clear(sn_arena *arena)
{
    free_blocks(arena, &arena->blocks);
}
