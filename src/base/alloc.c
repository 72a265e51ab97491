#include "base/alloc.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void *required(void *memory)
{
    if (!memory)
        sn_abort(__FILE__, __LINE__, "out of memory");
    return memory;
}

void *sn_calloc(size_t count, size_t size_bytes)
{
    return required(calloc(SN_MAX(count, 1), SN_MAX(size_bytes, 1)));
}

char *sn_strdup(const char *text)
{
    return text ? required(strdup(text)) : NULL;
}

char *sn_strndup(const void *text, size_t size_bytes)
{
    char *copy = sn_calloc(size_bytes + 1, 1);
    if (size_bytes)
        memcpy(copy, text, size_bytes);
    return copy;
}

char *sn_strf(const char *fmt, ...)
{
    char *text;
    va_list args;
    va_start(args, fmt);
    int length = vasprintf(&text, fmt, args);
    va_end(args);
    return required(length < 0 ? NULL : text);
}

void *sn_vec_grow(void *items, size_t count, size_t *capacity, size_t item_bytes)
{
    if (count < *capacity)
        return items;
    *capacity = SN_MAX(*capacity * 2, 8);
    return required(reallocarray(items, *capacity, item_bytes));
}

void sn_sort(void *items, size_t count, size_t item_bytes,
             int (*compare)(const void *, const void *))
{
    if (count > 1)
        qsort(items, count, item_bytes, compare);
}

void sn_strings_add(sn_strings *list, const char *text)
{
    SN_VEC_PUSH(list, sn_strdup(text));
}

static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void sn_strings_sort(sn_strings *list)
{
    sn_sort(list->items, list->count, sizeof(char *), compare_strings);
}

void sn_strings_clear(sn_strings *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    SN_VEC_CLEAR(list);
}
