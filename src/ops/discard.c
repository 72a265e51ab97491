/*
 * D1. A path is deleted only if metadata loaded within the same call does not use it.
 * D2. Any doubt about what the table uses stops the call before anything is deleted.
 * D3. A path goes to storage as the bytes that it came in. Other spellings only ever keep a file.
 * D4. A file counts as deleted only if the storage says so.
 */
#include "ops/discard.h"

#include "storage/spelling.h"

#define BATCH_FILES 10000

void sn_sweep_init(sn_sweep *sweep, const sn_op *op, const sn_metadata *base)
{
    *sweep = (sn_sweep){.op = op, .base = base, .ledger = sn_ledger_new(op->env)};
    sweep->reach = sn_reach_new(op->env, sweep->ledger, SN_MARK_CANDIDATE);
}

void sn_sweep_clear(sn_sweep *sweep)
{
    sn_reach_free(sweep->reach);
    sn_ledger_free(sweep->ledger);
    *sweep = (sn_sweep){0};
}

sn_status sn_check_same_table(const sn_metadata *base, const sn_metadata *later, sn_error *err)
{
    if (base->uuid && !sn_str_equal(base->uuid, later->uuid))
        return sn_fail(err, SN_NOT_FOUND, "the table was dropped, and another has taken its name");
    return SN_OK;
}

sn_status sn_sweep_keep(sn_sweep *sweep, const sn_table *table, sn_error *err)
{
    const sn_metadata *metadata = table->metadata;
    SN_TRY(sn_check_same_table(sweep->base, metadata, err));
    SN_TRY(sn_reach_metadata_files(sweep->reach, metadata, SN_MARK_IN_USE, err));
    if (sweep->metadata_only)
        return SN_OK;

    uint32_t *marks = sn_calloc(metadata->snapshot_count, sizeof *marks);
    for (size_t i = 0; i < metadata->snapshot_count; i++)
        marks[i] = SN_MARK_IN_USE;
    sn_status status = sn_reach_snapshots(sweep->reach, metadata, table->storage, marks, err);
    free(marks);
    return status;
}

/* Finds, within one group of the ledger, files in use that a candidate could be. */
typedef struct twins {
    sn_map by_name; /* Has the candidates' names. A value is a file in use that was not listed. */
    sn_map by_loose_path;
    sn_text scratch;
} twins;

static bool is_unclaimed(const sn_ledger_file *file)
{
    return (file->marks & (SN_MARK_CANDIDATE | SN_MARK_IN_USE)) == SN_MARK_CANDIDATE;
}

static sn_slice loose_path(twins *self, const sn_ledger_file *file)
{
    self->scratch.size = 0;
    sn_path_loosen(file->path, &self->scratch);
    return sn_slice_of(self->scratch.data, self->scratch.size);
}

static void index_twins(twins *self, const sn_ledger_file *files, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (is_unclaimed(&files[i]))
            sn_map_put(&self->by_name, sn_path_loose_name(files[i].path, &self->scratch), NULL);
    for (size_t i = 0; i < count && self->by_name.count > 0; i++) {
        if (!(files[i].marks & SN_MARK_IN_USE))
            continue;
        sn_map_entry *namesake =
            sn_map_find(&self->by_name, sn_path_loose_name(files[i].path, &self->scratch));
        if (!namesake)
            continue;
        if (!(files[i].marks & SN_MARK_LISTED))
            namesake->value = (void *)&files[i];
        sn_map_put(&self->by_loose_path, loose_path(self, &files[i]), NULL)->value =
            (void *)&files[i];
    }
}

/* A listed file may be an unlisted one of the same name, reached through a link or a mount. */
static const sn_ledger_file *find_twin(twins *self, const sn_ledger_file *file)
{
    if (self->by_loose_path.count == 0)
        return NULL;
    const sn_ledger_file *twin = sn_map_get(&self->by_loose_path, loose_path(self, file));
    if (twin || !(file->marks & SN_MARK_LISTED))
        return twin;
    return sn_map_get(&self->by_name, sn_path_loose_name(file->path, &self->scratch));
}

typedef struct pass {
    const sn_sweep_judge *judge;
    sn_storage *storage; /* NULL in a preview. */
    sn_arena arena;
    SN_VEC(sn_ledger_file) batch;
    sn_status first_failure; /* One file that will not go does not stop the others. */
    sn_error failure;
} pass;

