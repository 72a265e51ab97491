#include "state/secrets.h"

#include "base/alloc.h"
#include "base/folders.h"
#include "base/random.h"
#include "net/crypto.h"
#include "net/placeholder.h"
#include "net/settings.h"
#include "net/url.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define SEALED_PREFIX "sealed:1:"
#define LEAST_KEY_BYTES 32

static sn_status sync_folder(const char *folder, sn_error *err)
{
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    sn_status status = fd >= 0 && fsync(fd) == 0 ? SN_OK : sn_fail_errno(err, errno, "%s", folder);
    if (fd >= 0)
        close(fd);
    return status;
}

/* Linked into place, so that of two processes one wins and neither reads half a key. */
static sn_status create_key_file(const char *folder, const char *path, sn_error *err)
{
    uint8_t bytes[32];
    sn_text key = {0};
    SN_TRY(sn_make_folders(folder, 0700, err));
    sn_random_bytes(bytes, sizeof bytes);
    sn_text_hex(&key, sn_slice_of(bytes, sizeof bytes));
    char *draft = sn_strf("%s.XXXXXX", path);
    int fd = mkostemp(draft, O_CLOEXEC);
    bool ok = fd >= 0 && write(fd, key.data, key.size) == (ssize_t)key.size && fsync(fd) == 0 &&
              (link(draft, path) == 0 || errno == EEXIST);
    sn_status status =
        ok ? sync_folder(folder, err) : sn_fail_errno(err, errno, "creating %s", path);
    if (fd >= 0) {
        close(fd);
        unlink(draft);
    }
    free(draft);
    sn_text_clear(&key);
    return status;
}

static sn_status read_own_key(const sn_state *state, bool create, char **out, sn_error *err)
{
    if (!state->folder)
        return sn_fail(err, SN_IO, "set SINTER_SECRET_KEY");
    char *path = sn_strf("%s/secret.key", state->folder);
    sn_status status = SN_OK;
    if (create && access(path, F_OK) != 0)
        status = create_key_file(state->folder, path, err);
    if (status == SN_OK)
        status = sn_setting_read_file(path, out, err);
    free(path);
    return status;
}

static sn_digest derive(const char *text)
{
    size_t length = strlen(text);
    while (length && strchr(" \t\r\n", text[length - 1])) /* As when it is read from a file. */
        length--;
    return sn_hmac_sha256(sn_slice_of(text, length), sn_slice_str("sinter state secrets"));
}

bool sn_secrets_key_is_given(void)
{
    return sn_setting_env("SINTER_SECRET_KEY") || sn_setting_env("SINTER_SECRET_KEY_FILE");
}

static sn_status load_key(const sn_state *state, bool create, sn_digest *out, sn_error *err)
{
    const char *path = sn_setting_env("SINTER_SECRET_KEY_FILE");
    char *text = sn_strdup(sn_setting_env("SINTER_SECRET_KEY"));
    if (!text && (path ? sn_setting_read_file(path, &text, err)
                       : read_own_key(state, create, &text, err)) != SN_OK)
        return sn_context(err, SN_IO, "no key for stored secrets (SINTER_SECRET_KEY)");
    bool long_enough = strlen(text) >= LEAST_KEY_BYTES;
    *out = derive(text);
    free(text);
    return long_enough
               ? SN_OK
               : sn_fail(err, SN_IO,
                         "the key for stored secrets needs at least %d characters; make one "
                         "with `openssl rand -hex 32`",
                         LEAST_KEY_BYTES);
}

sn_status sn_secrets_seal(sn_state *state, const char *place, const json_t *value, char **out,
                          sn_error *err)
{
    sn_digest key;
    sn_text sealed = {0}, text = {0};
    *out = NULL;
    SN_TRY(load_key(state, true, &key, err));
    char *plain = json_dumps(value, JSON_COMPACT);
    if (!plain)
        return sn_fail(err, SN_INVALID, "it must be UTF-8 text");
    sn_encrypt(&key, sn_slice_str(place), sn_slice_str(plain), &sealed);
    sn_text_puts(&text, SEALED_PREFIX);
    sn_text_base64(&text, sn_slice_of(sealed.data, sealed.size));
    *out = sn_text_take(&text);
    sn_text_clear(&sealed);
    free(plain);
    return SN_OK;
}

static sn_status decrypt(sn_state *state, const char *place, sn_slice sealed, sn_text *plain,
                         sn_error *err)
{
    const char *old = sn_setting_env("SINTER_OLD_SECRET_KEY");
    sn_digest key = derive(sn_either(old, ""));
    if (old && sn_decrypt(&key, sn_slice_str(place), sealed, plain))
        return SN_OK;
    SN_TRY(load_key(state, false, &key, err));
    if (sn_decrypt(&key, sn_slice_str(place), sealed, plain))
        return SN_OK;
    return sn_fail(
        err, SN_IO,
        "it was stored under another key; set SINTER_SECRET_KEY to that one, or store it "
        "again");
}

sn_status sn_secrets_open(sn_state *state, const char *place, const char *text, json_t **out,
                          sn_error *err)
{
    sn_status status;
    sn_text sealed = {0}, plain = {0};
    *out = NULL;
    if (!sn_starts_with(text, SEALED_PREFIX))
        return sn_json_parse(sn_slice_str(text), out, err);
    if (!sn_base64_decode(text + strlen(SEALED_PREFIX), &sealed))
        SN_CHECK(sn_fail(err, SN_CORRUPT, "it is damaged"));
    SN_CHECK(decrypt(state, place, sn_slice_of(sealed.data, sealed.size), &plain, err));
    SN_CHECK(sn_json_parse(sn_slice_str(sn_text_str(&plain)), out, err));
done:
    sn_text_clear(&sealed);
    sn_text_clear(&plain);
    return sn_context(err, status, "decrypting %s", place);
}

bool sn_secrets_is_reference(const char *key, const char *text)
{
    const char *ending = strrchr(key, '_');
    if (sn_is_placeholder(text))
        return true;
    if (!ending || (strcmp(ending, "_env") != 0 && strcmp(ending, "_file") != 0))
        return false;
    return sn_is_secret_name(sn_slice_of(key, (size_t)(ending - key))) ||
           sn_ends_with(key, "ca_file") || sn_ends_with(key, "cert_file") ||
           sn_ends_with(key, "key_file") || sn_ends_with(key, "key_env");
}

/* Any name can hold a secret, so list those that cannot. A URI's are after `@`, `?` or `;`. */
bool sn_secrets_may_show(const char *key, const char *text)
{
    static const char *const plain[] = {"type", "uri", "warehouse", "region", "endpoint"};
    const char *dot = strrchr(key, '.');
    if (!text)
        return false;
    for (size_t i = 0; i < SN_COUNT_OF(plain); i++)
        if (strcmp(dot ? dot + 1 : key, plain[i]) == 0)
            return !strpbrk(text, "@?;");
    return sn_is_placeholder(text);
}

bool sn_secrets_absent(const json_t *properties)
{
    json_t *object = (json_t *)properties;
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        if (!sn_secrets_may_show(json_object_iter_key(at),
                                 json_string_value(json_object_iter_value(at))))
            return false;
    return true;
}
