#include "net/settings.h"

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>

#define MAX_FILE_BYTES ((size_t)SN_MIB)

static const char *unless_empty(const char *value)
{
    return value && *value ? value : NULL;
}

const char *sn_setting(const json_t *properties, const char *key)
{
    return unless_empty(sn_json_string(properties, key, NULL));
}

const char *sn_setting_at(const json_t *properties, const char *prefix, const char *name)
{
    char *key = sn_strf("%s.%s", prefix, name);
    const char *value = sn_setting(properties, key);
    free(key);
    return value;
}

const char *sn_setting_env(const char *variable)
{
    return unless_empty(getenv(variable));
}

bool sn_setting_env_is_true(const char *variable)
{
    return strcasecmp(sn_either(sn_setting_env(variable), ""), "true") == 0;
}

int64_t sn_setting_time_ms(const char *value)
{
    int64_t time_ms;
    sn_error ignored;
    return value && sn_parse_int(value, &time_ms, &ignored) == SN_OK && time_ms > 0 ? time_ms : 0;
}

char *sn_setting_endpoint(const char *url, const char *scheme)
{
    int length = (int)strlen(url);
    while (length > 0 && url[length - 1] == '/')
        length--;
    return strstr(url, "://") ? sn_strf("%.*s", length, url)
                              : sn_strf("%s://%.*s", scheme, length, url);
}

sn_status sn_setting_read_file(const char *path, char **out, sn_error *err)
{
    *out = NULL;
    FILE *file = fopen(path, "re");
    if (!file)
        return sn_fail_errno(err, errno, "reading %s", path);

    char *text = sn_calloc(MAX_FILE_BYTES + 1, 1);
    size_t size_bytes = fread(text, 1, MAX_FILE_BYTES + 1, file);
    sn_status status = SN_OK;
    if (ferror(file)) {
        status = sn_fail_errno(err, errno, "reading %s", path);
    } else if (size_bytes > MAX_FILE_BYTES) {
        status = sn_fail(err, SN_INVALID, "%s is larger than 1 MiB", path);
    } else {
        while (size_bytes && isspace((unsigned char)text[size_bytes - 1]))
            size_bytes--;
        *out = sn_strndup(text, size_bytes);
    }
    free(text);
    fclose(file);
    return status;
}
