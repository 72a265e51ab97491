/*
 * workload/workload.h: imports query logs, reports on them, and forgets them. The source is the
 * catalog, as sn_op_source names it.
 */
#ifndef SN_WORKLOAD_WORKLOAD_H
#define SN_WORKLOAD_WORKLOAD_H

#include "catalog/catalog.h"
#include "codec/yaml.h"
#include "state/state.h"
#include "workload/spelling.h"
#include "workload/sql_lexer.h"

/* All are borrowed, and must outlive what is made from them. */
typedef struct sn_workload {
    const sn_env *env;
    sn_catalog *catalog;
    sn_state *state;
} sn_workload;

typedef struct sn_import_options {
    int64_t keep_ms; /* From the import. */
    bool store_text;
    bool store_literals; /* Without them no text is stored either. */
    const char *session; /* The namespace of unqualified names, where a log gives none; or NULL. */
    const char *zone;    /* Likewise the time zone of literals; NULL for UTC. */
    sn_dialect dialect;  /* Of plain SQL. */
    sn_date_order date_order;
    bool dry_run;
    const json_t *scope; /* Globs of the only tables to know, if any. Read only on opening. */
} sn_import_options;

/* The defaults, changed by the "workload" section of `config`, which may be NULL and is borrowed.
 */
SN_MUST_USE sn_status sn_import_options_load(const sn_yaml *config, sn_import_options *out,
                                             sn_error *err);

/* What one import asks for, by its flags or its URL. NULL, 0 and false leave an option as it is. */
typedef struct sn_import_flags {
    const char *session;
    const char *zone;
    const char *dialect; /* The words of --dialect and --date-order. */
    const char *date_order;
    int64_t keep_ms;
    bool no_text;
    bool no_literals;
    bool dry_run;
} sn_import_flags;

/* `options` then borrows the strings. */
void sn_import_options_apply(sn_import_options *options, const sn_import_flags *flags);

/*
 * One thread at a time. It lists the catalog once and loads each schema once, so a server should
 * open a new one every few minutes. Several, in any processes, may write to one store.
 */
typedef struct sn_importer sn_importer;

SN_MUST_USE sn_status sn_importer_open(const sn_workload *workload,
                                       const sn_import_options *options, sn_importer **out,
                                       sn_error *err);

/*
 * Each detects the format and stores the queries before it returns. If the input is at fault
 * (SN_CORRUPT, SN_UNSUPPORTED), those before the fault are stored. `name` and `path` start the
 * message. A path is a file, or "-" for standard input.
 */
SN_MUST_USE sn_status sn_importer_add_bytes(sn_importer *importer, const char *name, sn_slice bytes,
                                            sn_error *err);
SN_MUST_USE sn_status sn_importer_add_file(sn_importer *importer, const char *path, sn_error *err);

/* Appends `path` or, if it is a folder, the files below it that are not hidden, in order. */
SN_MUST_USE sn_status sn_list_log_files(const char *path, sn_strings *out, sn_error *err);

/* A new reference to what has been imported so far: see docs/workload.md. */
json_t *sn_importer_report(const sn_importer *importer);

/* How many of those were not known before. */
int64_t sn_importer_new_queries(const sn_importer *importer);

void sn_importer_close(sn_importer *importer);

/*
 * Ages queries out, then works out reads per partition (see heat.h) for each table whose reads have
 * changed, which reads its manifests. Call it after importing, and daily. A table that cannot be
 * loaded is logged and tried again next time.
 */
SN_MUST_USE sn_status sn_workload_refresh(const sn_workload *workload, sn_error *err);

/* Only the ageing out, for every source. It costs one small query when nothing is due. */
SN_MUST_USE sn_status sn_workload_expire(sn_state *state, int64_t now_ms, sn_error *err);

/* Removes all that is stored for the source, and gives the number of queries. */
SN_MUST_USE sn_status sn_workload_forget(sn_state *state, const char *source, bool dry_run,
                                         int64_t *out, sn_error *err);

/* Adds the members of `workload show` to `out`. No patterns stand for every table. */
SN_MUST_USE sn_status sn_workload_report(const sn_workload *workload, const char *const *patterns,
                                         size_t pattern_count, int64_t since_ms, json_t *out,
                                         sn_error *err);

/* The three below need no catalog. This adds a table's members, from the schemas of `metadata`. */
SN_MUST_USE sn_status sn_workload_report_table(sn_state *state, sn_budget *budget,
                                               const char *source, const char *table,
                                               const sn_metadata *metadata, int64_t since_ms,
                                               json_t *out, sn_error *err);

/* Adds the counts, "problems", and as "tables" the 100 with most stored reads: {"table", "reads"}.
 */
SN_MUST_USE sn_status sn_workload_report_queries(sn_state *state, const char *source,
                                                 int64_t since_ms, json_t *out, sn_error *err);

/*
 * Appends {"day", "queries", "timed_queries", "duration_ms", "sized_queries", "bytes"} to the array
 * for each day with queries, oldest first. A NULL table stands for the whole source. Days are kept
 * for 400 days.
 */
SN_MUST_USE sn_status sn_workload_days(sn_state *state, const char *source, const char *table,
                                       int64_t since_ms, json_t *out, sn_error *err);

#endif
