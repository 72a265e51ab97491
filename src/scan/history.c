/*
 * Reading every snapshot's manifests would cost as much as an expiry. Summaries say what each
 * commit removed, which is freed when its parent expires. The stored outline has just enough of
 * each snapshot for sn_retention_plan to run on it later, with a snapshot's place as its id.
 */
#include "scan/history.h"

#include "base/json_bulk.h"
#include "iceberg/retention.h"
#include "scan/pack.h"

#include <inttypes.h>

#define MAX_TOTAL ((int64_t)1 << 60)
#define MAX_TIME_MS ((int64_t)1 << 47)

enum {
    IS_REWRITE = 1,
    IS_OFF_MAIN = 2,
    IS_PINNED = 4,
    HAS_POSITION = 8,      /* It holds a stream's newest position. */
    HAS_OTHER_PARENT = 16, /* Than the snapshot before it. */
    HAS_FILES = 32,
};

typedef struct outline_snapshot {
    int64_t flags;
    int64_t parent; /* A place, or SN_NO_SNAPSHOT. */
    int64_t time_ms;
    sn_amount own;      /* Files that no later snapshot has. */
    int64_t dead_bytes; /* All its files that the head lacks. */
} outline_snapshot;

typedef struct outline_header {
    int64_t shortest_ref_age_ms; /* Of the refs' own settings. */
    int64_t retention_ms;        /* The table's own. */
    int64_t oldest_ms;           /* Of those that are not the head of main; else 0. */
    int64_t metadata_bytes;      /* For each snapshot. */
} outline_header;

int64_t sn_summary_figure(const sn_metadata *metadata, const sn_snapshot *snapshot, const char *key)
{
    int64_t count = sn_snapshot_count(snapshot, key, 0);
    return SN_MIN(SN_MAX(count, 0), MAX_TOTAL / (int64_t)metadata->snapshot_count);
}

int64_t sn_snapshot_time_ms(const sn_snapshot *snapshot)
{
    return SN_MIN(SN_MAX(snapshot->timestamp_ms, 1), MAX_TIME_MS);
}

void sn_ancestry_list(const sn_metadata *metadata, sn_ancestry *out)
{
    for (const sn_snapshot *at = metadata->current_snapshot;
         at && out->count < metadata->snapshot_count;
         at = sn_metadata_snapshot(metadata, at->parent_id))
        SN_VEC_PUSH(out, at);
}

static void pack_snapshot(sn_pack *pack, int64_t place, outline_snapshot *snapshot,
                          int64_t *time_ms)
{
    sn_pack_int(pack, &snapshot->flags);
    sn_pack_delta(pack, &snapshot->time_ms, time_ms);
    if (snapshot->flags & HAS_OTHER_PARENT)
        sn_pack_int(pack, &snapshot->parent);
    else
        snapshot->parent = place - 1;
    if (snapshot->flags & HAS_FILES) {
        sn_pack_ints(pack, &snapshot->own, sizeof snapshot->own);
        sn_pack_int(pack, &snapshot->dead_bytes);
    }
}

static void pack_optional(sn_pack *pack, sn_optional *number)
{
    int64_t parts[] = {number->present, number->value};
    sn_pack_ints(pack, parts, sizeof parts);
    *number = (sn_optional){parts[0] != 0, parts[1]};
}

static void pack_ref(sn_pack *pack, sn_ref *ref)
{
    int64_t is_tag = ref->is_tag;
    sn_pack_text(pack, &ref->name);
    sn_pack_int(pack, &ref->snapshot_id);
    sn_pack_int(pack, &is_tag);
    ref->is_tag = is_tag != 0;
    pack_optional(pack, &ref->min_snapshots_to_keep);
    pack_optional(pack, &ref->max_snapshot_age_ms);
    pack_optional(pack, &ref->max_ref_age_ms);
}

static int64_t place_of(const sn_metadata *metadata, int64_t id)
{
    const sn_snapshot *snapshot = sn_metadata_snapshot(metadata, id);
    return snapshot ? snapshot - metadata->snapshots : SN_NO_SNAPSHOT;
}

/* Orders snapshots and the files that they added. Format v1 has only their places. */
static int64_t birth_of(const sn_metadata *metadata, int64_t snapshot_id, int64_t sequence_number)
{
    return sequence_number > 0
               ? (int64_t)metadata->snapshot_count + SN_MIN(sequence_number, MAX_TOTAL)
               : place_of(metadata, snapshot_id);
}

