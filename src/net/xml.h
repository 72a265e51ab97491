/* net/xml.h: the plain XML that S3, STS and Azure speak. */
#ifndef SN_NET_XML_H
#define SN_NET_XML_H

#include "base/arena.h"
#include "base/text.h"

typedef struct sn_xml {
    const char *name;
    const char *text; /* Empty if the element has children. */
    bool is_encoded;  /* It has Azure's attribute Encoded="true". */
    struct sn_xml *children;
    struct sn_xml *next;
} sn_xml;

/* SN_CORRUPT unless the root element is named `root`. The tree lives in `arena`. */
SN_MUST_USE sn_status sn_xml_parse(sn_slice bytes, const char *root, sn_arena *arena,
                                   const sn_xml **out, sn_error *err);

/* The first child of that name, or NULL. `parent` may be NULL. */
const sn_xml *sn_xml_child(const sn_xml *parent, const char *name);

/* That child's text, or `fallback`. */
const char *sn_xml_text(const sn_xml *parent, const char *name, const char *fallback);

/* Whether an element can carry `text` unchanged: UTF-8 without control characters. */
bool sn_xml_can_carry(const char *text);

/* Appends <name>text</name>, escaping the text. */
void sn_xml_put(sn_text *out, const char *name, const char *text);

#endif
