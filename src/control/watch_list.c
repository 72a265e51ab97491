#include "control/watch_list.h"

#include <string.h>

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const sn_watched *)a)->name, ((const sn_watched *)b)->name);
}

sn_watched *sn_watch_list_find(const sn_watch_list *list, const char *name)
{
    sn_watched key = {.name = (char *)name};
    return list->count ? bsearch(&key, list->items, list->count, sizeof key, compare_names) : NULL;
}

void sn_watch_list_adopt(sn_watch_list *list, const sn_table_ids *ids, bool is_whole,
                         int64_t plan_ms, sn_strings *gone)
{
    sn_watch_list next = {0}, unlisted = {0};
    for (size_t i = 0; i < ids->count; i++)
        SN_VEC_PUSH(&next, (sn_watched){.name = sn_strdup(ids->items[i].text), .plan_ms = plan_ms});
    sn_sort(next.items, next.count, sizeof(sn_watched), compare_names);

    for (size_t i = 0; i < list->count; i++) {
        sn_watched *old = &list->items[i], *same = sn_watch_list_find(&next, old->name);
        if (!same && is_whole) {
            sn_strings_add(gone, old->name);
            continue;
        }
        if (same) {
            free(same->name);
            *same = *old;
        } else {
            SN_VEC_PUSH(&unlisted, *old);
        }
        *old = (sn_watched){0};
    }
    for (size_t i = 0; i < unlisted.count; i++)
        SN_VEC_PUSH(&next, unlisted.items[i]);
    sn_sort(next.items, next.count, sizeof(sn_watched), compare_names);
    SN_VEC_CLEAR(&unlisted);
    sn_watch_list_clear(list);
    *list = next;
}

void sn_watch_list_clear(sn_watch_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free(list->items[i].name);
        free(list->items[i].location);
    }
    SN_VEC_CLEAR(list);
}

void sn_watched_mark(sn_watched *table, int64_t at_ms)
{
    table->plan_ms = SN_MIN(table->plan_ms, at_ms);
}

void sn_watch_list_mark_all(sn_watch_list *list, int64_t at_ms)
{
    for (size_t i = 0; i < list->count; i++)
        sn_watched_mark(&list->items[i], at_ms);
}

void sn_watch_list_mark_matching(sn_watch_list *list, const char *glob, int64_t at_ms)
{
    sn_table_pattern pattern;
    sn_error ignored;
    if (sn_table_pattern_parse(glob, &pattern, &ignored) != SN_OK)
        return;
    for (size_t i = 0; i < list->count; i++) {
        sn_table_id id;
        if (sn_table_id_parse(list->items[i].name, &id, &ignored) != SN_OK)
            continue;
        if (sn_table_pattern_matches(&pattern, &id))
            sn_watched_mark(&list->items[i], at_ms);
        sn_table_id_clear(&id);
    }
    sn_table_pattern_clear(&pattern);
}

static int compare_check_times(const void *a, const void *b)
{
    int64_t left = (*(sn_watched *const *)a)->check_ms, right = (*(sn_watched *const *)b)->check_ms;
    return SN_COMPARE(left, right);
}

sn_watch_queue sn_watch_list_to_check(const sn_watch_list *list, int64_t now_ms,
                                      int64_t planned_by_ms)
{
    sn_watch_queue due = {0};
    for (size_t i = 0; i < list->count; i++) {
        sn_watched *table = &list->items[i];
        if (table->location && table->check_ms <= now_ms && table->plan_ms > planned_by_ms)
            SN_VEC_PUSH(&due, table);
    }
    sn_sort((void *)due.items, due.count, sizeof(sn_watched *), compare_check_times);
    return due;
}

static int compare_plan_times(const void *a, const void *b)
{
    const sn_watched *left = *(sn_watched *const *)a, *right = *(sn_watched *const *)b;
    if (left->plan_ms != right->plan_ms)
        return left->plan_ms < right->plan_ms ? -1 : 1;
    return SN_COMPARE(left, right);
}

sn_watch_queue sn_watch_list_to_plan(const sn_watch_list *list, int64_t now_ms)
{
    sn_watch_queue due = {0};
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].plan_ms <= now_ms)
            SN_VEC_PUSH(&due, &list->items[i]);
    sn_sort((void *)due.items, due.count, sizeof(sn_watched *), compare_plan_times);
    return due;
}
