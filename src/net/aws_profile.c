/* Profiles in ~/.aws/config and ~/.aws/credentials. */
#include "base/text.h"
#include "net/aws_sources.h"
#include "net/settings.h"

#include <ctype.h>

#define MAX_ROLE_CHAIN 8

static char *trim(char *text)
{
    text += strspn(text, " \t");
    for (size_t end = strlen(text); end && isspace((unsigned char)text[end - 1]); end--)
        text[end - 1] = '\0';
    return text;
}

/* The config file writes [profile NAME], but may write [default]; the other file writes [NAME]. */
static bool is_section_of(char *header, const char *name, bool is_config)
{
    header[strcspn(header, "]")] = '\0';
    header = trim(header);
    if (is_config && sn_starts_with(header, "profile") && isblank(header[strlen("profile")]))
        return strcmp(trim(header + strlen("profile")), name) == 0;
    return strcmp(header, name) == 0 && (!is_config || strcmp(name, "default") == 0);
}

static void parse_profile(char *text, const char *name, bool is_config, json_t **profile)
{
    bool inside = false;
    size_t key_indent = SIZE_MAX; /* A line indented further belongs to a nested setting. */
    char *rest = NULL;
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        size_t indent = strspn(line, " \t");
        line = trim(line);
        char *equals = strchr(line, '=');
        if (line[0] == '[') {
            inside = is_section_of(line + 1, name, is_config);
            key_indent = SIZE_MAX;
            if (inside && !*profile)
                *profile = json_object();
        } else if (inside && equals && line[0] != '#' && line[0] != ';' && indent <= key_indent) {
            key_indent = indent;
            *equals = '\0';
            for (char *at = line; *at; at++)
                *at = (char)tolower((unsigned char)*at);
            sn_json_set_text(*profile, trim(line), trim(equals + 1));
        }
    }
}

static sn_status read_profile(const char *name, bool is_config, json_t **profile, sn_error *err)
{
    const char *chosen =
        sn_setting_env(is_config ? "AWS_CONFIG_FILE" : "AWS_SHARED_CREDENTIALS_FILE");
    const char *path = sn_either(chosen, is_config ? "~/.aws/config" : "~/.aws/credentials");
    char *expanded = sn_starts_with(path, "~/")
                         ? sn_strf("%s%s", sn_either(sn_setting_env("HOME"), ""), path + 1)
                         : sn_strdup(path);
    char *text;
    sn_status status = sn_setting_read_file(expanded, &text, err);
    if (status == SN_OK)
        parse_profile(text, name, is_config, profile);
    free(text);
    free(expanded);
    /* In a container, $HOME is often another user's. */
    return status == SN_NOT_FOUND || (status == SN_DENIED && !chosen) ? SN_OK : status;
}

sn_status sn_aws_profile_load(const char *name, json_t **out, sn_error *err)
{
    *out = NULL;
    sn_status status = read_profile(name, true, out, err);
    if (status == SN_OK)
        status = read_profile(name, false, out, err);
    if (status != SN_OK) {
        json_decref(*out);
        *out = NULL;
    }
    return status;
}

static sn_status own_keys(const json_t *profile, json_t **out, sn_error *err)
{
    *out = sn_aws_keys(sn_setting(profile, "aws_access_key_id"),
                       sn_setting(profile, "aws_secret_access_key"),
                       sn_setting(profile, "aws_session_token"));
    /* Going on down the chain would act as somebody else. */
    static const char *const unsupported[] = {"sso_session", "sso_start_url", "login_session",
                                              "credential_process"};
    for (size_t i = 0; !*out && i < SN_COUNT_OF(unsupported); i++)
        if (sn_setting(profile, unsupported[i]))
            return sn_fail(err, SN_DENIED,
                           "%s is not supported; set the variables that `aws configure "
                           "export-credentials --format env` prints",
                           unsupported[i]);
    return SN_OK;
}

static sn_status resolve(const sn_aws_network *network, const char *name, int depth, json_t **out,
                         sn_error *err);

/* The credentials with which a profile assumes its role. */
static sn_status resolve_source(const sn_aws_network *network, const char *name,
                                const json_t *profile, int depth, json_t **out, sn_error *err)
{
    const char *other = sn_setting(profile, "source_profile");
    const char *source = sn_setting(profile, "credential_source");
    if (sn_str_equal(other, name))
        SN_TRY(own_keys(profile, out, err));
    else if (other)
        SN_TRY(resolve(network, other, depth + 1, out, err));
    else if (sn_str_equal(source, "Environment"))
        *out = sn_aws_environment_keys();
    else if (sn_str_equal(source, "EcsContainer"))
        SN_TRY(sn_aws_container_role(network, out, err));
    else if (sn_str_equal(source, "Ec2InstanceMetadata"))
        SN_TRY(sn_aws_instance_role(network, out, err));
    if (!*out)
        return sn_fail(err, SN_DENIED,
                       "neither source_profile nor credential_source gives credentials with which "
                       "to assume role_arn");
    return SN_OK;
}

static sn_status resolve_loaded(const sn_aws_network *network, const char *name,
                                const json_t *profile, int depth, json_t **out, sn_error *err)
{
    sn_aws_role role = {sn_setting(profile, "role_arn"), sn_setting(profile, "role_session_name"),
                        sn_setting(profile, "external_id"),
                        sn_setting(profile, "duration_seconds")};
    /* As in AWS's own clients, a source profile's keys win over its role. */
    if (!role.arn || (depth > 0 && sn_setting(profile, "aws_access_key_id")))
        return own_keys(profile, out, err);
    const char *token_file = sn_setting(profile, "web_identity_token_file");
    if (token_file)
        return sn_aws_assume_web_role(network, token_file, &role, out, err);

    json_t *source = NULL;
    SN_TRY(resolve_source(network, name, profile, depth, &source, err));
    sn_status status = sn_aws_assume_role(network, source, &role, out, err);
    json_decref(source);
    return status;
}

static sn_status resolve(const sn_aws_network *network, const char *name, int depth, json_t **out,
                         sn_error *err)
{
    *out = NULL;
    if (depth > MAX_ROLE_CHAIN)
        return sn_fail(err, SN_INVALID, "the source_profile settings form a loop");
    json_t *profile;
    SN_TRY(sn_aws_profile_load(name, &profile, err));
    if (!profile)
        return sn_fail(err, depth ? SN_DENIED : SN_NOT_FOUND,
                       "there is no AWS profile named %s in the shared config or credentials file",
                       name);
    sn_status status = resolve_loaded(network, name, profile, depth, out, err);
    json_decref(profile);
    return sn_context(err, status == SN_NOT_FOUND ? SN_DENIED : status, "AWS profile %s", name);
}

sn_status sn_aws_profile_credentials(const sn_aws_network *network, const char *name, json_t **out,
                                     sn_error *err)
{
    return resolve(network, name, 0, out, err);
}
