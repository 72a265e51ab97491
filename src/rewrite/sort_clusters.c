#include "rewrite/sort_clusters.h"

#include "rewrite/sort_radix.h"
#include "rewrite/sort_scan.h"

/* Sorted clusters are written twice, which pays if at least this share needs no sorting. */
#define WORTHWHILE_SHARE 0.25

/* The least and greatest key of an input. Both are empty if it has no row that stays. */
typedef struct span {
    size_t input;
    sn_buffer low;
    sn_buffer high;
    bool is_in_order;
} span;

typedef struct survey {
    const sn_destination *destination;
    const sn_roaring *dropped;
    span *spans;
} survey;

static sn_status set_key(sn_buffer *bound, sn_slice key, sn_error *err)
{
    bound->size = 0;
    return sn_buffer_append(bound, key.data, key.size, err);
}

static int compare_keys(const sn_buffer *a, const sn_buffer *b)
{
    return sn_slice_compare(sn_buffer_slice(a), sn_buffer_slice(b));
}

static sn_status widen(span *self, sn_slice key, sn_error *err)
{
    if (self->low.size == 0 || sn_slice_compare(key, sn_buffer_slice(&self->low)) < 0)
        SN_TRY(set_key(&self->low, key, err));
    if (sn_slice_compare(key, sn_buffer_slice(&self->high)) > 0)
        SN_TRY(set_key(&self->high, key, err));
    return SN_OK;
}

/* Spans the leading field only, and ignores nulls. Without bounds, it spans everything. */
static sn_status span_by_manifest(const sn_task *task, sn_arena *arena, span *out, sn_error *err)
{
    const sn_sort_field *field = &task->ordering.fields[0];
    const sn_type *type = &sn_schema_field(task->schemas[0], field->source_id)->type;
    sn_data_file file = task->inputs[out->input].file;
    if (file.packed_metrics.size)
        SN_TRY(sn_data_file_unpack_metrics(arena, &file, err));
    const sn_column_metrics *metrics = sn_data_file_column(&file, field->source_id);

    sn_value low, high;
    sn_error unreadable;
    if (!metrics || !metrics->lower_bound.data || !metrics->upper_bound.data ||
        !sn_transform_preserves_order(&field->transform) ||
        sn_value_decode(type, metrics->lower_bound, &low, &unreadable) != SN_OK ||
        sn_value_decode(type, metrics->upper_bound, &high, &unreadable) != SN_OK)
        return set_key(&out->high, sn_slice_str("\xff"), err);
    sn_keys keys;
    sn_keys_init(&keys, arena->budget);
    sn_status status;
    SN_CHECK(sn_keys_add_value(&keys, field, type, &low, err));
    SN_CHECK(sn_keys_add_value(&keys, field, type, &high, err));
    SN_CHECK(widen(out, sn_keys_at(&keys, 0), err));
    status = widen(out, sn_keys_at(&keys, 1), err);
done:
    sn_keys_clear(&keys);
    return status;
}

static sn_status take_in_keys(span *self, const sn_keys *keys, const uint32_t *rows, size_t count,
                              sn_error *err)
{
    sn_slice low = sn_keys_at(keys, rows[0]), high = sn_keys_at(keys, rows[count - 1]);
    self->is_in_order = self->is_in_order &&
                        sn_slice_compare(sn_buffer_slice(&self->high), low) <= 0 &&
                        sn_keys_are_sorted(keys, rows, count);
    for (size_t i = 0; !self->is_in_order && i < count; i++) {
        sn_slice key = sn_keys_at(keys, rows[i]);
        low = sn_slice_compare(key, low) < 0 ? key : low;
        high = sn_slice_compare(key, high) > 0 ? key : high;
    }
    SN_TRY(widen(self, low, err));
    return widen(self, high, err);
}

