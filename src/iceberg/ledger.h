/*
 * iceberg/ledger.h: a set of a table's files, each with marks that say who wants it. It takes
 * bounded memory, and spills the rest. Several threads may add at once.
 */
#ifndef SN_ICEBERG_LEDGER_H
#define SN_ICEBERG_LEDGER_H

#include "base/env.h"
#include "base/slice.h"

/* These numbers are stored with condemned files. */
typedef enum sn_file_kind {
    SN_FILE_OTHER = 0, /* Nothing refers to it, so its kind is not known. */
    SN_FILE_DATA = 1,
    SN_FILE_DELETES = 2,
    SN_FILE_MANIFEST = 3,
    SN_FILE_MANIFEST_LIST = 4,
    SN_FILE_STATISTICS = 5,
    SN_FILE_TABLE_METADATA = 6,
} sn_file_kind;

#define SN_FILE_KIND_COUNT 7

/* Such as "manifest_list". */
const char *sn_file_kind_name(sn_file_kind kind);

typedef struct sn_ledger_file {
    const char *path;
    int64_t size_bytes; /* 0 if not known. */
    uint32_t marks;
    sn_file_kind kind;
} sn_ledger_file;

typedef struct sn_ledger sn_ledger;

/* Takes up to a third of what the environment's budget has free. */
sn_ledger *sn_ledger_new(const sn_env *env);
void sn_ledger_free(sn_ledger *ledger);

/*
 * Adding a path again, in any spelling that sn_path_unify equates, unites the marks and keeps the
 * first spelling, the first known size and the first known kind.
 */
SN_MUST_USE sn_status sn_ledger_add(sn_ledger *ledger, sn_ledger_file file, sn_error *err);

/* `files` are valid during the call, which must not add to the ledger. */
typedef sn_status (*sn_ledger_fn)(void *context, const sn_ledger_file *files, size_t count,
                                  sn_error *err);

/* Gives every file once, in groups. Files with the same name, however spelled, share a group. */
SN_MUST_USE sn_status sn_ledger_visit(sn_ledger *ledger, sn_ledger_fn visit, void *context,
                                      sn_error *err);

#endif
