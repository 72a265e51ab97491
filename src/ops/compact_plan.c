#include "ops/compact_plan.h"

#include "iceberg/write_properties.h"

/* Java's defaults, but for the delete file threshold, which it leaves off. */
#define MIN_SIZE_RATIO 0.75
#define MAX_SIZE_RATIO 1.8
#define MAX_STRETCH_RATIO 1.1
#define MIN_INPUT_FILES 5
#define DELETE_FILE_THRESHOLD 10
#define DELETE_PERCENT_THRESHOLD 30
#define MAX_GROUP_BYTES (100 * SN_GIB)
#define MAX_TARGET_BYTES (1024 * SN_GIB)

/* How many equality deletes are added up for one file, when their count cannot decide. */
#define MAX_WEIGHED_DELETES 64

const char sn_reason_small_files[] = "small files";
const char sn_reason_large_files[] = "oversized files";

typedef struct planner {
    sn_job *job; /* NULL in a forecast. */
    const sn_compact_rules *rules;
    sn_delete_index *index;
    size_t delete_count;
    size_t max_group_files;
    sn_cluster *cluster; /* NULL unless files are chosen for an ordering. */
    sn_overlap_rules overlap;
    sn_live_file_list scratch;
    SN_VEC(sn_group) groups; /* Of the partition at hand. */
    size_t bin_count;
} planner;

typedef struct bin {
    sn_group group;
    bool has_deletes;
    bool has_oversized;
    sn_overlap_cause cause; /* The weightiest among its files. */
} bin;

sn_status sn_compact_rules_make(const sn_compact_options *options, const sn_metadata *metadata,
                                sn_compact_rules *out, sn_error *err)
{
    sn_write_properties properties;
    SN_TRY(sn_write_properties_parse(metadata->properties, SN_CONTENT_DATA, &properties, err));
    int64_t target_bytes = options->target_file_size_bytes ? options->target_file_size_bytes
                                                           : properties.target_file_size_bytes;
    target_bytes = SN_MIN(target_bytes, MAX_TARGET_BYTES);
    *out = (sn_compact_rules){
        .target_bytes = target_bytes,
        .min_bytes = (int64_t)((double)target_bytes * MIN_SIZE_RATIO),
        .max_bytes = (int64_t)((double)target_bytes * MAX_SIZE_RATIO),
        .min_input_files = options->min_input_files ? options->min_input_files : MIN_INPUT_FILES,
        .delete_file_threshold =
            options->delete_file_threshold ? options->delete_file_threshold : DELETE_FILE_THRESHOLD,
        .delete_percent_threshold = options->delete_percent_threshold
                                        ? options->delete_percent_threshold
                                        : DELETE_PERCENT_THRESHOLD,
        .rewrite_all = options->rewrite_all,
        .migrate_spec = options->migrate_spec,
    };
    out->small_bytes = options->small_file_bytes ? SN_MIN(options->small_file_bytes, out->min_bytes)
                                                 : out->min_bytes;
    return SN_OK;
}

int64_t sn_compact_expected_files(const sn_compact_rules *rules, int64_t size_bytes)
{
    int64_t whole = size_bytes / rules->target_bytes, rest_bytes = size_bytes % rules->target_bytes;
    if (whole == 0 || rest_bytes > rules->min_bytes)
        return whole + 1;
    double average_bytes = (double)size_bytes / (double)whole;
    return average_bytes < MAX_STRETCH_RATIO * (double)rules->target_bytes ? whole : whole + 1;
}

/*
 * Equality deletes count with all their rows, whether or not those match: a reader of the file
 * must load every one.
 */
