/* catalog/hive_lock.h: the metastore's exclusive lock on a table, as other Iceberg writers take it.
 */
#ifndef SN_CATALOG_HIVE_LOCK_H
#define SN_CATALOG_HIVE_LOCK_H

#include "catalog/hive_client.h"

/* Set the members down to `table`, which are borrowed, and zero the rest. */
typedef struct sn_hive_lock {
    const sn_env *env;
    sn_hive_client *client;
    const char *database;
    const char *table;

    int64_t id;     /* 0 until the server has given one. */
    char agent[96]; /* Recorded with the lock: the host, the process and this request. */
} sn_hive_lock;

/*
 * Waits for the lock, and meanwhile clears any that a dead Sinter left on the table. Release it
 * afterwards, whether or not this succeeds.
 */
SN_MUST_USE sn_status sn_hive_lock_acquire(sn_hive_lock *lock, int64_t timeout_ms, sn_error *err);

/* A heartbeat. SN_CONFLICT if the server has timed the lock out. */
SN_MUST_USE sn_status sn_hive_lock_confirm(const sn_hive_lock *lock, sn_error *err);

/* Logs a warning if it cannot. */
void sn_hive_lock_release(sn_hive_lock *lock);

#endif
