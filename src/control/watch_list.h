/* control/watch_list.h: a watcher's tables, and which of them to check or plan next. */
#ifndef SN_CONTROL_WATCH_LIST_H
#define SN_CONTROL_WATCH_LIST_H

#include "base/alloc.h"
#include "catalog/table_id.h"

/* All that is kept in memory of one table. */
typedef struct sn_watched {
    char *name;
    char *location;   /* Of the metadata that its plan was made from. NULL: it has none. */
    int64_t check_ms; /* When to ask the catalog for a commit. */
    int64_t plan_ms;  /* When to plan it again. The earliest goes first. */
    int64_t last_write_ms;
    int64_t commit_gap_ms; /* Usual, between writes. 0: not known. */
    bool unplannable;      /* That was reported, and has not changed. */
} sn_watched;

/* By name. Pointers into it last until the next sn_watch_list_adopt. */
typedef SN_VEC(sn_watched) sn_watch_list;
typedef SN_VEC(sn_watched *) sn_watch_queue;

/*
 * Makes `ids` the list, keeping what is known of each table. New ones are to be planned at
 * `plan_ms`. Tables that `ids` lacks are appended to `gone` if it `is_whole`, and otherwise stay.
 */
void sn_watch_list_adopt(sn_watch_list *list, const sn_table_ids *ids, bool is_whole,
                         int64_t plan_ms, sn_strings *gone);
void sn_watch_list_clear(sn_watch_list *list);

/* NULL if there is none of that name. */
sn_watched *sn_watch_list_find(const sn_watch_list *list, const char *name);

/* These have tables planned at `at_ms`, or as much earlier as they were to be. */
void sn_watched_mark(sn_watched *table, int64_t at_ms);
void sn_watch_list_mark_all(sn_watch_list *list, int64_t at_ms);
void sn_watch_list_mark_matching(sn_watch_list *list, const char *glob, int64_t at_ms);

/*
 * Both give the tables that are due, longest waiting first; the caller clears the result. A table
 * that is to be planned by `planned_by_ms` anyway needs no check.
 */
sn_watch_queue sn_watch_list_to_check(const sn_watch_list *list, int64_t now_ms,
                                      int64_t planned_by_ms);
sn_watch_queue sn_watch_list_to_plan(const sn_watch_list *list, int64_t now_ms);

#endif