static bool is_burdened(planner *self, const sn_live_file *file)
{
    const sn_compact_rules *rules = self->rules;
    if (self->delete_count == 0)
        return false;
    int64_t threshold = rules->only_deletes ? 1 : rules->delete_file_threshold;
    size_t limit =
        threshold <= (int64_t)self->delete_count ? (size_t)threshold : MAX_WEIGHED_DELETES;
    self->scratch.count = 0;
    sn_delete_index_find(self->index, &file, 1, SN_DELETES_BY_EQUALITY, limit, &self->scratch);

    sn_position_load load = sn_delete_index_position_load(self->index, file);
    if (load.file_count + (int64_t)self->scratch.count >= threshold)
        return true;
    double rows = (double)load.row_count;
    for (size_t i = 0; i < self->scratch.count; i++)
        rows += (double)self->scratch.items[i]->record_count;
    return rows > 0 &&
           rows * 100 >= (double)file->record_count * (double)rules->delete_percent_threshold;
}

/* NULL if the bin is not worth rewriting. */
static const char *judge(const sn_compact_rules *rules, const bin *full)
{
    int64_t count = (int64_t)full->group.files.count, size_bytes = full->group.size_bytes;
    if (full->group.migrates)
        return "old partition spec";
    if (rules->rewrite_all)
        return "all files requested";
    if (full->cause == SN_CAUSE_UNORDERED)
        return "not in order";
    if (full->cause == SN_CAUSE_OVERLAP)
        return "overlap";
    if (full->has_deletes)
        return "deletes";
    if (full->has_oversized)
        return sn_reason_large_files;
    if (full->cause)
        return sn_reason_small_files;
    /* Java would also rewrite a group into as many files as it had, and again on every run. */
    if ((count >= rules->min_input_files || size_bytes > rules->target_bytes) &&
        sn_compact_expected_files(rules, size_bytes) < count)
        return sn_reason_small_files;
    return NULL;
}

static void close_bin(planner *self, bin *full)
{
    if (full->group.files.count == 0)
        return;
    self->bin_count++;
    full->group.is_burdened = full->has_deletes;
    full->group.reason = judge(self->rules, full);
    if (full->group.reason)
        SN_VEC_PUSH(&self->groups, full->group);
    else
        SN_VEC_CLEAR(&full->group.files);
    *full = (bin){.group.migrates = full->group.migrates};
}

/* Reports the file as skipped, once even if the table has it twice. */
static bool skip_if_in_doubt(planner *self, const sn_live_file *file)
{
    const char *doubt = self->job ? sn_delete_index_doubt(self->index, file) : NULL;
    const sn_live_file *first;
    if (!doubt)
        return false;
    sn_live_files_find(self->job->head.files, file->path, (sn_optional){0}, &first);
    if (file == first) {
        sn_receipt_add_shortfall(self->job->op->receipt, SN_SKIPPED, file->path, 1, doubt);
        self->job->has_shortfalls = true;
    }
    return true;
}

static bool is_oversized(const sn_compact_rules *rules, const sn_live_file *file)
{
    return file->size_bytes > rules->max_bytes && file->record_count > 1;
}

static bool must_migrate(const planner *self, const sn_live_file_list *files)
{
    return self->job && self->rules->migrate_spec &&
           files->items[0]->partition->spec_id != self->job->head.session.table->metadata->spec->id;
}

static void add_to_bin(const planner *self, bin *open, const sn_live_file *file, bool burdened)
{
    SN_VEC_PUSH(&open->group.files, file);
    open->group.size_bytes += file->size_bytes;
    open->has_deletes |= burdened;
    open->has_oversized |= is_oversized(self->rules, file);
}

/* Files stay in order of age, so that rows which arrived together stay together. */
static void fill_bins(planner *self, const sn_live_file_list *files)
{
    const sn_compact_rules *rules = self->rules;
    bin open = {.group.migrates = must_migrate(self, files)};

    for (size_t i = 0; i < files->count; i++) {
        const sn_live_file *file = files->items[i];
        if (skip_if_in_doubt(self, file))
            continue;
        bool burdened = is_burdened(self, file);
        bool missized = !rules->only_deletes &&
                        (is_oversized(rules, file) || file->size_bytes < rules->small_bytes);
        if (!burdened && !missized && !rules->rewrite_all && !open.group.migrates)
            continue;
        if (open.group.files.count == self->max_group_files ||
            file->size_bytes > SN_MAX(MAX_GROUP_BYTES, rules->max_bytes) - open.group.size_bytes)
            close_bin(self, &open);
        add_to_bin(self, &open, file, burdened);
    }
    close_bin(self, &open);
}