static sn_status delete_batch(pass *self, sn_error *err)
{
    size_t count = self->batch.count;
    if (count == 0)
        return SN_OK;
    const char **paths = SN_ARENA_NEW(&self->arena, const char *, count);
    bool *removed = SN_ARENA_NEW(&self->arena, bool, count);
    for (size_t i = 0; i < count; i++)
        paths[i] = self->batch.items[i].path;
    sn_status status = self->storage->ops->remove(self->storage, paths, count, removed, err);
    if (status != SN_OK && self->first_failure == SN_OK) {
        self->first_failure = status;
        self->failure = *err;
    }

    for (size_t i = 0; i < count && self->judge->settle; i++)
        SN_TRY(self->judge->settle(self->judge->context, &self->batch.items[i], removed[i], err));
    self->batch.count = 0;
    sn_arena_reset(&self->arena);
    return SN_OK;
}

static sn_status judge_group(void *context, const sn_ledger_file *files, size_t count,
                             sn_error *err)
{
    pass *self = context;
    sn_status status = SN_OK;
    twins index = {0};
    index_twins(&index, files, count);
    for (size_t i = 0; i < count; i++) {
        const sn_ledger_file *twin = is_unclaimed(&files[i]) ? find_twin(&index, &files[i]) : NULL;
        bool unused = is_unclaimed(&files[i]) && !twin;
        sn_verdict verdict = {.file = &files[i], .unused = unused, .twin = twin};
        SN_CHECK(self->judge->decide(self->judge->context, &verdict, err));
        if (!self->storage || !unused || !verdict.approved)
            continue;
        SN_VEC_PUSH(&self->batch, files[i]);
        self->batch.items[self->batch.count - 1].path =
            sn_arena_strdup(&self->arena, files[i].path);
        if (self->batch.count == BATCH_FILES)
            SN_CHECK(delete_batch(self, err));
    }
done:
    sn_map_clear(&index.by_name);
    sn_map_clear(&index.by_loose_path);
    sn_text_clear(&index.scratch);
    return status;
}

sn_status sn_sweep_preview(sn_sweep *sweep, const sn_sweep_judge *judge, sn_error *err)
{
    return sn_ledger_visit(sweep->ledger, judge_group, &(pass){.judge = judge}, err);
}

sn_status sn_sweep_delete(sn_sweep *sweep, const sn_sweep_judge *judge, sn_error *err)
{
    const sn_op *op = sweep->op;
    SN_ASSERT(!op->dry_run);
    sn_status status;
    sn_table *fresh = NULL;
    pass self = {.judge = judge, .arena.budget = op->env->budget};
    SN_CHECK(sn_catalog_load_table(op->catalog, op->table_id, &fresh, err)); /* D1 */
    SN_CHECK(sn_sweep_keep(sweep, fresh, err));                              /* D2 */
    self.storage = fresh->storage;
    SN_CHECK(sn_ledger_visit(sweep->ledger, judge_group, &self, err));
    SN_CHECK(delete_batch(&self, err));
    if (self.first_failure != SN_OK)
        status = sn_fail(err, self.first_failure, "%s", self.failure.message);
done:
    SN_VEC_CLEAR(&self.batch);
    sn_arena_clear(&self.arena);
    sn_table_free(fresh);
    return status;
}

static sn_status approve_all(void *context, sn_verdict *verdict, sn_error *err)
{
    (void)context, (void)err;
    verdict->approved = true;
    return SN_OK;
}

sn_status sn_discard(const sn_op *op, const sn_metadata *base, sn_discard_kind kind,
                     const sn_strings *paths, sn_error *err)
{
    sn_status status;
    sn_sweep sweep;
    sn_sweep_init(&sweep, op, base);
    sweep.metadata_only = kind == SN_DISCARD_OLD_METADATA;
    sn_reach_only_after(sweep.reach, base);
    for (size_t i = 0; i < paths->count; i++)
        SN_CHECK(sn_ledger_add(
            sweep.ledger, (sn_ledger_file){.path = paths->items[i], .marks = SN_MARK_CANDIDATE},
            err));
    status = sn_sweep_delete(&sweep, &(sn_sweep_judge){.decide = approve_all}, err);
done:
    sn_sweep_clear(&sweep);
    return status;
}
