/* Projects a predicate onto each partition spec, and tests tuples and summaries against it. */
#include "iceberg/filter.h"

#include "iceberg/predicate.h"

#include <math.h>
#include <strings.h>

#define FIRST_CALENDAR_YEAR 1000 /* A smaller number for a year field counts from 1970. */

/* What a condition implies for one field of one spec. */
typedef struct field_test {
    int32_t spec_id;
    size_t position;
    sn_type type;
    sn_operator op;
    const sn_value *values;
    size_t value_count;
    struct field_test *next;
} field_test;

typedef struct node {
    sn_operator op;
    struct node *operands;
    struct node *next;
    field_test *tests;
} node;

struct sn_filter {
    sn_arena arena;
    node *root;
};

/* What a name in the predicate stands for: a source column, or else a partition field. */
typedef struct subject {
    const sn_field *column;
    const sn_partition_field *field;
} subject;

static bool tells_about(const sn_partition_field *field, const sn_field *column)
{
    return field->source_id == column->id && field->transform.kind != SN_TRANSFORM_VOID &&
           sn_transform_accepts(&field->transform, &column->type);
}

static const sn_field *find_column(const sn_schema *schema, const char *name)
{
    const sn_field *found = sn_schema_find(schema, name);
    for (size_t i = 0; i < schema->total_field_count && !found; i++) {
        if (strcasecmp(schema->by_id[i]->path, name) == 0)
            found = schema->by_id[i];
    }
    return found;
}

static void list_choices(const sn_partition_spec *spec, sn_text *out)
{
    for (size_t i = 0; i < spec->field_count; i++) {
        const sn_partition_field *field = &spec->fields[i];
        if (!field->source || !tells_about(field, field->source))
            continue;
        sn_text_puts(out, out->size ? ", " : "it is partitioned by ");
        if (field->transform.kind == SN_TRANSFORM_IDENTITY)
            sn_text_puts(out, field->source->path);
        else
            sn_text_printf(out, "%s (%s of %s)", field->name, field->transform.text,
                           field->source->path);
    }
    if (out->size == 0)
        sn_text_puts(out, "it has no partitions");
}

static sn_status resolve(const sn_metadata *metadata, const char *name, subject *out, sn_error *err)
{
    const sn_field *column = find_column(metadata->schema, name);
    *out = (subject){0};
    for (size_t i = 0; i < metadata->spec_count; i++) {
        for (size_t j = 0; j < metadata->specs[i]->field_count; j++) {
            const sn_partition_field *field = &metadata->specs[i]->fields[j];
            if (column && tells_about(field, column))
                out->column = column;
            if (!column && strcasecmp(field->name, name) == 0 &&
                field->transform.kind != SN_TRANSFORM_VOID && field->type.kind != SN_TYPE_UNKNOWN &&
                (!out->field || metadata->specs[i] == metadata->spec))
                out->field = field;
        }
    }
    if (out->column || out->field)
        return SN_OK;
    sn_text choices = {0};
    list_choices(metadata->spec, &choices);
    sn_error_set(err, "the table %s '%.200s', so that cannot select partitions; %s",
                 column ? "is not partitioned by column" : "has no column or partition field", name,
                 sn_text_str(&choices));
    sn_text_clear(&choices);
    return SN_INVALID;
}

/* Reads a year, month or hour as partition paths show it: "2024", "2024-01", "2024-01-31-12". */
static bool parse_period(sn_arena *arena, const sn_transform *unit, const char *text, sn_value *out)
{
    const char *last_dash = strrchr(text, '-');
    const char *start = NULL;
    if (unit->kind == SN_TRANSFORM_YEAR && strtoll(text, NULL, 10) >= FIRST_CALENDAR_YEAR)
        start = sn_arena_strf(arena, "%s-01-01", text);
    else if (unit->kind == SN_TRANSFORM_MONTH)
        start = sn_arena_strf(arena, "%s-01", text);
    else if (unit->kind == SN_TRANSFORM_HOUR && last_dash)
        start = sn_arena_strf(arena, "%.*s %s:00", (int)(last_dash - text), text, last_dash + 1);

    const sn_type timestamp = {.kind = SN_TYPE_TIMESTAMP};
    sn_error ignored;
    if (!start || sn_value_parse(arena, &timestamp, sn_slice_str(start), out, &ignored) != SN_OK)
        return false;
    *out = sn_transform_apply(unit, &timestamp, out);
    return true;
}