static sn_status visit(void *context, size_t input, int64_t position,
                       const sn_sort_key_reader *reader, sn_error *err)
{
    const survey *self = context;
    uint32_t rows[SN_SCAN_ROWS];
    size_t count =
        sn_scan_kept_rows(&self->dropped[input], position, reader->fields[0].count, 0, rows);
    if (count == 0)
        return SN_OK;
    if (reader->field_count == 1)
        return take_in_keys(&self->spans[input], reader->fields, rows, count, err);
    sn_keys keys;
    sn_keys_init(&keys, self->destination->env->budget);
    sn_status status = sn_keys_add_joined(&keys, reader->fields, reader->field_count, err);
    if (status == SN_OK)
        status = take_in_keys(&self->spans[input], &keys, rows, count, err);
    sn_keys_clear(&keys);
    return status;
}

static int compare_spans(const void *left, const void *right)
{
    const span *a = left, *b = right;
    int order = compare_keys(&a->low, &b->low);
    order = order ? order : compare_keys(&a->high, &b->high);
    return order ? order : SN_COMPARE(a->input, b->input);
}

/* Sorts the spans. Neighbouring clusters that need sorting become one. */
static void gather(const sn_task *task, span *spans, sn_clusters *out)
{
    sn_sort(spans, task->input_count, sizeof *spans, compare_spans);
    double total_bytes = 0, passed_bytes = 0;
    out->list.count = 0;
    for (size_t first = 0, end; first < task->input_count; first = end) {
        const sn_buffer *high = &spans[first].high;
        for (end = first + 1; end < task->input_count && compare_keys(&spans[end].low, high) < 0;
             end++)
            high = compare_keys(&spans[end].high, high) > 0 ? &spans[end].high : high;
        bool is_in_order = end == first + 1 && spans[first].is_in_order;
        for (size_t i = first; i < end; i++) {
            double size_bytes = (double)task->inputs[spans[i].input].file.size_bytes;
            out->inputs[i] = spans[i].input;
            total_bytes += size_bytes;
            passed_bytes += is_in_order ? size_bytes : 0;
        }
        sn_cluster *last = out->list.count ? &out->list.items[out->list.count - 1] : NULL;
        if (last && !last->is_in_order && !is_in_order)
            last->input_count += end - first;
        else
            SN_VEC_PUSH(&out->list, (sn_cluster){out->inputs + first, end - first, is_in_order});
    }
    if (passed_bytes < WORTHWHILE_SHARE * total_bytes)
        out->list.count = 0;
}

static void reset_spans(span *spans, size_t count, sn_budget *budget)
{
    for (size_t i = 0; i < count; i++) {
        sn_buffer_clear(&spans[i].low);
        sn_buffer_clear(&spans[i].high);
        spans[i] = (span){i, {.budget = budget}, {.budget = budget}, true};
    }
}

sn_status sn_clusters_find(const sn_destination *destination, const sn_roaring *dropped,
                           size_t memory_bytes, sn_clusters *out, sn_error *err)
{
    const sn_task *task = destination->task;
    if (sn_ordering_is_curve(&task->ordering))
        return SN_OK;
    sn_arena arena = {.budget = destination->env->budget};
    survey self = {destination, dropped, sn_calloc(task->input_count, sizeof(span))};
    out->inputs = sn_calloc(task->input_count, sizeof *out->inputs);

    sn_status status = SN_OK;
    reset_spans(self.spans, task->input_count, arena.budget);
    for (size_t i = 0; i < task->input_count; i++) {
        sn_arena_reset(&arena);
        SN_CHECK(span_by_manifest(task, &arena, &self.spans[i], err));
    }
    gather(task, self.spans, out);
    if (out->list.count > 0) {
        reset_spans(self.spans, task->input_count, arena.budget);
        SN_CHECK(sn_scan_sort_keys(destination, memory_bytes, visit, &self, err));
        gather(task, self.spans, out);
    }
done:
    /* Keys too long to be looked at this way may still be sorted, in short runs. */
    if (status == SN_OVER_BUDGET) {
        out->list.count = 0;
        status = SN_OK;
    }
    reset_spans(self.spans, task->input_count, NULL);
    free(self.spans);
    sn_arena_clear(&arena);
    return status;
}

void sn_clusters_clear(sn_clusters *self)
{
    SN_VEC_CLEAR(&self->list);
    free(self->inputs);
}
