/*
 * Reads the input as each setting that has a syntax of its own: a PostgreSQL address, an Azure
 * connection string, AWS's shared files and a name mapping. Nothing connects.
 */
#include "iceberg/name_mapping.h"
#include "net/aws_sources.h"
#include "net/azure.h"
#include "net/postgresql_settings.h"

#include <sys/mman.h>
#include <unistd.h>

static void read_postgresql_address(const char *text)
{
    sn_pg_settings settings = {0};
    sn_pg_settings_add_address(&settings, text);
    /* libpq quotes this one in its errors, so no user or password may be left in it. */
    SN_ASSERT(strcmp(settings.keywords.items[0], "dbname") == 0);
    SN_ASSERT(!strchr(settings.values.items[0], '@'));
    sn_pg_settings_clear(&settings);
}

static void read_connection_string(const char *text)
{
    sn_error err;
    sn_azure *azure;
    json_t *properties = json_pack("{so}", "adls.connection-string", sn_json_text(text));
    if (sn_azure_open(NULL, properties, NULL, NULL, &azure, &err) == SN_OK) {
        SN_ASSERT(!strchr(sn_azure_endpoint(azure), '?')); /* Messages show it, so no SAS. */
        sn_azure_close(azure);
    }
    json_decref(properties);
}

static void read_aws_files(const uint8_t *data, size_t size)
{
    int file = memfd_create("aws", 0);
    SN_ASSERT(write(file, data, size) == (ssize_t)size);
    char *path = sn_strf("/proc/self/fd/%d", file);
    setenv("AWS_CONFIG_FILE", path, 1);
    setenv("AWS_SHARED_CREDENTIALS_FILE", path, 1);
    sn_error err;
    json_t *profile;
    if (sn_aws_profile_load("lake", &profile, &err) == SN_OK)
        SN_ASSERT(!profile || memmem(data, size, "lake", strlen("lake")));
    json_decref(profile);
    free(path);
    close(file);
}

static void read_name_mapping(const char *text)
{
    sn_error err;
    sn_arena arena = {0};
    const sn_name_mapping *root;
    if (sn_name_mapping_parse(&arena, text, &root, &err) == SN_OK && root) {
        for (size_t i = 0; i < root->field_count; i++)
            for (size_t n = 0; n < root->fields[i].name_count; n++)
                SN_ASSERT(sn_name_mapping_find(root, sn_slice_str(root->fields[i].names[n])));
    }
    sn_arena_clear(&arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = sn_strndup(data, size);
    read_postgresql_address(text);
    read_connection_string(text);
    read_aws_files(data, size);
    read_name_mapping(text);
    free(text);
    return 0;
}
