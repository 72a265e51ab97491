#include "cli/demo_rows.h"

#include "base/random.h"

#include <inttypes.h>

typedef struct cell {
    int64_t id;
    int64_t time_ms;
    uint64_t random;
    sn_arena *arena;
} cell;

typedef struct column {
    const char *name;
    const char *type;
    sn_value (*make)(cell at);
} column;

struct sn_demo_shape {
    const column *columns;
    size_t column_count;
};

/* Small numbers are the likeliest, as with real users and pages. */
static uint64_t skewed(uint64_t random, uint64_t limit)
{
    return (random & 0xffff) * (random >> 16 & 0xffff) * limit >> 32;
}

static sn_value text_value(const char *text)
{
    return sn_value_bytes(sn_slice_str(text));
}

static sn_value make_id(cell at)
{
    return sn_value_integer(at.id);
}

static sn_value make_time(cell at)
{
    return sn_value_integer(at.time_ms * 1000 + (int64_t)(at.random % 1000));
}

static sn_value make_user(cell at)
{
    return sn_value_integer((int64_t)skewed(at.random, 1000000));
}

static sn_value make_country(cell at)
{
    static const char *const names[] = {"US", "IN", "BR", "DE", "JP", "GB", "FR", "NG", "MX", "ID"};
    return text_value(names[skewed(at.random, SN_COUNT_OF(names))]);
}

static sn_value make_status(cell at)
{
    static const char *const names[] = {"placed", "paid", "shipped", "delivered", "returned"};
    return text_value(names[skewed(at.random, SN_COUNT_OF(names))]);
}

static sn_value make_url(cell at)
{
    return text_value(sn_arena_strf(at.arena,
                                    "https://shop.example/item/%" PRIu64 "?ref=%08" PRIx64,
                                    skewed(at.random, 100000), at.random >> 32));
}

static sn_value make_details(cell at)
{
    return text_value(sn_arena_strf(at.arena, "{\"request\":\"%016" PRIx64 "\",\"ms\":%" PRIu64 "}",
                                    at.random, skewed(at.random, 2000)));
}

static sn_value make_amount(cell at)
{
    return sn_value_real((double)skewed(at.random, 50000) / 100);
}

static const column click_columns[] = {
    {"id", "long", make_id},        {"ts", "timestamptz", make_time},
    {"user_id", "long", make_user}, {"country", "string", make_country},
    {"url", "string", make_url},    {"details", "string", make_details},
};

static const column order_columns[] = {
    {"id", "long", make_id},
    {"updated_at", "timestamptz", make_time},
    {"customer_id", "long", make_user},
    {"status", "string", make_status},
    {"amount", "double", make_amount},
    {"details", "string", make_details},
};

const sn_demo_shape sn_demo_clicks = {click_columns, SN_COUNT_OF(click_columns)};
const sn_demo_shape sn_demo_orders = {order_columns, SN_COUNT_OF(order_columns)};

json_t *sn_demo_schema(const sn_demo_shape *shape)
{
    json_t *fields = json_array();
    for (size_t i = 0; i < shape->column_count; i++)
        json_array_append_new(fields, json_pack("{si ss sb ss}", "id", (int)i + 1, "name",
                                                shape->columns[i].name, "required", 1, "type",
                                                shape->columns[i].type));
    return json_pack("{ss si so}", "type", "struct", "schema-id", 0, "fields", fields);
}

static sn_pq_batch make_batch(const column *maker, const sn_pq_leaf *leaf, sn_demo_range range,
                              sn_arena *arena)
{
    sn_rng rng = {sn_hash(sn_slice_str(maker->name), (uint64_t)range.first_id)};
    uint8_t *values = sn_arena_alloc(arena, range.row_count, leaf->value_bytes);
    for (size_t i = 0; i < range.row_count; i++) {
        sn_value value = maker->make((cell){range.first_id + (int64_t)i * range.id_step,
                                            range.time_ms + (int64_t)i, sn_rng_next(&rng), arena});
        /* Longs, doubles and byte arrays have the same form in a value and in a batch. */
        memcpy(values + i * leaf->value_bytes, &value.bytes, leaf->value_bytes);
    }
    return sn_pq_batch_of(values, range.row_count);
}

sn_status sn_demo_write_rows(const sn_demo_shape *shape, sn_demo_range range,
                             sn_partition_output *output, sn_error *err)
{
    sn_status status;
    const sn_destination *destination = output->destination;
    sn_arena arena = {.budget = destination->env->budget};
    sn_compressor *compressor = sn_compressor_new();
    sn_pq_chunk_writer *writer = sn_pq_chunk_writer_new(compressor, arena.budget);
    for (size_t i = 0; i < shape->column_count; i++) {
        const sn_pq_leaf *leaf = &destination->layout.schema.leaves[i];
        sn_pq_batch batch = make_batch(&shape->columns[i], leaf, range, &arena);
        sn_pq_chunk *chunk;
        sn_pq_chunk_begin(writer, leaf, &destination->columns[i].options);
        SN_CHECK(sn_pq_chunk_write(writer, &batch, err));
        SN_CHECK(sn_pq_chunk_finish(writer, &chunk, err));
        status = sn_partition_output_add(output, chunk, err);
        sn_pq_chunk_free(chunk);
        SN_CHECK(status);
    }
    status = sn_partition_output_finish(output, err);
done:
    sn_partition_output_discard(output);
    sn_pq_chunk_writer_free(writer);
    sn_compressor_free(compressor);
    sn_arena_clear(&arena);
    return status;
}
