/* base/budget.h: counts memory against a limit. Thread-safe. A NULL budget has no limit. */
#ifndef SN_BASE_BUDGET_H
#define SN_BASE_BUDGET_H

#include "base/status.h"

#include <stdatomic.h>
#include <stddef.h>

typedef struct sn_budget {
    size_t limit_bytes;
    atomic_size_t used_bytes;
} sn_budget;

void sn_budget_init(sn_budget *budget, size_t limit_bytes);

/* SN_OVER_BUDGET, with nothing charged, if the bytes do not fit. */
SN_MUST_USE sn_status sn_budget_charge(sn_budget *budget, size_t size_bytes, sn_error *err);

/* Charges even beyond the limit, for allocations that cannot fail. The next charge then fails. */
void sn_budget_overdraw(sn_budget *budget, size_t size_bytes);

void sn_budget_release(sn_budget *budget, size_t size_bytes);

size_t sn_budget_available(const sn_budget *budget);

#endif
