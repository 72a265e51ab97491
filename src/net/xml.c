#include "net/xml.h"

#include <ctype.h>
#include <expat.h>

#define MAX_DEPTH 16

typedef struct builder {
    XML_Parser parser;
    sn_arena *arena;
    sn_xml *root;
    sn_xml *open[MAX_DEPTH];
    sn_xml **tail; /* Where the next element is linked in. */
    size_t depth;
    sn_text text;
    sn_status status;
    sn_error *err;
} builder;

static void stop(builder *self, sn_status status)
{
    self->status = status;
    XML_StopParser(self->parser, XML_FALSE);
}

static void on_start(void *context, const char *name, const char **attributes)
{
    builder *self = context;
    sn_status status = self->depth < MAX_DEPTH
                           ? sn_arena_check(self->arena, 1, sizeof(sn_xml), self->err)
                           : sn_fail(self->err, SN_CORRUPT, "the reply's XML nests too deeply");
    if (status != SN_OK) {
        stop(self, status);
        return;
    }
    sn_xml *element = SN_ARENA_NEW(self->arena, sn_xml, 1);
    element->name = sn_arena_strdup(self->arena, name);
    for (; *attributes; attributes += 2)
        if (strcmp(attributes[0], "Encoded") == 0)
            element->is_encoded = strcmp(attributes[1], "true") == 0;
    *self->tail = element;
    self->tail = &element->children;
    self->open[self->depth++] = element;
    self->text.size = 0;
}

static void on_text(void *context, const char *text, int size_bytes)
{
    sn_text_append(&((builder *)context)->text, text, (size_t)size_bytes);
}

static void on_end(void *context, const char *name)
{
    (void)name;
    builder *self = context;
    if (self->status != SN_OK)
        return;
    sn_xml *element = self->open[--self->depth];
    element->text = element->children ? "" : sn_arena_strdup(self->arena, sn_text_str(&self->text));
    self->tail = &element->next;
}

/* No service sends one, and without one there are no entities to expand. */
static void on_doctype(void *context, const char *name, const char *system_id,
                       const char *public_id, int has_subset)
{
    (void)name;
    (void)system_id;
    (void)public_id;
    (void)has_subset;
    builder *self = context;
    stop(self, sn_fail(self->err, SN_CORRUPT, "the reply is a web page or has a document type"));
}

sn_status sn_xml_parse(sn_slice bytes, const char *root, sn_arena *arena, const sn_xml **out,
                       sn_error *err)
{
    *out = NULL;
    /* S3 keeps a slow request alive with white space, which may precede the declaration. */
    while (bytes.size && isspace(bytes.data[0]))
        bytes = sn_slice_of(bytes.data + 1, bytes.size - 1);
    if (bytes.size == 0 || bytes.size > INT32_MAX)
        return sn_fail(err, SN_CORRUPT, "the reply is not the expected <%s>", root);

    builder self = {.parser = XML_ParserCreate(NULL), .arena = arena, .err = err};
    SN_ASSERT(self.parser);
    self.tail = &self.root;
    XML_SetUserData(self.parser, &self);
    XML_SetElementHandler(self.parser, on_start, on_end);
    XML_SetCharacterDataHandler(self.parser, on_text);
    XML_SetStartDoctypeDeclHandler(self.parser, on_doctype);
    bool parsed =
        XML_Parse(self.parser, (const char *)bytes.data, (int)bytes.size, 1) == XML_STATUS_OK;
    if (!parsed && self.status == SN_OK)
        self.status = sn_fail(err, SN_CORRUPT, "the reply is not XML: %s",
                              XML_ErrorString(XML_GetErrorCode(self.parser)));
    XML_ParserFree(self.parser);
    sn_text_clear(&self.text);
    SN_TRY(self.status);
    if (!self.root || strcmp(self.root->name, root) != 0)
        return sn_fail(err, SN_CORRUPT, "the reply is not the expected <%s>", root);
    *out = self.root;
    return SN_OK;
}

const sn_xml *sn_xml_child(const sn_xml *parent, const char *name)
{
    const sn_xml *child = parent ? parent->children : NULL;
    while (child && strcmp(child->name, name) != 0)
        child = child->next;
    return child;
}

const char *sn_xml_text(const sn_xml *parent, const char *name, const char *fallback)
{
    const sn_xml *child = sn_xml_child(parent, name);
    return child ? child->text : fallback;
}

bool sn_xml_can_carry(const char *text)
{
    for (sn_slice rest = sn_slice_str(text); rest.size;) {
        uint32_t code_point;
        size_t length = sn_utf8_decode(rest, &code_point);
        if (length == 0 || code_point < ' ' || code_point == 0xfffe || code_point == 0xffff)
            return false;
        rest = sn_slice_of(rest.data + length, rest.size - length);
    }
    return true;
}

void sn_xml_put(sn_text *out, const char *name, const char *text)
{
    sn_text_printf(out, "<%s>", name);
    for (; *text; text++) {
        if (strchr("<>&\"'", *text))
            sn_text_printf(out, "&#%d;", *text);
        else
            sn_text_putc(out, *text);
    }
    sn_text_printf(out, "</%s>", name);
}
