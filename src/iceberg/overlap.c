#include "iceberg/overlap_span.h"

#include <math.h>

#define MAX_SAMPLED_BOXES 64

/*
 * The ends of a file are compared as bytes: the value of each leading field that is constant in it,
 * then a bound of the first that is not. These marks come between. A file that only touches a value
 * ends before, or starts after, all that lies within that value: equal boundaries do not overlap.
 */
enum {
    ENDS_BEFORE,
    UNBOUNDED_BELOW,
    VALUE,
    UNBOUNDED_ABOVE,
    STARTS_AFTER
};

/* Stray nulls and NaNs are left out: they do not keep a range query from skipping the file. */
static bool find_bounds(const sn_overlap_rules *rules, const sn_sort_field *field,
                        const sn_data_file *file, sn_value *lower, sn_value *upper)
{
    const sn_partition_spec *spec = sn_metadata_spec(rules->metadata, file->spec_id);
    for (size_t i = 0; spec && i < SN_MIN(spec->field_count, file->partition_count); i++) {
        const sn_partition_field *part = &spec->fields[i];
        if (part->source_id == field->source_id && part->transform.kind == field->transform.kind &&
            part->transform.parameter == field->transform.parameter) {
            *lower = *upper = file->partition[i];
            return true;
        }
    }

    const sn_column_metrics *column = sn_data_file_column(file, field->source_id);
    *lower = *upper = (sn_value){0};
    if (field->transform.kind == SN_TRANSFORM_VOID ||
        (column && column->null_count.present && column->null_count.value == file->record_count))
        return true;
    const sn_type *type = &sn_schema_field(rules->metadata->schema, field->source_id)->type;
    sn_value least, greatest;
    sn_error ignored;
    if (!column || !column->lower_bound.data || !column->upper_bound.data ||
        sn_value_decode(type, column->lower_bound, &least, &ignored) != SN_OK ||
        sn_value_decode(type, column->upper_bound, &greatest, &ignored) != SN_OK)
        return false;
    *lower = sn_transform_apply(&field->transform, type, &least);
    *upper = sn_transform_apply(&field->transform, type, &greatest);
    if (sn_value_compare(&least, &greatest) == 0)
        return true;
    return sn_transform_preserves_order(&field->transform) && sn_value_compare(lower, upper) <= 0;
}

static void put_value(sn_text *key, const sn_value *value)
{
    sn_text_putc(key, VALUE);
    sn_partition_key(0, value, 1, key);
}

static void describe_ends(sn_arena *arena, const sn_overlap_rules *rules, const sn_data_file *file,
                          sn_overlap_file *out)
{
    sn_text low = {0}, high = {0};
    char low_mark = VALUE, high_mark = VALUE;
    for (size_t i = 0; i < rules->ordering.field_count && low_mark == VALUE; i++) {
        sn_value lower, upper;
        /* Every run of a curve is a layer of its own: being apart on one field is not enough. */
        if (sn_ordering_is_curve(&rules->ordering) ||
            !find_bounds(rules, &rules->ordering.fields[i], file, &lower, &upper)) {
            low_mark = UNBOUNDED_BELOW;
            high_mark = UNBOUNDED_ABOVE;
            break;
        }
        put_value(&low, &lower);
        put_value(&high, &upper);
        if (sn_value_compare(&lower, &upper) != 0) {
            low_mark = STARTS_AFTER;
            high_mark = ENDS_BEFORE;
        }
    }
    sn_text_putc(&low, low_mark);
    sn_text_putc(&high, high_mark);
    out->lower = sn_arena_copy(arena, sn_slice_of(low.data, low.size));
    out->upper = sn_arena_copy(arena, sn_slice_of(high.data, high.size));
    sn_text_clear(&low);
    sn_text_clear(&high);
}

