#include "workload/workload.h"

#include "base/text.h"
#include "base/zone.h"
#include "codec/yaml_fields.h"
#include "ops/op.h"
#include "workload/keys.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>

#define DAYS_KEPT 400
#define MAX_FOLDER_DEPTH 16

static sn_status read_zone(const sn_yaml *config, const json_t *section, const char **out,
                           sn_error *err)
{
    SN_TRY(sn_yaml_text(config, section, "time_zone", out, err));
    sn_arena arena = {0};
    const sn_zone *zone;
    sn_status status = *out ? sn_zone_load(&arena, *out, &zone, err) : SN_OK;
    sn_arena_clear(&arena);
    return status == SN_OK ? SN_OK
                           : sn_yaml_fail(config, section, "time_zone", err, "%s", err->message);
}

sn_status sn_import_options_load(const sn_yaml *config, sn_import_options *out, sn_error *err)
{
    *out =
        (sn_import_options){.keep_ms = 30 * SN_DAY_MS, .store_text = true, .store_literals = true};
    json_t *section = NULL;
    if (config)
        SN_TRY(sn_yaml_mapping(config, sn_yaml_root(config), "workload", &section, err));
    SN_TRY(sn_yaml_check_keys(
        config, section,
        SN_NAMES("keep_for", "store_text", "store_literals", "namespace", "time_zone"), err));
    SN_TRY(sn_yaml_duration(config, section, "keep_for", 1, &out->keep_ms, err));
    SN_TRY(sn_yaml_bool(config, section, "store_text", &out->store_text, err));
    SN_TRY(sn_yaml_bool(config, section, "store_literals", &out->store_literals, err));
    SN_TRY(read_zone(config, section, &out->zone, err));
    return sn_yaml_text(config, section, "namespace", &out->session, err);
}

void sn_import_options_apply(sn_import_options *options, const sn_import_flags *flags)
{
    if (flags->session)
        options->session = flags->session;
    if (flags->zone)
        options->zone = flags->zone;
    if (flags->dialect)
        options->dialect = sn_str_equal(flags->dialect, "spark")       ? SN_DIALECT_SPARK
                           : sn_str_equal(flags->dialect, "snowflake") ? SN_DIALECT_SNOWFLAKE
                                                                       : SN_DIALECT_STANDARD;
    if (flags->date_order)
        options->date_order =
            *flags->date_order == 'd' ? SN_DATE_ORDER_DAY_FIRST : SN_DATE_ORDER_MONTH_FIRST;
    if (flags->keep_ms)
        options->keep_ms = flags->keep_ms;
    options->store_text &= !flags->no_text;
    options->store_literals &= !flags->no_literals;
    options->dry_run |= flags->dry_run;
}

static sn_status list_files(const char *path, int depth, sn_strings *out, sn_error *err)
{
    struct stat about;
    bool exists = stat(path, &about) == 0;
    if (!exists || !S_ISDIR(about.st_mode)) {
        if (depth == 0 || (exists && S_ISREG(about.st_mode) && about.st_size > 0))
            sn_strings_add(out, path);
        return SN_OK;
    }
    if (depth == MAX_FOLDER_DEPTH)
        return sn_fail(err, SN_IO, "%s is more than %d folders deep", path, MAX_FOLDER_DEPTH);
    struct dirent **entries;
    int count = scandir(path, &entries, NULL, alphasort);
    if (count < 0)
        return sn_fail_errno(err, errno, "cannot list %s", path);
    sn_status status = SN_OK;
    for (int i = 0; i < count; i++) {
        char *inner =
            sn_strf("%s%s%s", path, sn_ends_with(path, "/") ? "" : "/", entries[i]->d_name);
        if (status == SN_OK && entries[i]->d_name[0] != '.')
            status = list_files(inner, depth + 1, out, err);
        free(inner);
        free(entries[i]);
    }
    free((void *)entries);
    return status;
}

sn_status sn_list_log_files(const char *path, sn_strings *out, sn_error *err)
{
    return list_files(path, 0, out, err);
}

/* Each statement takes the one parameter. */
static sn_status run_together(sn_db *db, const char *const *statements, int64_t parameter,
                              sn_error *err)
{
    sn_status status = SN_OK;
    SN_TRY(sn_db_begin(db, err));
    for (; *statements && status == SN_OK; statements++)
        status = sn_db_execute(db, SN_SQL(*statements, SN_DB_INT(parameter)), NULL, err);
    return sn_db_end(db, status, err);
}

