/* rewrite/allowance.h: divides a task's threads and memory between the stages of its pipeline. */
#ifndef SN_REWRITE_ALLOWANCE_H
#define SN_REWRITE_ALLOWANCE_H

#include "rewrite/destination.h"

typedef struct sn_allowance {
    size_t threads;
    size_t builders; /* How many of them may build chunks at once, */
    size_t loaders;  /* and how many may open inputs. */
    bool is_remote;

    size_t whole_file_bytes;   /* An input up to this size is read in one piece. */
    size_t group_source_bytes; /* The open inputs of one row group. */
    size_t source_bytes;       /* All open inputs. */
    size_t read_ahead_bytes;   /* Those that no row group has yet. */
    size_t footer_bytes;       /* The open output's footer and indexes. */
    size_t chunk_bytes;        /* One chunk. */
    size_t backlog_bytes;      /* All parts that are begun but not written, */
    size_t max_backlog_bytes;  /* or this, if they are too few to keep the builders busy. */
} sn_allowance;

sn_allowance sn_allowance_make(const sn_destination *destination, size_t memory_bytes);

#endif