/* Keeps order, though distinct values may come out equal. */
static double coordinate(const sn_value *value)
{
    double number = 0;
    switch (value->kind) {
    case SN_VALUE_INTEGER:
        return (double)value->integer;
    case SN_VALUE_REAL:
        return isnan(value->real) ? INFINITY : value->real;
    case SN_VALUE_DECIMAL:
        return (double)value->decimal;
    case SN_VALUE_BYTES:
        for (size_t i = SN_MIN(value->bytes.size, sizeof number); i > 0; i--)
            number = (number + value->bytes.data[i - 1]) / 256;
        return number;
    default:
        return -INFINITY;
    }
}

static const double *describe_box(sn_arena *arena, const sn_overlap_rules *rules,
                                  const sn_data_file *file)
{
    double *box = SN_ARENA_NEW(arena, double, 2 * rules->ordering.field_count);
    for (size_t i = 0; i < rules->ordering.field_count; i++) {
        sn_value lower, upper;
        bool is_known = find_bounds(rules, &rules->ordering.fields[i], file, &lower, &upper);
        box[2 * i] = is_known ? coordinate(&lower) : -INFINITY;
        box[2 * i + 1] = is_known ? coordinate(&upper) : INFINITY;
    }
    return box;
}

static sn_order_state find_state(const sn_overlap_rules *rules, const sn_data_file *file,
                                 uint64_t *run)
{
    bool in_order;
    *run = sn_ordering_read_tag(file->path, &rules->ordering, &in_order);
    if (in_order)
        return SN_ORDER_KEPT;
    bool has_other = *run || sn_ordering_is_curve(&rules->ordering);
    *run = 0;
    const sn_sort_order *order =
        sn_metadata_sort_order(rules->metadata, (int32_t)file->sort_order_id.value);
    if (order && order->field_count) {
        sn_ordering recorded = sn_ordering_of_sort_order(order);
        return sn_ordering_satisfies(&recorded, &rules->ordering) ? SN_ORDER_KEPT : SN_ORDER_OTHER;
    }
    return has_other ? SN_ORDER_OTHER : SN_ORDER_UNKNOWN;
}

sn_overlap_file sn_overlap_describe(sn_arena *arena, const sn_overlap_rules *rules,
                                    const sn_data_file *file)
{
    sn_overlap_file out = {.size_bytes = file->size_bytes, .record_count = file->record_count};
    out.state = find_state(rules, file, &out.run);
    describe_ends(arena, rules, file, &out);
    if (sn_ordering_is_curve(&rules->ordering))
        out.box = describe_box(arena, rules, file);
    return out;
}

typedef struct span_end {
    sn_slice key;
    size_t number; /* Twice the span's index, and 1 more for its upper end. */
} span_end;

static int compare_ends(const void *a, const void *b)
{
    const span_end *left = a, *right = b;
    int order = sn_slice_compare(left->key, right->key);
    return order ? order : SN_COMPARE(left->number, right->number);
}

static int compare_by_run(const void *a, const void *b)
{
    const sn_overlap_file *left = *(const sn_overlap_file *const *)a;
    const sn_overlap_file *right = *(const sn_overlap_file *const *)b;
    if (left->run != right->run)
        return left->run < right->run ? -1 : 1;
    if (sn_overlap_file_must_go(left) != sn_overlap_file_must_go(right))
        return sn_overlap_file_must_go(left) ? 1 : -1;
    int order = sn_slice_compare(left->lower, right->lower);
    order = order ? order : sn_slice_compare(left->upper, right->upper);
    return order ? order
                 : (left->record_count > right->record_count) -
                       (left->record_count < right->record_count);
}

