#include "scan/commits.h"

#include "iceberg/retention.h"
#include "iceberg/statistics_file.h"
#include "ops/cleanup.h"
#include "ops/snapshot.h"
#include "state/runs.h"

#include <strings.h>

#define RATE_WINDOW_MS (7 * SN_DAY_MS)

/* A burst of commits says nothing of a day, so a rate is taken over at least this long. */
#define MIN_RATE_WINDOW_MS SN_HOUR_MS

/* Rewrites by others look scheduled if there are this many, over this long, in the last days. */
#define SCHEDULED_REWRITES 3
#define SCHEDULED_SPAN_MS SN_HOUR_MS
#define SCHEDULED_WINDOW_MS (3 * SN_DAY_MS)
#define MISSED_COMMITS 3
#define CLOCK_SKEW_MS SN_MINUTE_MS

/* Above this many files per commit and partition, a shuffle helps more than fewer commits do. */
#define FAN_OUT_FILES 2

typedef struct writer_kind {
    const char *name;
    const char *marker; /* A summary key that only it writes; the job's id if `names_job`. */
    bool names_job;
    const char *slower;  /* How to commit less often. */
    const char *shuffle; /* How to write one file for each partition. */
} writer_kind;

#define HASH_MODE "set the table property write.distribution-mode=hash"

static const writer_kind writer_kinds[] = {
    {"Flink", "flink.job-id", true, "raise execution.checkpointing.interval",
     HASH_MODE ", or lower the sink's write-parallelism"},
    {"Kafka Connect", "kafka.connect.commit-id", false, "raise iceberg.control.commit.interval-ms",
     "lower tasks.max"},
    {"Spark Structured Streaming", "spark.sql.streaming.queryId", true,
     "lengthen the query's trigger(processingTime=...)", HASH_MODE ", or coalesce before writing"},
    {"Spark", "spark.app.id", true, "write larger batches, less often",
     HASH_MODE ", or raise write.spark.advisory-partition-size-bytes"},
    {"Trino", "trino_query_id", true, "insert larger batches, less often",
     "set the session property scale_writers=true, or raise writer_scaling_min_data_processed"},
    {"an unnamed writer", NULL, false, "append larger batches, less often",
     "group each batch by partition, so that one task writes each"},
};

sn_commit_kind sn_commit_kind_of(const sn_metadata *metadata, const sn_snapshot *snapshot)
{
    if (sn_str_equal(snapshot->operation, "append"))
        return SN_COMMIT_WRITE;
    if (sn_str_equal(snapshot->operation, "replace") ||
        json_object_get(snapshot->summary, SN_SUMMARY_RUN))
        return SN_COMMIT_REWRITE;
    if (sn_summary_figure(metadata, snapshot, "deleted-data-files") > 0)
        return SN_COMMIT_COPY_ON_WRITE;
    /* A CDC writer deletes by position only from the files of the same commit. */
    bool is_cdc = sn_summary_figure(metadata, snapshot, "added-equality-deletes") > 0 ||
                  json_object_get(snapshot->summary, SN_FLINK_MARKER);
    return !is_cdc && sn_summary_figure(metadata, snapshot, "added-position-deletes") > 0
               ? SN_COMMIT_MERGE_ON_READ
               : SN_COMMIT_WRITE;
}

static size_t writer_of(const sn_snapshot *snapshot)
{
    size_t kind = 0;
    while (writer_kinds[kind].marker &&
           !json_object_get(snapshot->summary, writer_kinds[kind].marker))
        kind++;
    return kind;
}

const char *sn_commit_writer(const sn_snapshot *snapshot)
{
    const writer_kind *kind = &writer_kinds[writer_of(snapshot)];
    return kind->marker ? kind->name : sn_json_string(snapshot->summary, "engine-name", NULL);
}

typedef struct writer_tally {
    const sn_snapshot *newest;
    sn_amount added;
    int64_t partitions;
    int64_t last_ms;
    SN_VEC(int64_t) gaps_ms;
} writer_tally;

static void tally_commit(const sn_metadata *metadata, const sn_snapshot *snapshot, sn_amount added,
                         writer_tally *tally)
{
    int64_t time_ms = sn_snapshot_time_ms(snapshot);
    if (tally->newest)
        SN_VEC_PUSH(&tally->gaps_ms, SN_MAX(tally->last_ms - time_ms, 0));
    else
        tally->newest = snapshot;
    tally->last_ms = time_ms;
    tally->added.files += added.files;
    tally->added.bytes += added.bytes;
    tally->partitions +=
        SN_MAX(sn_summary_figure(metadata, snapshot, "changed-partition-count"), 1);
}

static int compare_numbers(const void *a, const void *b)
{
    int64_t left = *(const int64_t *)a, right = *(const int64_t *)b;
    return SN_COMPARE(left, right);
}

