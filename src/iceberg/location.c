#include "iceberg/location.h"

#include <strings.h>

#define HASH_BITS 20
#define HASH_FOLDER_BITS 4
#define HASH_FOLDERS 3

/* The length without closing slashes, other than those of "scheme://". */
static size_t trimmed_length(const char *path, size_t length)
{
    while (length > 0 && path[length - 1] == '/' &&
           !(length >= 3 && memcmp(path + length - 3, "://", 3) == 0))
        length--;
    return length;
}

/* An empty value counts as none, as in PyIceberg. Taken literally it would be the root folder. */
static const char *configured_path(const json_t *properties, const char *key, const char *fallback)
{
    const char *path = sn_json_string(properties, key, "");
    return *path ? path : fallback;
}

static char *root_or_default(const char *configured, const char *table_location, const char *folder)
{
    if (configured)
        return sn_strndup(configured, trimmed_length(configured, strlen(configured)));
    return sn_strf("%.*s/%s", (int)trimmed_length(table_location, strlen(table_location)),
                   table_location, folder);
}

static bool uses_hashed_layout(const json_t *properties)
{
    return strcasecmp(sn_json_string(properties, "write.object-storage.enabled", ""), "true") == 0;
}

char *sn_location_data_root(const char *table_location, const json_t *properties)
{
    const char *path = configured_path(properties, "write.folder-storage.path", NULL);
    if (uses_hashed_layout(properties))
        path = configured_path(properties, "write.object-storage.path", path);
    return root_or_default(configured_path(properties, "write.data.path", path), table_location,
                           "data");
}

char *sn_location_metadata_root(const char *table_location, const json_t *properties)
{
    return root_or_default(configured_path(properties, "write.metadata.path", NULL), table_location,
                           "metadata");
}

char *sn_location_metadata_file(const char *table_location, const json_t *properties,
                                const char *file_name)
{
    char *root = sn_location_metadata_root(table_location, properties);
    char *path = sn_strf("%s/%s", root, file_name);
    free(root);
    return path;
}

/* "0101/0110/1001/10110010" */
static void append_hash_folders(sn_text *path, const char *name)
{
    uint32_t hash = sn_murmur3_32(sn_slice_str(name));
    for (int i = 0; i < HASH_BITS; i++) {
        if (i % HASH_FOLDER_BITS == 0 && i <= HASH_FOLDERS * HASH_FOLDER_BITS)
            sn_text_putc(path, '/');
        sn_text_putc(path, hash >> (HASH_BITS - 1 - i) & 1 ? '1' : '0');
    }
}

/* The last two folders of the table's location, which tell apart tables that share a root. */
static void append_table_context(sn_text *path, const char *table_location)
{
    const char *authority = strstr(table_location, "://");
    const char *folders = authority ? strchrnul(authority + 3, '/') : table_location;
    size_t end = trimmed_length(folders, strlen(folders));
    size_t start = end;
    for (int slashes = 0; start > 0 && slashes < 2; start--)
        slashes += folders[start - 1] == '/';
    start += folders[start] == '/' && start < end;
    sn_text_printf(path, "/%.*s", (int)(end - start), folders + start);
}

static bool is_relative(const char *path)
{
    if (sn_starts_with(path, "file://"))
        return !sn_starts_with(path, "file:///") && !sn_starts_with(path, "file://localhost/");
    return path[0] != '/' && !strstr(path, ":/");
}

/* Files committed under such a path would be found only from our working directory. */
static sn_status check_root(const char *table_location, const json_t *properties, sn_error *err)
{
    char *root = sn_location_data_root(table_location, properties);
    sn_status status = SN_OK;
    if (is_relative(root) && !is_relative(table_location))
        status = sn_fail(err, SN_UNSUPPORTED,
                         "the data path '%.200s' is relative, so other readers would not find new "
                         "files; set write.data.path to a whole location",
                         root);
    free(root);
    return status;
}

sn_status sn_location_data_file(const char *table_location, const json_t *properties,
                                const sn_partition_spec *spec, const sn_value *tuple,
                                const char *file_name, char **out, sn_error *err)
{
    *out = NULL;
    const char *provider = sn_json_string(properties, "write.location-provider.impl", NULL);
    if (provider)
        return sn_fail(err, SN_UNSUPPORTED,
                       "write.location-provider.impl leaves the paths of new files to the Java "
                       "class %.200s, which cannot run here",
                       provider);
    SN_TRY(check_root(table_location, properties, err));
    bool hashed = uses_hashed_layout(properties);
    bool with_partitions = true;
    if (hashed)
        SN_TRY(sn_property_bool(properties, "write.object-storage.partitioned-paths", true,
                                &with_partitions, err));

    sn_text name = {0};
    if (with_partitions && !sn_partition_spec_is_unpartitioned(spec)) {
        sn_partition_path(spec, tuple, &name);
        sn_text_putc(&name, '/');
    }
    sn_text_puts(&name, file_name);

    char *root = sn_location_data_root(table_location, properties);
    size_t table_length = trimmed_length(table_location, strlen(table_location));
    bool shared_root = strncmp(root, table_location, table_length) != 0;
    sn_text path = {0};
    sn_text_puts(&path, root);
    if (hashed)
        append_hash_folders(&path, sn_text_str(&name));
    if (hashed && shared_root)
        append_table_context(&path, table_location);
    sn_text_putc(&path, with_partitions || shared_root ? '/' : '-');
    sn_text_puts(&path, sn_text_str(&name));
    *out = sn_text_take(&path);
    free(root);
    sn_text_clear(&name);
    return SN_OK;
}
