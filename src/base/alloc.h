/* base/alloc.h: small heap allocations. They abort on failure; release them with free(). */
#ifndef SN_BASE_ALLOC_H
#define SN_BASE_ALLOC_H

#include "base/status.h"

#include <stddef.h>
#include <stdlib.h>

#define SN_ALLOCATES __attribute__((returns_nonnull, warn_unused_result))

/* Zeroed. */
SN_ALLOCATES void *sn_calloc(size_t count, size_t size_bytes);
#define SN_NEW(type) ((type *)sn_calloc(1, sizeof(type)))

/* NULL gives NULL. */
char *sn_strdup(const char *text);
SN_ALLOCATES char *sn_strndup(const void *text, size_t size_bytes);
SN_ALLOCATES char *sn_strf(const char *fmt, ...) SN_PRINTF(1, 2);

/* A growable list of things already in memory. Zero-initialise it. Growing moves the items. */
#define SN_VEC(type)     \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

SN_ALLOCATES void *sn_vec_grow(void *items, size_t count, size_t *capacity, size_t item_bytes);

#define SN_VEC_PUSH(vec, ...)                                                    \
    do {                                                                         \
        (vec)->items = sn_vec_grow((vec)->items, (vec)->count, &(vec)->capacity, \
                                   sizeof(__typeof__(*(vec)->items)));           \
        (vec)->items[(vec)->count] = (__VA_ARGS__);                              \
        (vec)->count++;                                                          \
    } while (0)

#define SN_VEC_CLEAR(vec)                   \
    do {                                    \
        free((void *)(vec)->items);         \
        (vec)->items = NULL;                \
        (vec)->count = (vec)->capacity = 0; \
    } while (0)

/* qsort that accepts an empty, NULL array. */
void sn_sort(void *items, size_t count, size_t item_bytes,
             int (*compare)(const void *, const void *));

/* A list that owns its strings. */
typedef SN_VEC(char *) sn_strings;

void sn_strings_add(sn_strings *list, const char *text);
void sn_strings_sort(sn_strings *list);
void sn_strings_clear(sn_strings *list);

#endif
