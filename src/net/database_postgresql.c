#include "base/arena.h"
#include "base/text.h"
#include "base/units.h"
#include "net/database_driver.h"
#include "net/postgresql_settings.h"

#include <errno.h>
#include <inttypes.h>
#include <libpq-fe.h>
#include <poll.h>

typedef struct postgresql_db {
    sn_db base;
    const sn_env *env;
    sn_pg_settings settings; /* The last is NULL. */
    PGconn *connection;      /* NULL once lost. */
    bool reconnect;
    int64_t timeout_ms;
} postgresql_db;

static void disconnect(postgresql_db *db)
{
    PQfinish(db->connection);
    db->connection = NULL;
    db->base.lost = true;
}

static void log_notice(void *context, const char *message)
{
    const postgresql_db *db = context;
    sn_log(db->env, SN_LOG_DEBUG, "PostgreSQL: %.*s", (int)strcspn(message, "\n"), message);
}

static sn_status connect_to_server(postgresql_db *db, sn_error *err)
{
    db->connection = PQconnectdbParams((const char *const *)db->settings.keywords.items,
                                       (const char *const *)db->settings.values.items, 1);
    if (PQstatus(db->connection) == CONNECTION_OK && PQsetnonblocking(db->connection, 1) == 0) {
        PQsetNoticeProcessor(db->connection, log_notice, db);
        db->base.lost = false;
        return SN_OK;
    }
    const char *message = PQerrorMessage(db->connection);
    bool denied = PQconnectionNeedsPassword(db->connection) || strstr(message, "authentication") ||
                  strstr(message, "pg_hba.conf") || strstr(message, "permission denied");
    sn_error_set(err, "PostgreSQL: %.*s; check the %s", (int)strcspn(message, "\n"), message,
                 denied ? "user and password" : "URI, and that the server is running");
    disconnect(db);
    return denied ? SN_DENIED : SN_IO;
}

/* A server that went away while we were idle is noticed here, before a change is put in doubt. */
static sn_status ensure_connected(postgresql_db *db, sn_error *err)
{
    /* Two reads: the server's farewell may come before the end of the stream. */
    for (int i = 0; i < 2 && db->connection; i++)
        if (!PQconsumeInput(db->connection))
            disconnect(db);
    if (db->connection)
        return SN_OK;
    if (!db->reconnect || db->base.in_transaction)
        return sn_fail(err, SN_IO, "%s: the connection was lost", db->base.endpoint);
    return connect_to_server(db, err);
}

static bool send_statement(PGconn *connection, const sn_db_statement *statement)
{
    sn_arena arena = {0};
    const char **texts = SN_ARENA_NEW(&arena, const char *, statement->value_count);
    for (size_t i = 0; i < statement->value_count; i++) {
        const sn_db_value *value = &statement->values[i];
        texts[i] =
            value->is_number ? sn_arena_strf(&arena, "%" PRId64, value->number) : value->text;
    }
    int sent = PQsendQueryParams(connection, statement->sql, (int)statement->value_count, NULL,
                                 texts, NULL, NULL, 0);
    sn_arena_clear(&arena);
    return sent;
}

static bool await_result(PGconn *connection, int64_t deadline_ms)
{
    for (;;) {
        int unsent = PQflush(connection);
        if (unsent < 0)
            return false;
        if (!unsent && !PQisBusy(connection))
            return true;
        int64_t left_ms = deadline_ms - sn_monotonic_ms();
        struct pollfd socket = {PQsocket(connection), (short)(POLLIN | (unsent ? POLLOUT : 0)), 0};
        if (left_ms <= 0 ||
            (poll(&socket, 1, (int)SN_MIN(left_ms, SN_MINUTE_MS)) < 0 && errno != EINTR))
            return false;
        if (!PQconsumeInput(connection))
            return false;
    }
}

/* NULL if the server did not see the exchange through. An implicit commit can fail after the
 * statement's own result, so the last result is the one that counts. */
static PGresult *exchange(postgresql_db *db, const sn_db_statement *statement)
{
    int64_t deadline_ms = sn_monotonic_ms() + db->timeout_ms;
    PGresult *last = NULL;
    bool alive = send_statement(db->connection, statement);
    while (alive && await_result(db->connection, deadline_ms)) {
        PGresult *next = PQgetResult(db->connection);
        if (!next && PQstatus(db->connection) == CONNECTION_OK)
            return last;
        PQclear(last);
        last = next;
        alive = next != NULL;
    }
    PQclear(last);
    return NULL;
}

