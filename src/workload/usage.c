#include "workload/usage.h"

#include "workload/keys.h"
#include "workload/shape.h"

typedef struct loader {
    const sn_metadata *metadata;
    sn_usage_window window;
    sn_usage *usage;
    sn_buffer reads;
} loader;

static sn_status take_read(void *context, const char *const *cells, size_t count, sn_error *err)
{
    (void)count;
    loader *self = context;
    sn_arena *arena = &self->usage->arena;
    sn_read read = {
        .id = (uint64_t)sn_cell_int(cells[0]),
        .weight = sn_cell_int(cells[1]),
        .first_ms = sn_cell_int(cells[2]),
        .last_ms = sn_cell_int(cells[3]),
        .bytes = {sn_cell_int(cells[4]), sn_cell_int(cells[5])},
        .files = {sn_cell_int(cells[6]), sn_cell_int(cells[7])},
        .duration_ms = {sn_cell_int(cells[8]), sn_cell_int(cells[9])},
        .text = cells[11] ? sn_arena_strdup(arena, cells[11]) : "",
    };
    if (!sn_shape_decode(arena, self->metadata->schemas, self->metadata->schema_count, cells[10],
                         &read))
        return sn_fail(err, SN_CORRUPT, "one is damaged; `sinter workload forget` removes them");
    self->usage->total_weight += read.weight;
    SN_TRY(sn_arena_check(arena, 1, sizeof read, err));
    return sn_buffer_append(&self->reads, &read, sizeof read, err);
}

static sn_status take_span(void *context, const char *const *cells, size_t count, sn_error *err)
{
    (void)count;
    (void)err;
    loader *self = context;
    self->usage->days = sn_observed_days(SN_MAX(sn_cell_int(cells[0]), self->window.since_ms),
                                         SN_MIN(sn_cell_int(cells[1]), self->window.until_ms));
    return SN_OK;
}

static int heaviest_first(const void *left, const void *right)
{
    const sn_read *a = left, *b = right;
    if (a->weight != b->weight)
        return a->weight > b->weight ? -1 : 1;
    return SN_COMPARE(a->id, b->id);
}

sn_status sn_usage_load(sn_state *state, const char *source, const char *table,
                        const sn_metadata *metadata, sn_usage_window window, sn_budget *budget,
                        sn_usage *out, sn_error *err)
{
    sn_status status;
    int64_t source_id = sn_source_id(source);
    window.until_ms = window.until_ms ? window.until_ms : INT64_MAX;
    *out = (sn_usage){.days = 1, .arena.budget = budget};
    loader self = {metadata, window, out, {.budget = budget}};

    /* A row with figures is one read; only reads without any are merged into a weight. */
    SN_CHECK(sn_db_query(
        state->db,
        SN_SQL("SELECT r.*, s.shape, s.sample FROM (SELECT shape_id, SUM(weight), MIN(at_ms),"
               " MAX(at_ms), SUM(bytes), COUNT(bytes), SUM(files), COUNT(files), SUM(duration_ms),"
               " COUNT(duration_ms) FROM sinter_reads WHERE table_id = $1 AND at_ms >= $2"
               " AND at_ms < $3 GROUP BY shape_id) r"
               " JOIN sinter_read_shapes s ON s.table_id = $1 AND s.id = r.shape_id",
               SN_DB_INT(sn_read_table_id(source_id, table)), SN_DB_INT(window.since_ms),
               SN_DB_INT(window.until_ms)),
        take_read, &self, err));
    SN_CHECK(sn_db_query(state->db,
                         SN_SQL("SELECT first_ms, last_ms FROM sinter_workloads"
                                " WHERE source_id = $1",
                                SN_DB_INT(source_id)),
                         take_span, &self, err));
    out->read_count = self.reads.size / sizeof(sn_read);
    out->reads = SN_ARENA_NEW(&out->arena, sn_read, out->read_count);
    if (out->read_count)
        memcpy(out->reads, self.reads.data, self.reads.size);
    sn_sort(out->reads, out->read_count, sizeof(sn_read), heaviest_first);
done:
    sn_buffer_clear(&self.reads);
    return sn_context(err, status, "loading the stored reads of %s", table);
}

void sn_usage_clear(sn_usage *usage)
{
    sn_arena_clear(&usage->arena);
    *usage = (sn_usage){0};
}

sn_status sn_usage_exists(sn_state *state, const char *source, const char *table, int64_t since_ms,
                          bool *out, sn_error *err)
{
    int64_t found = 0;
    sn_status status = sn_db_query(
        state->db,
        SN_SQL("SELECT 1 FROM sinter_reads WHERE table_id = $1 AND at_ms >= $2 LIMIT 1",
               SN_DB_INT(sn_read_table_id(sn_source_id(source), table)), SN_DB_INT(since_ms)),
        sn_take_int, &found, err);
    *out = found;
    return status;
}
