#include "support/sample_file.h"

#include "parquet/writer.h"
#include "support/check.h"

int samples_setup(void **state)
{
    sn_error err;
    samples *s = SN_NEW(samples);
    *state = s;
    s->env.threads = 2;
    s->documents = json_array();
    assert_ok(sn_storage_open(&s->env, NULL, &s->storage, &err));
    return scratch_setup(&s->directory);
}

int samples_teardown(void **state)
{
    samples *s = *state;
    int result = scratch_teardown(&s->directory);
    sn_storage_close(s->storage);
    sn_arena_clear(&s->arena);
    json_decref(s->documents);
    free(s);
    return result;
}

static void complete_type(json_t *type)
{
    if (json_object_get(type, "element")) {
        json_object_set_new(type, "type", json_string("list"));
        json_object_set_new(type, "element-required", json_false());
        complete_type(json_object_get(type, "element"));
    }
    json_t *fields = json_object_get(type, "fields");
    if (fields)
        json_object_set_new(type, "type", json_string("struct"));
    for (size_t i = 0; i < json_array_size(fields); i++) {
        json_t *field = json_array_get(fields, i);
        json_object_update_missing_new(field, json_pack("{sb}", "required", false));
        complete_type(json_object_get(field, "type"));
    }
}

const sn_schema *sample_schema(samples *s, const char *fields)
{
    sn_error err;
    char *text = sn_arena_strf(&s->arena, "{'fields': [%s]}", fields);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    json_t *json;
    const sn_schema *schema;
    assert_ok(sn_json_parse(sn_slice_str(text), &json, &err));
    json_array_append_new(s->documents, json);
    complete_type(json);
    assert_ok(sn_schema_parse(&s->arena, json, &schema, &err));
    return schema;
}

const sn_layout *sample_layout(samples *s, const char *fields)
{
    sn_error err;
    sn_layout *layout = SN_ARENA_NEW(&s->arena, sn_layout, 1);
    assert_ok(sn_layout_of_table(&s->arena, sample_schema(s, fields), false, layout, &err));
    return layout;
}

sample_file *sample_write(samples *s, const sn_layout *layout, const sn_pq_batch *columns)
{
    sn_error err;
    const char *path =
        sn_arena_strf(&s->arena, "%s/%d.parquet", (char *)s->directory, s->file_count++);
    sn_output *output;
    assert_ok(s->storage->ops->create(s->storage, path, &output, &err));
    sn_pq_writer *writer = sn_pq_writer_new(output, &layout->schema, NULL);
    sn_pq_write_options options = sn_pq_write_defaults();
    const sn_pq_footer *written;
    assert_ok(sn_pq_writer_add_row_group(writer, columns, &options, &err));
    assert_ok(sn_pq_writer_finish(writer, &written, &err));
    assert_ok(output->finish(output, &err));
    sn_pq_writer_free(writer);
    sn_output_close(output);

    sn_buffer bytes = {0};
    sample_file *sample = SN_ARENA_NEW(&s->arena, sample_file, 1);
    assert_ok(s->storage->ops->read_all(s->storage, path, &bytes, &err));
    sample->bytes = sn_arena_copy(&s->arena, sn_buffer_slice(&bytes));
    sn_buffer_clear(&bytes);
    assert_ok(sn_pq_footer_parse(sample->bytes, &s->arena, &sample->footer, &err));
    sample->file = (sn_data_file){.path = path,
                                  .size_bytes = (int64_t)sample->bytes.size,
                                  .record_count = sample->footer.row_count};
    return sample;
}

static const uint8_t *levels_of(samples *s, const char *digits)
{
    uint8_t *levels = (uint8_t *)sn_arena_strdup(&s->arena, digits);
    for (size_t i = 0; digits && digits[i]; i++)
        levels[i] = (uint8_t)(digits[i] - '0');
    return levels;
}

sn_pq_batch sample_longs(samples *s, const char *rep, const char *def, const int64_t *values,
                         size_t value_count)
{
    sn_pq_batch batch = {.entry_count = strlen(def),
                         .value_count = value_count,
                         .def = levels_of(s, def),
                         .rep = levels_of(s, rep),
                         .values = values};
    for (size_t i = 0; i < batch.entry_count; i++)
        batch.row_count += !rep || rep[i] == '0';
    return batch;
}
