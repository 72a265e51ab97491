#include "iceberg/delete_index.h"

/* A position delete that is known to name one data file. */
typedef struct naming {
    struct naming *next;
    uint32_t delete; /* Its place in the snapshot's deletes. */
    int64_t row_count;
} naming;

/*
 * Deletes that apply by scope and age, sorted by sequence number, under a binary tree. Node 1 is
 * the root, node `n` has the children `2n` and `2n + 1`, and delete `i` is node `leaf_count + i`.
 * A query skips a subtree whose keys cannot match, or all of whose deletes it has already found.
 */
typedef struct scope {
    struct scoped_delete *deletes;
    size_t count;
    size_t leaf_count;
    sn_key_range *ranges; /* `range_count` for each node. */
    size_t range_count;
    uint32_t *exhausted_in; /* For each node, the last query that found all below it. */
} scope;

typedef struct scoped_delete {
    int64_t sequence_number;
    uint32_t delete;
} scoped_delete;

typedef struct partition_scopes {
    scope equality;
    scope position; /* Those whose targets are not known. */
} partition_scopes;

struct sn_delete_index {
    const sn_live_files *files;
    const sn_live_file *const *deletes;
    size_t delete_count;
    sn_arena arena;
    sn_map namings; /* Data path to a list of `naming`. */
    partition_scopes **partitions;
    size_t partition_count;
    scope global;
    int32_t key_fields[SN_MAX_KEY_RANGES];
    size_t key_field_count;
    uint32_t query_id;
    uint32_t *found_in; /* For each delete, the last query that found it. */
};

typedef struct query {
    sn_delete_index *index;
    sn_live_file_list *out; /* May be NULL. */
    size_t room;
    sn_key_range ranges[SN_MAX_KEY_RANGES]; /* Of the data file at hand. */
} query;

static void ranges_of(const sn_delete_index *index, const sn_live_file *file, sn_key_range *out)
{
    for (size_t i = 0; i < index->key_field_count; i++) {
        out[i] = sn_key_range_all(index->key_fields[i]);
        for (size_t j = 0; j < file->key_range_count; j++)
            if (file->key_ranges[j].field_id == index->key_fields[i])
                out[i] = file->key_ranges[j];
    }
}

static void note_key_fields(sn_delete_index *index, const sn_live_file *delete)
{
    for (size_t i = 0; i < delete->key_range_count; i++) {
        size_t at = 0;
        while (at < index->key_field_count &&
               index->key_fields[at] != delete->key_ranges[i].field_id)
            at++;
        if (at == index->key_field_count && at < SN_MAX_KEY_RANGES)
            index->key_fields[index->key_field_count++] = delete->key_ranges[i].field_id;
    }
}

static void add_naming(sn_delete_index *index, uint32_t delete, const char *path, int64_t row_count)
{
    sn_map_entry *entry = sn_map_put(&index->namings, sn_slice_str(path), NULL);
    naming *added = SN_ARENA_NEW(&index->arena, naming, 1);
    *added = (naming){entry->value, delete, row_count};
    entry->value = added;
}

/* Files the delete under its targets if they are known. Otherwise returns the scope it is in. */
static scope *classify(sn_delete_index *index, uint32_t at, const sn_map *opened)
{
    const sn_live_file *delete = index->deletes[at];
    bool is_equality = delete->content == SN_CONTENT_EQUALITY_DELETES;
    if (is_equality) {
        note_key_fields(index, delete);
        if (delete->partition->unpartitioned)
            return &index->global;
    } else if (delete->delete->target) {
        add_naming(index, at, delete->delete->target, delete->record_count);
        return NULL;
    } else if (opened) {
        const sn_delete_targets *targets = sn_map_get(opened, sn_slice_str(delete->path));
        for (size_t i = 0; targets && i < targets->count; i++)
            add_naming(index, at, targets->items[i].path, targets->items[i].row_count);
        if (targets)
            return NULL;
    }
    partition_scopes **scopes = &index->partitions[delete->partition->index];
    if (!*scopes)
        *scopes = SN_ARENA_NEW(&index->arena, partition_scopes, 1);
    return is_equality ? &(*scopes)->equality : &(*scopes)->position;
}

static int compare_by_age(const void *a, const void *b)
{
    const scoped_delete *left = a, *right = b;
    if (left->sequence_number != right->sequence_number)
        return left->sequence_number < right->sequence_number ? -1 : 1;
    return SN_COMPARE(left->delete, right->delete);
}

