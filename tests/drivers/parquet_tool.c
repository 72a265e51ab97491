/*
 * parquet_tool audit FILE
 * parquet_tool copy FILE NEW_FILE OPTIONS_AS_JSON
 *
 * See support/parquet_files.h. A copy is audited too.
 */
#include "base/units.h"
#include "support/parquet_files.h"

#include <stdio.h>

static size_t size_option(const json_t *json, const char *key, size_t fallback)
{
    return (size_t)sn_json_int(json, key, (int64_t)fallback);
}

static parquet_copy_options options_from(const json_t *json)
{
    const char *route = sn_json_string(json, "route", "values");
    sn_pq_write_options write = sn_pq_write_defaults();
    for (sn_codec codec = SN_CODEC_NONE; codec <= SN_CODEC_LZ4_HADOOP; codec++) {
        if (strcmp(sn_json_string(json, "codec", ""), sn_codec_name(codec)) == 0)
            write.codec = codec;
    }
    write.page_bytes = size_option(json, "page_bytes", write.page_bytes);
    write.page_rows = size_option(json, "page_rows", write.page_rows);
    write.dictionary_bytes = size_option(json, "dictionary_bytes", write.dictionary_bytes);
    write.bloom_max_bytes = size_option(json, "bloom_max_bytes", 0);
    write.keep_dictionary = json_is_true(json_object_get(json, "keep_dictionary"));
    return (parquet_copy_options){
        .route = strcmp(route, "pages") == 0     ? PARQUET_BY_PAGES
                 : strcmp(route, "indices") == 0 ? PARQUET_BY_INDICES
                                                 : PARQUET_BY_VALUES,
        .write = write,
        .batch_rows = size_option(json, "batch_rows", SIZE_MAX),
        .skip_rows = sn_json_int(json, "skip_rows", 0),
        .drop_every = sn_json_int(json, "drop_every", 0),
    };
}

static sn_status run(char **arguments, sn_error *err)
{
    sn_budget budget;
    sn_budget_init(&budget, (size_t)(8 * SN_GIB));
    sn_env env = {.threads = 1};
    sn_storage *storage = NULL;
    sn_buffer file = {0}, copy = {0};
    json_t *json = NULL;
    sn_status status;

    SN_CHECK(sn_storage_open(&env, NULL, &storage, err));
    SN_CHECK(storage->ops->read_all(storage, arguments[0], &file, err));
    if (arguments[1]) {
        SN_CHECK(sn_json_parse(sn_slice_str(arguments[2]), &json, err));
        parquet_copy_options options = options_from(json);
        SN_CHECK(parquet_copy(sn_buffer_slice(&file), &options, &budget, &copy, err));
        SN_CHECK(sn_storage_write_all(storage, arguments[1], sn_buffer_slice(&copy), err));
    }
    status = parquet_audit(sn_buffer_slice(arguments[1] ? &copy : &file), &budget, err);
done:
    SN_ASSERT(budget.used_bytes == 0);
    json_decref(json);
    sn_buffer_clear(&file);
    sn_buffer_clear(&copy);
    sn_storage_close(storage);
    return status;
}

int main(int argc, char **argv)
{
    if (!(argc == 3 && strcmp(argv[1], "audit") == 0) &&
        !(argc == 5 && strcmp(argv[1], "copy") == 0)) {
        fputs("usage: parquet_tool audit FILE | copy FILE NEW_FILE OPTIONS_AS_JSON\n", stderr);
        return 2;
    }
    sn_error err;
    if (run(argv + 2, &err) == SN_OK)
        return 0;
    fprintf(stderr, "%s\n", err.message);
    return 1;
}
