/*
 * Chooses the files to sort, in three steps:
 *
 * 1. Spans that overlap, directly or through others, form a pile. A pile is stacked into layers
 *    that have no overlap inside. A layer is taken, with all smaller ones, once those add up to
 *    about its size. Each rewrite of a row thus nearly doubles its layer, which keeps both the
 *    rewrites of a row and the depth logarithmic.
 * 2. What was taken forms groups that leave the spans between them alone.
 * 3. Small files and small groups are merged by the same rule of sizes, each layer by itself.
 */
#include "iceberg/overlap_span.h"

#include "base/units.h"

/* Tiers never need this many. */
#define MAX_LAYERS 48

/* Holds what must go, and what fits in no other layer. It is always taken. */
#define OVERFLOW_LAYER (MAX_LAYERS - 1)

/* Bounds the spill of one sort. A run of half this size could not double, so it is final. */
#define MAX_GROUP_BYTES (100 * SN_GIB)

#define NO_GROUP SIZE_MAX
#define NO_LAYER UINT8_MAX

typedef struct piece {
    sn_span span;
    int64_t run_records;
    bool must_go;
    bool is_final;
    size_t layer;        /* In the pile at hand. */
    uint8_t first_layer; /* In its whole pile, counting from the largest. */
    sn_overlap_cause cause;
    size_t group;
} piece;

typedef struct planner {
    const sn_overlap_rules *rules;
    sn_overlap_file *files;
    sn_span_line line;
    piece *pieces;
    int64_t max_group_bytes;
    size_t max_group_files;
    uint64_t *taken[MAX_LAYERS]; /* For each layer, a bit for each place. Clear between piles. */
    size_t group_count;
} planner;

static int compare_by_start(const void *a, const void *b)
{
    return SN_COMPARE((*(piece *const *)a)->span.start, (*(piece *const *)b)->span.start);
}

/* Large runs go first, so that each stays in one layer. */
static int compare_by_run_size(const void *a, const void *b)
{
    const piece *left = *(piece *const *)a, *right = *(piece *const *)b;
    int order = SN_COMPARE(right->run_records, left->run_records);
    return order ? order : SN_COMPARE(left->span.first_file, right->span.first_file);
}

static uint64_t word_mask(const sn_span *span, size_t word)
{
    uint64_t mask = word == span->start / 64 ? UINT64_MAX << span->start % 64 : UINT64_MAX;
    return word == span->end / 64 ? mask & UINT64_MAX >> (63 - span->end % 64) : mask;
}

static bool try_layer(planner *self, size_t layer, const sn_span *span)
{
    if (!self->taken[layer])
        self->taken[layer] = sn_calloc(2 * self->line.count / 64 + 1, sizeof(uint64_t));
    uint64_t *words = self->taken[layer];
    /* Wide spans nearly always meet there, which spares the scan. */
    size_t middle = (span->start + span->end) / 2;
    if (words[middle / 64] >> middle % 64 & 1)
        return false;
    for (size_t word = span->start / 64; word <= span->end / 64; word++)
        if (words[word] & word_mask(span, word))
            return false;
    for (size_t word = span->start / 64; word <= span->end / 64; word++)
        words[word] |= word_mask(span, word);
    return true;
}

/* Gives each piece a layer, and adds up the rows of the layers that may stay. */
static void stack(planner *self, piece **pile, size_t count, int64_t *records)
{
    sn_sort((void *)pile, count, sizeof(piece *), compare_by_run_size);
    for (size_t i = 0; i < count; i++) {
        piece *each = pile[i];
        each->layer = each->must_go ? OVERFLOW_LAYER : 0;
        while (each->layer < OVERFLOW_LAYER && !try_layer(self, each->layer, &each->span))
            each->layer++;
        if (each->layer < OVERFLOW_LAYER)
            records[each->layer] += SN_MAX(each->span.record_count, 1);
    }
    for (size_t i = 0; i < count; i++) {
        const sn_span *span = &pile[i]->span;
        if (pile[i]->layer < OVERFLOW_LAYER)
            memset(self->taken[pile[i]->layer] + span->start / 64, 0,
                   (span->end / 64 - span->start / 64 + 1) * sizeof(uint64_t));
    }
    sn_sort((void *)pile, count, sizeof(piece *), compare_by_start);
}