static sn_status bind_literal(sn_arena *arena, const subject *about, const sn_literal *literal,
                              sn_value *out, sn_error *err)
{
    const sn_type *type = about->column ? &about->column->type : &about->field->type;
    if (!about->column && parse_period(arena, &about->field->transform, literal->text, out))
        return SN_OK;
    bool is_binary = type->kind == SN_TYPE_BINARY || type->kind == SN_TYPE_FIXED;
    if (is_binary && literal->form != SN_LITERAL_HEX) {
        *out = sn_value_bytes(sn_arena_copy(arena, sn_slice_str(literal->text)));
        return SN_OK;
    }
    if (literal->form == SN_LITERAL_HEX && !is_binary && type->kind != SN_TYPE_UUID)
        return sn_fail(err, SN_INVALID, "X'...' is only for binary columns");
    return sn_value_parse(arena, type, sn_slice_str(literal->text), out, err);
}

/* The nearest value on the allowed side of a strict bound, so that `< midnight` spares a day. */
static sn_value tighten(sn_operator op, sn_value value)
{
    int step = (op == SN_OP_GREATER) - (op == SN_OP_LESS);
    if (value.kind == SN_VALUE_DECIMAL)
        value.decimal += step;
    else if (value.kind == SN_VALUE_INTEGER && value.integer != (step < 0 ? INT64_MIN : INT64_MAX))
        value.integer += step;
    return value;
}

/* What the test implies for `transform(x)`. Where that is nothing more, x is still not null. */
static sn_operator project_operator(const sn_transform *transform, const sn_type *source,
                                    const field_test *test)
{
    bool ordered = sn_transform_preserves_order(transform);
    switch (test->op) {
    case SN_OP_IN:
    case SN_OP_IS_NULL:
        return test->op;
    case SN_OP_LESS:
    case SN_OP_LESS_OR_EQUAL:
        return ordered ? SN_OP_LESS_OR_EQUAL : SN_OP_NOT_NULL;
    case SN_OP_GREATER:
    case SN_OP_GREATER_OR_EQUAL:
        return ordered ? SN_OP_GREATER_OR_EQUAL : SN_OP_NOT_NULL;
    case SN_OP_STARTS_WITH:
        return ordered ? test->op : SN_OP_NOT_NULL;
    case SN_OP_NOT_STARTS_WITH:
        if (ordered && sn_transform_apply(transform, source, test->values).bytes.size ==
                           test->values->bytes.size)
            return test->op;
        return SN_OP_NOT_NULL;
    default:
        return SN_OP_NOT_NULL;
    }
}

static void project(sn_arena *arena, const sn_transform *transform, const sn_type *source,
                    field_test *test)
{
    if (transform->kind == SN_TRANSFORM_IDENTITY)
        return;
    sn_operator op = project_operator(transform, source, test);
    sn_value *values = SN_ARENA_NEW(arena, sn_value, test->value_count);
    for (size_t i = 0; i < test->value_count; i++) {
        sn_value bound = tighten(test->op, test->values[i]);
        values[i] = sn_transform_apply(transform, source, &bound);
        /* Truncation wraps around at the ends of a type, where it keeps no order. */
        if (transform->kind == SN_TRANSFORM_TRUNCATE && op != SN_OP_IN &&
            sn_value_compare(&values[i], &bound) > 0)
            op = SN_OP_NOT_NULL;
    }
    test->op = op;
    test->values = values;
}

