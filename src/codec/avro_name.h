/* codec/avro_name.h: names that Avro accepts. Iceberg's writers use them in Parquet too. */
#ifndef SN_CODEC_AVRO_NAME_H
#define SN_CODEC_AVRO_NAME_H

#include "base/arena.h"

/* Escapes as Java does: "1 a" becomes "_1_x20a". Letters outside ASCII are escaped too. */
const char *sn_avro_name(sn_arena *arena, const char *name);

#endif
