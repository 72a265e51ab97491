/* ops/job_work.h: the part of a job that reads and writes files. Only job.c uses it. */
#ifndef SN_OPS_JOB_WORK_H
#define SN_OPS_JOB_WORK_H

#include "ops/job.h"

/*
 * Runs groups whose `base` is the head: large ones in turn on every thread, small ones side by
 * side. A group's failure goes in its `status` and `error`, and stops no other.
 */
SN_MUST_USE sn_status sn_job_work(sn_job *job, sn_group *const *groups, size_t count,
                                  sn_error *err);

/* Abandons the files that the result made, or if `keep_outputs` just those it gave up. Empties it.
 */
void sn_job_settle_result(sn_job *job, sn_task_result *result, bool keep_outputs);

#endif