static bool is_forced(planner *self, const sn_live_file *file)
{
    return self->rules->rewrite_all || is_oversized(self->rules, file) || is_burdened(self, file);
}

static void bin_as_planned(planner *self, const sn_live_file_list *files,
                           const sn_overlap_file *described, size_t group_count)
{
    bin *bins = sn_calloc(group_count, sizeof *bins);
    for (size_t i = 0; i < files->count; i++) {
        if (!described[i].cause)
            continue;
        bin *open = &bins[described[i].group];
        add_to_bin(self, open, files->items[i],
                   described[i].forced && is_burdened(self, files->items[i]));
        open->cause = SN_MAX(open->cause, described[i].cause);
    }
    for (size_t i = 0; i < group_count; i++)
        close_bin(self, &bins[i]);
    free(bins);
}

static sn_status fill_ordered_bins(planner *self, const sn_live_file_list *all, sn_error *err)
{
    const sn_compact_rules *rules = self->rules;
    sn_live_file_list files = {0};
    sn_overlap_file *described = sn_calloc(all->count, sizeof *described);
    for (size_t i = 0; i < all->count; i++) {
        const sn_live_file *file = all->items[i];
        sn_overlap_file each = sn_cluster_describe(self->cluster, file);
        bool is_late = rules->last_sequence_number.present && !each.run &&
                       file->sequence_number > rules->last_sequence_number.value;
        if (is_late || skip_if_in_doubt(self, file))
            continue;
        each.forced = is_forced(self, file);
        described[files.count] = each;
        SN_VEC_PUSH(&files, file);
    }

    sn_overlap_work work;
    sn_status status = sn_cluster_plan(self->cluster, &self->job->head, &self->overlap, &files,
                                       described, &work, err);
    if (status == SN_OK)
        bin_as_planned(self, &files, described, work.group_count);
    free(described);
    SN_VEC_CLEAR(&files);
    return status;
}

static sn_status plan_partition(planner *self, const sn_live_file_list *files, bool *leaves_pieces,
                                sn_error *err)
{
    self->groups.count = self->bin_count = 0;
    if (self->cluster && !must_migrate(self, files))
        SN_TRY(fill_ordered_bins(self, files, err));
    else
        fill_bins(self, files);
    if (self->groups.count == 0)
        return SN_OK;

    bool is_readable = sn_job_admit(self->job, files);
    for (size_t i = 0; i < self->groups.count; i++) {
        if (is_readable) {
            *leaves_pieces |=
                self->cluster || self->bin_count > 1 || self->groups.items[i].migrates;
            sn_job_add(self->job, self->groups.items[i]);
        } else {
            SN_VEC_CLEAR(&self->groups.items[i].files);
        }
    }
    return SN_OK;
}

static void forecast_group(planner *self, const sn_group *group, sn_compact_forecast *out)
{
    int64_t small_count = 0, small_bytes = 0;
    for (size_t i = 0; i < group->files.count; i++) {
        const sn_live_file *file = group->files.items[i];
        if (file->size_bytes < self->rules->small_bytes) {
            small_count++;
            small_bytes += file->size_bytes;
        }
        if (is_burdened(self, file)) {
            out->burdened_files++;
            out->burdened_bytes += file->size_bytes;
        }
    }
    out->input_files += (int64_t)group->files.count;
    out->input_bytes += group->size_bytes;
    out->output_files += sn_compact_expected_files(self->rules, group->size_bytes);
    out->surplus_files +=
        SN_MAX(small_count - sn_compact_expected_files(self->rules, small_bytes), 0);
}