typedef struct birth {
    int64_t order;
    int64_t bytes; /* Of it and all before, once sorted. */
} birth;

typedef SN_VEC(birth) births;

static int compare_births(const void *a, const void *b)
{
    int64_t left = ((const birth *)a)->order, right = ((const birth *)b)->order;
    return SN_COMPARE(left, right);
}

static void list_births(const sn_metadata *metadata, const sn_live_files *files, births *out)
{
    const sn_live_file_list *lists[] = {&files->data, &files->deletes};
    for (size_t i = 0; i < SN_COUNT_OF(lists); i++) {
        for (size_t j = 0; j < lists[i]->count; j++) {
            const sn_file_origin *origin = sn_origin_of(lists[i]->items[j]);
            int64_t order = birth_of(metadata, origin->snapshot_id, origin->file_sequence_number);
            if (out->count == 0 || out->items[out->count - 1].order != order)
                SN_VEC_PUSH(out, (birth){order, 0});
            out->items[out->count - 1].bytes += sn_live_file_content_bytes(lists[i]->items[j]);
        }
    }
    sn_sort(out->items, out->count, sizeof(birth), compare_births);
    for (size_t i = 1; i < out->count; i++)
        out->items[i].bytes += out->items[i - 1].bytes;
}

static int64_t dead_bytes_of(const sn_metadata *metadata, const births *live,
                             const sn_snapshot *snapshot)
{
    int64_t order = birth_of(metadata, snapshot->id, snapshot->sequence_number);
    size_t low = 0, high = live->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (live->items[middle].order <= order)
            low = middle + 1;
        else
            high = middle;
    }
    int64_t shared_bytes = low ? live->items[low - 1].bytes : 0;
    return SN_MAX(sn_summary_figure(metadata, snapshot, "total-files-size") - shared_bytes, 0);
}

static sn_amount changed_files(const sn_metadata *metadata, const sn_snapshot *snapshot, bool added)
{
    return (sn_amount){
        sn_summary_figure(metadata, snapshot, added ? "added-data-files" : "deleted-data-files") +
            sn_summary_figure(metadata, snapshot,
                              added ? "added-delete-files" : "removed-delete-files"),
        sn_summary_figure(metadata, snapshot, added ? "added-files-size" : "removed-files-size"),
    };
}

static void attribute_files(const sn_metadata *metadata, const sn_live_files *files,
                            const sn_ancestry *ancestry, outline_snapshot *outline)
{
    births live = {0};
    list_births(metadata, files, &live);
    for (size_t i = 0; i < ancestry->count; i++) {
        outline_snapshot *at = &outline[ancestry->items[i] - metadata->snapshots];
        at->flags &= ~IS_OFF_MAIN;
        if (i == 0)
            continue;
        at->own = changed_files(metadata, ancestry->items[i - 1], false);
        at->dead_bytes = dead_bytes_of(metadata, &live, ancestry->items[i]);
    }
    for (size_t i = 0; i < metadata->snapshot_count; i++) {
        const sn_snapshot *snapshot = &metadata->snapshots[i];
        if (!(outline[i].flags & IS_OFF_MAIN))
            continue;
        outline[i].own = changed_files(metadata, snapshot, true);
        /* Cut off by an expiry, as a tagged snapshot is, it may share any of its files. */
        if (outline[i].parent == SN_NO_SNAPSHOT)
            outline[i].own.bytes = dead_bytes_of(metadata, &live, snapshot);
    }
    SN_VEC_CLEAR(&live);
}

static void mark_positions(const sn_metadata *metadata, outline_snapshot *outline)
{
    sn_map seen = {0};
    sn_strings streams = {0};
    for (size_t i = metadata->snapshot_count; i-- > 0;) {
        sn_snapshot_streams(&metadata->snapshots[i], &streams);
        for (size_t j = 0; j < streams.count; j++) {
            bool is_newest;
            sn_map_put(&seen, sn_slice_str(streams.items[j]), &is_newest);
            outline[i].flags |= is_newest ? HAS_POSITION : 0;
        }
        sn_strings_clear(&streams);
    }
    sn_map_clear(&seen);
}

static int64_t statistics_bytes(const sn_statistics_file *files, size_t count)
{
    int64_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += SN_MIN(SN_MAX(files[i].size_bytes, 0), MAX_TOTAL / 4 / (int64_t)count);
    return bytes;
}

