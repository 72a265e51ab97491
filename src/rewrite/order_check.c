#include "rewrite/order_check.h"

#include "base/parallel.h"
#include "rewrite/conversion.h"
#include "rewrite/projection.h"

typedef struct checker {
    const sn_env *env;
    sn_storage *storage;
    const sn_task *task;
    sn_projection projection;
    size_t leaves[SN_MAX_SORT_FIELDS]; /* For each sort field. Two may share a column. */
    const sn_field *columns[SN_MAX_SORT_FIELDS];
    size_t column_count;
    bool *in_order;
} checker;

typedef struct file_check {
    const checker *checker;
    sn_value last[SN_MAX_SORT_FIELDS];
    sn_arena arena; /* The bytes of `last`, between batches. */
} file_check;

static int compare(const sn_sort_field *field, const sn_value *a, const sn_value *b)
{
    bool has_null = a->kind == SN_VALUE_NULL || b->kind == SN_VALUE_NULL;
    int order = sn_value_compare(a, b);
    return (has_null ? !field->nulls_first : field->descending) ? -order : order;
}

static sn_status read_value(const checker *self, size_t column, const sn_pq_batch *batch,
                            size_t row, size_t *next_value, sn_value *out, sn_error *err)
{
    const sn_pq_leaf *leaf = &self->projection.layout.schema.leaves[column];
    *out = (sn_value){0};
    if (batch->def && batch->def[row] != leaf->max_def)
        return SN_OK;
    return sn_leaf_value(leaf, &self->columns[column]->type,
                         sn_pq_batch_value(leaf, batch, (*next_value)++), out, err);
}

static sn_status check_rows(void *context, int64_t first_row, const sn_pq_batch *columns,
                            sn_error *err)
{
    file_check *file = context;
    const checker *self = file->checker;
    const sn_ordering *ordering = &self->task->ordering;
    size_t next_value[SN_MAX_SORT_FIELDS] = {0};
    for (size_t row = 0; row < columns[0].row_count; row++) {
        int order = first_row == 0 && row == 0 ? -1 : 0;
        for (size_t i = 0; i < ordering->field_count; i++) {
            const sn_sort_field *field = &ordering->fields[i];
            size_t column = self->leaves[i];
            sn_value value;
            SN_TRY(read_value(self, column, &columns[column], row, &next_value[i], &value, err));
            value = sn_transform_apply(&field->transform, &self->columns[column]->type, &value);
            order = order ? order : compare(field, &file->last[i], &value);
            file->last[i] = value;
        }
        if (order > 0)
            return sn_fail(err, SN_INVALID, "a row is out of order");
    }
    sn_arena kept = {.budget = self->env->budget};
    for (size_t i = 0; i < ordering->field_count; i++)
        file->last[i] = sn_value_copy(&kept, &file->last[i]);
    sn_arena_clear(&file->arena);
    file->arena = kept;
    return SN_OK;
}

static sn_status check_file(void *context, size_t item, size_t worker, sn_error *err)
{
    (void)worker;
    const checker *self = context;
    sn_file_origin origin = sn_input_origin(self->task, item);
    file_check file = {.checker = self, .arena.budget = self->env->budget};
    sn_projection_reader *reader =
        sn_projection_reader_new(self->env, self->storage, &self->projection);
    sn_status status = sn_projection_scan(reader, origin, check_rows, &file, err);
    sn_projection_reader_free(reader);
    sn_arena_clear(&file.arena);
    self->in_order[item] = status == SN_OK;
    return status == SN_CANCELLED ? status : SN_OK;
}

sn_status sn_order_check(const sn_env *env, sn_storage *storage, const sn_task *task,
                         bool *in_order, sn_error *err)
{
    if (task->input_count == 0)
        return SN_OK;
    checker self = {.env = env, .storage = storage, .task = task};
    self.in_order = in_order;
    for (size_t i = 0; i < task->ordering.field_count; i++) {
        const sn_field *source =
            sn_schema_field(task->schemas[0], task->ordering.fields[i].source_id);
        while (self.leaves[i] < self.column_count && self.columns[self.leaves[i]] != source)
            self.leaves[i]++;
        if (self.leaves[i] == self.column_count)
            self.columns[self.column_count++] = source;
    }
    sn_status status = sn_projection_init(&self.projection, self.columns, self.column_count,
                                          task->properties, env->budget, err);
    size_t threads = sn_projection_threads(env, storage, task->inputs[0].file.path,
                                           sn_budget_available(env->budget) / 2);
    if (status == SN_OK)
        status = sn_parallel_for(env, threads, task->input_count, check_file, &self, err);
    sn_projection_clear(&self.projection);
    return status;
}
