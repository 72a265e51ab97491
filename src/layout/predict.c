#include "layout/predict.h"

#include "iceberg/column_metrics.h"
#include "iceberg/write_properties.h"
#include "layout/sizes.h"
#include "rewrite/sort_plan.h"

#include <math.h>

/* Fewer sampled rows say too little about bounds, so row groups are then taken together. */
#define MIN_ZONE_ROWS 24

/* This many rows place a zone's bounds well enough for the search. */
#define ROUGH_ZONE_ROWS 512

#define PREFETCHED_ROWS 8

/* Where an arrangement is cut. Lengths are in rows of the sample. */
typedef struct cutter {
    const sn_study *study;
    const sn_design *design;
    const sn_arrangement *arrangement;
    bool is_rough;
    const sn_column_settings *settings;
    sn_extent *table_extents;
    double true_file_rows;
    double file_rows;
    double group_rows;
    sn_zones zones; /* Without an arena while they are only being counted. */
    size_t file_count;
    size_t group_count;
    uint32_t *ranks; /* Scratch: of each key the least less 1, the greatest, and the nulls. */
    sn_extent *file_extents;
} cutter;

static double sum_of(const sn_study *study, const double *row_bytes)
{
    double sum = 0;
    for (size_t leaf = 0; leaf < study->columns.leaf_count; leaf++)
        sum += row_bytes[leaf];
    return fmax(sum, 1e-3);
}

static sn_status find_group_bytes(const sn_study *study, const sn_design *design, double *out,
                                  sn_error *err)
{
    sn_write_properties table;
    SN_TRY(sn_write_properties_parse(study->table->metadata->properties, SN_CONTENT_DATA, &table,
                                     err));
    int64_t groups_per_file = (design->target_file_bytes - 1) / table.row_group_size_bytes + 1;
    *out = (double)design->target_file_bytes / (double)groups_per_file;
    return SN_OK;
}

/*
 * The real rows around `count` sampled ones reach further than those do: by the mean gap between
 * them, at each end. Without that, a value between two zones would seem to be in neither.
 */
static void widen(const cutter *self, size_t index, uint32_t low, uint32_t high, size_t count,
                  sn_extent *out)
{
    const sn_sample *sample = &self->study->sample;
    const sn_sample_key *key = &sample->keys[index];
    out->low = key->values[low];
    out->high = key->values[high];
    if (sample->row_weight <= 1 || low == high)
        return;
    double from = (key->starts[low] + key->starts[low + 1]) / 2.0;
    double to = (key->starts[high] + key->starts[high + 1]) / 2.0;
    double gap = (to - from) / (double)(count - 1);
    const sn_extent *table = &self->table_extents[index];
    if (from - gap >= key->starts[1])
        out->low = key->values[sn_sample_rank_at(key, (size_t)(from - gap))];
    else
        out->low = table->low;
    if (to + gap < (double)sample->row_count)
        out->high = key->values[sn_sample_rank_at(key, (size_t)(to + gap))];
    else
        out->high = table->high;
}

static void add_group(cutter *self, size_t first, size_t end)
{
    const sn_sample *sample = &self->study->sample;
    size_t key_count = sample->key_count, group = self->group_count++;
    if (!self->zones.arena)
        return;
    uint32_t *restrict lows = self->ranks, *restrict highs = lows + key_count;
    uint32_t *restrict nulls = highs + key_count;
    memset(lows, UINT8_MAX, key_count * sizeof *lows);
    memset(highs, 0, 2 * key_count * sizeof *highs);
    const uint32_t *rows = self->arrangement->rows;
    size_t step = self->is_rough ? SN_MAX((end - first) / ROUGH_ZONE_ROWS, 1) : 1, count = 0;
    for (size_t i = first; i < end; i += step, count++) {
        const uint32_t *ranks = sample->ranks + rows[i] * key_count;
        __builtin_prefetch(sample->ranks +
                           rows[SN_MIN(i + PREFETCHED_ROWS * step, end - 1)] * key_count);
        for (size_t key = 0; key < key_count; key++) {
            lows[key] = SN_MIN(lows[key], ranks[key] - 1); /* Null wraps round, out of the way. */
            highs[key] = SN_MAX(highs[key], ranks[key]);
            nulls[key] += ranks[key] == 0;
        }
    }
    self->zones.group_files[group] = (uint32_t)self->file_count;
    self->zones.group_weights[group] = (float)((double)(end - first) * sample->row_weight);
    for (size_t key = 0; key < key_count; key++) {
        sn_extent extent = {.has_no_nulls = nulls[key] == 0, .has_only_nulls = highs[key] == 0};
        if (!extent.has_only_nulls)
            widen(self, key, lows[key] + 1, highs[key], count - nulls[key], &extent);
        sn_extent *file = &self->file_extents[key];
        sn_extent_widen(file, &extent);
        file->has_no_nulls &= extent.has_no_nulls;
        file->has_only_nulls &= extent.has_only_nulls;
        int32_t id = self->study->columns.keys[key].field->id;
        if (!sn_column_settings_get(self->settings, id).parquet_statistics)
            extent = (sn_extent){0};
        sn_zones_set(&self->zones, &self->zones.groups, group, key, &extent);
    }
}

