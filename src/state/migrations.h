/* state/migrations.h: the store's tables, version by version. */
#ifndef SN_STATE_MIGRATIONS_H
#define SN_STATE_MIGRATIONS_H

#include "net/database.h"

/* Brings the database to the current version in one transaction. Safe beside another process. */
SN_MUST_USE sn_status sn_state_migrate(sn_db *db, sn_error *err);

#endif
