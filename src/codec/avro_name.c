#include "codec/avro_name.h"

#include "base/text.h"

const char *sn_avro_name(sn_arena *arena, const char *name)
{
    sn_text text = {0};
    if (name[0] == '\0' || (name[0] >= '0' && name[0] <= '9'))
        sn_text_putc(&text, '_');
    for (sn_slice rest = sn_slice_str(name); rest.size;) {
        uint32_t c;
        size_t length = sn_utf8_decode(rest, &c);
        if (length == 0) {
            c = rest.data[0];
            length = 1;
        }
        if ((c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_')
            sn_text_putc(&text, (char)c);
        else if (c > 0xFFFF) /* Java escapes each half of the UTF-16 surrogate pair. */
            sn_text_printf(&text, "_x%X_x%X", 0xD7C0 + (c >> 10), 0xDC00 + (c & 0x3FF));
        else
            sn_text_printf(&text, "_x%X", c);
        rest = sn_slice_of(rest.data + length, rest.size - length);
    }
    const char *result = sn_arena_strdup(arena, sn_text_str(&text));
    sn_text_clear(&text);
    return result;
}