/*
 * Only the head's files have known sizes. Another snapshot is taken to have a list like the head's
 * and, unless the head still lists it, one manifest as small as the head's smallest.
 */
static void measure_metadata(const sn_metadata *metadata, const sn_live_files *files,
                             outline_header *header, sn_table_scan *scan)
{
    sn_map authors = {0};
    int64_t smallest_bytes = 0, others = SN_MAX(scan->snapshot_count - 1, 0);
    for (size_t i = 0; i < files->list.count; i++) {
        const sn_manifest_file *manifest = &files->list.manifests[i];
        smallest_bytes = i ? SN_MIN(smallest_bytes, manifest->size_bytes) : manifest->size_bytes;
        if (sn_metadata_snapshot(metadata, manifest->added_snapshot_id))
            sn_map_put(&authors, sn_slice_of(&manifest->added_snapshot_id, sizeof(int64_t)), NULL);
    }
    int64_t unlisted = SN_MIN(scan->snapshot_count - (int64_t)authors.count, others);
    int64_t others_bytes = others * files->list.size_bytes + unlisted * smallest_bytes;
    sn_map_clear(&authors);

    /* Each earlier metadata file had one snapshot fewer than the next. */
    double earlier = (double)metadata->previous_file_count;
    double share = 1 - earlier / 2 / SN_MAX((double)scan->snapshot_count + 1, earlier + 1);
    header->metadata_bytes = others ? others_bytes / others : 0;
    scan->metadata_bytes =
        scan->manifests.bytes + files->list.size_bytes + others_bytes +
        (int64_t)((double)scan->metadata_file_bytes * (1 + earlier * share)) +
        statistics_bytes(metadata->statistics, metadata->statistics_count) +
        statistics_bytes(metadata->partition_statistics, metadata->partition_statistics_count);
}

static int64_t age_property(const sn_metadata *metadata, const char *key, int64_t fallback)
{
    int64_t age_ms;
    sn_error ignored;
    sn_status status =
        sn_property_int(metadata->properties, key, fallback, 0, INT64_MAX, &age_ms, &ignored);
    return status == SN_OK ? age_ms : fallback;
}

static void describe_ages(const sn_metadata *metadata, outline_header *header)
{
    header->retention_ms =
        age_property(metadata, SN_RETENTION_AGE_PROPERTY, SN_DEFAULT_RETENTION_MS);
    header->shortest_ref_age_ms = age_property(metadata, SN_RETENTION_REF_AGE_PROPERTY, INT64_MAX);
    for (size_t i = 0; i < metadata->ref_count; i++) {
        sn_optional ages[] = {metadata->refs[i].max_snapshot_age_ms,
                              metadata->refs[i].max_ref_age_ms};
        for (size_t j = 0; j < SN_COUNT_OF(ages); j++)
            if (ages[j].present)
                header->shortest_ref_age_ms = SN_MIN(header->shortest_ref_age_ms, ages[j].value);
    }
}

static void write_outline(sn_pack *pack, const sn_metadata *metadata, outline_header *header,
                          outline_snapshot *outline)
{
    size_t count = metadata->snapshot_count, ref_count = metadata->ref_count;
    int64_t time_ms = 0;
    sn_pack_ints(pack, header, sizeof *header);
    sn_pack_count(pack, &count);
    for (size_t i = 0; i < count; i++) {
        outline_snapshot *at = &outline[i];
        at->flags |= at->parent != (int64_t)i - 1 ? HAS_OTHER_PARENT : 0;
        at->flags |= at->own.files || at->own.bytes || at->dead_bytes ? HAS_FILES : 0;
        pack_snapshot(pack, (int64_t)i, at, &time_ms);
    }
    sn_pack_count(pack, &ref_count);
    for (size_t i = 0; i < ref_count; i++) {
        sn_ref ref = metadata->refs[i];
        ref.snapshot_id = place_of(metadata, ref.snapshot_id);
        pack_ref(pack, &ref);
    }
}

static int64_t earlier_of(int64_t time_ms, int64_t other_ms)
{
    return time_ms && time_ms < other_ms ? time_ms : other_ms;
}

