/* rewrite/staging.h: a storage whose temporary files live in a spill file. */
#ifndef SN_REWRITE_STAGING_H
#define SN_REWRITE_STAGING_H

#include "storage/storage.h"

/*
 * A file that it creates goes to the spill file, and is found again by its path. Reads of any other
 * path go to `inner`. Only one file is written at a time. It neither lists nor removes.
 */
typedef struct sn_staging sn_staging;

/* `env` and `inner` must outlive it. */
SN_MUST_USE sn_status sn_staging_open(const sn_env *env, sn_storage *inner, sn_staging **out,
                                      sn_error *err);
void sn_staging_close(sn_staging *self);

sn_storage *sn_staging_storage(sn_staging *self);

/* From here on, new files are created in `inner`. */
void sn_staging_seal(sn_staging *self);

#endif
