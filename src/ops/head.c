#include "ops/head.h"

#include "base/parallel.h"
#include "iceberg/table_threads.h"
#include "rewrite/position_deletes.h"

#include <pthread.h>

#define OPENING_THREAD_BYTES ((size_t)(16 * SN_MIB))

typedef struct opening {
    sn_head *head;
    sn_live_file_list files;
    pthread_mutex_t lock; /* Guards the head's maps. */
} opening;

static sn_status want_partitions(sn_head *head, const json_t *partitions, sn_error *err)
{
    head->has_wanted = partitions != NULL;
    for (size_t i = 0; i < json_array_size(partitions); i++) {
        const json_t *partition = json_array_get(partitions, i);
        const sn_value *tuple;
        size_t count;
        int32_t spec_id;
        SN_TRY(sn_json_need_i32(partition, "spec_id", &spec_id, err));
        SN_TRY(sn_partition_from_json(&head->wanted.arena, json_object_get(partition, "values"),
                                      &tuple, &count, err));
        sn_text key = {0};
        sn_partition_key(spec_id, tuple, count, &key);
        sn_map_put(&head->wanted, sn_slice_of(key.data, key.size), NULL);
        sn_text_clear(&key);
    }
    return SN_OK;
}

static bool is_wanted(const sn_head *head, const sn_live_partition *partition)
{
    sn_text key = {0};
    sn_partition_key(partition->spec_id, partition->tuple, partition->tuple_count, &key);
    bool found = sn_map_find(&head->wanted, sn_slice_of(key.data, key.size)) != NULL;
    sn_text_clear(&key);
    return found;
}

sn_status sn_head_open(sn_head *head, const sn_op *op, const sn_rewrite_scope *scope, sn_error *err)
{
    *head = (sn_head){.env = op->env};
    head->opened.arena.budget = head->target_paths.arena.budget = op->env->budget;
    SN_TRY(sn_session_open(&head->session, op, scope->commit_timeout_ms, err));
    SN_TRY(want_partitions(head, scope->partitions, err));
    if (scope->where)
        SN_TRY(sn_filter_parse(head->session.table->metadata, scope->where, &head->filter, err));
    SN_TRY(sn_branch_open(&head->branch, &head->session, scope->branch, err));
    return sn_head_follow(head, NULL, err);
}

void sn_head_close(sn_head *head)
{
    sn_delete_index_free(head->index);
    sn_live_files_free(head->files);
    sn_map_clear(&head->opened);
    sn_map_clear(&head->target_paths);
    sn_map_clear(&head->wanted);
    sn_filter_free(head->filter);
    sn_branch_close(&head->branch);
    sn_session_close(&head->session);
}

static void remember_targets(sn_head *head, const char *path, const sn_map *rows_by_path)
{
    sn_delete_target *items =
        SN_ARENA_NEW(&head->opened.arena, sn_delete_target, rows_by_path->count);
    for (size_t i = 0; i < rows_by_path->count; i++) {
        const sn_map_entry *found = &rows_by_path->entries[i];
        const sn_map_entry *shared = sn_map_put(&head->target_paths, found->key, NULL);
        items[i] = (sn_delete_target){(const char *)shared->key.data, found->number};
    }
    sn_delete_targets *targets = SN_ARENA_NEW(&head->opened.arena, sn_delete_targets, 1);
    *targets = (sn_delete_targets){items, rows_by_path->count};
    sn_map_find(&head->opened, sn_slice_str(path))->value = targets;
}

/* A file that cannot be read is taken to name every file, so only groups that need it fail. */
static sn_status open_delete(void *context, size_t item, size_t worker, sn_error *err)
{
    (void)worker;
    opening *self = context;
    sn_head *head = self->head;
    sn_data_file file = sn_live_file_describe(self->files.items[item]);
    sn_map rows_by_path = {.arena.budget = head->env->budget};
    if (sn_position_deletes_targets(head->env, head->session.table->storage, &file, &rows_by_path,
                                    err) == SN_OK) {
        pthread_mutex_lock(&self->lock);
        remember_targets(head, file.path, &rows_by_path);
        pthread_mutex_unlock(&self->lock);
    } else {
        sn_log(head->env, SN_LOG_DEBUG, "%s", err->message);
    }
    sn_map_clear(&rows_by_path);
    return sn_env_poll(head->env, err);
}

static sn_status open_ambiguous_deletes(sn_head *head, const sn_map *partitions, bool *opened_any,
                                        sn_error *err)
{
    opening self = {.head = head, .lock = PTHREAD_MUTEX_INITIALIZER};
    const sn_live_file_list *deletes = &head->branch.files->deletes;
    for (size_t i = 0; i < deletes->count; i++) {
        const sn_live_file *file = deletes->items[i];
        if (file->content != SN_CONTENT_POSITION_DELETES || file->delete->target ||
            file->format != SN_FORMAT_PARQUET || file->encrypted ||
            !(partitions ? sn_map_find_address(partitions, file->partition) != NULL
                         : sn_head_selects(head, file)))
            continue;
        bool is_new;
        sn_map_put(&head->opened, sn_slice_str(file->path), &is_new);
        if (is_new)
            SN_VEC_PUSH(&self.files, file);
    }
    *opened_any = self.files.count > 0;

    const sn_table *table = head->session.table;
    size_t threads =
        sn_table_threads(head->env, table->metadata, table->storage, OPENING_THREAD_BYTES);
    sn_status status =
        sn_parallel_for(head->env, threads, self.files.count, open_delete, &self, err);
    SN_VEC_CLEAR(&self.files);
    return status;
}

