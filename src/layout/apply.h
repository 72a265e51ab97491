/* layout/apply.h: chooses a candidate, and makes it the table's layout. Compaction does the rest.
 */
#ifndef SN_LAYOUT_APPLY_H
#define SN_LAYOUT_APPLY_H

#include "layout/advise.h"

/* Which candidate is meant: the one that `advise.design` requests, else `number`, else the best. */
typedef struct sn_layout_choice {
    sn_advise_options advise;
    int64_t number;         /* From 1, in the stored advice. */
    const char *advised_at; /* If set, the stored advice must be the one of this time. */
    bool changes_spec;      /* Whether a candidate of the advice may have another partitioning. */
} sn_layout_choice;

bool sn_candidate_is_current(const json_t *candidate);

/* The advice's first candidate that `accepts`, or NULL. Borrowed. */
json_t *sn_layout_first_candidate(const json_t *advice, bool (*accepts)(const json_t *candidate));

/*
 * For a choice that requests no design: finds the advice and the candidate in it, which may be the
 * current layout unless `needs_rewrite`. The caller owns `*advice`; `*candidate` borrows from it.
 */
SN_MUST_USE sn_status sn_layout_choose(const sn_op *op, const sn_layout_choice *choice,
                                       bool needs_rewrite, json_t **advice, json_t **candidate,
                                       sn_error *err);

/* The design of `candidate`, which may be NULL, under what the choice names. A new reference. */
json_t *sn_layout_chosen_design(const sn_layout_choice *choice, const json_t *candidate);

/*
 * What to pass to sn_layout_change for `design`, with the figures of `candidate` and of the current
 * layout in `advice`, which may both be NULL. A new reference.
 */
json_t *sn_layout_propose(const json_t *design, const json_t *advice, const json_t *candidate,
                          const char *by, const char *reason);

/* These are operations as in ops/op.h. Each makes at most one commit, and adds it to the history.
 */
SN_MUST_USE sn_status sn_layout_change(const sn_op *op, const json_t *proposal, sn_error *err);
SN_MUST_USE sn_status sn_layout_apply(const sn_op *op, const sn_layout_choice *choice,
                                      sn_error *err);

#endif