static void build_tree(sn_delete_index *index, scope *self, size_t range_count)
{
    if (self->count == 0)
        return;
    sn_sort(self->deletes, self->count, sizeof *self->deletes, compare_by_age);
    for (self->leaf_count = 1; self->leaf_count < self->count;)
        self->leaf_count *= 2;
    self->exhausted_in = SN_ARENA_NEW(&index->arena, uint32_t, 2 * self->leaf_count);
    self->range_count = range_count;
    self->ranges = SN_ARENA_NEW(&index->arena, sn_key_range, 2 * self->leaf_count * range_count);
    if (range_count == 0)
        return;

    /* Spare leaves repeat the last delete, so that they widen nothing. */
    for (size_t i = 0; i < self->leaf_count; i++)
        ranges_of(index, index->deletes[self->deletes[SN_MIN(i, self->count - 1)].delete],
                  &self->ranges[(self->leaf_count + i) * range_count]);
    for (size_t node = self->leaf_count - 1; node > 0; node--) {
        for (size_t i = 0; i < range_count; i++) {
            sn_key_range *range = &self->ranges[node * range_count + i];
            *range = self->ranges[2 * node * range_count + i];
            sn_key_range_widen(range, &self->ranges[(2 * node + 1) * range_count + i]);
        }
    }
}

sn_delete_index *sn_delete_index_new(const sn_live_files *files, const sn_map *opened,
                                     sn_budget *budget)
{
    SN_ASSERT(files->deletes.count < UINT32_MAX);
    sn_delete_index *index = SN_NEW(sn_delete_index);
    index->files = files;
    index->deletes = files->deletes.items;
    index->delete_count = files->deletes.count;
    index->arena.budget = index->namings.arena.budget = budget;
    index->partition_count = files->partition_count;
    index->partitions = SN_ARENA_NEW(&index->arena, partition_scopes *, index->partition_count);
    index->found_in = SN_ARENA_NEW(&index->arena, uint32_t, index->delete_count);

    scope **homes = (scope **)sn_calloc(index->delete_count, sizeof(scope *));
    for (uint32_t i = 0; i < index->delete_count; i++)
        if ((homes[i] = classify(index, i, opened)))
            homes[i]->count++;
    for (uint32_t i = 0; i < index->delete_count; i++) {
        scope *home = homes[i];
        if (!home)
            continue;
        if (!home->deletes) {
            home->deletes = SN_ARENA_NEW(&index->arena, scoped_delete, home->count);
            home->count = 0;
        }
        home->deletes[home->count++] = (scoped_delete){index->deletes[i]->sequence_number, i};
    }
    free((void *)homes);

    build_tree(index, &index->global, index->key_field_count);
    for (size_t i = 0; i < index->partition_count; i++) {
        if (index->partitions[i]) {
            build_tree(index, &index->partitions[i]->equality, index->key_field_count);
            build_tree(index, &index->partitions[i]->position, 0);
        }
    }
    return index;
}

void sn_delete_index_free(sn_delete_index *index)
{
    if (!index)
        return;
    sn_map_clear(&index->namings);
    sn_arena_clear(&index->arena);
    free(index);
}

static void report(query *self, uint32_t delete)
{
    sn_delete_index *index = self->index;
    if (self->room == 0 || index->found_in[delete] == index->query_id)
        return;
    index->found_in[delete] = index->query_id;
    self->room--;
    if (self->out)
        SN_VEC_PUSH(self->out, index->deletes[delete]);
}

