#include "workload/store.h"

#include "base/map.h"
#include "base/text.h"
#include "workload/keys.h"

/* SQLite looks parameters up by name in linear time, so a statement has few. */
#define ROWS_PER_INSERT 50

const char *sn_query_outcome_name(sn_query_outcome outcome)
{
    static const char *const names[] = {"understood", "partly_understood", "not_understood",
                                        "without_reads", "failed"};
    return names[outcome];
}

/* An INSERT of many rows. Text is bound, and numbers are written into the statement. */
typedef struct inserter {
    sn_db *db;
    const char *head;
    const char *tail;
    sn_db_row_fn visit;
    void *context;
    sn_text sql;
    SN_VEC(sn_db_value) texts;
    size_t row_count;
} inserter;

static void put_number(sn_text *out, int64_t number)
{
    char digits[20];
    size_t start = sizeof digits;
    do {
        digits[--start] = (char)('0' + number % 10);
    } while (number /= 10);
    sn_text_append(out, digits + start, sizeof digits - start);
}

static sn_status flush(inserter *self, sn_error *err)
{
    if (!self->row_count)
        return SN_OK;
    sn_text_puts(&self->sql, self->tail);
    sn_db_statement statement = {self->sql.data, self->texts.items, self->texts.count};
    self->sql.size = self->texts.count = self->row_count = 0;
    return sn_db_query(self->db, statement, self->visit, self->context, err);
}

/* Takes the values of a statement made by ROW. A negative number is NULL. */
static sn_status insert(inserter *self, sn_db_statement row, sn_error *err)
{
    sn_text_puts(&self->sql, self->row_count++ ? "," : self->head);
    for (size_t i = 0; i < row.value_count; i++) {
        const sn_db_value *value = &row.values[i];
        sn_text_putc(&self->sql, i ? ',' : '(');
        if (value->is_number ? value->number < 0 : !value->text) {
            sn_text_puts(&self->sql, "NULL");
        } else if (value->is_number) {
            put_number(&self->sql, value->number);
        } else {
            SN_VEC_PUSH(&self->texts, *value);
            sn_text_putc(&self->sql, '$');
            put_number(&self->sql, (int64_t)self->texts.count);
        }
    }
    sn_text_putc(&self->sql, ')');
    return self->row_count == ROWS_PER_INSERT ? flush(self, err) : SN_OK;
}

#define ROW(...) SN_SQL("", __VA_ARGS__)

static sn_status close_inserter(inserter *self, sn_status status, sn_error *err)
{
    if (status == SN_OK)
        status = flush(self, err);
    sn_text_clear(&self->sql);
    SN_VEC_CLEAR(&self->texts);
    return status;
}

static int by_id(const void *left, const void *right)
{
    const sn_new_query *a = left, *b = right;
    return SN_COMPARE(a->id, b->id);
}

static sn_status mark_new(void *context, const char *const *cells, size_t count, sn_error *err)
{
    (void)count;
    (void)err;
    sn_query_batch *batch = context;
    sn_new_query *query = bsearch(&(sn_new_query){.id = sn_cell_int(cells[0])},
                                  batch->queries.items, batch->queries.count, sizeof *query, by_id);
    SN_ASSERT(query);
    query->is_new = true;
    return SN_OK;
}

static sn_status add_queries(sn_db *db, sn_query_batch *batch, sn_error *err)
{
    inserter rows = {
        db,
        "INSERT INTO sinter_queries (source_id, id, at_ms, expires_ms, outcome, problem, sample)"
        " VALUES ",
        " ON CONFLICT (id, source_id) DO UPDATE SET expires_ms = excluded.expires_ms,"
        " outcome = excluded.outcome, problem = excluded.problem, sample = excluded.sample"
        " WHERE sinter_queries.outcome = 2 RETURNING id",
        mark_new, .context = batch};
    sn_status status = SN_OK;
    for (size_t i = 0; i < batch->queries.count && status == SN_OK; i++) {
        const sn_new_query *query = &batch->queries.items[i];
        status =
            insert(&rows,
                   ROW(SN_DB_INT(batch->source_id), SN_DB_INT(query->id),
                       SN_DB_INT(query->timed ? query->at_ms : 0), SN_DB_INT(batch->expires_ms),
                       SN_DB_INT(query->outcome), SN_DB_TEXT(query->problem),
                       SN_DB_TEXT(query->problem ? query->sample : NULL)),
                   err);
    }
    return close_inserter(&rows, status, err);
}

typedef struct use {
    const sn_new_query *query;
    const sn_new_read *read;
} use;

typedef SN_VEC(use) uses;

