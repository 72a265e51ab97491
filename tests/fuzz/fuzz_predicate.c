/* Parses the input as a predicate. No row is outside both it and its negation. */
#include "iceberg/filter.h"

#include "support/sample_table.h"

#define SPEC                                                       \
    "[{'source-id': 1, 'name': 'a', 'transform': 'truncate[10]'}," \
    " {'source-id': 2, 'name': 'b', 'transform': 'truncate[2]'},"  \
    " {'source-id': 3, 'name': 'h', 'transform': 'hour'},"         \
    " {'source-id': 3, 'name': 'y', 'transform': 'year'},"         \
    " {'source-id': 4, 'name': 'c', 'transform': 'bucket[4]'},"    \
    " {'source-id': 5, 'name': 'score', 'transform': 'identity'}," \
    " {'source-id': 7, 'name': 'blob', 'transform': 'identity'}]"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static sn_metadata *metadata;
    if (!metadata)
        metadata = sample_metadata(2, SPEC);
    const sn_value tuple[] = {
        sn_value_integer(10),
        sn_value_bytes(sn_slice_str("ab")),
        sn_value_integer(0),
        sn_value_integer(0),
        sn_value_integer(1),
        sn_value_real(1),
        sn_value_bytes(sn_slice_str("a")),
    };
    const sn_data_file file = {.partition = tuple, .partition_count = SN_COUNT_OF(tuple)};
    char *text = sn_strndup(data, size);
    char *negated = sn_strf("NOT (%s)", text);
    sn_filter *filter = NULL;
    sn_filter *negation = NULL;
    sn_error err;
    if (sn_filter_parse(metadata, text, &filter, &err) == SN_OK &&
        sn_filter_parse(metadata, negated, &negation, &err) == SN_OK)
        SN_ASSERT(sn_filter_matches_file(filter, &file) || sn_filter_matches_file(negation, &file));
    sn_filter_free(filter);
    sn_filter_free(negation);
    free(text);
    free(negated);
    return 0;
}