/* The place of the first delete whose sequence number is at least this. */
static size_t first_from(const scope *in, int64_t sequence_number)
{
    size_t low = 0, high = in->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (in->deletes[middle].sequence_number < sequence_number)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* `node` covers `width` leaves from `begin`. Returns whether all of them have been found. */
static bool search(query *self, scope *in, size_t first, size_t node, size_t begin, size_t width)
{
    if (begin >= in->count || in->exhausted_in[node] == self->index->query_id)
        return true;
    if (begin + width <= first || self->room == 0)
        return false;
    for (size_t i = 0; i < in->range_count; i++)
        if (!sn_key_range_overlaps(&in->ranges[node * in->range_count + i], &self->ranges[i]))
            return false;

    if (width == 1) {
        report(self, in->deletes[begin].delete);
    } else {
        bool left = search(self, in, first, 2 * node, begin, width / 2);
        bool right = search(self, in, first, 2 * node + 1, begin + width / 2, width / 2);
        if (!left || !right)
            return false;
    }
    in->exhausted_in[node] = self->index->query_id;
    return true;
}

static void search_scope(query *self, scope *in, int64_t lowest_sequence_number)
{
    size_t first = first_from(in, lowest_sequence_number);
    if (first < in->count)
        search(self, in, first, 1, 0, in->leaf_count);
}

static partition_scopes *scopes_of(const sn_delete_index *index, const sn_live_file *data)
{
    size_t at = data->partition->index;
    return at < index->partition_count ? index->partitions[at] : NULL;
}

static const naming *namings_of(const sn_delete_index *index, const sn_live_file *data)
{
    return index->namings.count ? sn_map_get(&index->namings, sn_slice_str(data->path)) : NULL;
}

/*
 * A delete whose entry names the file counts even from another partition, as in Java before it
 * began to refuse such tables. sn_position_load reports the doubt.
 */
static bool reaches(const sn_live_file *delete, const sn_live_file *data)
{
    return (delete->delete->target || delete->partition == data->partition) &&
           (delete->sequence_number >= data->sequence_number || sn_live_file_is_vector(delete));
}

static bool has_vector(const sn_delete_index *index, const naming *namings)
{
    for (const naming *named = namings; named; named = named->next)
        if (sn_live_file_is_vector(index->deletes[named->delete]))
            return true;
    return false;
}

static bool applies(const sn_live_file *delete, const sn_live_file *data, bool data_has_vector)
{
    return reaches(delete, data) && sn_live_file_is_vector(delete) == data_has_vector;
}

static void find_for_file(query *self, const sn_live_file *data, sn_delete_kinds kinds)
{
    sn_delete_index *index = self->index;
    partition_scopes *scopes = scopes_of(index, data);
    if (kinds & SN_DELETES_BY_POSITION) {
        const naming *namings = namings_of(index, data);
        bool vector = has_vector(index, namings);
        for (const naming *named = namings; named; named = named->next)
            if (applies(index->deletes[named->delete], data, vector))
                report(self, named->delete);
        if (scopes && !vector)
            search_scope(self, &scopes->position, data->sequence_number);
    }
    if ((kinds & SN_DELETES_BY_EQUALITY) && data->sequence_number < INT64_MAX) {
        ranges_of(index, data, self->ranges);
        search_scope(self, &index->global, data->sequence_number + 1);
        if (scopes)
            search_scope(self, &scopes->equality, data->sequence_number + 1);
    }
}

void sn_delete_index_find(sn_delete_index *index, const sn_live_file *const *data, size_t count,
                          sn_delete_kinds kinds, size_t limit, sn_live_file_list *out)
{
    query self = {.index = index, .out = out, .room = SN_MIN(limit, index->delete_count)};
    SN_ASSERT(index->query_id < UINT32_MAX);
    index->query_id++;
    for (size_t i = 0; i < count && self.room > 0; i++)
        find_for_file(&self, data[i], kinds);
}

void sn_delete_index_find_unused(sn_delete_index *index, const sn_live_file *const *data,
                                 size_t count, sn_delete_kinds kinds, sn_live_file_list *out)
{
    sn_delete_index_find(index, data, count, kinds, SIZE_MAX, NULL);
    for (size_t i = 0; i < index->delete_count; i++) {
        bool is_equality = index->deletes[i]->content == SN_CONTENT_EQUALITY_DELETES;
        if (index->found_in[i] != index->query_id &&
            (kinds & (is_equality ? SN_DELETES_BY_EQUALITY : SN_DELETES_BY_POSITION)))
            SN_VEC_PUSH(out, index->deletes[i]);
    }
}

sn_position_load sn_delete_index_position_load(sn_delete_index *index, const sn_live_file *data)
{
    sn_position_load load = {0};
    const naming *namings = namings_of(index, data);
    bool vector = has_vector(index, namings);
    for (const naming *named = namings; named; named = named->next) {
        const sn_live_file *delete = index->deletes[named->delete];
        if (!applies(delete, data, vector))
            continue;
        load.file_count++;
        load.row_count += named->row_count;
        if (delete->partition != data->partition)
            load.doubt = "a position delete that names it is in another partition";
        else if (delete->sequence_number < data->sequence_number)
            load.doubt = "its deletion vector is older than it is";
    }
    if (vector && load.file_count > 1)
        load.doubt = "it has more than one deletion vector";

    const partition_scopes *scopes = scopes_of(index, data);
    if (scopes && !vector)
        load.file_count += (int64_t)(scopes->position.count -
                                     first_from(&scopes->position, data->sequence_number));
    return load;
}

const char *sn_delete_index_doubt(sn_delete_index *index, const sn_live_file *data)
{
    if (sn_live_files_find(index->files, data->path, (sn_optional){0}, NULL) > 1)
        return "it is in the table more than once";
    return sn_delete_index_position_load(index, data).doubt;
}