sn_status sn_history_measure(sn_arena *arena, const sn_metadata *metadata,
                             const sn_live_files *files, const sn_ancestry *ancestry,
                             const sn_pinned_ids *pins, sn_table_scan *scan, sn_error *err)
{
    outline_header header = {0};
    outline_snapshot *outline = sn_calloc(metadata->snapshot_count, sizeof *outline);
    for (size_t i = 0; i < metadata->snapshot_count; i++) {
        const sn_snapshot *snapshot = &metadata->snapshots[i];
        int64_t time_ms = sn_snapshot_time_ms(snapshot);
        outline[i] = (outline_snapshot){
            .flags = IS_OFF_MAIN | (sn_str_equal(snapshot->operation, "replace") ? IS_REWRITE : 0),
            .parent = place_of(metadata, snapshot->parent_id),
            .time_ms = time_ms,
        };
        scan->oldest_snapshot_ms = earlier_of(scan->oldest_snapshot_ms, time_ms);
        if (snapshot == metadata->current_snapshot)
            scan->last_commit_ms = time_ms;
        else
            header.oldest_ms = earlier_of(header.oldest_ms, time_ms);
    }
    for (size_t i = 0; pins && i < pins->count; i++)
        if (sn_metadata_snapshot(metadata, pins->items[i]))
            outline[place_of(metadata, pins->items[i])].flags |= IS_PINNED;
    attribute_files(metadata, files, ancestry, outline);
    mark_positions(metadata, outline);
    describe_ages(metadata, &header);
    scan->snapshot_count = (int64_t)metadata->snapshot_count;
    for (size_t i = 0; i < metadata->snapshot_count; i++)
        scan->history_bytes += outline[i].own.bytes;

    /* A REST catalog sends the metadata inside its reply, so the file's size is not known. */
    sn_buffer bytes = {.budget = arena->budget};
    sn_pack pack = sn_pack_writer(&bytes, err);
    if (!metadata->size_bytes)
        pack.status = sn_json_write_bulk(metadata->json, &bytes, err);
    scan->metadata_file_bytes = metadata->size_bytes + (int64_t)bytes.size;
    measure_metadata(metadata, files, &header, scan);

    bytes.size = 0;
    write_outline(&pack, metadata, &header, outline);
    scan->history = sn_arena_copy(arena, sn_buffer_slice(&bytes));
    sn_buffer_clear(&bytes);
    free(outline);
    return pack.status;
}

/* A stored outline, made to look like the table that it came from. */
typedef struct replica {
    sn_arena arena;
    outline_snapshot *outline;
    sn_snapshot *snapshots;
    size_t count;
    sn_ref *refs;
    size_t ref_count;
    SN_VEC(sn_pinned_snapshot) pins;
    json_t *summaries;
} replica;

static void read_snapshots(sn_pack *pack, replica *out)
{
    int64_t time_ms = 0;
    sn_pack_count(pack, &out->count);
    out->outline = SN_ARENA_NEW(&out->arena, outline_snapshot, out->count);
    out->snapshots = SN_ARENA_NEW(&out->arena, sn_snapshot, out->count);
    int64_t most = 2 * MAX_TOTAL / SN_MAX((int64_t)out->count, 1);
    for (int64_t i = 0; i < (int64_t)out->count; i++) {
        outline_snapshot *at = &out->outline[i];
        pack_snapshot(pack, i, at, &time_ms);
        sn_pack_require(pack, (uint64_t)at->time_ms <= MAX_TIME_MS && at->dead_bytes >= 0 &&
                                  at->own.files >= 0 && at->own.files <= most &&
                                  at->own.bytes >= 0 && at->own.bytes <= most);
        out->snapshots[i] = (sn_snapshot){
            .id = i,
            .parent_id = at->parent,
            .timestamp_ms = at->time_ms,
            .operation = at->flags & IS_REWRITE ? "replace" : "append",
        };
        if (at->flags & IS_PINNED)
            SN_VEC_PUSH(&out->pins, (sn_pinned_snapshot){"", i});
        if (at->flags & HAS_POSITION) {
            const char *key = sn_arena_strf(&out->arena, SN_KAFKA_MARKER_PREFIX "%" PRId64, i);
            json_t *summary = json_pack("{ss}", key, "");
            json_array_append_new(out->summaries, summary);
            out->snapshots[i].summary = summary;
        }
    }
}

