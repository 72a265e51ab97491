#include "ops/summary.h"

#include "base/version.h"

#include <inttypes.h>

typedef enum figure {
    DATA_FILES,
    DATA_BYTES,
    RECORDS,
    DELETE_FILES,
    DELETE_BYTES,
    FILES_SIZE,
    POSITION_FILES,
    VECTORS,
    EQUALITY_FILES,
    POSITION_DELETES,
    EQUALITY_DELETES,
    FIGURE_COUNT,
} figure;

typedef struct tally {
    int64_t of[FIGURE_COUNT];
} tally;

static const struct {
    const char *added;
    const char *removed;
    const char *total;
} keys[FIGURE_COUNT] = {
    [DATA_FILES] = {"added-data-files", "deleted-data-files", "total-data-files"},
    [RECORDS] = {"added-records", "deleted-records", "total-records"},
    [DELETE_FILES] = {"added-delete-files", "removed-delete-files", "total-delete-files"},
    [FILES_SIZE] = {"added-files-size", "removed-files-size", "total-files-size"},
    [POSITION_FILES] = {"added-position-delete-files", "removed-position-delete-files", NULL},
    [VECTORS] = {"added-dvs", "removed-dvs", NULL},
    [EQUALITY_FILES] = {"added-equality-delete-files", "removed-equality-delete-files", NULL},
    [POSITION_DELETES] = {"added-position-deletes", "removed-position-deletes",
                          "total-position-deletes"},
    [EQUALITY_DELETES] = {"added-equality-deletes", "removed-equality-deletes",
                          "total-equality-deletes"},
};

static void count_file(tally *into, int content, bool is_vector, int64_t size_bytes, int64_t rows)
{
    into->of[FILES_SIZE] += size_bytes;
    into->of[content == SN_CONTENT_DATA ? DATA_FILES : DELETE_FILES]++;
    into->of[content == SN_CONTENT_DATA ? DATA_BYTES : DELETE_BYTES] += size_bytes;
    if (content == SN_CONTENT_DATA) {
        into->of[RECORDS] += rows;
    } else if (content == SN_CONTENT_EQUALITY_DELETES) {
        into->of[EQUALITY_FILES]++;
        into->of[EQUALITY_DELETES] += rows;
    } else {
        into->of[is_vector ? VECTORS : POSITION_FILES]++;
        into->of[POSITION_DELETES] += rows;
    }
}

static void count_live(tally *into, const sn_live_file_list *files)
{
    for (size_t i = 0; i < files->count; i++) {
        const sn_live_file *file = files->items[i];
        count_file(into, file->content, sn_live_file_is_vector(file),
                   sn_live_file_content_bytes(file), file->record_count);
    }
}

static tally count_snapshot(const sn_live_files *files)
{
    tally counted = {0};
    count_live(&counted, &files->data);
    count_live(&counted, &files->deletes);
    return counted;
}

static tally count_added(const sn_snapshot_edit *edit)
{
    tally counted = {0};
    for (size_t i = 0; i < edit->added.count; i++) {
        const sn_data_file *file = edit->added.items[i].file;
        bool is_vector = sn_data_file_is_deletion_vector(file);
        count_file(&counted, (int)file->content, is_vector,
                   is_vector ? file->content_size_bytes.value : file->size_bytes,
                   file->record_count);
    }
    return counted;
}

static sn_totals to_totals(const tally *counted)
{
    return (sn_totals){
        .data_files = counted->of[DATA_FILES],
        .data_bytes = counted->of[DATA_BYTES],
        .records = counted->of[RECORDS],
        .delete_files = counted->of[DELETE_FILES],
        .delete_bytes = counted->of[DELETE_BYTES],
        .delete_records = counted->of[POSITION_DELETES] + counted->of[EQUALITY_DELETES],
    };
}

sn_totals sn_totals_of(const sn_live_files *files)
{
    tally counted = count_snapshot(files);
    return to_totals(&counted);
}

static void set_number(json_t *summary, const char *key, int64_t value)
{
    json_object_set_new(summary, key, json_sprintf("%" PRId64, value));
}

static int64_t count_changed_partitions(sn_branch *branch, const sn_snapshot_edit *edit)
{
    sn_map changed = {0};
    for (size_t i = 0; i < edit->removed.count + edit->added.count; i++) {
        const sn_live_partition *partition;
        if (i < edit->removed.count) {
            partition = edit->removed.items[i]->partition;
        } else {
            const sn_data_file *file = edit->added.items[i - edit->removed.count].file;
            partition = sn_branch_partition(branch, file);
        }
        sn_map_put_address(&changed, partition, NULL);
    }
    int64_t count = (int64_t)changed.count;
    sn_map_clear(&changed);
    return count;
}

/* The manifests were counted as they were written, so this compares two independent sums. */
static sn_status check_list(const sn_manifest_list *list, const sn_totals *after, sn_error *err)
{
    int64_t files = 0;
    for (size_t i = 0; i < list->count; i++)
        files += list->manifests[i].added_files + list->manifests[i].existing_files;
    if (files != after->data_files + after->delete_files)
        return sn_fail(err, SN_CORRUPT,
                       "the new manifest list counts %" PRId64 " live files, but there should be "
                       "%" PRId64,
                       files, after->data_files + after->delete_files);
    return SN_OK;
}

sn_status sn_summary_fill(sn_branch *branch, const sn_snapshot_edit *edit,
                          const sn_manifest_list *list, const sn_manifest_counts *manifests,
                          sn_totals *after, sn_error *err)
{
    tally total = count_snapshot(branch->files), added = count_added(edit), removed = {0};
    count_live(&removed, &edit->removed);
    if (strcmp(edit->operation, "replace") == 0 && !edit->restores_files &&
        added.of[RECORDS] > removed.of[RECORDS])
        return sn_fail(err, SN_CORRUPT, "a rewrite would turn %" PRId64 " rows into %" PRId64,
                       removed.of[RECORDS], added.of[RECORDS]);

    json_t *summary = edit->summary;
    sn_json_set_text(summary, "operation", edit->operation);
    for (size_t i = 0; i < FIGURE_COUNT; i++) {
        total.of[i] += added.of[i] - removed.of[i];
        if (keys[i].added && added.of[i])
            set_number(summary, keys[i].added, added.of[i]);
        if (keys[i].removed && removed.of[i])
            set_number(summary, keys[i].removed, removed.of[i]);
        if (keys[i].total)
            set_number(summary, keys[i].total, total.of[i]);
    }
    set_number(summary, "changed-partition-count", count_changed_partitions(branch, edit));
    set_number(summary, "manifests-created", manifests->created);
    set_number(summary, "manifests-kept", manifests->kept);
    set_number(summary, "manifests-replaced", manifests->replaced);
    sn_json_set_text(summary, "engine-name",
                     sn_json_string(edit->summary, "engine-name", "sinter"));
    sn_json_set_text(summary, "engine-version", sn_version());
    const char *run = sn_json_string(branch->session->op->receipt, "run", NULL);
    if (run)
        sn_json_set_text(summary, SN_SUMMARY_RUN, run);

    *after = to_totals(&total);
    return check_list(list, after, err);
}
