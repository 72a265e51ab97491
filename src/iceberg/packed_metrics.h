/*
 * iceberg/packed_metrics.h: a file's six metric maps in the Avro form that manifests give them.
 * Private to src/iceberg.
 *
 * The packed form is the maps below, in this order, each a union ["null", array of (key, value)].
 * That is how they lie in the manifests we write, so carrying them over is one copy.
 */
#ifndef SN_ICEBERG_PACKED_METRICS_H
#define SN_ICEBERG_PACKED_METRICS_H

#include "codec/avro.h"
#include "iceberg/data_file.h"

typedef enum sn_metric {
    SN_METRIC_SIZE,
    SN_METRIC_VALUES,
    SN_METRIC_NULLS,
    SN_METRIC_NANS,
    SN_METRIC_LOWER_BOUND, /* From here on, values are bytes. */
    SN_METRIC_UPPER_BOUND,
    SN_METRIC_COUNT,
} sn_metric;

/* Writes the file's `packed_metrics`, or else packs its `columns`. */
void sn_metrics_write(sn_avro_encoder *encoder, const sn_data_file *file);

#endif
