#include "support/sample_table.h"

#include "iceberg/update.h"
#include "support/memory_file.h"

json_t *sample_json(const char *text)
{
    char *quoted = sn_strdup(text);
    for (char *at = strchr(quoted, '\''); at; at = strchr(at, '\''))
        *at = '"';
    json_t *json = json_loads(quoted, JSON_DECODE_ANY, NULL);
    SN_ASSERT(json);
    free(quoted);
    return json;
}

sn_metadata *sample_metadata(int format_version, const char *partition_fields)
{
    json_t *schema = sample_json("{'fields': ["
                                 "{'id': 1, 'name': 'id', 'required': true, 'type': 'long'},"
                                 "{'id': 2, 'name': 'name', 'type': 'string'},"
                                 "{'id': 3, 'name': 'ts', 'type': 'timestamptz'},"
                                 "{'id': 4, 'name': 'price', 'type': 'decimal(9, 2)'},"
                                 "{'id': 5, 'name': 'score', 'type': 'double'},"
                                 "{'id': 6, 'name': 'flag', 'type': 'boolean'},"
                                 "{'id': 7, 'name': 'blob', 'type': 'binary'}]}");
    json_t *spec = json_pack("{s:o}", "fields", sample_json(partition_fields));
    sn_table_definition definition = {format_version, "mem://db/t", schema, spec, NULL};
    sn_next_metadata first;
    sn_metadata *metadata = NULL;
    sn_error err;
    SN_ASSERT(sn_metadata_create(&definition, SAMPLE_TIME_MS, &first, &err) == SN_OK);
    SN_ASSERT(sn_metadata_from_json(first.json, first.location, NULL, &metadata, &err) == SN_OK);
    sn_next_metadata_clear(&first);
    json_decref(schema);
    json_decref(spec);
    return metadata;
}

void sample_storage_put(sample_storage *storage, const char *path, sn_slice bytes)
{
    sn_slice *copy = SN_ARENA_NEW(&storage->files.arena, sn_slice, 1);
    *copy = sn_arena_copy(&storage->files.arena, bytes);
    sn_map_put(&storage->files, sn_slice_str(path), NULL)->value = copy;
}

sn_slice sample_storage_get(const sample_storage *storage, const char *path)
{
    const sn_slice *bytes = sn_map_get(&storage->files, sn_slice_str(path));
    SN_ASSERT(bytes);
    return *bytes;
}

static sn_status read_whole(sn_storage *self, const char *path, sn_buffer *out, sn_error *err)
{
    const sn_slice *bytes = sn_map_get(&((sample_storage *)self)->files, sn_slice_str(path));
    if (!bytes)
        return sn_fail(err, SN_NOT_FOUND, "no such file");
    out->size = 0;
    return sn_buffer_append(out, bytes->data, bytes->size, err);
}

static void close_input(sn_input *self)
{
    free(self);
}

static sn_status open_input(sn_storage *self, const char *path, sn_input **out, sn_error *err)
{
    (void)err;
    memory_input *input = SN_NEW(memory_input);
    *input = memory_input_of(sample_storage_get((sample_storage *)self, path));
    input->base.close = close_input;
    *out = &input->base;
    return SN_OK;
}

typedef struct sample_output {
    sn_output base;
    sample_storage *storage;
    char *path;
    sn_buffer bytes;
} sample_output;

static sn_status write_output(sn_output *self, sn_slice bytes, sn_error *err)
{
    return sn_buffer_append(&((sample_output *)self)->bytes, bytes.data, bytes.size, err);
}

static sn_status finish_output(sn_output *self, sn_error *err)
{
    (void)err;
    sample_output *output = (sample_output *)self;
    sample_storage_put(output->storage, output->path, sn_buffer_slice(&output->bytes));
    return SN_OK;
}

static void close_output(sn_output *self)
{
    sample_output *output = (sample_output *)self;
    sn_buffer_clear(&output->bytes);
    free(output->path);
    free(output);
}

static sn_status create_output(sn_storage *self, const char *path, sn_output **out, sn_error *err)
{
    (void)err;
    sample_output *output = SN_NEW(sample_output);
    output->base =
        (sn_output){.write = write_output, .finish = finish_output, .close = close_output};
    output->storage = (sample_storage *)self;
    output->path = sn_strdup(path);
    *out = &output->base;
    return SN_OK;
}

void sample_storage_init(sample_storage *storage)
{
    static const sn_storage_ops ops = {
        .open = open_input, .read_all = read_whole, .create = create_output};
    *storage = (sample_storage){.base.ops = &ops};
}

void sample_storage_clear(sample_storage *storage)
{
    sn_map_clear(&storage->files);
}