static sn_status refusal(const postgresql_db *db, const PGresult *result, bool publishes,
                         sn_error *err)
{
    static const struct {
        const char *state;
        sn_status status;
    } meanings[] = {
        {"42P01", SN_NOT_FOUND}, {"42703", SN_NOT_FOUND}, {"42501", SN_DENIED},
        {"25006", SN_DENIED},    {"23505", SN_CONFLICT},  {"40001", SN_CONFLICT},
        {"40P01", SN_CONFLICT},  {"55P03", SN_CONFLICT},
    };
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    sn_error_set(err, "%s: %s", db->base.endpoint, message ? message : "unexpected reply");
    for (size_t i = 0; i < SN_COUNT_OF(meanings); i++)
        if (sn_str_equal(state, meanings[i].state))
            return meanings[i].status;
    /* Class 08 comes from a pooler that lost the server; 40003 is "completion unknown". */
    bool in_doubt = !state || sn_starts_with(state, "08") || strcmp(state, "40003") == 0;
    return publishes && in_doubt ? SN_COMMIT_UNKNOWN : SN_IO;
}

static sn_status visit_rows(const PGresult *result, const sn_db_call *call, sn_error *err)
{
    int count = PQnfields(result);
    const char **columns = (const char **)sn_calloc((size_t)count, sizeof *columns);
    sn_status status = SN_OK;
    for (int row = 0; status == SN_OK && row < PQntuples(result); row++) {
        for (int i = 0; i < count; i++)
            columns[i] = PQgetisnull(result, row, i) ? NULL : PQgetvalue(result, row, i);
        status = call->visit(call->context, columns, (size_t)count, err);
    }
    free((void *)columns);
    return status;
}

static sn_status postgresql_run(sn_db *self, sn_db_call *call, sn_error *err)
{
    postgresql_db *db = (postgresql_db *)self;
    SN_TRY(ensure_connected(db, err));
    PGresult *result = exchange(db, &call->statement);
    if (!result) {
        disconnect(db);
        return sn_fail(err, call->publishes ? SN_COMMIT_UNKNOWN : SN_IO,
                       "%s: the connection was lost, or no answer came within %s", self->endpoint,
                       sn_format_duration(db->timeout_ms).text);
    }
    sn_status status = SN_OK;
    ExecStatusType kind = PQresultStatus(result);
    if (kind != PGRES_COMMAND_OK && kind != PGRES_TUPLES_OK)
        status = refusal(db, result, call->publishes, err);
    else if (call->publishes && strcmp(PQcmdStatus(result), "ROLLBACK") == 0)
        status = sn_fail(err, SN_IO, "%s: the transaction had failed", self->endpoint);
    else if (call->visit)
        status = visit_rows(result, call, err);
    call->changed_rows = strtoll(PQcmdTuples(result), NULL, 10);
    PQclear(result);
    return status;
}

static void postgresql_close(sn_db *self)
{
    postgresql_db *db = (postgresql_db *)self;
    disconnect(db);
    sn_pg_settings_clear(&db->settings);
    free(db);
}

sn_status sn_db_postgresql_open(const sn_env *env, const char *address,
                                const sn_db_options *options, sn_db **out, sn_error *err)
{
    postgresql_db *db = SN_NEW(postgresql_db);
    db->base =
        (sn_db){.run = postgresql_run, .close = postgresql_close, .dialect = SN_DB_POSTGRESQL};
    db->env = env;
    db->reconnect = options->reconnect;
    db->timeout_ms = options->timeout_ms;
    sn_pg_settings *settings = &db->settings;
    sn_pg_settings_add(settings, "fallback_application_name", sn_strdup("sinter"));
    sn_pg_settings_add(settings, "client_encoding", sn_strdup("UTF8"));
    sn_pg_settings_add(settings, "connect_timeout",
                       sn_strf("%" PRId64, (options->timeout_ms + 999) / 1000));
    sn_pg_settings_add(settings, "user", sn_strdup(options->user));
    sn_pg_settings_add(settings, "password", sn_strdup(options->password));
    sn_pg_settings_add_address(settings, address);
    sn_pg_settings_add(settings, NULL, NULL);

    *out = NULL;
    sn_status status = connect_to_server(db, err);
    if (status != SN_OK) {
        postgresql_close(&db->base);
        return status;
    }
    db->base.endpoint = sn_strf("postgresql://%s:%s/%s", PQhost(db->connection),
                                PQport(db->connection), PQdb(db->connection));
    *out = &db->base;
    return SN_OK;
}