static void name_writer(sn_arena *arena, const writer_kind *kind, writer_tally *tally,
                        sn_small_file_writer *out)
{
    const json_t *summary = tally->newest->summary;
    size_t gap_count = tally->gaps_ms.count;
    sn_sort(tally->gaps_ms.items, gap_count, sizeof(int64_t), compare_numbers);
    bool fans_out = tally->added.files > FAN_OUT_FILES * tally->partitions;
    *out = (sn_small_file_writer){
        .name = kind->marker
                    ? kind->name
                    : sn_arena_strdup(arena, sn_json_string(summary, "engine-name", kind->name)),
        .job = sn_arena_strdup(
            arena, sn_json_string(summary, kind->names_job ? kind->marker : "app-id", NULL)),
        .advice = fans_out ? kind->shuffle : kind->slower,
        .commits = (int64_t)gap_count + 1,
        .added = tally->added,
        .interval_ms = gap_count ? tally->gaps_ms.items[gap_count / 2] : 0,
    };
}

static void find_writer(sn_arena *arena, const sn_metadata *metadata, const sn_ancestry *ancestry,
                        int64_t small_bytes, sn_table_scan *scan)
{
    writer_tally tallies[SN_COUNT_OF(writer_kinds)] = {0};
    for (size_t i = 0; i < ancestry->count; i++) {
        const sn_snapshot *snapshot = ancestry->items[i];
        sn_amount added = {sn_summary_figure(metadata, snapshot, "added-data-files"),
                           sn_summary_figure(metadata, snapshot, "added-files-size")};
        if (added.files > 0 && added.bytes / added.files < small_bytes &&
            sn_commit_kind_of(metadata, snapshot) != SN_COMMIT_REWRITE)
            tally_commit(metadata, snapshot, added, &tallies[writer_of(snapshot)]);
    }
    size_t worst = 0;
    for (size_t i = 1; i < SN_COUNT_OF(tallies); i++)
        worst = tallies[i].added.files > tallies[worst].added.files ? i : worst;
    /* One small file for each partition is the best that any writer can do. */
    if (tallies[worst].added.files > SN_MAX(scan->partition_count, 1))
        name_writer(arena, &writer_kinds[worst], &tallies[worst], &scan->writer);
    for (size_t i = 0; i < SN_COUNT_OF(tallies); i++)
        SN_VEC_CLEAR(&tallies[i].gaps_ms);
}

/* The oldest commit only marks where the window starts: what it added took unknown time. */
static void measure_rates(const sn_metadata *metadata, const sn_ancestry *ancestry,
                          sn_table_scan *scan)
{
    sn_amount added = {0}, newer = {0};
    int64_t commits = -1, first_ms = 0;
    for (size_t i = 0; i < ancestry->count; i++) {
        const sn_snapshot *snapshot = ancestry->items[i];
        sn_commit_kind kind = sn_commit_kind_of(metadata, snapshot);
        int64_t time_ms = sn_snapshot_time_ms(snapshot);
        if (kind == SN_COMMIT_REWRITE)
            continue;
        scan->last_write_ms = SN_MAX(scan->last_write_ms, time_ms);
        if (kind != SN_COMMIT_WRITE)
            scan->last_merge_ms = SN_MAX(scan->last_merge_ms, time_ms);
        if (commits > 0 && time_ms < scan->last_write_ms - RATE_WINDOW_MS)
            continue;
        commits++;
        first_ms = time_ms;
        newer = added;
        added.files += sn_summary_figure(metadata, snapshot, "added-data-files");
        added.bytes += sn_summary_figure(metadata, snapshot, "added-files-size");
    }
    double days = (double)SN_MAX(scan->last_write_ms - first_ms, MIN_RATE_WINDOW_MS) / SN_DAY_MS;
    scan->commits_per_day = (double)SN_MAX(commits, 0) / days;
    scan->files_per_day = (double)newer.files / days;
    scan->bytes_per_day = (double)newer.bytes / days;
}

bool sn_scan_writer_has_stopped(const sn_table_scan *scan, int64_t now_ms)
{
    double idle_days = (double)(now_ms - scan->last_write_ms) / SN_DAY_MS;
    return idle_days > 1 && idle_days * scan->commits_per_day > MISSED_COMMITS;
}

static void measure_statistics(const sn_metadata *metadata, const sn_ancestry *ancestry,
                               sn_table_scan *scan)
{
    static const char *const keys[] = {"added-records", "deleted-records", "added-position-deletes",
                                       "added-equality-deletes"};
    for (size_t i = 0; i < ancestry->count && metadata->statistics_count; i++) {
        const sn_snapshot *snapshot = ancestry->items[i];
        if (sn_statistics_find(metadata->statistics, metadata->statistics_count, snapshot->id)) {
            scan->statistics_ms = sn_snapshot_time_ms(snapshot);
            scan->statistics_commits_behind = (int64_t)i;
            return;
        }
        for (size_t j = 0; j < SN_COUNT_OF(keys) && !sn_str_equal(snapshot->operation, "replace");
             j++)
            scan->statistics_records_behind += sn_summary_figure(metadata, snapshot, keys[j]);
    }
    scan->statistics_commits_behind = (int64_t)ancestry->count;
    scan->statistics_records_behind = scan->files.records;
}

