/*
 * base/block_pool.h: blocks of one size, kept for reuse. Thread-safe.
 *
 * The allocator hands large freed blocks back to the kernel, and faulting them in again can cost
 * more than the work done in them. Blocks count against the budget until the pool is cleared.
 */
#ifndef SN_BASE_BLOCK_POOL_H
#define SN_BASE_BLOCK_POOL_H

#include "base/budget.h"

#include <pthread.h>
#include <stdint.h>

#define SN_BLOCK_BYTES ((size_t)256 * 1024)

typedef struct sn_block {
    struct sn_block *next; /* For whoever holds the block. */
    uint8_t data[SN_BLOCK_BYTES];
} sn_block;

typedef struct sn_block_pool {
    sn_budget *budget;
    pthread_mutex_t lock;
    sn_block *idle;
} sn_block_pool;

void sn_block_pool_init(sn_block_pool *pool, sn_budget *budget);

/* Every block must have been given back. */
void sn_block_pool_clear(sn_block_pool *pool);

/* Puts a block, with unknown contents, at the front of `*list`. */
SN_MUST_USE sn_status sn_block_pool_take(sn_block_pool *pool, sn_block **list, sn_error *err);

/* Gives back a whole list, which may be NULL. */
void sn_block_pool_give(sn_block_pool *pool, sn_block *list);

#endif
