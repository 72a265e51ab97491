#include "state/condemned.h"

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "net/url.h"

#define PAGE_ROWS 10000

/* A path is any bytes, and PostgreSQL takes only UTF-8, so it is stored with escapes. */
static void escape_path(const char *path, sn_text *out)
{
    out->size = 0;
    sn_text_percent_encode(out, sn_slice_str(path), "/:.-_=");
}

/* Stores the sentence for each file or, if it is NULL, removes each. */
static sn_status change_files(sn_state *state, const char *table_key, const sn_sentence *sentence,
                              const sn_ledger_file *files, size_t count, sn_error *err)
{
    if (count == 0)
        return SN_OK;
    SN_TRY(sn_db_begin(state->db, err));
    sn_status status = SN_OK;
    sn_text path = {0};
    for (size_t i = 0; i < count; i++) {
        escape_path(files[i].path, &path);
        SN_CHECK(
            sn_db_execute(state->db,
                          SN_SQL("DELETE FROM sinter_condemned WHERE table_key = $1 AND path = $2",
                                 SN_DB_TEXT(table_key), SN_DB_TEXT(path.data)),
                          NULL, err));
        if (sentence)
            SN_CHECK(sn_db_execute(
                state->db,
                SN_SQL("INSERT INTO sinter_condemned (table_key, path, size_bytes, kind, operation,"
                       " run_id, due_ms) VALUES ($1, $2, $3, $4, $5, $6, $7)",
                       SN_DB_TEXT(table_key), SN_DB_TEXT(path.data), SN_DB_INT(files[i].size_bytes),
                       SN_DB_INT(files[i].kind), SN_DB_TEXT(sentence->operation),
                       SN_DB_TEXT(sentence->run_id), SN_DB_INT(sentence->due_ms)),
                NULL, err));
    }
done:
    sn_text_clear(&path);
    return sn_context(err, sn_db_end(state->db, status, err), "recording condemned files");
}

sn_status sn_condemned_add(sn_state *state, const char *table_key, sn_sentence sentence,
                           const sn_ledger_file *files, size_t count, sn_error *err)
{
    SN_TRY(change_files(state, table_key, &sentence, files, count, err));
    return count ? sn_db_flush(state->db, err) : SN_OK;
}

sn_status sn_condemned_remove(sn_state *state, const char *table_key, const sn_ledger_file *files,
                              size_t count, sn_error *err)
{
    return change_files(state, table_key, NULL, files, count, err);
}

typedef struct listing {
    sn_condemned_fn visit;
    void *context;
    size_t row_count;
    sn_text last_stored;
    sn_text path;
} listing;

static sn_status take_file(void *context, const char *const *columns, size_t column_count,
                           sn_error *err)
{
    (void)column_count;
    listing *list = context;
    sn_sentence sentence = {.operation = columns[3], .run_id = columns[4]};
    int64_t size_bytes, kind;
    SN_TRY(sn_parse_int(columns[1], &size_bytes, err));
    SN_TRY(sn_parse_int(columns[2], &kind, err));
    SN_TRY(sn_parse_int(columns[5], &sentence.due_ms, err));
    list->row_count++;
    list->last_stored.size = 0;
    sn_text_puts(&list->last_stored, columns[0]);
    list->path.size = 0;
    sn_url_decode(&list->path, sn_slice_str(columns[0]), false);
    sn_ledger_file file = {sn_text_str(&list->path), size_bytes, 0,
                           kind >= 0 && kind < SN_FILE_KIND_COUNT ? (sn_file_kind)kind
                                                                  : SN_FILE_OTHER};
    return list->visit(list->context, file, sentence, err);
}

sn_status sn_condemned_list(sn_state *state, const char *table_key, sn_condemned_fn visit,
                            void *context, sn_error *err)
{
    sn_status status;
    listing list = {.visit = visit, .context = context};
    do {
        char *after = sn_text_take(&list.last_stored);
        list.row_count = 0;
        status = sn_db_query(
            state->db,
            SN_SQL("SELECT path, size_bytes, kind, operation, run_id, due_ms FROM sinter_condemned"
                   " WHERE table_key = $1 AND path > $2 ORDER BY path LIMIT $3",
                   SN_DB_TEXT(table_key), SN_DB_TEXT(after), SN_DB_INT(PAGE_ROWS)),
            take_file, &list, err);
        free(after);
    } while (status == SN_OK && list.row_count == PAGE_ROWS);
    sn_text_clear(&list.last_stored);
    sn_text_clear(&list.path);
    return sn_context(err, status, "reading condemned files");
}

static sn_status take_totals(void *context, const char *const *columns, size_t column_count,
                             sn_error *err)
{
    int64_t **totals = context;
    for (size_t i = 0; i < column_count; i++)
        SN_TRY(sn_parse_int(columns[i], totals[i], err));
    return SN_OK;
}

sn_status sn_condemned_pardon(sn_state *state, const char *run_id, bool dry_run,
                              int64_t *file_count, int64_t *size_bytes, sn_error *err)
{
    sn_status status = sn_db_query(state->db,
                                   SN_SQL("SELECT count(*), coalesce(sum(size_bytes), 0)"
                                          " FROM sinter_condemned WHERE run_id = $1",
                                          SN_DB_TEXT(run_id)),
                                   take_totals, (int64_t *[]){file_count, size_bytes}, err);
    if (status == SN_OK && !dry_run)
        status = sn_db_execute(
            state->db,
            SN_SQL("UPDATE sinter_condemned SET operation = '', run_id = '' WHERE run_id = $1",
                   SN_DB_TEXT(run_id)),
            NULL, err);
    return sn_context(err, status, "sparing condemned files");
}