static void add_tests(sn_arena *arena, const sn_partition_spec *spec, const subject *about,
                      const field_test *condition, node *leaf)
{
    for (size_t i = 0; i < spec->field_count; i++) {
        const sn_partition_field *field = &spec->fields[i];
        if (about->column ? !tells_about(field, about->column)
                          : field->source_id != about->field->source_id ||
                                strcmp(field->transform.text, about->field->transform.text) != 0)
            continue;
        field_test *test = SN_ARENA_NEW(arena, field_test, 1);
        *test = *condition;
        test->spec_id = spec->id;
        test->position = i;
        test->type = (sn_type){.kind = field->type.kind};
        if (about->column)
            project(arena, &field->transform, &about->column->type, test);
        test->next = leaf->tests;
        leaf->tests = test;
    }
}

static sn_status bind_condition(sn_arena *arena, const sn_metadata *metadata,
                                const sn_predicate *predicate, node *leaf, sn_error *err)
{
    subject about;
    SN_TRY(resolve(metadata, predicate->column, &about, err));
    const sn_type *type = about.column ? &about.column->type : &about.field->type;
    sn_operator op = predicate->op;
    if (op >= SN_OP_STARTS_WITH && type->kind != SN_TYPE_STRING)
        return sn_fail(err, SN_INVALID, "LIKE needs a string, which %s is not", predicate->column);
    if ((op == SN_OP_IS_NAN || op == SN_OP_NOT_NAN) && sn_value_kind_of(type) != SN_VALUE_REAL)
        return sn_fail(err, SN_INVALID, "IS NAN needs a float or double, which %s is not",
                       predicate->column);

    sn_value *values = SN_ARENA_NEW(arena, sn_value, predicate->literal_count);
    field_test condition = {.op = op, .values = values};
    for (const sn_literal *literal = predicate->literals; literal; literal = literal->next) {
        sn_status status =
            bind_literal(arena, &about, literal, &values[condition.value_count++], err);
        SN_TRY(sn_context(err, status, "%s", predicate->column));
    }
    for (size_t i = 0; i < metadata->spec_count; i++)
        add_tests(arena, metadata->specs[i], &about, &condition, leaf);
    return SN_OK;
}

static sn_status bind_tree(sn_arena *arena, const sn_metadata *metadata,
                           const sn_predicate *predicate, node **out, sn_error *err)
{
    *out = SN_ARENA_NEW(arena, node, 1);
    (*out)->op = predicate->op;
    if (predicate->column)
        return bind_condition(arena, metadata, predicate, *out, err);
    node **link = &(*out)->operands;
    for (const sn_predicate *operand = predicate->operands; operand; operand = operand->next) {
        SN_TRY(bind_tree(arena, metadata, operand, link, err));
        link = &(*link)->next;
    }
    return SN_OK;
}

sn_status sn_filter_parse(const sn_metadata *metadata, const char *text, sn_filter **out,
                          sn_error *err)
{
    sn_filter *filter = SN_NEW(sn_filter);
    sn_predicate *predicate;
    sn_status status;
    *out = NULL;

    SN_CHECK(sn_predicate_parse(&filter->arena, text, &predicate, err));
    SN_CHECK(bind_tree(&filter->arena, metadata, predicate, &filter->root, err));
    *out = filter;
    filter = NULL;

done:
    sn_filter_free(filter);
    return sn_context(err, status, "in the predicate \"%.200s\"", text);
}

void sn_filter_free(sn_filter *filter)
{
    if (filter)
        sn_arena_clear(&filter->arena);
    free(filter);
}

/* As in SQL, the two zeros are equal; NaN equals itself and is greatest, as in Spark. */
static int compare(const sn_value *a, const sn_value *b)
{
    if (a->kind == SN_VALUE_REAL && b->kind == SN_VALUE_REAL && a->real == b->real)
        return 0;
    return sn_value_compare(a, b);
}

static int compare_start(const sn_value *value, const sn_value *prefix)
{
    sn_slice start = sn_slice_of(value->bytes.data, SN_MIN(value->bytes.size, prefix->bytes.size));
    return sn_slice_compare(start, prefix->bytes);
}

