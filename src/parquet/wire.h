/* parquet/wire.h: the parts of parquet.thrift that several files of this folder share. */
#ifndef SN_PARQUET_WIRE_H
#define SN_PARQUET_WIRE_H

#include "codec/thrift.h"
#include "parquet/page.h"

#define SN_PQ_MAGIC "PAR1"
#define SN_PQ_MAGIC_BYTES 4

/* The id of the member that a union holds, or 0. The member itself is skipped. */
int sn_pq_read_choice(sn_thrift_reader *reader);

const char *sn_pq_read_text(sn_thrift_reader *reader, sn_arena *arena);

/* Reads a list of SchemaElement. */
SN_MUST_USE sn_status sn_pq_read_schema(sn_thrift_reader *reader, sn_arena *arena,
                                        sn_pq_schema *out, sn_error *err);
void sn_pq_put_schema(sn_thrift_writer *writer, int id, const sn_pq_schema *schema);

/* The program that wrote a file, as far as its known faults go. */
typedef enum sn_pq_origin {
    SN_PQ_FROM_OTHER,
    SN_PQ_FROM_EARLY_JAVA, /* parquet-mr before 1.2.9 */
    SN_PQ_FROM_PROVEN,     /* parquet-mr from 1.10, Arrow C++ from 6, and Sinter */
} sn_pq_origin;

sn_pq_origin sn_pq_origin_of(const char *created_by);

/* `column_order` is the member of the ColumnOrder union, or 0 if the file has none. */
sn_pq_trust sn_pq_trust_of(const sn_pq_leaf *leaf, sn_pq_origin origin, int column_order);

/* Statistics that say nothing. */
sn_pq_stats sn_pq_no_stats(void);

/*
 * Drops or widens what cannot be relied on in statistics from a file, and fills in the counts that
 * the leaf implies.
 */
void sn_pq_vet_stats(const sn_pq_leaf *leaf, sn_pq_trust trust, sn_pq_stats *stats);

/* Reads a Statistics struct, to be vetted. The bounds borrow from the input. */
sn_pq_stats sn_pq_read_stats(sn_thrift_reader *reader, const sn_pq_leaf *leaf, sn_pq_trust trust);

/* Keeps a bound small enough for a footer or an index. */
#define SN_PQ_MAX_BOUND_BYTES 4096

/*
 * Puts bounds in the form that a file may hold: zeros widened, byte arrays cut to about
 * `limit_bytes`, and none beside NaN. `room` has that many bytes and may come to hold the maximum.
 */
sn_pq_stats sn_pq_storable_stats(const sn_pq_leaf *leaf, sn_pq_stats stats, size_t limit_bytes,
                                 uint8_t *room);
void sn_pq_put_stats(sn_thrift_writer *writer, int id, const sn_pq_leaf *leaf,
                     const sn_pq_stats *stats);

/* Appends the header of a page, with its CRC and without statistics. */
SN_MUST_USE sn_status sn_pq_put_page_header(const sn_pq_page *page, sn_buffer *out, sn_error *err);

/* Between sn_codec and CompressionCodec. */
SN_MUST_USE sn_status sn_pq_codec_from_wire(int32_t number, sn_codec *out, sn_error *err);
int32_t sn_pq_codec_to_wire(sn_codec codec);

/*
 * Appends FileMetaData, its length and the magic. A chunk's `trust.bounds` says whether to write
 * its bounds.
 */
SN_MUST_USE sn_status sn_pq_put_footer(const sn_pq_footer *footer, sn_buffer *out, sn_error *err);

#endif
