/*
 * Runs the rewrite task on standard input and prints its result, both as JSON.
 *
 *   run_task THREADS MEMORY_LIMIT REQUESTS
 *
 * With REQUESTS above 1, local files are treated as objects on a network. Beside the result it
 * prints the progress reported, how often each file was opened, and where the rows named in the
 * task's "locate", a list of [input, position], have gone. It spills to "spill_dir".
 *
 * The task's "fault" strikes at its "fault_call"th call on storage: "fail" refuses the call,
 * "cancel" cancels the task, and "lose", which counts only writes, drops the bytes in silence.
 */
#include "base/units.h"
#include "rewrite/rewrite.h"
#include "rewrite/task_json.h"

#include <pthread.h>
#include <stdio.h>

typedef struct meter {
    sn_observer observer;
    atomic_int_fast64_t done_bytes;
} meter;

static void meter_log(sn_observer *self, sn_log_level level, const char *message)
{
    (void)self;
    (void)level;
    fprintf(stderr, "%s\n", message);
}

static void meter_progress(sn_observer *self, int64_t done_bytes, int64_t planned_bytes)
{
    (void)planned_bytes;
    atomic_fetch_add(&((meter *)self)->done_bytes, done_bytes);
}

typedef struct counting_storage {
    sn_storage base;
    sn_storage *inner;
    size_t requests;
    pthread_mutex_t lock;
    json_t *opens;
    const char *fault;
    atomic_int_fast64_t calls_to_fault;
    atomic_bool cancelled;
} counting_storage;

static bool strikes(counting_storage *self, const char *fault)
{
    return sn_str_equal(self->fault, fault) && atomic_fetch_sub(&self->calls_to_fault, 1) == 1;
}

static sn_status count_call(counting_storage *self, sn_error *err)
{
    if (strikes(self, "cancel"))
        atomic_store(&self->cancelled, true);
    return strikes(self, "fail") ? sn_fail(err, SN_IO, "the storage refused") : SN_OK;
}

typedef struct counting_output {
    sn_output base;
    counting_storage *storage;
    sn_output *inner;
} counting_output;

static sn_status output_write(sn_output *base, sn_slice bytes, sn_error *err)
{
    counting_output *self = (counting_output *)base;
    SN_TRY(count_call(self->storage, err));
    return strikes(self->storage, "lose") ? SN_OK : self->inner->write(self->inner, bytes, err);
}

/* A fault here comes after the effect, as when a reply is lost. */
static sn_status output_finish(sn_output *base, sn_error *err)
{
    counting_output *self = (counting_output *)base;
    SN_TRY(self->inner->finish(self->inner, err));
    return count_call(self->storage, err);
}

static void output_close(sn_output *base)
{
    sn_output_close(((counting_output *)base)->inner);
    free(base);
}

static sn_storage *count_open(sn_storage *base, const char *path)
{
    counting_storage *self = (counting_storage *)base;
    pthread_mutex_lock(&self->lock);
    sn_json_add_int(self->opens, path, 1);
    pthread_mutex_unlock(&self->lock);
    return self->inner;
}

static sn_status counting_open(sn_storage *self, const char *path, sn_input **out, sn_error *err)
{
    sn_storage *inner = count_open(self, path);
    SN_TRY(count_call((counting_storage *)self, err));
    return inner->ops->open(inner, path, out, err);
}

static sn_status counting_read_all(sn_storage *self, const char *path, sn_buffer *out,
                                   sn_error *err)
{
    sn_storage *inner = count_open(self, path);
    SN_TRY(count_call((counting_storage *)self, err));
    return inner->ops->read_all(inner, path, out, err);
}

static sn_status counting_create(sn_storage *base, const char *path, sn_output **out, sn_error *err)
{
    counting_storage *self = (counting_storage *)base;
    sn_output *inner;
    SN_TRY(count_call(self, err));
    SN_TRY(self->inner->ops->create(self->inner, path, &inner, err));
    counting_output *output = SN_NEW(counting_output);
    *output = (counting_output){{output_write, output_finish, output_close}, self, inner};
    *out = &output->base;
    return SN_OK;
}

static size_t counting_concurrency(sn_storage *self, const char *path)
{
    (void)path;
    return ((counting_storage *)self)->requests;
}

/* A rewrite lists and removes nothing, so calling those entries is a crash. */
static const sn_storage_ops counting_ops = {
    .open = counting_open,
    .read_all = counting_read_all,
    .create = counting_create,
    .concurrency = counting_concurrency,
};