sn_span_line sn_span_line_make(const sn_overlap_file *files, size_t count, bool parts_forced)
{
    sn_span_line line = {
        .files = (const sn_overlap_file **)sn_calloc(count, sizeof(sn_overlap_file *)),
        .spans = sn_calloc(count, sizeof(sn_span)),
    };
    for (size_t i = 0; i < count; i++)
        line.files[i] = &files[i];
    sn_sort((void *)line.files, count, sizeof(sn_overlap_file *), compare_by_run);

    span_end *ends = sn_calloc(2 * count, sizeof *ends);
    for (size_t i = 0; i < count; i++) {
        const sn_overlap_file *file = line.files[i];
        bool joins = i > 0 && file->run && file->run == line.files[i - 1]->run &&
                     !(parts_forced && sn_overlap_file_must_go(file)) &&
                     sn_slice_compare(file->lower, ends[2 * line.count - 1].key) < 0;
        if (!joins) {
            ends[2 * line.count] = (span_end){file->lower, 2 * line.count};
            ends[2 * line.count + 1] = (span_end){file->upper, 2 * line.count + 1};
            line.spans[line.count++].first_file = i;
        }
        span_end *upper = &ends[2 * line.count - 1];
        if (sn_slice_compare(file->upper, upper->key) > 0)
            upper->key = file->upper;
        sn_span *span = &line.spans[line.count - 1];
        span->file_count++;
        span->record_count += file->record_count;
        span->size_bytes += file->size_bytes;
    }
    sn_sort(ends, 2 * line.count, sizeof *ends, compare_ends);
    for (size_t place = 0; place < 2 * line.count; place++) {
        sn_span *span = &line.spans[ends[place].number / 2];
        *(ends[place].number % 2 ? &span->end : &span->start) = place;
    }
    free(ends);
    return line;
}

void sn_span_line_clear(sn_span_line *line)
{
    free((void *)line->files);
    free(line->spans);
}

/* Over the places where the most spans meet: wherever a start is followed by an end. */
static sn_overlap_depth measure_line(const sn_span_line *line)
{
    bool *starts = sn_calloc(2 * line->count, sizeof *starts);
    for (size_t i = 0; i < line->count; i++)
        starts[line->spans[i].start] = true;
    sn_overlap_depth out = {0};
    int64_t depth = 0, peak_count = 0;
    for (size_t place = 0; place < 2 * line->count; place++) {
        depth += starts[place] ? 1 : -1;
        if (starts[place] && !starts[place + 1]) {
            out.mean += (double)depth;
            out.max = SN_MAX(out.max, depth);
            peak_count++;
        }
    }
    free(starts);
    out.mean /= (double)peak_count;
    return out;
}

static bool holds_centre(const double *box, const double *of, size_t field_count)
{
    for (size_t i = 0; i < 2 * field_count; i += 2) {
        double centre = of[i] / 2 + of[i + 1] / 2; /* NaN if unbounded, which is in every box. */
        if (centre < box[i] || centre > box[i + 1])
            return false;
    }
    return true;
}

/* At the centres of some of the files. */
static sn_overlap_depth measure_boxes(const sn_span_line *line, size_t count, size_t field_count)
{
    sn_overlap_depth out = {0};
    size_t sample_count = SN_MIN(count, MAX_SAMPLED_BOXES);
    for (size_t sample = 0; sample < sample_count; sample++) {
        const double *box = line->files[sample * count / sample_count]->box;
        int64_t depth = 0;
        uint64_t counted_run = 0;
        for (size_t i = 0; i < count; i++) {
            const sn_overlap_file *file = line->files[i];
            if ((!file->run || file->run != counted_run) &&
                holds_centre(file->box, box, field_count)) {
                counted_run = file->run;
                depth++;
            }
        }
        out.mean += (double)depth;
        out.max = SN_MAX(out.max, depth);
    }
    out.mean /= (double)sample_count;
    return out;
}

sn_overlap_depth sn_overlap_measure(const sn_overlap_rules *rules, const sn_overlap_file *files,
                                    size_t count)
{
    if (count == 0)
        return (sn_overlap_depth){0};
    sn_span_line line = sn_span_line_make(files, count, false);
    sn_overlap_depth depth = sn_ordering_is_curve(&rules->ordering)
                                 ? measure_boxes(&line, count, rules->ordering.field_count)
                                 : measure_line(&line);
    sn_span_line_clear(&line);
    return depth;
}
