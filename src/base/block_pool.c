#include "base/block_pool.h"

#include <stdlib.h>

void sn_block_pool_init(sn_block_pool *pool, sn_budget *budget)
{
    *pool = (sn_block_pool){.budget = budget, .lock = PTHREAD_MUTEX_INITIALIZER};
}

void sn_block_pool_clear(sn_block_pool *pool)
{
    while (pool->idle) {
        sn_block *block = pool->idle;
        pool->idle = block->next;
        free(block);
        sn_budget_release(pool->budget, sizeof *block);
    }
    pthread_mutex_destroy(&pool->lock);
}

sn_status sn_block_pool_take(sn_block_pool *pool, sn_block **list, sn_error *err)
{
    pthread_mutex_lock(&pool->lock);
    sn_block *block = pool->idle;
    if (block)
        pool->idle = block->next;
    pthread_mutex_unlock(&pool->lock);

    if (!block) {
        SN_TRY(sn_budget_charge(pool->budget, sizeof *block, err));
        block = malloc(sizeof *block);
        SN_ASSERT(block);
    }
    block->next = *list;
    *list = block;
    return SN_OK;
}

void sn_block_pool_give(sn_block_pool *pool, sn_block *list)
{
    if (!list)
        return;
    sn_block *last = list;
    while (last->next)
        last = last->next;
    pthread_mutex_lock(&pool->lock);
    last->next = pool->idle;
    pool->idle = list;
    pthread_mutex_unlock(&pool->lock);
}
