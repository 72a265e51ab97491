#include "ops/manifest_set.h"

#include "iceberg/file_set.h"
#include "iceberg/location.h"
#include "iceberg/manifest_pool.h"
#include "iceberg/write_properties.h"

#include <inttypes.h>

/* One thing to write out: a manifest that loses files, or the new files of one spec and content. */
typedef struct piece {
    int32_t spec_id;
    sn_manifest_content content;
    int64_t size_bytes;
    sn_text key; /* Equal keys mean equal output. */
    bool is_written;

    size_t manifest;     /* Its place in the head's list. */
    const bool *removed; /* For each of its live files. NULL if this piece is new files. */
    SN_VEC(sn_added_file) added;
} piece;

/* Pieces that were written together, so that many small manifests cost one new one. */
typedef struct bundle {
    sn_arena arena;
    SN_VEC(sn_slice) keys;
    SN_VEC(piece *) pieces; /* Only during the build that writes it. */
    SN_VEC(sn_manifest_file) manifests;
    sn_strings paths;
    bool is_complete;
    bool is_used; /* By the last build. */
} bundle;

struct sn_manifest_set {
    sn_branch *branch;
    const char *name_prefix;
    atomic_uint next_number;
    SN_VEC(bundle *) bundles;
    SN_VEC(sn_manifest_file) list;
};

typedef struct build {
    sn_manifest_set *set;
    const sn_snapshot_edit *edit;
    const sn_table *table;
    const sn_live_files *head;
    int64_t target_bytes;
    SN_VEC(piece) pieces;
    sn_file_set removed;
    bool *is_replaced; /* For each manifest of the head. */
    size_t first_new_bundle;
} build;

typedef struct bundle_writer {
    const build *build;
    bundle *bundle;
    const piece *piece;
    sn_manifest_writer *writer;
} bundle_writer;

static const sn_env *env_of(const sn_manifest_set *set)
{
    return set->branch->session->op->env;
}

sn_manifest_set *sn_manifest_set_new(sn_branch *branch, const char *name_prefix)
{
    sn_manifest_set *set = SN_NEW(sn_manifest_set);
    set->branch = branch;
    set->name_prefix = name_prefix;
    return set;
}

void sn_manifest_set_free(sn_manifest_set *set, bool keep_last)
{
    for (size_t i = 0; i < set->bundles.count; i++) {
        bundle *written = set->bundles.items[i];
        for (size_t j = 0; !(keep_last && written->is_used) && j < written->paths.count; j++)
            sn_session_abandon(set->branch->session, written->paths.items[j]);
        sn_strings_clear(&written->paths);
        SN_VEC_CLEAR(&written->keys);
        SN_VEC_CLEAR(&written->pieces);
        SN_VEC_CLEAR(&written->manifests);
        sn_arena_clear(&written->arena);
        free(written);
    }
    SN_VEC_CLEAR(&set->bundles);
    SN_VEC_CLEAR(&set->list);
    free(set);
}

static piece *add_piece(build *self, int32_t spec_id, sn_manifest_content content)
{
    SN_VEC_PUSH(&self->pieces, (piece){.spec_id = spec_id, .content = content});
    piece *added = &self->pieces.items[self->pieces.count - 1];
    const sn_metadata *metadata = self->table->metadata;
    sn_text_printf(&added->key, "%d %d ", metadata->format_version, metadata->schema->id);
    return added;
}

static void add_new_files(build *self)
{
    for (size_t i = 0; i < self->edit->added.count; i++) {
        sn_added_file added = self->edit->added.items[i];
        sn_manifest_content content =
            added.file->content == SN_CONTENT_DATA ? SN_MANIFEST_DATA : SN_MANIFEST_DELETES;
        piece *home = NULL;
        for (size_t j = 0; j < self->pieces.count && !home; j++)
            if (self->pieces.items[j].spec_id == added.file->spec_id &&
                self->pieces.items[j].content == content)
                home = &self->pieces.items[j];
        if (!home)
            home = add_piece(self, added.file->spec_id, content);
        SN_VEC_PUSH(&home->added, added);
        sn_text_printf(&home->key, "+%" PRId64 " %" PRId64 " %s\n", added.sequence_number,
                       added.file->content_offset.value, added.file->path);
    }
}