/* Keys in order touch each page of an index once, and take locks in one order. */
static int by_shape(const void *left, const void *right)
{
    const use *a = left, *b = right;
    if (a->read->table_id != b->read->table_id)
        return a->read->table_id < b->read->table_id ? -1 : 1;
    if (a->read->shape_id != b->read->shape_id)
        return a->read->shape_id < b->read->shape_id ? -1 : 1;
    return SN_COMPARE(a->query->at_ms, b->query->at_ms);
}

/* A shape that recurs takes the newer text, or the older would never age out. */
static sn_status add_shapes(sn_db *db, const sn_query_batch *batch, const uses *all, sn_error *err)
{
    inserter rows = {
        db, "INSERT INTO sinter_read_shapes (table_id, id, expires_ms, shape, sample) VALUES ",
        .tail =
            " ON CONFLICT (table_id, id) DO UPDATE SET expires_ms = excluded.expires_ms,"
            " sample = excluded.sample WHERE sinter_read_shapes.expires_ms < excluded.expires_ms"};
    sn_status status = SN_OK;
    for (size_t i = 0; i < all->count && status == SN_OK; i++) {
        const sn_new_read *read = all->items[i].read, *previous = i ? all->items[i - 1].read : NULL;
        if (previous && previous->table_id == read->table_id &&
            previous->shape_id == read->shape_id)
            continue;
        status = insert(&rows,
                        ROW(SN_DB_INT(read->table_id), SN_DB_INT(read->shape_id),
                            SN_DB_INT(batch->expires_ms), SN_DB_TEXT(read->shape),
                            SN_DB_TEXT(all->items[i].query->sample)),
                        err);
    }
    return close_inserter(&rows, status, err);
}

static bool has_figures(const use *each)
{
    return each->read->bytes >= 0 || each->read->files >= 0 || each->query->duration_ms >= 0;
}

static sn_status add_reads(sn_db *db, const sn_query_batch *batch, const uses *all, sn_error *err)
{
    inserter rows = {db,
                     "INSERT INTO sinter_reads (table_id, shape_id, at_ms, expires_ms, weight,"
                     " bytes, files, duration_ms) VALUES ",
                     .tail = ""};
    sn_status status = SN_OK;
    for (size_t i = 0, weight; i < all->count && status == SN_OK; i += weight) {
        const use *each = &all->items[i];
        for (weight = 1; i + weight < all->count && !has_figures(each) &&
                         !has_figures(each + weight) && by_shape(each, each + weight) == 0;)
            weight++;
        status = insert(&rows,
                        ROW(SN_DB_INT(each->read->table_id), SN_DB_INT(each->read->shape_id),
                            SN_DB_INT(each->query->at_ms), SN_DB_INT(batch->expires_ms),
                            SN_DB_INT((int64_t)weight), SN_DB_INT(each->read->bytes),
                            SN_DB_INT(each->read->files), SN_DB_INT(each->query->duration_ms)),
                        err);
    }
    return close_inserter(&rows, status, err);
}

typedef struct day_total {
    int64_t key[2]; /* The table and the day. */
    int64_t queries, timed_queries, duration_ms, sized_queries, bytes;
} day_total;

static void add_to_day(sn_map *days, const use *each, int64_t table_id, int64_t bytes)
{
    int64_t key[2] = {table_id, each->query->at_ms / SN_DAY_MS};
    sn_map_entry *entry = sn_map_put(days, sn_slice_of(key, sizeof key), NULL);
    day_total *total = entry->value =
        entry->value ? entry->value : SN_ARENA_NEW(&days->arena, day_total, 1);
    memcpy(total->key, key, sizeof key);
    total->queries++;
    total->timed_queries += each->query->duration_ms >= 0;
    total->duration_ms += SN_MAX(each->query->duration_ms, 0);
    total->sized_queries += bytes >= 0;
    total->bytes += SN_MAX(bytes, 0);
}

static sn_status add_days(sn_db *db, const sn_query_batch *batch, const uses *all, sn_error *err)
{
    inserter rows = {
        db,
        "INSERT INTO sinter_read_days AS d (table_id, day, queries, timed_queries, duration_ms,"
        " sized_queries, bytes) VALUES ",
        .tail = " ON CONFLICT (table_id, day) DO UPDATE SET queries = d.queries + excluded.queries,"
                " timed_queries = d.timed_queries + excluded.timed_queries,"
                " duration_ms = d.duration_ms + excluded.duration_ms,"
                " sized_queries = d.sized_queries + excluded.sized_queries,"
                " bytes = d.bytes + excluded.bytes"};
    sn_map days = {0};
    for (size_t i = 0; i < all->count; i++) {
        const use *each = &all->items[i];
        if (each->read->first_of_table)
            add_to_day(&days, each, each->read->table_id, each->read->table_bytes);
        /* The source has totals of its own, in which a join counts once. */
        if (each->read == each->query->reads)
            add_to_day(&days, each, batch->source_id, each->query->bytes);
    }
    sn_status status = SN_OK;
    for (size_t i = 0; i < days.count && status == SN_OK; i++) {
        const day_total *day = days.entries[i].value;
        status = insert(&rows,
                        ROW(SN_DB_INT(day->key[0]), SN_DB_INT(day->key[1]), SN_DB_INT(day->queries),
                            SN_DB_INT(day->timed_queries), SN_DB_INT(day->duration_ms),
                            SN_DB_INT(day->sized_queries), SN_DB_INT(day->bytes)),
                        err);
    }
    sn_map_clear(&days);
    return close_inserter(&rows, status, err);
}