/* What a manifest would keep of a file's statistics, under the table's metrics modes. */
static sn_extent as_recorded(const cutter *self, const sn_field *field, sn_extent extent)
{
    sn_metrics_mode mode = sn_column_settings_get(self->settings, field->id).metrics;
    if (mode.level == SN_METRICS_NONE)
        return (sn_extent){0};
    bool is_cut = mode.level == SN_METRICS_TRUNCATE && !extent.has_only_nulls &&
                  (field->type.kind == SN_TYPE_STRING || field->type.kind == SN_TYPE_BINARY);
    if (is_cut) {
        size_t length = (size_t)mode.length;
        extent.low.bytes = sn_truncate_lower_bound(&field->type, extent.low.bytes, length);
        extent.high.bytes =
            sn_truncate_upper_bound(self->zones.arena, &field->type, extent.high.bytes, length);
    }
    if (mode.level == SN_METRICS_COUNTS || (is_cut && !extent.high.bytes.data))
        extent.low = extent.high = (sn_value){0};
    return extent;
}

static void describe_file(cutter *self, size_t first, size_t end)
{
    const sn_study *study = self->study;
    sn_zones *zones = &self->zones;
    size_t file = self->file_count;
    bool is_several = self->file_rows > self->true_file_rows;
    zones->file_weights[file] =
        is_several ? (float)fmax((double)(end - first) / self->true_file_rows, 1) : 1;
    for (size_t key = 0; key < study->columns.key_count; key++) {
        sn_extent extent =
            as_recorded(self, study->columns.keys[key].field, self->file_extents[key]);
        sn_zones_set(zones, &zones->files, file, key, &extent);
    }
    const uint32_t *ranks =
        study->sample.ranks + self->arrangement->rows[first] * study->sample.key_count;
    for (size_t i = 0; i < self->design->partitioning.field_count; i++) {
        const sn_sort_field *field = &self->design->partitioning.fields[i];
        size_t key = sn_columns_key(&study->columns, field->source_id);
        sn_value value =
            sn_transform_apply(&field->transform, &study->columns.keys[key].field->type,
                               &study->sample.keys[key].values[ranks[key]]);
        sn_zones_set_partition(zones, file, field->source_id, &field->transform, &value);
    }
}

/* The cell of the curve that holds both this row and the one before spans this many bits. */
static int edge_bits(const sn_arrangement *arrangement, size_t at)
{
    const uint32_t *rows = arrangement->rows;
    uint64_t difference = arrangement->places[rows[at]] ^ arrangement->places[rows[at - 1]];
    return difference ? 64 - __builtin_clzll(difference) : 0;
}

/* Where the row group that starts at `first` ends, in a partition that ends at `end`. */
static size_t next_cut(const cutter *self, size_t first, size_t end)
{
    double stretch = self->arrangement->places ? SN_LATEST_CUT : SN_FOLD_TAIL_FACTOR;
    size_t latest = first + (size_t)(self->group_rows * stretch);
    if (latest >= end)
        return end;
    size_t best = first + (size_t)lround(self->group_rows);
    best = SN_MIN(best, latest);
    if (!self->arrangement->places)
        return best;
    for (size_t at = first + (size_t)(self->group_rows * SN_EARLIEST_CUT) + 1; at <= latest; at++)
        if (edge_bits(self->arrangement, at) > edge_bits(self->arrangement, best))
            best = at;
    return best;
}

static void cut(cutter *self)
{
    const sn_arrangement *arrangement = self->arrangement;
    self->file_count = self->group_count = 0;
    for (size_t partition = 0; partition < arrangement->partition_count; partition++) {
        size_t end = arrangement->starts[partition + 1];
        for (size_t first = arrangement->starts[partition], last; first < end; first = last) {
            last = first;
            for (size_t key = 0; key < self->study->columns.key_count; key++)
                self->file_extents[key] = (sn_extent){.has_no_nulls = true, .has_only_nulls = true};
            for (long i = lround(self->file_rows / self->group_rows); i > 0 && last < end; i--) {
                size_t from = last;
                last = next_cut(self, from, end);
                add_group(self, from, last);
            }
            if (self->zones.arena)
                describe_file(self, first, last);
            self->file_count++;
        }
    }
}