static void add_removals(build *self)
{
    for (size_t i = 0; i < self->edit->removed.count; i++)
        sn_file_set_add(&self->removed, self->edit->removed.items[i]);
    for (size_t i = 0; i < self->head->list.count; i++) {
        const sn_live_manifest *live = self->head->manifests[i];
        const bool *mask = sn_file_set_mask(&self->removed, live);
        if (!mask)
            continue;
        SN_ASSERT(!self->is_replaced[i]);
        self->is_replaced[i] = true;
        const sn_manifest_file *listed = &self->head->list.manifests[i];
        piece *added = add_piece(self, listed->spec_id, listed->content);
        added->size_bytes = listed->size_bytes;
        added->manifest = i;
        added->removed = mask;
        sn_text_printf(&added->key, "-%s\n", live->identity);
        sn_text_append(&added->key, added->removed, live->file_count);
    }
}

static sn_slice key_of(const piece *of)
{
    return sn_slice_of(of->key.data, of->key.size);
}

static void reuse_bundles(build *self)
{
    sn_map wanted = {0};
    for (size_t i = 0; i < self->pieces.count; i++)
        sn_map_put(&wanted, key_of(&self->pieces.items[i]), NULL)->value = &self->pieces.items[i];
    /* Equal keys come from a manifest that is listed twice. They would be reused as one. */
    bool keys_differ = wanted.count == self->pieces.count;

    for (size_t i = 0; i < self->set->bundles.count; i++) {
        bundle *written = self->set->bundles.items[i];
        written->is_used = written->is_complete && keys_differ;
        for (size_t j = 0; j < written->keys.count && written->is_used; j++) {
            const piece *match = sn_map_get(&wanted, written->keys.items[j]);
            written->is_used = match && !match->is_written;
        }
        for (size_t j = 0; j < written->keys.count && written->is_used; j++)
            ((piece *)sn_map_get(&wanted, written->keys.items[j]))->is_written = true;
    }
    sn_map_clear(&wanted);
}

/* New files stay apart from old ones, which other writers may move between two attempts. */
static void bundle_the_rest(build *self)
{
    self->first_new_bundle = self->set->bundles.count;
    for (size_t i = 0; i < self->pieces.count; i++) {
        const piece *first = &self->pieces.items[i];
        if (first->is_written)
            continue;
        bundle *added = SN_NEW(bundle);
        added->arena.budget = env_of(self->set)->budget;
        added->is_used = true;
        SN_VEC_PUSH(&self->set->bundles, added);

        int64_t size_bytes = 0;
        for (size_t j = i; j < (first->removed ? self->pieces.count : i + 1); j++) {
            piece *next = &self->pieces.items[j];
            if (next->is_written || next->spec_id != first->spec_id ||
                next->content != first->content)
                continue;
            if (j > i && size_bytes + next->size_bytes > self->target_bytes)
                break;
            size_bytes += next->size_bytes;
            next->is_written = true;
            SN_VEC_PUSH(&added->pieces, next);
            SN_VEC_PUSH(&added->keys, sn_arena_copy(&added->arena, key_of(next)));
        }
    }
}

static sn_status finish_manifest(bundle_writer *self, sn_error *err)
{
    sn_manifest_set *set = self->build->set;
    const sn_table *table = self->build->table;
    char *name = sn_strf("%s-m%u.avro", set->name_prefix, atomic_fetch_add(&set->next_number, 1));
    char *path =
        sn_location_metadata_file(table->metadata->location, table->metadata->properties, name);
    free(name);
    SN_VEC_PUSH(&self->bundle->paths, path);

    sn_manifest_file manifest;
    SN_TRY(sn_manifest_writer_finish(self->writer, table->storage, path, &self->bundle->arena,
                                     &manifest, err));
    SN_VEC_PUSH(&self->bundle->manifests, manifest);
    sn_manifest_writer_free(self->writer);
    self->writer = NULL;
    return SN_OK;
}

static sn_status make_room(bundle_writer *self, sn_error *err)
{
    if (self->writer && !self->piece->removed &&
        sn_manifest_writer_size_bytes(self->writer) >= self->build->target_bytes)
        SN_TRY(finish_manifest(self, err));
    if (self->writer)
        return SN_OK;
    return sn_manifest_writer_new(self->build->table->metadata, self->piece->spec_id,
                                  self->piece->content, self->build->edit->snapshot_id,
                                  self->bundle->arena.budget, &self->writer, err);
}