static bool is_in_tier(int64_t records, int64_t smaller_records)
{
    return (double)records <= SN_TIER_RATIO * (double)smaller_records;
}

/* The size of the largest layer to take, or 0. Rows that go anyway count as smaller than any. */
static int64_t choose_tier(const int64_t *records, int64_t forced_records)
{
    int64_t largest = 0;
    for (size_t layer = 0; layer < MAX_LAYERS; layer++) {
        int64_t smaller = forced_records;
        for (size_t other = 0; records[layer] > largest && other < MAX_LAYERS; other++)
            smaller += other != layer && records[other] <= records[layer] ? records[other] : 0;
        if (records[layer] > largest && is_in_tier(records[layer], smaller))
            largest = records[layer];
    }
    return largest;
}

static void note_layers(piece **pile, size_t count, const int64_t *records, int64_t tier)
{
    uint8_t ranks[MAX_LAYERS] = {0};
    bool any_stays = false;
    for (size_t layer = 0; layer < MAX_LAYERS && records[layer]; layer++) {
        any_stays |= records[layer] > tier;
        for (size_t other = 0; other < MAX_LAYERS; other++)
            if (records[other] > records[layer])
                ranks[layer]++;
    }
    for (size_t i = 0; i < count && any_stays; i++)
        pile[i]->first_layer = pile[i]->layer == OVERFLOW_LAYER ? NO_LAYER : ranks[pile[i]->layer];
}

static const sn_overlap_file *first_file(const planner *self, const sn_span *span)
{
    return self->line.files[span->first_file];
}

/* A run never overlaps itself: a file that must go only takes along those that it reaches over. */
static sn_overlap_cause cause_of(const planner *self, piece *const *pile, size_t count)
{
    uint64_t run = first_file(self, &pile[0]->span)->run;
    for (size_t i = 1; i < count; i++)
        if (!run || first_file(self, &pile[i]->span)->run != run)
            return SN_CAUSE_OVERLAP;
    return SN_CAUSE_FORCED;
}

static void take_piles(planner *self, piece **pieces, size_t count, bool is_whole);

static void take_pile(planner *self, piece **pile, size_t count, bool is_whole)
{
    if (count == 1)
        return;
    int64_t records[MAX_LAYERS] = {0}, forced_records = 0;
    stack(self, pile, count, records);
    for (size_t i = 0; i < count; i++)
        if (pile[i]->layer == OVERFLOW_LAYER)
            forced_records += SN_MAX(pile[i]->span.record_count, 1);
    int64_t tier = choose_tier(records, forced_records);
    if (is_whole)
        note_layers(pile, count, records, tier);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (records[pile[i]->layer] <= tier)
            pile[kept++] = pile[i];

    /* Without the larger layers, the rest may fall apart into piles that are not yet due. */
    if (kept < count) {
        take_piles(self, pile, kept, false);
        return;
    }
    sn_overlap_cause cause = cause_of(self, pile, count);
    for (size_t i = 0; i < count; i++)
        pile[i]->cause = pile[i]->must_go ? pile[i]->cause : cause;
}

/* `pieces` are in order of their starts, and are overwritten. */
static void take_piles(planner *self, piece **pieces, size_t count, bool is_whole)
{
    for (size_t first = 0, next = 0; first < count; first = next) {
        for (size_t end = pieces[first]->span.end; next < count && pieces[next]->span.start <= end;
             next++)
            end = SN_MAX(end, pieces[next]->span.end);
        take_pile(self, pieces + first, next - first, is_whole);
    }
}