sn_status sn_head_follow(sn_head *head, const sn_map *partitions, sn_error *err)
{
    bool opened_any;
    SN_TRY(sn_branch_follow(&head->branch, err));
    SN_TRY(open_ambiguous_deletes(head, partitions, &opened_any, err));
    if (head->files == head->branch.files && !opened_any)
        return SN_OK;
    sn_delete_index_free(head->index);
    sn_live_files_free(head->files);
    head->files = sn_live_files_share(head->branch.files);
    head->index = sn_delete_index_new(head->files, &head->opened, head->env->budget);
    return SN_OK;
}

bool sn_head_selects(const sn_head *head, const sn_live_file *file)
{
    if (head->has_wanted && !is_wanted(head, file->partition))
        return false;
    if (!head->filter)
        return true;
    sn_data_file described = sn_live_file_describe(file);
    return sn_filter_matches_file(head->filter, &described);
}

typedef struct aged_file {
    const sn_live_file *file;
    size_t place;
} aged_file;

static int compare_by_partition_and_age(const void *a, const void *b)
{
    const aged_file *left = a, *right = b;
    if (left->file->partition != right->file->partition)
        return sn_live_partition_compare(left->file->partition, right->file->partition);
    if (left->file->sequence_number != right->file->sequence_number)
        return left->file->sequence_number < right->file->sequence_number ? -1 : 1;
    return SN_COMPARE(left->place, right->place);
}

void sn_head_list_partitions(const sn_head *head, sn_partition_files *out)
{
    const sn_live_file_list *data = &head->files->data;
    aged_file *sorted = sn_calloc(data->count, sizeof *sorted);
    size_t count = 0;
    for (size_t i = 0; i < data->count; i++)
        if (sn_head_selects(head, data->items[i]))
            sorted[count++] = (aged_file){data->items[i], i};
    sn_sort(sorted, count, sizeof *sorted, compare_by_partition_and_age);

    for (size_t i = 0; i < count; i++) {
        if (i == 0 || sorted[i].file->partition != sorted[i - 1].file->partition)
            SN_VEC_PUSH(out, (sn_live_file_list){0});
        SN_VEC_PUSH(&out->items[out->count - 1], sorted[i].file);
    }
    free(sorted);
}

void sn_partition_files_clear(sn_partition_files *partitions)
{
    for (size_t i = 0; i < partitions->count; i++)
        SN_VEC_CLEAR(&partitions->items[i]);
    SN_VEC_CLEAR(partitions);
}

static sn_status check_formats(const sn_live_file_list *files, sn_error *err)
{
    for (size_t i = 0; i < files->count; i++) {
        const sn_live_file *file = files->items[i];
        const char *kind = file->delete ? "delete" : "data";
        if (file->encrypted)
            return sn_fail(err, SN_UNSUPPORTED, "it has encrypted %s files, such as %s", kind,
                           file->path);
        if (file->format != SN_FORMAT_PARQUET && !sn_live_file_is_vector(file))
            return sn_fail(err, SN_UNSUPPORTED,
                           "it has %s %s files, such as %s, and only Parquet can be rewritten",
                           file->format == SN_FORMAT_AVRO
                               ? "Avro"
                               : sn_file_format_name((sn_file_format)file->format),
                           kind, file->path);
    }
    return SN_OK;
}

sn_status sn_head_check_readable(sn_head *head, const sn_live_file_list *data, sn_error *err)
{
    SN_TRY(check_formats(data, err));
    sn_live_file_list deletes = {0};
    sn_delete_index_find(head->index, data->items, data->count, SN_DELETES_ALL, SIZE_MAX, &deletes);
    sn_status status = check_formats(&deletes, err);
    SN_VEC_CLEAR(&deletes);
    return status;
}

void sn_head_name_partition(const sn_head *head, const sn_live_partition *partition, sn_text *out)
{
    const sn_partition_spec *spec =
        sn_metadata_spec(head->session.table->metadata, partition->spec_id);
    if (spec && !partition->unpartitioned)
        sn_partition_format(spec, partition->tuple, out);
}

void sn_head_report(const sn_head *head, sn_shortfall kind, const sn_live_partition *partition,
                    size_t file_count, const char *reason)
{
    sn_text name = {0};
    sn_head_name_partition(head, partition, &name);
    sn_receipt_add_shortfall(head->session.op->receipt, kind, sn_text_str(&name),
                             (int64_t)file_count, reason);
    sn_text_clear(&name);
}
