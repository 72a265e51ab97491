/*
 * codec/thrift_binary.h: Thrift's binary protocol, as services speak it.
 *
 * A message is checked once, by scanning it. Its values are then views of its bytes, so that one
 * can be sent back unchanged without our knowing its fields.
 */
#ifndef SN_CODEC_THRIFT_BINARY_H
#define SN_CODEC_THRIFT_BINARY_H

#include "base/text.h"

#define SN_TBIN_MAX_DEPTH 32
#define SN_TBIN_MAX_MESSAGE_BYTES ((size_t)256 << 20)

typedef enum sn_tbin_type {
    SN_TBIN_NONE = 0, /* An absent value. On the wire, the end of a struct. */
    SN_TBIN_BOOL = 2,
    SN_TBIN_I8 = 3,
    SN_TBIN_DOUBLE = 4,
    SN_TBIN_I16 = 6,
    SN_TBIN_I32 = 8,
    SN_TBIN_I64 = 10,
    SN_TBIN_STRING = 11,
    SN_TBIN_STRUCT = 12,
    SN_TBIN_MAP = 13,
    SN_TBIN_SET = 14,
    SN_TBIN_LIST = 15,
    SN_TBIN_UUID = 16,
} sn_tbin_type;

typedef struct sn_tbin_value {
    sn_tbin_type type;
    sn_slice bytes; /* Its whole encoding. */
} sn_tbin_value;

/* Messages carry no length, so the scan pulls bytes as it needs them. */
typedef struct sn_tbin_source {
    sn_slice bytes;
    /* Makes `bytes` longer, perhaps moving them. NULL if there are no more. */
    sn_status (*more)(struct sn_tbin_source *self, sn_error *err);
} sn_tbin_source;

typedef struct sn_tbin_reply {
    bool is_exception; /* `body` is a TApplicationException, not the method's result. */
    int32_t sequence;
    sn_tbin_value body; /* A struct that borrows from the source. */
} sn_tbin_reply;

/* SN_CORRUPT if the bytes are not a reply. */
SN_MUST_USE sn_status sn_tbin_scan_reply(sn_tbin_source *source, sn_tbin_reply *out, sn_error *err);

/* These take values out of a scanned reply. A value of another type reads as absent, or empty. */
sn_tbin_value sn_tbin_field(sn_tbin_value record, int16_t id);
int64_t sn_tbin_integer(sn_tbin_value value);
sn_slice sn_tbin_string(sn_tbin_value value);

/* Walks a struct's fields, a list's items, or a map's keys and values in turn. */
typedef struct sn_tbin_walk {
    sn_tbin_value value;
    int16_t field_id;

    /* Private. */
    sn_slice rest;
    bool in_struct;
    sn_tbin_type types[2];
    size_t count;
} sn_tbin_walk;

sn_tbin_walk sn_tbin_walk_of(sn_tbin_value container);
bool sn_tbin_next(sn_tbin_walk *walk);

/* A call is this, then the arguments as fields, then sn_tbin_put_end. */
void sn_tbin_put_call(sn_text *out, const char *method, int32_t sequence);

/* Starts a field; its value follows. A struct's value is its fields, then sn_tbin_put_end. */
void sn_tbin_put_field(sn_text *out, int16_t id, sn_tbin_type type);
void sn_tbin_put_end(sn_text *out);

void sn_tbin_put_i32(sn_text *out, int32_t value);
void sn_tbin_put_string(sn_text *out, sn_slice value);

/* Each of these writes a field. A list's items, or a map's keys and values, follow. */
void sn_tbin_put_i32_field(sn_text *out, int16_t id, int32_t value);
void sn_tbin_put_i64_field(sn_text *out, int16_t id, int64_t value);
void sn_tbin_put_string_field(sn_text *out, int16_t id, const char *value);
void sn_tbin_put_list_field(sn_text *out, int16_t id, sn_tbin_type item_type, size_t count);
void sn_tbin_put_string_map_field(sn_text *out, int16_t id, size_t count);

#endif