static bool any_within(const field_test *test, const sn_value *low, const sn_value *high)
{
    for (size_t i = 0; i < test->value_count; i++) {
        if (compare(low, &test->values[i]) <= 0 && compare(high, &test->values[i]) >= 0)
            return true;
    }
    return false;
}

/* Whether some value from `low` to `high`, neither of them null, may pass. */
static bool range_may_pass(const field_test *test, const sn_value *low, const sn_value *high)
{
    const sn_value *value = test->values;
    switch (test->op) {
    case SN_OP_LESS:
        return compare(low, value) < 0;
    case SN_OP_LESS_OR_EQUAL:
        return compare(low, value) <= 0;
    case SN_OP_GREATER:
        return compare(high, value) > 0;
    case SN_OP_GREATER_OR_EQUAL:
        return compare(high, value) >= 0;
    case SN_OP_IN:
        return any_within(test, low, high);
    case SN_OP_NOT_IN:
        return compare(low, high) != 0 || !any_within(test, low, high);
    case SN_OP_IS_NAN:
        return sn_value_is_nan(high);
    case SN_OP_NOT_NAN:
        return !sn_value_is_nan(low);
    case SN_OP_STARTS_WITH:
        return compare_start(low, value) <= 0 && compare_start(high, value) >= 0;
    case SN_OP_NOT_STARTS_WITH:
        return compare_start(low, value) != 0 || compare_start(high, value) != 0;
    default:
        return test->op == SN_OP_NOT_NULL;
    }
}

static bool file_may_pass(const field_test *test, const void *target)
{
    const sn_data_file *file = target;
    if (test->position >= file->partition_count)
        return true;
    const sn_value *value = &file->partition[test->position];
    if (value->kind == SN_VALUE_NULL)
        return test->op == SN_OP_IS_NULL;
    return value->kind != sn_value_kind_of(&test->type) || range_may_pass(test, value, value);
}

static bool manifest_may_pass(const field_test *test, const void *target)
{
    const sn_manifest_file *manifest = target;
    if (test->position >= manifest->partition_count)
        return true;
    const sn_field_summary *summary = &manifest->partitions[test->position];
    if (test->op == SN_OP_IS_NULL)
        return summary->contains_null;

    sn_value low = sn_value_real(NAN);
    sn_value high;
    bool may_have_nan = sn_value_kind_of(&test->type) == SN_VALUE_REAL &&
                        (!summary->contains_nan.present || summary->contains_nan.value);
    if (may_have_nan && range_may_pass(test, &low, &low))
        return true;
    /* With no bounds, every value is null or NaN, unless the writer just gave none. */
    if (!summary->lower_bound.data && !summary->upper_bound.data)
        return !summary->contains_null && !may_have_nan;

    sn_error ignored;
    if (!summary->lower_bound.data || !summary->upper_bound.data ||
        sn_value_decode(&test->type, summary->lower_bound, &low, &ignored) != SN_OK ||
        sn_value_decode(&test->type, summary->upper_bound, &high, &ignored) != SN_OK)
        return true;
    return range_may_pass(test, &low, &high);
}

static bool may_match(const node *tree, int32_t spec_id,
                      bool (*may_pass)(const field_test *, const void *), const void *target)
{
    for (const field_test *test = tree->tests; test; test = test->next) {
        if (test->spec_id == spec_id && !may_pass(test, target))
            return false;
    }
    bool is_or = tree->op == SN_OP_OR;
    for (const node *operand = tree->operands; operand; operand = operand->next) {
        if (may_match(operand, spec_id, may_pass, target) == is_or)
            return is_or;
    }
    return !is_or;
}

bool sn_filter_matches_file(const sn_filter *filter, const sn_data_file *file)
{
    return !filter || may_match(filter->root, file->spec_id, file_may_pass, file);
}

bool sn_filter_matches_manifest(const sn_filter *filter, const sn_manifest_file *manifest)
{
    return !filter || may_match(filter->root, manifest->spec_id, manifest_may_pass, manifest);
}