/* A removed file leaves a DELETED entry: that is how Java's writers notice a conflict with us. */
static sn_status copy_entry(void *context, const sn_live_file *file, const sn_manifest_entry *entry,
                            sn_error *err)
{
    bundle_writer *self = context;
    SN_TRY(make_room(self, err));
    if (self->piece->removed[file - file->manifest->files])
        return sn_manifest_writer_delete(self->writer, entry, err);
    return sn_manifest_writer_keep(self->writer, entry, err);
}

static sn_status write_bundle(void *context, size_t item, sn_manifest_reader *reader, sn_error *err)
{
    const build *from = context;
    bundle_writer self = {from, from->set->bundles.items[from->first_new_bundle + item], NULL,
                          NULL};
    sn_status status;
    for (size_t i = 0; i < self.bundle->pieces.count; i++) {
        self.piece = self.bundle->pieces.items[i];
        if (self.piece->removed)
            SN_CHECK(sn_live_files_reread(from->head, self.piece->manifest, from->table->metadata,
                                          reader, copy_entry, &self, err));
        for (size_t j = 0; j < self.piece->added.count; j++) {
            sn_added_file added = self.piece->added.items[j];
            SN_CHECK(make_room(&self, err));
            SN_CHECK(sn_manifest_writer_add(self.writer, added.file, added.sequence_number, err));
        }
    }
    SN_CHECK(finish_manifest(&self, err));
    self.bundle->is_complete = true;

done:
    sn_manifest_writer_free(self.writer);
    return status;
}

static void assemble_list(const build *self, sn_manifest_counts *counts)
{
    sn_manifest_set *set = self->set;
    set->list.count = 0;
    for (size_t i = 0; i < set->bundles.count; i++) {
        const bundle *written = set->bundles.items[i];
        for (size_t j = 0; written->is_used && j < written->manifests.count; j++)
            SN_VEC_PUSH(&set->list, written->manifests.items[j]);
    }
    for (size_t i = 0; i < self->edit->new_manifests.count; i++)
        SN_VEC_PUSH(&set->list, self->edit->new_manifests.items[i]);
    *counts = (sn_manifest_counts){.created = (int64_t)set->list.count};

    for (size_t i = 0; i < self->head->list.count; i++) {
        if (self->is_replaced[i]) {
            counts->replaced++;
        } else if (self->head->manifests[i]->file_count > 0) {
            counts->kept++;
            SN_VEC_PUSH(&set->list, self->head->list.manifests[i]);
        }
    }
}

sn_status sn_manifest_set_build(sn_manifest_set *set, const sn_snapshot_edit *edit,
                                sn_manifest_list *out, sn_manifest_counts *counts, sn_error *err)
{
    build self = {.set = set, .edit = edit, .head = set->branch->files};
    self.table = set->branch->session->table;
    sn_write_properties properties;
    SN_TRY(sn_write_properties_parse(self.table->metadata->properties, SN_CONTENT_DATA, &properties,
                                     err));
    self.target_bytes = properties.manifest_target_size_bytes;

    self.is_replaced = sn_calloc(self.head->list.count, sizeof(bool));
    for (size_t i = 0; i < edit->old_manifests.count; i++)
        self.is_replaced[edit->old_manifests.items[i]] = true;
    add_new_files(&self);
    add_removals(&self);
    reuse_bundles(&self);
    bundle_the_rest(&self);
    sn_status status =
        sn_manifest_pool_run(env_of(set), self.table->metadata, self.table->storage,
                             set->bundles.count - self.first_new_bundle, write_bundle, &self, err);
    assemble_list(&self, counts);
    *out = (sn_manifest_list){.manifests = set->list.items, .count = set->list.count};

    for (size_t i = 0; i < self.pieces.count; i++) {
        sn_text_clear(&self.pieces.items[i].key);
        SN_VEC_CLEAR(&self.pieces.items[i].added);
    }
    SN_VEC_CLEAR(&self.pieces);
    sn_file_set_clear(&self.removed);
    free(self.is_replaced);
    return status;
}