#define DUE_SOURCES                                                                          \
    "(SELECT source_id FROM sinter_workloads d WHERE EXISTS (SELECT 1 FROM sinter_queries q" \
    " WHERE q.source_id = d.source_id AND q.expires_ms <= $1))"
#define DUE_TABLES "(SELECT table_id FROM sinter_read_tables WHERE source_id IN " DUE_SOURCES ")"
#define LAST_DUE                                                                   \
    "(SELECT MAX(at_ms) FROM sinter_queries q WHERE q.source_id = w.source_id AND" \
    " q.expires_ms <= $1 AND q.at_ms < $1)"
#define OWN_READS                                                               \
    " FROM sinter_reads r JOIN sinter_read_tables t ON t.table_id = r.table_id" \
    " WHERE t.source_id = w.source_id)"

sn_status sn_workload_expire(sn_state *state, int64_t now_ms, sn_error *err)
{
    static const char *const statements[] = {
        "UPDATE sinter_workloads AS w SET forgotten_ms = CASE WHEN " LAST_DUE " > forgotten_ms"
        " THEN " LAST_DUE " ELSE forgotten_ms END WHERE source_id IN " DUE_SOURCES,
        "DELETE FROM sinter_reads WHERE table_id IN " DUE_TABLES " AND expires_ms <= $1",
        "DELETE FROM sinter_read_shapes WHERE table_id IN " DUE_TABLES " AND expires_ms <= $1",
        "UPDATE sinter_read_tables AS t SET weighed_count = 0, read_count = (SELECT"
        " COALESCE(SUM(weight), 0) FROM sinter_reads r WHERE r.table_id = t.table_id)"
        " WHERE source_id IN " DUE_SOURCES,
        "UPDATE sinter_workloads AS w SET first_ms = (SELECT COALESCE(MIN(at_ms), 0)" OWN_READS
        ", last_ms = (SELECT COALESCE(MAX(at_ms), 0)" OWN_READS " WHERE source_id IN " DUE_SOURCES,
        "DELETE FROM sinter_queries WHERE source_id IN " DUE_SOURCES " AND expires_ms <= $1",
        NULL,
    };
    int64_t due = 0;
    sn_status status;
    SN_CHECK(sn_db_query(state->db,
                         SN_SQL("SELECT COUNT(*) FROM " DUE_SOURCES " s", SN_DB_INT(now_ms)),
                         sn_take_int, &due, err));
    if (!due)
        return SN_OK;
    SN_CHECK(run_together(state->db, statements, now_ms, err));
    SN_CHECK(sn_db_execute(state->db,
                           SN_SQL("DELETE FROM sinter_read_days WHERE day < $1",
                                  SN_DB_INT(now_ms / SN_DAY_MS - DAYS_KEPT)),
                           NULL, err));
done:
    return sn_context(err, status, "removing old queries");
}

#define SOURCE_TABLES \
    " WHERE table_id IN (SELECT table_id FROM sinter_read_tables WHERE source_id = $1)"

sn_status sn_workload_forget(sn_state *state, const char *source, bool dry_run, int64_t *out,
                             sn_error *err)
{
    static const char *const statements[] = {
        "DELETE FROM sinter_workloads WHERE source_id = $1",
        "DELETE FROM sinter_reads" SOURCE_TABLES,
        "DELETE FROM sinter_read_shapes" SOURCE_TABLES,
        "DELETE FROM sinter_read_days" SOURCE_TABLES " OR table_id = $1",
        "DELETE FROM sinter_read_tables WHERE source_id = $1",
        "DELETE FROM sinter_queries WHERE source_id = $1",
        NULL,
    };
    sn_db *db = state->db;
    int64_t source_id = sn_source_id(source);
    SN_TRY(sn_db_query(
        db,
        SN_SQL("SELECT COUNT(*) FROM sinter_queries WHERE source_id = $1", SN_DB_INT(source_id)),
        sn_take_int, out, err));
    if (dry_run)
        return SN_OK;
    SN_TRY(run_together(db, statements, source_id, err));
    return sn_db_flush(db, err);
}
