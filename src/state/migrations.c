#include "state/migrations.h"

#include "base/units.h"

#include <inttypes.h>

/*
 * A released version is never edited: a change is a new one. The SQL must run on both databases.
 * Tables are prefixed because the database may be shared, with a SQL catalog for example.
 */
static const char *const version_1[] = {
    "CREATE TABLE sinter_runs (id TEXT PRIMARY KEY, source TEXT NOT NULL,"
    " table_name TEXT NOT NULL, operation TEXT NOT NULL, status TEXT NOT NULL,"
    " started_ms BIGINT NOT NULL, receipt TEXT NOT NULL)",
    "CREATE INDEX sinter_runs_by_time ON sinter_runs (started_ms)",
    "CREATE INDEX sinter_runs_by_table ON sinter_runs (table_name, started_ms)",
    "CREATE INDEX sinter_runs_running ON sinter_runs (id) WHERE status = 'running'",
    "CREATE TABLE sinter_pins (table_key TEXT NOT NULL, name TEXT NOT NULL,"
    " snapshot_id BIGINT NOT NULL, reason TEXT, created_ms BIGINT NOT NULL,"
    " PRIMARY KEY (table_key, name))",
    "CREATE TABLE sinter_condemned (table_key TEXT NOT NULL, path TEXT NOT NULL,"
    " size_bytes BIGINT NOT NULL, kind BIGINT NOT NULL, operation TEXT NOT NULL,"
    " run_id TEXT NOT NULL, due_ms BIGINT NOT NULL, PRIMARY KEY (table_key, path))",
    "CREATE INDEX sinter_condemned_by_run ON sinter_condemned (run_id)",
    NULL,
};

static const char *const *const versions[] = {version_1};

#define CURRENT_VERSION ((int64_t)SN_COUNT_OF(versions))
#define MIGRATION_LOCK 0x73696e746572 /* "sinter" */

static sn_status take_version(void *context, const char *const *columns, size_t column_count,
                              sn_error *err)
{
    (void)column_count;
    return columns[0] ? sn_parse_int(columns[0], context, err) : SN_OK;
}

static sn_status read_version(sn_db *db, int64_t *version, sn_error *err)
{
    *version = 0;
    SN_TRY(sn_db_query(db, SN_SQL_PLAIN("SELECT max(version) FROM sinter_migrations"), take_version,
                       version, err));
    if (*version < 0 || *version > CURRENT_VERSION)
        return sn_fail(err, SN_UNSUPPORTED,
                       "it has format version %" PRId64 " and this Sinter knows up to %" PRId64
                       "; upgrade Sinter",
                       *version, CURRENT_VERSION);
    return SN_OK;
}

static sn_status upgrade(sn_db *db, sn_error *err)
{
    int64_t version;
    if (sn_db_get_dialect(db) == SN_DB_POSTGRESQL)
        SN_TRY(sn_db_query(db,
                           SN_SQL("SELECT pg_advisory_xact_lock($1)", SN_DB_INT(MIGRATION_LOCK)),
                           NULL, NULL, err));
    SN_TRY(sn_db_execute(
        db, SN_SQL_PLAIN("CREATE TABLE IF NOT EXISTS sinter_migrations (version BIGINT NOT NULL)"),
        NULL, err));
    SN_TRY(read_version(db, &version, err));
    for (; version < CURRENT_VERSION; version++) {
        for (const char *const *sql = versions[version]; *sql; sql++)
            SN_TRY(sn_db_execute(db, SN_SQL_PLAIN(*sql), NULL, err));
        SN_TRY(sn_db_execute(
            db, SN_SQL("INSERT INTO sinter_migrations VALUES ($1)", SN_DB_INT(version + 1)), NULL,
            err));
    }
    return SN_OK;
}

sn_status sn_state_migrate(sn_db *db, sn_error *err)
{
    int64_t version;
    sn_status status = read_version(db, &version, err);
    if (status != SN_NOT_FOUND && (status != SN_OK || version == CURRENT_VERSION))
        return status;
    SN_TRY(sn_db_begin(db, err));
    return sn_db_end(db, upgrade(db, err), err);
}
