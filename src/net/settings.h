/* net/settings.h: where clients find their settings: properties, variables and small files. */
#ifndef SN_NET_SETTINGS_H
#define SN_NET_SETTINGS_H

#include "base/json.h"

/* An empty value counts as unset, which is NULL. Results are borrowed. */
const char *sn_setting(const json_t *properties, const char *key);
const char *sn_setting_at(const json_t *properties, const char *prefix, const char *name);
const char *sn_setting_env(const char *variable);

static inline const char *sn_either(const char *first, const char *second)
{
    return first ? first : second;
}

/* Whether the variable is "true", in any case. */
bool sn_setting_env_is_true(const char *variable);

/* A value that holds milliseconds since 1970, or 0 if it is NULL or anything else. */
int64_t sn_setting_time_ms(const char *value);

/* A copy of `url` without closing slashes, and with `scheme` if it has none. The caller frees it.
 */
char *sn_setting_endpoint(const char *url, const char *scheme);

/* Reads a file of at most 1 MiB, less any white space at its end. The caller frees `*out`. */
SN_MUST_USE sn_status sn_setting_read_file(const char *path, char **out, sn_error *err);

#endif
