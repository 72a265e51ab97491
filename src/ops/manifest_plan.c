#include "ops/manifest_plan.h"

/* A manifest, and the ranks of its first and last partitions. */
typedef struct span {
    size_t place;
    sn_manifest_content content;
    int32_t spec_id;
    uint32_t first;
    uint32_t last;
    bool is_small;
    bool is_large;
} span;

typedef SN_VEC(span) spans;

static int compare_partitions(const void *a, const void *b)
{
    return sn_live_partition_compare(*(const sn_live_partition *const *)a,
                                     *(const sn_live_partition *const *)b);
}

static uint32_t *rank_partitions(const sn_live_files *files)
{
    uint32_t *ranks = sn_calloc(files->partition_count, sizeof *ranks);
    SN_VEC(const sn_live_partition *) distinct = {0};
    const sn_live_file_list *lists[] = {&files->data, &files->deletes};
    for (size_t i = 0; i < SN_COUNT_OF(lists); i++) {
        for (size_t j = 0; j < lists[i]->count; j++) {
            const sn_live_partition *partition = lists[i]->items[j]->partition;
            if (!ranks[partition->index])
                SN_VEC_PUSH(&distinct, partition);
            ranks[partition->index] = 1;
        }
    }
    sn_sort((void *)distinct.items, distinct.count, sizeof(sn_live_partition *),
            compare_partitions);
    for (size_t i = 0; i < distinct.count; i++)
        ranks[distinct.items[i]->index] = (uint32_t)i;
    SN_VEC_CLEAR(&distinct);
    return ranks;
}

/* Small manifests come last among equals, so that they are neighbours. */
static int compare_spans(const void *a, const void *b)
{
    const span *left = a, *right = b;
    if (left->content != right->content)
        return SN_COMPARE(left->content, right->content);
    if (left->first != right->first)
        return SN_COMPARE(left->first, right->first);
    if (left->last != right->last)
        return SN_COMPARE(left->last, right->last);
    if (left->is_small != right->is_small)
        return SN_COMPARE(left->is_small, right->is_small);
    return SN_COMPARE(right->place, left->place);
}

static void list_spans(const sn_live_files *files, const uint32_t *ranks, int64_t target_bytes,
                       spans *out)
{
    sn_map seen = {0}; /* Of a manifest that is listed twice, the second stays where it is. */
    for (size_t i = 0; i < files->list.count; i++) {
        const sn_manifest_file *listed = &files->list.manifests[i];
        const sn_live_manifest *live = files->manifests[i];
        bool is_new;
        sn_map_put_address(&seen, live, &is_new);
        if (!is_new || live->file_count == 0)
            continue;
        bool is_small = listed->size_bytes < target_bytes / 2;
        int64_t excess_bytes = listed->size_bytes - target_bytes;
        span added = {
            .place = i,
            .content = listed->content,
            .spec_id = listed->spec_id,
            .first = UINT32_MAX,
            .is_small = is_small,
            .is_large = excess_bytes > target_bytes / 2 && live->file_count > 1,
        };
        for (size_t j = 0; j < live->file_count; j++) {
            uint32_t rank = ranks[live->files[j].partition->index];
            added.first = SN_MIN(added.first, rank);
            added.last = SN_MAX(added.last, rank);
        }
        SN_VEC_PUSH(out, added);
    }
    sn_map_clear(&seen);
    sn_sort(out->items, out->count, sizeof(span), compare_spans);
}

static bool can_share(const span *a, const span *b)
{
    return a->content == b->content && a->spec_id == b->spec_id;
}

/* The end of the chain of overlapping spans that starts at `begin`. Touching is no overlap. */
static size_t end_of_overlap(const spans *all, size_t begin)
{
    const span *items = all->items;
    size_t end = begin + 1;
    for (uint32_t last = items[begin].last;
         end < all->count && can_share(&items[begin], &items[end]) && items[end].first < last;
         end++)
        last = SN_MAX(last, items[end].last);
    return end;
}

/* The end of the spans from `begin` on that need work, which is `begin` if that one is fine. */
static size_t end_of_run(const spans *all, size_t begin, bool rewrite_all)
{
    size_t end = begin;
    while (end < all->count && can_share(&all->items[begin], &all->items[end])) {
        const span *next = &all->items[end];
        size_t after = end_of_overlap(all, end);
        if (!rewrite_all && after == end + 1 && !next->is_small && !next->is_large)
            break;
        end = after;
    }
    return end;
}

void sn_manifest_plan_make(const sn_live_files *files, int64_t target_bytes, bool rewrite_all,
                           sn_manifest_plan *out)
{
    *out = (sn_manifest_plan){.ranks = rank_partitions(files)};
    spans all = {0};
    list_spans(files, out->ranks, target_bytes, &all);
    for (size_t begin = 0; begin < all.count;) {
        size_t end = end_of_run(&all, begin, rewrite_all);
        if (end > begin + 1 || all.items[begin].is_large || rewrite_all) {
            size_t first_input = out->inputs.count;
            for (size_t i = begin; i < end; i++)
                SN_VEC_PUSH(&out->inputs, all.items[i].place);
            SN_VEC_PUSH(&out->runs, (sn_manifest_run){first_input, out->inputs.count});
        }
        begin = SN_MAX(end, begin + 1);
    }
    SN_VEC_CLEAR(&all);
}

void sn_manifest_plan_clear(sn_manifest_plan *plan)
{
    SN_VEC_CLEAR(&plan->inputs);
    SN_VEC_CLEAR(&plan->runs);
    free(plan->ranks);
    plan->ranks = NULL;
}