static json_t *locate_row(const sn_task_result *result, size_t input, uint64_t position)
{
    sn_error err;
    sn_roaring *by_input = sn_calloc(result->move_count, sizeof *by_input);
    sn_roaring *by_output = sn_calloc(result->outputs.count, sizeof *by_output);
    SN_ASSERT(sn_roaring_add(&by_input[input], position, &err) == SN_OK);
    SN_ASSERT(sn_task_result_translate(result, by_input, by_output, &err) == SN_OK);
    json_t *place = json_null();
    for (size_t i = 0; i < result->outputs.count; i++) {
        if (sn_roaring_extract(&by_output[i], 0, &position, 1))
            place = json_pack("[I, I]", (json_int_t)i, (json_int_t)position);
        sn_roaring_clear(&by_output[i]);
    }
    sn_roaring_clear(&by_input[input]);
    free(by_output);
    free(by_input);
    return place;
}

static json_t *locate_rows(const sn_task_result *result, const json_t *rows)
{
    json_t *places = json_array();
    for (size_t i = 0; result->move_count && i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        json_array_append_new(places,
                              locate_row(result, (size_t)json_integer_value(json_array_get(row, 0)),
                                         (uint64_t)json_integer_value(json_array_get(row, 1))));
    }
    return places;
}

/* The task and the result each pass through their JSON forms, as they would between processes. */
static sn_status run(const sn_env *env, sn_storage *storage, const json_t *given, json_t **reply,
                     sn_error *err)
{
    sn_arena arena = {0};
    sn_task task;
    sn_task_result result, copy;
    sn_task_result_init(&result, env->budget);
    sn_task_result_init(&copy, NULL);
    json_t *shipped = NULL;

    sn_status status;
    SN_CHECK(sn_task_from_json(&arena, given, &task, err));
    shipped = sn_task_to_json(&task);
    SN_CHECK(sn_task_from_json(&arena, shipped, &task, err));
    sn_error failure;
    sn_status outcome =
        sn_rewrite(env, storage, &task, env->budget->limit_bytes, &result, &failure);

    SN_CHECK(sn_task_result_to_json(&result, reply, err));
    SN_CHECK(sn_task_result_from_json(*reply, &copy, err));
    /* A reordering that was spilled stays with the process that made it. */
    json_object_set_new(
        *reply, "located",
        locate_rows(copy.move_count ? &copy : &result, json_object_get(given, "locate")));
    if (outcome != SN_OK)
        sn_json_set_text(*reply, "error", failure.message);
done:
    sn_task_result_clear(&copy);
    sn_task_result_clear(&result);
    json_decref(shipped);
    sn_arena_clear(&arena);
    return status;
}

int main(int argc, char **argv)
{
    sn_error err;
    int64_t threads, memory_bytes, requests;
    json_t *given = argc == 4 ? json_loadf(stdin, 0, NULL) : NULL, *reply = NULL;
    if (!given || sn_parse_int(argv[1], &threads, &err) != SN_OK ||
        sn_parse_size(argv[2], &memory_bytes, &err) != SN_OK ||
        sn_parse_int(argv[3], &requests, &err) != SN_OK) {
        fprintf(stderr, "usage: run_task THREADS MEMORY_LIMIT REQUESTS <task.json\n");
        json_decref(given);
        return 2;
    }

    sn_budget budget;
    sn_budget_init(&budget, (size_t)memory_bytes);
    meter progress = {.observer = {meter_log, meter_progress}};
    sn_env env = {.threads = (size_t)threads, .budget = &budget, .observer = &progress.observer};
    counting_storage storage = {
        .base.ops = &counting_ops,
        .requests = (size_t)requests,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .opens = json_object(),
        .fault = sn_json_string(given, "fault", NULL),
        .calls_to_fault = sn_json_int(given, "fault_call", 0),
    };
    env.spill_dir = sn_json_string(given, "spill_dir", NULL);
    env.cancelled = &storage.cancelled;
    sn_status status = sn_storage_open(&env, NULL, &storage.inner, &err);
    if (status == SN_OK)
        status = run(&env, &storage.base, given, &reply, &err);
    sn_storage_close(storage.inner);
    SN_ASSERT(atomic_load(&budget.used_bytes) == 0);

    if (status == SN_OK) {
        json_object_set(reply, "opens", storage.opens);
        sn_json_set_int(reply, "progress_bytes", atomic_load(&progress.done_bytes));
        json_dumpf(reply, stdout, JSON_COMPACT);
    } else {
        fprintf(stderr, "%s\n", err.message);
    }
    json_decref(storage.opens);
    json_decref(reply);
    json_decref(given);
    return status == SN_OK ? 0 : 1;
}