static void make_pieces(planner *self)
{
    const sn_span *spans = self->line.spans;
    for (size_t first = 0, end = 0; first < self->line.count; first = end) {
        uint64_t run = first_file(self, &spans[first])->run;
        sn_span sum = {0};
        do {
            sum.file_count += spans[end].file_count;
            sum.record_count += spans[end].record_count;
            sum.size_bytes += spans[end].size_bytes;
        } while (++end < self->line.count && run && first_file(self, &spans[end])->run == run);

        for (size_t i = first; i < end; i++) {
            const sn_overlap_file *file = first_file(self, &spans[i]);
            bool must_go = sn_overlap_file_must_go(file);
            self->pieces[i] = (piece){
                .span = spans[i],
                .run_records = sum.record_count,
                .must_go = must_go,
                .is_final = !must_go && (sum.size_bytes >= self->max_group_bytes / 2 ||
                                         sum.file_count > self->max_group_files / 2),
                .cause = file->state == SN_ORDER_OTHER ? SN_CAUSE_UNORDERED
                         : file->forced                ? SN_CAUSE_FORCED
                                                       : SN_CAUSE_NONE,
                .group = NO_GROUP,
            };
        }
    }
}

/* A group ends where a span that stays lies wholly between it and the next taken one. */
static void form_groups(planner *self, piece *const *by_start)
{
    size_t end = 0, barrier = 0;
    for (size_t i = 0; i < self->line.count; i++) {
        piece *each = by_start[i];
        if (!each->cause) {
            if (each->span.start > end)
                barrier = SN_MIN(barrier, each->span.end);
            continue;
        }
        self->group_count += self->group_count == 0 || barrier < each->span.start;
        each->group = self->group_count - 1;
        end = SN_MAX(end, each->span.end);
        barrier = SIZE_MAX;
    }
}

static sn_overlap_file *file_at(const planner *self, size_t place)
{
    return &self->files[self->line.files[place] - self->files];
}

/* A group, or a small file that is in none. */
typedef struct lump {
    size_t group;
    uint8_t layer;
    int64_t file_count;
    int64_t record_count;
    int64_t size_bytes;
} lump;

static int compare_lumps(const void *a, const void *b)
{
    const lump *left = a, *right = b;
    int order = SN_COMPARE(left->layer, right->layer);
    order = order ? order : SN_COMPARE(left->record_count, right->record_count);
    return order ? order : SN_COMPARE(left->group, right->group);
}

/* How many of the smallest lumps to merge. Filling a whole file is always worth it. */
static size_t choose_small(const sn_overlap_rules *rules, const lump *lumps, size_t count)
{
    lump sum = {0};
    size_t chosen = 0;
    for (size_t i = 0; i < count; i++) {
        bool fits_tier = is_in_tier(lumps[i].record_count, sum.record_count);
        sum.file_count += lumps[i].file_count;
        sum.record_count += lumps[i].record_count;
        sum.size_bytes += lumps[i].size_bytes;
        bool is_due = sum.size_bytes > rules->target_bytes ||
                      (fits_tier && sum.file_count >= rules->min_input_files);
        if (i > 0 && is_due && (sum.size_bytes - 1) / rules->target_bytes + 1 < sum.file_count)
            chosen = i + 1;
    }
    return chosen;
}