sn_compact_forecast sn_compact_foresee(const sn_compact_rules *rules, sn_delete_index *index,
                                       size_t delete_count, const sn_live_file_list *files,
                                       const sn_overlap_rules *order, sn_overlap_file *described)
{
    planner self = {
        .rules = rules, .index = index, .delete_count = delete_count, .max_group_files = SIZE_MAX};
    if (order) {
        for (size_t i = 0; i < files->count; i++)
            described[i].forced = is_forced(&self, files->items[i]);
        size_t group_count = sn_overlap_plan(order, described, files->count).group_count;
        bin_as_planned(&self, files, described, group_count);
    } else {
        fill_bins(&self, files);
    }
    sn_compact_forecast forecast = {0};
    for (size_t i = 0; i < self.groups.count; i++) {
        forecast_group(&self, &self.groups.items[i], &forecast);
        SN_VEC_CLEAR(&self.groups.items[i].files);
    }
    SN_VEC_CLEAR(&self.scratch);
    SN_VEC_CLEAR(&self.groups);
    return forecast;
}

/* A writer that still uses an old spec would go on writing deletes that miss the moved rows. */
static sn_status check_migration(const sn_head *head, sn_error *err)
{
    const sn_live_file *newest = NULL;
    int32_t default_spec_id = head->session.table->metadata->spec->id;
    bool uses_old_spec = false;
    for (size_t i = 0; i < head->files->deletes.count; i++) {
        const sn_live_file *file = head->files->deletes.items[i];
        if (file->content != SN_CONTENT_EQUALITY_DELETES ||
            (newest && file->sequence_number < newest->sequence_number))
            continue;
        if (!newest || file->sequence_number > newest->sequence_number)
            uses_old_spec = false;
        uses_old_spec |=
            !file->partition->unpartitioned && file->partition->spec_id != default_spec_id;
        newest = file;
    }
    if (uses_old_spec)
        return sn_fail(
            err, SN_UNSUPPORTED,
            "--migrate-spec is refused: the newest equality deletes use an old partition "
            "spec, so their writer's next deletes would miss migrated rows; restart it "
            "on the current spec, or if it has stopped run convert-deletes first");
    return SN_OK;
}

static void list_partitions(const sn_head *head, const sn_map *wanted, sn_partition_files *out)
{
    sn_head_list_partitions(head, out);
    size_t kept = 0;
    for (size_t i = 0; i < out->count; i++) {
        if (!wanted || sn_map_find_address(wanted, out->items[i].items[0]->partition))
            out->items[kept++] = out->items[i];
        else
            SN_VEC_CLEAR(&out->items[i]);
    }
    out->count = kept;
}

sn_status sn_compact_plan(sn_job *job, const sn_compact_rules *rules, sn_cluster *cluster,
                          const sn_map *partitions, bool *leaves_pieces, sn_error *err)
{
    planner self = {
        .job = job,
        .rules = rules,
        .index = job->head.index,
        .delete_count = job->head.files->deletes.count,
        .max_group_files = job->max_batch_files,
        .cluster = cluster->ordering.kind && !rules->only_deletes ? cluster : NULL,
        .overlap = {job->head.session.table->metadata, cluster->ordering, rules->target_bytes,
                    rules->small_bytes, rules->min_input_files, job->max_batch_files},
    };
    sn_partition_files all = {0};
    list_partitions(&job->head, partitions, &all);
    *leaves_pieces = false;
    sn_status status =
        self.cluster ? sn_cluster_load(cluster, &job->head, &self.overlap, &all, err) : SN_OK;
    for (size_t i = 0; i < all.count && status == SN_OK; i++)
        status = plan_partition(&self, &all.items[i], leaves_pieces, err);
    sn_cluster_unload(cluster);
    sn_partition_files_clear(&all);
    SN_VEC_CLEAR(&self.scratch);
    SN_VEC_CLEAR(&self.groups);
    SN_TRY(status);

    for (size_t i = 0; i < job->queue.count; i++)
        if (job->queue.items[i]->migrates)
            return check_migration(&job->head, err);
    return SN_OK;
}