void sn_commits_measure(sn_arena *arena, const sn_metadata *metadata, const sn_ancestry *ancestry,
                        int64_t small_bytes, sn_table_scan *scan)
{
    measure_rates(metadata, ancestry, scan);
    measure_statistics(metadata, ancestry, scan);
    find_writer(arena, metadata, ancestry, small_bytes, scan);
}

static const char *declared_manager(const sn_catalog *catalog, const sn_metadata *metadata)
{
    if (strcasecmp(sn_json_string(metadata->properties, "self-optimizing.enabled", ""), "true") ==
        0)
        return "Amoro optimizes it: self-optimizing.enabled is true";
    if (json_object_get(metadata->properties, "delta-version"))
        return "it mirrors a Delta table: the property delta-version is set";
    return catalog->traits.self_maintaining;
}

static bool was_during_a_run(const json_t *receipts, int64_t time_ms)
{
    for (size_t i = 0; i < json_array_size(receipts); i++) {
        const json_t *receipt = json_array_get(receipts, i);
        sn_type type = {.kind = SN_TYPE_TIMESTAMPTZ};
        sn_slice started_at = sn_slice_str(sn_json_string(receipt, "started_at", ""));
        sn_value started;
        sn_error ignored;
        if (sn_value_parse(NULL, &type, started_at, &started, &ignored) != SN_OK)
            continue;
        int64_t since_ms = time_ms - started.integer / 1000;
        /* A run that was cut short has no duration, and its engine may have gone on. */
        if (since_ms >= -CLOCK_SKEW_MS &&
            since_ms - CLOCK_SKEW_MS <= sn_json_int(receipt, "elapsed_ms", SN_HOUR_MS))
            return true;
    }
    return false;
}

static bool ran_on_an_engine(void *context, const json_t *receipt)
{
    (void)context;
    return strcmp(sn_json_string(receipt, "engine", "native"), "native") != 0;
}

/* `receipts` may be NULL. Returns the newest, if there are enough to look scheduled. */
static const sn_snapshot *find_scheduled_rewrites(const sn_ancestry *ancestry,
                                                  const json_t *receipts, int64_t *count)
{
    const sn_snapshot *newest = NULL;
    int64_t span_ms = 0;
    *count = 0;
    for (size_t i = 0; i < ancestry->count; i++) {
        const sn_snapshot *snapshot = ancestry->items[i];
        int64_t time_ms = sn_snapshot_time_ms(snapshot);
        if (time_ms < sn_snapshot_time_ms(ancestry->items[0]) - SCHEDULED_WINDOW_MS)
            break;
        if (!sn_str_equal(snapshot->operation, "replace") ||
            json_object_get(snapshot->summary, SN_SUMMARY_RUN) ||
            was_during_a_run(receipts, time_ms))
            continue;
        newest = newest ? newest : snapshot;
        span_ms = sn_snapshot_time_ms(newest) - time_ms;
        (*count)++;
    }
    return *count >= SCHEDULED_REWRITES && span_ms >= SCHEDULED_SPAN_MS ? newest : NULL;
}

sn_status sn_commits_find_manager(sn_arena *arena, sn_state *state, const char *source,
                                  const sn_catalog *catalog, const sn_metadata *metadata,
                                  const sn_ancestry *ancestry, sn_table_scan *scan, sn_error *err)
{
    int64_t count;
    scan->no_deletion = sn_cleanup_check_allowed(metadata, err) != SN_OK
                            ? "gc.enabled is not true"
                            : catalog->traits.no_file_deletion;
    scan->managed_by = declared_manager(catalog, metadata);
    if (scan->managed_by || !find_scheduled_rewrites(ancestry, NULL, &count))
        return SN_OK;

    json_t *receipts = json_array();
    sn_runs_filter filter = {
        .source = source,
        .table = scan->table,
        .since_ms = sn_snapshot_time_ms(ancestry->items[0]) - SCHEDULED_WINDOW_MS - SN_DAY_MS,
        .limit = SIZE_MAX,
        .accepts = ran_on_an_engine,
    };
    sn_status status = sn_runs_list(state, &filter, receipts, err);
    const sn_snapshot *newest = find_scheduled_rewrites(ancestry, receipts, &count);
    if (newest) {
        const writer_kind *kind = &writer_kinds[writer_of(newest)];
        scan->managed_by = sn_arena_strf(arena, "%s rewrote it %s times in three days, last at %s",
                                         sn_json_string(newest->summary, "engine-name", kind->name),
                                         sn_format_count(count).text,
                                         sn_format_time(sn_snapshot_time_ms(newest)).text);
        scan->managed_until_ms = sn_snapshot_time_ms(newest) + SCHEDULED_WINDOW_MS;
    }
    json_decref(receipts);
    return status;
}
