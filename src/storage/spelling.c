#include "storage/spelling.h"

#include "base/alloc.h"

/* Code 0 is a path that is unified already. */
static const struct {
    const char *written;
    const char *unified;
} beginnings[] = {
    {"", ""},          {"s3a://", "s3://"}, {"s3n://", "s3://"}, {"file://localhost/", "/"},
    {"file:///", "/"}, {"file:/", "/"},
};

uint8_t sn_path_unify(const char *path, sn_text *out)
{
    uint8_t code = SN_COUNT_OF(beginnings);
    for (uint8_t i = 1; i < code; i++)
        if (sn_starts_with(path, beginnings[i].written))
            code = i;
    code %= SN_COUNT_OF(beginnings);
    sn_text_puts(out, beginnings[code].unified);
    sn_text_puts(out, path + strlen(beginnings[code].written));
    return code;
}

void sn_path_restore(const char *unified, uint8_t code, sn_text *out)
{
    sn_text_puts(out, beginnings[code].written);
    sn_text_puts(out, unified + strlen(beginnings[code].unified));
}

const char *sn_path_key(const char *path)
{
    const char *key = path + strcspn(path, ":/");
    if (*key != ':')
        return path;
    key++;
    return sn_starts_with(key, "//") ? key + 2 + strcspn(key + 2, "/") : key;
}

/* Each byte may complete an escape, whose result may complete another: "%2520" is a space. */
static void append_decoded(sn_text *out, size_t start, char c)
{
    while (out->size - start >= 2 && out->data[out->size - 2] == '%' &&
           sn_hex_digit(out->data[out->size - 1]) >= 0 && sn_hex_digit(c) >= 0) {
        c = (char)(sn_hex_digit(out->data[out->size - 1]) << 4 | sn_hex_digit(c));
        out->size -= 2;
    }
    if (c == '/' && out->size - start >= 2 && memcmp(out->data + out->size - 2, "/.", 2) == 0)
        out->size -= 2;
    else if (c == '/' && out->size > start && out->data[out->size - 1] == '/')
        out->size--;
    sn_text_putc(out, c == '+' || c == '\0' ? ' ' : c);
}

void sn_path_loosen(const char *path, sn_text *out)
{
    size_t start = out->size;
    sn_text_append(out, "", 0);
    for (const char *at = sn_path_key(path); *at; at++)
        append_decoded(out, start, *at);
}

static const char *last_part(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

sn_slice sn_path_loose_name(const char *path, sn_text *scratch)
{
    const char *name = last_part(path);
    if (!strchr(name, '%') && !strchr(name, '+'))
        return sn_slice_str(name);
    scratch->size = 0;
    sn_path_loosen(path, scratch);
    return sn_slice_str(last_part(scratch->data));
}

char *sn_path_prefix(const char *folder)
{
    size_t length = strlen(folder);
    while (length > 0 && folder[length - 1] == '/')
        length--;
    return sn_strf("%.*s/", (int)length, folder);
}

bool sn_path_is_within(const char *path, const char *folder)
{
    sn_text inner = {0}, outer = {0};
    char *prefix = sn_path_prefix(folder);
    sn_path_unify(prefix, &outer);
    sn_path_unify(path, &inner);
    sn_text_putc(&inner, '/');
    bool within =
        sn_starts_with(inner.data, outer.data) && !strstr(inner.data + outer.size - 1, "/../");
    free(prefix);
    sn_text_clear(&inner);
    sn_text_clear(&outer);
    return within;
}
