/* state/condemned.h: files that a later run may delete, once their grace has passed. */
#ifndef SN_STATE_CONDEMNED_H
#define SN_STATE_CONDEMNED_H

#include "iceberg/ledger.h"
#include "state/state.h"

typedef struct sn_sentence {
    const char *operation;
    const char *run_id;
    int64_t due_ms;
} sn_sentence;

/* A file that is condemned already takes the new sentence. All or none are stored. */
SN_MUST_USE sn_status sn_condemned_add(sn_state *state, const char *table_key, sn_sentence sentence,
                                       const sn_ledger_file *files, size_t count, sn_error *err);

SN_MUST_USE sn_status sn_condemned_remove(sn_state *state, const char *table_key,
                                          const sn_ledger_file *files, size_t count, sn_error *err);

/* The arguments are valid during the call, which must not use the store. `file.marks` is 0. */
typedef sn_status (*sn_condemned_fn)(void *context, sn_ledger_file file, sn_sentence sentence,
                                     sn_error *err);

SN_MUST_USE sn_status sn_condemned_list(sn_state *state, const char *table_key,
                                        sn_condemned_fn visit, void *context, sn_error *err);

/*
 * Lifts every sentence that a run passed, and counts the files. A dry run only counts. The records
 * stay, with an empty operation and run, so that the files keep the rest of their grace.
 */
SN_MUST_USE sn_status sn_condemned_pardon(sn_state *state, const char *run_id, bool dry_run,
                                          int64_t *file_count, int64_t *size_bytes, sn_error *err);

#endif
