/* base/suggest.h: finds the valid name that a mistyped one most likely meant. */
#ifndef SN_BASE_SUGGEST_H
#define SN_BASE_SUGGEST_H

#include "base/slice.h"

/* Initialise as `{.typed = word}`, then offer every valid name. */
typedef struct sn_suggestion {
    sn_slice typed;
    const char *best; /* NULL while nothing is close. */
    size_t distance;
} sn_suggestion;

void sn_suggestion_offer(sn_suggestion *suggestion, const char *name);

#endif
