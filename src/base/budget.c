#include "base/budget.h"

#include "base/units.h"

#include <stdint.h>

void sn_budget_init(sn_budget *budget, size_t limit_bytes)
{
    budget->limit_bytes = limit_bytes;
    atomic_init(&budget->used_bytes, 0);
}

sn_status sn_budget_charge(sn_budget *budget, size_t size_bytes, sn_error *err)
{
    if (!budget)
        return SN_OK;
    size_t used = atomic_load(&budget->used_bytes);
    do {
        if (used > budget->limit_bytes || size_bytes > budget->limit_bytes - used)
            return sn_fail(err, SN_OVER_BUDGET,
                           "out of memory: %s more is needed with %s in use; raise --memory-limit",
                           sn_format_size((int64_t)SN_MIN(size_bytes, INT64_MAX)).text,
                           sn_format_size((int64_t)used).text);
    } while (!atomic_compare_exchange_weak(&budget->used_bytes, &used, used + size_bytes));
    return SN_OK;
}

void sn_budget_overdraw(sn_budget *budget, size_t size_bytes)
{
    if (budget)
        atomic_fetch_add(&budget->used_bytes, size_bytes);
}

void sn_budget_release(sn_budget *budget, size_t size_bytes)
{
    if (budget)
        SN_ASSERT(atomic_fetch_sub(&budget->used_bytes, size_bytes) >= size_bytes);
}

size_t sn_budget_available(const sn_budget *budget)
{
    if (!budget)
        return SIZE_MAX;
    size_t used = atomic_load(&budget->used_bytes);
    return used < budget->limit_bytes ? budget->limit_bytes - used : 0;
}
