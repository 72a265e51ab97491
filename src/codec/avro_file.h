/* codec/avro_file.h: Avro's object container files, held in memory. */
#ifndef SN_CODEC_AVRO_FILE_H
#define SN_CODEC_AVRO_FILE_H

#include "base/map.h"
#include "codec/avro.h"
#include "codec/compress.h"

#define SN_AVRO_SYNC_BYTES 16
#define SN_AVRO_MAX_BLOCK_BYTES ((size_t)1 << 30)
#define SN_AVRO_MAX_SCHEMA_BYTES ((size_t)1 << 20)

/* Reads one file after another, and parses each distinct schema once. */
typedef struct sn_avro_reader {
    const sn_avro_type *schema; /* Of the open file. Valid until the next one is opened. */
    sn_avro_decoder decoder;    /* At the record that sn_avro_reader_next announced. */

    /* Private. */
    sn_cursor header;
    sn_avro_decoder file;
    sn_slice sync;
    sn_codec codec;
    int64_t records_left;
    sn_buffer block;
    sn_compressor *compressor;
    sn_map schemas;
} sn_avro_reader;

void sn_avro_reader_init(sn_avro_reader *reader, sn_budget *budget);
void sn_avro_reader_clear(sn_avro_reader *reader);

/* Borrows `file` until the next one is opened. */
SN_MUST_USE sn_status sn_avro_reader_open(sn_avro_reader *reader, sn_slice file, sn_error *err);

/* A value from the header. `data` is NULL if the key is absent. */
sn_slice sn_avro_reader_header(const sn_avro_reader *reader, const char *key);

/* Moves to the next record, which the caller then reads, whole, from `decoder`. */
SN_MUST_USE sn_status sn_avro_reader_next(sn_avro_reader *reader, bool *found, sn_error *err);

typedef struct sn_avro_header_entry {
    const char *key;
    const char *value; /* NULL leaves the key out. */
} sn_avro_header_entry;

typedef struct sn_avro_writer {
    sn_avro_encoder record; /* Write a record here, then call sn_avro_writer_end_record. */

    /* Private. */
    sn_avro_encoder file;
    sn_buffer compressed;
    sn_compressor *compressor;
    sn_codec codec;
    int level;
    uint8_t sync[SN_AVRO_SYNC_BYTES];
    int64_t block_records;
    size_t raw_bytes; /* Of the blocks written so far, before and after compression. */
    size_t stored_bytes;
} sn_avro_writer;

/* `codec` is none, deflate, snappy or zstd. */
void sn_avro_writer_init(sn_avro_writer *writer, const char *schema, sn_codec codec, int level,
                         const sn_avro_header_entry *header, size_t header_count,
                         sn_budget *budget);
void sn_avro_writer_clear(sn_avro_writer *writer);

SN_MUST_USE sn_status sn_avro_writer_end_record(sn_avro_writer *writer, sn_error *err);

/* About how large the file would be if it were finished now. */
size_t sn_avro_writer_size_bytes(const sn_avro_writer *writer);

/* `*file` borrows from the writer. */
SN_MUST_USE sn_status sn_avro_writer_finish(sn_avro_writer *writer, sn_slice *file, sn_error *err);

#endif