static void read_refs(sn_pack *pack, replica *out)
{
    sn_pack_count(pack, &out->ref_count);
    out->refs = SN_ARENA_NEW(&out->arena, sn_ref, out->ref_count);
    for (size_t i = 0; i < out->ref_count; i++) {
        pack_ref(pack, &out->refs[i]);
        sn_pack_require(pack, out->refs[i].name && (uint64_t)out->refs[i].snapshot_id < out->count);
    }
}

static int64_t time_after(int64_t time_ms, int64_t duration_ms)
{
    return time_ms + SN_MIN(duration_ms, MAX_TIME_MS) + 1;
}

static void add_up(const replica *table, const sn_retention *plan, int64_t now_ms,
                   sn_expirable *out)
{
    int64_t claimed_bytes = 0; /* By an older snapshot that stays, of what later ones removed. */
    for (size_t i = 0; i < table->count; i++) {
        const outline_snapshot *at = &table->outline[i];
        bool on_main = !(at->flags & IS_OFF_MAIN);
        if (plan->kept_by[i]) {
            int64_t due_ms = time_after(at->time_ms, plan->max_age_ms);
            if (on_main)
                claimed_bytes = SN_MAX(at->dead_bytes - at->own.bytes, 0);
            if (due_ms > now_ms && i + 1 < table->count)
                out->next_ms = earlier_of(out->next_ms, due_ms);
            continue;
        }
        int64_t held_bytes = on_main ? SN_MIN(claimed_bytes, at->own.bytes) : 0;
        claimed_bytes -= held_bytes;
        out->snapshots++;
        out->oldest_ms = earlier_of(out->oldest_ms, at->time_ms);
        out->freed.bytes += at->own.bytes - held_bytes;
        if (held_bytes < at->own.bytes)
            out->freed.files +=
                (int64_t)((sn_int128)at->own.files * (at->own.bytes - held_bytes) / at->own.bytes);
    }
}

static void apply_retention(const sn_table_scan *scan, const replica *table,
                            sn_retention_rules *rules, sn_expirable *out)
{
    static const char *const keys[] = {SN_RETENTION_AGE_PROPERTY, SN_RETENTION_COUNT_PROPERTY,
                                       SN_RETENTION_REF_AGE_PROPERTY};
    json_t *properties = json_object();
    for (size_t i = 0; i < SN_COUNT_OF(keys); i++)
        if (sn_scan_property(scan, keys[i]))
            sn_json_set_text(properties, keys[i], sn_scan_property(scan, keys[i]));
    sn_metadata *metadata = sn_metadata_outline(table->snapshots, table->count, table->refs,
                                                table->ref_count, properties);
    sn_retention plan;
    sn_error ignored; /* Expiry refuses a table with a bad property, so nothing is expirable. */
    rules->pins = table->pins.items;
    rules->pin_count = table->pins.count;
    if (sn_retention_plan(metadata, rules, &plan, &ignored) == SN_OK)
        add_up(table, &plan, rules->now_ms, out);
    sn_retention_clear(&plan);
    sn_metadata_free(metadata);
    json_decref(properties);
}

sn_expirable sn_scan_expirable(const sn_table_scan *scan, int64_t now_ms, sn_optional retention_ms,
                               sn_optional retain_last)
{
    sn_error ignored;
    outline_header header;
    sn_pack pack = sn_pack_reader(scan->history, &ignored);
    sn_pack_ints(&pack, &header, sizeof header);
    sn_expirable found = {.retention_ms =
                              retention_ms.present ? retention_ms.value : header.retention_ms};
    if (scan->no_deletion || header.oldest_ms <= 0 || header.oldest_ms > MAX_TIME_MS)
        return found;
    int64_t due_ms =
        time_after(header.oldest_ms, SN_MIN(found.retention_ms, header.shortest_ref_age_ms));
    if (now_ms < due_ms) {
        found.next_ms = due_ms;
        return found;
    }

    replica table = {.summaries = json_array()};
    read_snapshots(&pack, &table);
    read_refs(&pack, &table);
    sn_retention_rules rules = {
        .now_ms = now_ms, .max_age_ms = retention_ms, .min_count = retain_last};
    if (pack.status == SN_OK)
        apply_retention(scan, &table, &rules, &found);
    found.metadata_bytes = (int64_t)((uint64_t)found.snapshots * (uint64_t)header.metadata_bytes);
    json_decref(table.summaries);
    SN_VEC_CLEAR(&table.pins);
    sn_arena_clear(&table.arena);
    return found;
}