static sn_extent *find_table_extents(sn_arena *arena, const sn_study *study)
{
    sn_extent *extents = SN_ARENA_NEW(arena, sn_extent, study->columns.key_count);
    for (size_t index = 0; index < study->columns.key_count; index++) {
        const sn_sample_key *key = &study->sample.keys[index];
        extents[index] = study->stock.extents[index];
        if (key->rank_count > 1)
            sn_extent_widen(
                &extents[index],
                &(sn_extent){.low = key->values[1], .high = key->values[key->rank_count - 1]});
    }
    return extents;
}

static sn_status make_zones(sn_arena *arena, cutter *self, const double *row_bytes,
                            sn_forecast *out, sn_error *err)
{
    const sn_study *study = self->study;
    const sn_metadata *metadata = study->table->metadata;
    const sn_ordering *order = &self->design->order;
    sn_sort_order sort_order = {.fields = order->fields,
                                .field_count =
                                    sn_ordering_is_curve(order) ? 0 : order->field_count};
    double group_bytes;
    SN_TRY(find_group_bytes(study, self->design, &group_bytes, err));
    SN_TRY(sn_column_settings_parse(arena, metadata->properties, metadata->schema, &sort_order,
                                    &self->settings, err));
    double sampled_row_bytes = sum_of(study, row_bytes) * study->sample.row_weight;
    double least_rows = study->sample.row_weight > 1 ? MIN_ZONE_ROWS : 1;
    self->true_file_rows = (double)self->design->target_file_bytes / sampled_row_bytes;
    self->group_rows = fmin(fmax(group_bytes / sampled_row_bytes, least_rows), UINT32_MAX);
    self->file_rows = fmax(fmin(self->true_file_rows, UINT32_MAX), self->group_rows);
    self->table_extents = find_table_extents(arena, study);
    self->ranks = SN_ARENA_NEW(arena, uint32_t, 3 * study->columns.key_count);
    self->file_extents = SN_ARENA_NEW(arena, sn_extent, study->columns.key_count);

    cut(self);
    SN_TRY(sn_zones_init(&self->zones, arena, &study->columns, &study->probes, self->file_count,
                         self->group_count, err));
    self->zones.row_bytes = row_bytes;
    cut(self);
    *out = (sn_forecast){.size_bytes = sampled_row_bytes * (double)study->sample.row_count,
                         .is_coarse = group_bytes / sampled_row_bytes < least_rows};
    for (size_t i = 0; i < self->file_count; i++)
        out->file_count += self->zones.file_weights[i];
    return SN_OK;
}

sn_status sn_predict_roughly(const sn_study *study, const sn_design *design,
                             const double *row_bytes, sn_forecast *out, sn_error *err)
{
    sn_arena arena = {.budget = study->env->budget};
    sn_arrangement arrangement;
    cutter self = {study, design, .arrangement = &arrangement, .is_rough = true};
    sn_status status;
    SN_CHECK(sn_arrange_sample(&arena, study, design, SN_TIES_SHUFFLED, &arrangement, err));
    SN_CHECK(make_zones(&arena, &self, row_bytes, out, err));
    out->toll = sn_replay(&study->probes, SN_PROBES_SEARCH, &self.zones, NULL);
done:
    sn_arena_clear(&arena);
    return status;
}

sn_status sn_predict(const sn_study *study, const sn_design *design, sn_probe_set set,
                     sn_forecast *out, sn_toll *each, sn_error *err)
{
    sn_arena arena = {.budget = study->env->budget};
    sn_arrangement arrangement;
    cutter self = {study, design, .arrangement = &arrangement};
    double group_bytes, *row_bytes;
    sn_status status;
    SN_CHECK(sn_arrange_sample(&arena, study, design, SN_TIES_KEPT, &arrangement, err));
    SN_CHECK(find_group_bytes(study, design, &group_bytes, err));
    double group_rows = fmin(group_bytes / sum_of(study, sn_sizes_as_stored(&arena, study)),
                             (double)study->stock.row_count / (double)arrangement.partition_count);
    SN_CHECK(sn_sizes_predict(&arena, study, &arrangement, group_rows, &row_bytes, err));
    SN_CHECK(make_zones(&arena, &self, row_bytes, out, err));
    out->toll = sn_replay(&study->probes, set, &self.zones, NULL);
    if (each)
        sn_replay(&study->probes, SN_PROBES_ALL, &self.zones, each);
done:
    sn_arena_clear(&arena);
    return status;
}