static sn_status add_tables(sn_db *db, const sn_query_batch *batch, const uses *all, sn_error *err)
{
    inserter rows = {
        db,
        "INSERT INTO sinter_read_tables AS t (table_id, source_id, table_name, read_count,"
        " weighed_count) VALUES ",
        .tail = " ON CONFLICT (table_id) DO UPDATE"
                " SET read_count = t.read_count + excluded.read_count"};
    sn_status status = SN_OK;
    for (size_t i = 0, count; i < all->count && status == SN_OK; i += count) {
        const sn_new_read *read = all->items[i].read;
        for (count = 1;
             i + count < all->count && all->items[i + count].read->table_id == read->table_id;)
            count++;
        status = insert(&rows,
                        ROW(SN_DB_INT(read->table_id), SN_DB_INT(batch->source_id),
                            SN_DB_TEXT(read->table), SN_DB_INT((int64_t)count), SN_DB_INT(0)),
                        err);
    }
    return close_inserter(&rows, status, err);
}

static sn_status widen_span(sn_db *db, const sn_query_batch *batch, const uses *all, sn_error *err)
{
    int64_t first_ms = INT64_MAX, last_ms = 0;
    for (size_t i = 0; i < all->count; i++) {
        first_ms = SN_MIN(first_ms, all->items[i].query->at_ms);
        last_ms = SN_MAX(last_ms, all->items[i].query->at_ms);
    }
    return sn_db_execute(
        db,
        SN_SQL(
            "INSERT INTO sinter_workloads AS w (source_id, first_ms, last_ms, forgotten_ms)"
            " VALUES ($1, $2, $3, 0) ON CONFLICT (source_id) DO UPDATE SET"
            " first_ms = CASE WHEN w.last_ms > 0 AND w.first_ms < $2 THEN w.first_ms ELSE $2 END,"
            " last_ms = CASE WHEN w.last_ms > $3 THEN w.last_ms ELSE $3 END",
            SN_DB_INT(batch->source_id), SN_DB_INT(first_ms), SN_DB_INT(last_ms)),
        NULL, err);
}

static sn_status add_all(sn_db *db, sn_query_batch *batch, sn_error *err)
{
    sn_status status;
    uses all = {0};
    SN_CHECK(add_queries(db, batch, err));
    for (size_t i = 0; i < batch->queries.count; i++) {
        const sn_new_query *query = &batch->queries.items[i];
        for (const sn_new_read *read = query->reads; read && query->is_new; read = read->next)
            SN_VEC_PUSH(&all, (use){query, read});
    }
    sn_sort(all.items, all.count, sizeof(use), by_shape);
    /* First, as its row keeps a rival waiting before that holds any of the others. */
    SN_CHECK(widen_span(db, batch, &all, err));
    SN_CHECK(add_shapes(db, batch, &all, err));
    SN_CHECK(add_reads(db, batch, &all, err));
    SN_CHECK(add_days(db, batch, &all, err));
    SN_CHECK(add_tables(db, batch, &all, err));
done:
    SN_VEC_CLEAR(&all);
    return status;
}

sn_status sn_store_add(sn_state *state, sn_query_batch *batch, sn_error *err)
{
    if (!batch->queries.count)
        return SN_OK;
    sn_sort(batch->queries.items, batch->queries.count, sizeof(sn_new_query), by_id);
    SN_TRY(sn_db_begin(state->db, err));
    sn_status status = add_all(state->db, batch, err);
    bool undone = status == SN_OK && batch->dry_run;
    status = sn_db_end(state->db, undone ? SN_CANCELLED : status, err);
    return undone ? SN_OK : sn_context(err, status, "storing queries");
}

sn_status sn_store_horizon(sn_state *state, int64_t source_id, int64_t *out, sn_error *err)
{
    *out = 0;
    return sn_db_query(state->db,
                       SN_SQL("SELECT forgotten_ms FROM sinter_workloads WHERE source_id = $1",
                              SN_DB_INT(source_id)),
                       sn_take_int, out, err);
}