static void merge_small(planner *self, size_t file_count)
{
    size_t total = self->group_count, count = 0;
    lump *lumps = sn_calloc(total + file_count, sizeof *lumps);
    for (size_t i = 0; i < file_count; i++) {
        sn_overlap_file *file = file_at(self, i);
        if (!file->cause)
            file->group = (uint32_t)total++;
        /* Where a group that lies over others belongs is known only once it is written. */
        uint8_t layer = file->cause && file->layer ? NO_LAYER : file->layer;
        lump *into = &lumps[file->group];
        *into =
            (lump){file->group, SN_MAX(into->layer, layer), into->file_count + 1,
                   into->record_count + file->record_count, into->size_bytes + file->size_bytes};
    }
    for (size_t i = 0; i < total; i++)
        if (lumps[i].size_bytes < self->rules->small_bytes && lumps[i].layer != NO_LAYER)
            lumps[count++] = lumps[i];
    sn_sort(lumps, count, sizeof *lumps, compare_lumps);

    size_t *merged_into = sn_calloc(total, sizeof *merged_into); /* One more than the group. */
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && lumps[end].layer == lumps[first].layer)
            end++;
        self->group_count++;
        for (size_t i = choose_small(self->rules, lumps + first, end - first); i > 0; i--)
            merged_into[lumps[first + i - 1].group] = self->group_count;
    }
    for (size_t i = 0; i < file_count; i++) {
        sn_overlap_file *file = &self->files[i];
        if (merged_into[file->group]) {
            file->group = (uint32_t)(merged_into[file->group] - 1);
            file->cause = file->cause ? file->cause : SN_CAUSE_SMALL;
        }
    }
    free(merged_into);
    free(lumps);
}

/* Cuts the groups at the limits, in key order, and numbers them without gaps. */
static sn_overlap_work cut_groups(const planner *self, piece *const *by_start)
{
    sn_overlap_work work = {0};
    lump *open = sn_calloc(self->group_count, sizeof *open);
    for (size_t i = 0; i < self->line.count; i++) {
        const sn_span *span = &by_start[i]->span;
        for (size_t j = 0; j < span->file_count; j++) {
            sn_overlap_file *file = file_at(self, span->first_file + j);
            if (!file->cause)
                continue;
            lump *part = &open[file->group];
            if (part->file_count == 0 || (size_t)part->file_count == self->max_group_files ||
                file->size_bytes > self->max_group_bytes - part->size_bytes)
                *part = (lump){.group = work.group_count++};
            part->file_count++;
            part->size_bytes += file->size_bytes;
            file->group = (uint32_t)part->group;
            work.file_count++;
            work.size_bytes += file->size_bytes;
        }
    }
    free(open);
    return work;
}

sn_overlap_work sn_overlap_plan(const sn_overlap_rules *rules, sn_overlap_file *files, size_t count)
{
    planner self = {
        .rules = rules,
        .files = files,
        .line = sn_span_line_make(files, count, true),
        .pieces = sn_calloc(count, sizeof(piece)),
        .max_group_bytes = SN_MAX(MAX_GROUP_BYTES, 4 * SN_MIN(rules->target_bytes, INT64_MAX / 4)),
        .max_group_files = rules->max_group_files ? rules->max_group_files : SIZE_MAX,
    };
    make_pieces(&self);
    size_t piece_count = self.line.count, movable_count = 0;
    piece **by_start = (piece **)sn_calloc(2 * piece_count, sizeof(piece *));
    piece **movable = by_start + piece_count;
    for (size_t i = 0; i < piece_count; i++)
        by_start[i] = &self.pieces[i];
    sn_sort((void *)by_start, piece_count, sizeof(piece *), compare_by_start);
    for (size_t i = 0; i < piece_count; i++)
        if (!by_start[i]->is_final)
            movable[movable_count++] = by_start[i];

    take_piles(&self, movable, movable_count, true);
    form_groups(&self, by_start);
    for (const piece *each = self.pieces; each < self.pieces + piece_count; each++) {
        for (size_t i = 0; i < each->span.file_count; i++) {
            sn_overlap_file *file = file_at(&self, each->span.first_file + i);
            file->cause = each->cause;
            file->group = (uint32_t)each->group;
            file->layer = each->first_layer;
        }
    }
    merge_small(&self, count);
    sn_overlap_work work = cut_groups(&self, by_start);

    for (size_t layer = 0; layer < MAX_LAYERS; layer++)
        free(self.taken[layer]);
    free((void *)by_start);
    free(self.pieces);
    sn_span_line_clear(&self.line);
    return work;
}
