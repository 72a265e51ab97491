/*
 * ops/job.h: runs groups of files and commits them in batches, through other writers.
 *
 * An operation plans the groups and says how one is run and what it changes. The job does the rest:
 * it ties each batch to a fresh head, runs it, drops the groups that a conflict or an error has
 * spoilt, removes the deletes that nothing needs any more, and cleans up.
 */
#ifndef SN_OPS_JOB_H
#define SN_OPS_JOB_H

#include "iceberg/file_set.h"
#include "ops/drift.h"

typedef struct sn_job sn_job;

/* Data files of one partition. */
typedef struct sn_group {
    /* From the planner. */
    sn_live_file_list files; /* Of the head when the job was opened or last run. */
    int64_t size_bytes;      /* About how much it reads. */
    const char *reason;      /* Why it is worth doing. Static text. */
    bool migrates;           /* Its rows move to the table's default spec. */
    bool is_burdened;        /* Some of its files are due for their deletes. */

    /* From the job, for the length of a batch. */
    sn_file_view base;            /* What the work starts from. */
    const sn_data_file **entries; /* During `run`: the files with their metrics, if wanted. */
    sn_drift drift;               /* What has become of `base`. */

    /* From the kind. The job clears them, and abandons files that are not committed. */
    const sn_roaring **dropped; /* For each file, the rows taken as deleted. The array is given. */
    sn_task_result data;        /* New data files. */
    sn_task_result deletes;     /* New delete files. */
    bool is_pointless;          /* It gained nothing, and is not to be committed. */
    void *state;

    /* Private. */
    bool is_open;
    int replan_count;
    sn_status status;
    char *error;
} sn_group;

/* What the groups of one commit add up to. */
typedef struct sn_job_edit {
    sn_snapshot_edit *snapshot;
    /* Data files that no longer need their present deletes of this kind. */
    sn_file_set free_of_position;
    sn_file_set free_of_equality;
    bool keeps_later_deletes; /* Position deletes newer than the batch are still needed. */
} sn_job_edit;

typedef struct sn_job_kind {
    bool needs_metrics;
    bool applies_equality; /* A dry run counts on the equality deletes of its groups going. */

    /* Does the work, on any thread, against `job->head.session.table`. */
    sn_status (*run)(const sn_job *job, sn_group *group, const sn_env *env, size_t memory_bytes,
                     sn_error *err);

    /*
     * Fits the result to the head, before each commit attempt. `group->drift` is up to date, and
     * `moved` says whether it has changed. SN_CONFLICT defers the group.
     */
    sn_status (*rebase)(sn_job *job, sn_group *group, bool moved, sn_error *err);

    void (*edit)(sn_job *job, const sn_group *group, sn_job_edit *edit);

    /* After its commit, or in a dry run instead of all the above. */
    void (*account)(sn_job *job, const sn_group *group);

    /* Frees `group->state`. May be NULL. */
    void (*release)(sn_group *group);
} sn_job_kind;

struct sn_job {
    const sn_op *op;
    const sn_job_kind *kind;
    void *context; /* The kind's. */
    sn_head head;
    int64_t commit_size_bytes;
    size_t max_batch_files; /* What memory allows. No group should have more. */
    SN_VEC(sn_group *) queue;
    bool has_shortfalls; /* Some group was skipped, deferred or failed. */
};

/* Notes "before" in the receipt. Close the job even after a failure. It must not be moved. */
SN_MUST_USE sn_status sn_job_open(sn_job *job, const sn_op *op, const sn_rewrite_scope *scope,
                                  const sn_job_kind *kind, void *context, sn_error *err);

/* Whether we can read all the files of a partition. If not, it is reported as skipped. */
bool sn_job_admit(sn_job *job, const sn_live_file_list *partition);

/* Queues a group. Takes over its `files`. */
void sn_job_add(sn_job *job, sn_group group);

/*
 * Empties the queue. Even with no group, it commits if there are dead deletes to drop. A group
 * that comes to nothing is a shortfall in the receipt, not a failure here.
 */
SN_MUST_USE sn_status sn_job_run(sn_job *job, sn_error *err);

/* Notes "after" in the receipt, and `idle_reason` if nothing was done. */
void sn_job_close(sn_job *job, const char *idle_reason);

/* Abandons the group's new delete files, so that others can be written in their place. */
void sn_job_drop_deletes(sn_job *job, sn_group *group);

#endif
