/* Statistics as files hold them: which to believe, and which may be written. */
#include "parquet/wire.h"

#include <math.h>

#define TYPE_ORDER 1
#define IEEE_754_TOTAL_ORDER 2
#define FOOTER_BOUND_BYTES 256
#define VERSION(major, minor, patch) ((major)*1000000L + (minor)*1000L + (patch))

/* The version that follows `prefix`, or -1 if the text starts otherwise. */
static long version_after(const char *text, const char *prefix)
{
    if (strncmp(text, prefix, strlen(prefix)) != 0)
        return -1;
    text += strlen(prefix);
    long part[3] = {0};
    for (size_t i = 0; i < SN_COUNT_OF(part); i++) {
        for (; *text >= '0' && *text <= '9'; text++)
            part[i] = SN_MIN(part[i] * 10 + (*text - '0'), 999);
        text += *text == '.';
    }
    return VERSION(part[0], part[1], part[2]);
}

sn_pq_origin sn_pq_origin_of(const char *created_by)
{
    long java = version_after(created_by, "parquet-mr version ");
    if (java >= VERSION(1, 10, 0) || version_after(created_by, "sinter version ") >= 0 ||
        version_after(created_by, "parquet-cpp-arrow version ") >= VERSION(6, 0, 0))
        return SN_PQ_FROM_PROVEN;
    if ((java >= 0 && java < VERSION(1, 2, 9)) || strcmp(created_by, "parquet-mr") == 0)
        return SN_PQ_FROM_EARLY_JAVA;
    return SN_PQ_FROM_OTHER;
}

static bool is_bytes(const sn_pq_leaf *leaf)
{
    return leaf->type == SN_PQ_BYTE_ARRAY || leaf->type == SN_PQ_FIXED;
}

/* Whether the order is the one that the legacy bounds were always in. */
static bool is_signed_number(const sn_pq_leaf *leaf)
{
    return leaf->order == SN_PQ_SIGNED && !is_bytes(leaf);
}

sn_pq_trust sn_pq_trust_of(const sn_pq_leaf *leaf, sn_pq_origin origin, int column_order)
{
    bool proven = origin == SN_PQ_FROM_PROVEN;
    bool is_float = sn_pq_is_float(leaf);
    bool order_is_ours = column_order == TYPE_ORDER ||
                         (column_order == IEEE_754_TOTAL_ORDER && is_float) ||
                         (column_order == 0 && is_signed_number(leaf));
    /* Several writers have compared decimals as plain bytes, or miscounted nulls in nested fields.
     * Before `min_value` existed, one NaN could hide a whole page from the bounds. */
    bool is_byte_decimal = leaf->order == SN_PQ_SIGNED && is_bytes(leaf);
    return (sn_pq_trust){
        .bounds = leaf->order != SN_PQ_UNORDERED && order_is_ours && (proven || !is_byte_decimal),
        .legacy_bounds = is_signed_number(leaf) && !is_float,
        .null_counts = proven || (leaf->max_def <= 1 && leaf->max_rep == 0),
    };
}

sn_pq_stats sn_pq_no_stats(void)
{
    return (sn_pq_stats){.null_count = SN_PQ_UNKNOWN_COUNT, .nan_count = SN_PQ_UNKNOWN_COUNT};
}

static void drop_bounds(sn_pq_stats *stats)
{
    *stats = (sn_pq_stats){.null_count = stats->null_count, .nan_count = stats->nan_count};
}

static double load_float(sn_slice bytes)
{
    float narrow;
    double wide;
    if (bytes.size == sizeof narrow) {
        memcpy(&narrow, bytes.data, sizeof narrow);
        return narrow;
    }
    memcpy(&wide, bytes.data, sizeof wide);
    return wide;
}

/* In a file, a bound of zero says nothing about the sign of the zeros. */
static void widen_zeros(sn_pq_stats *stats)
{
    static const uint8_t zeros[9] = {[8] = 0x80};
    if (load_float(stats->min) == 0) {
        stats->min.data = zeros + sizeof zeros - stats->min.size;
        stats->min_is_exact = false;
    }
    if (load_float(stats->max) == 0) {
        stats->max.data = zeros;
        stats->max_is_exact = false;
    }
}

static bool is_valid_bound(const sn_pq_leaf *leaf, sn_slice bound)
{
    if (leaf->type == SN_PQ_BYTE_ARRAY)
        return bound.size > 0 || leaf->order == SN_PQ_UNSIGNED;
    if (bound.size != leaf->value_bytes)
        return false;
    if (leaf->type == SN_PQ_BOOLEAN)
        return bound.data[0] <= 1;
    return !sn_pq_is_float(leaf) || !isnan(load_float(bound));
}

void sn_pq_vet_stats(const sn_pq_leaf *leaf, sn_pq_trust trust, sn_pq_stats *stats)
{
    if (leaf->max_def == 0)
        stats->null_count = 0;
    else if (!trust.null_counts || stats->null_count < 0)
        stats->null_count = SN_PQ_UNKNOWN_COUNT;
    stats->nan_count = sn_pq_is_float(leaf) ? SN_MAX(stats->nan_count, SN_PQ_UNKNOWN_COUNT) : 0;

    if (!stats->has_bounds || !is_valid_bound(leaf, stats->min) ||
        !is_valid_bound(leaf, stats->max)) {
        drop_bounds(stats);
        return;
    }
    if (sn_pq_is_float(leaf))
        widen_zeros(stats);
    if (sn_pq_compare(leaf, stats->min, stats->max) > 0)
        drop_bounds(stats);
}

sn_pq_stats sn_pq_read_stats(sn_thrift_reader *reader, const sn_pq_leaf *leaf, sn_pq_trust trust)
{
    enum {
        LEGACY_MAX = 1,
        LEGACY_MIN,
        MAX = 5,
        MIN
    };
    sn_slice bound[MIN + 1] = {{0}};
    sn_pq_stats stats = sn_pq_no_stats();
    /* Only a byte array can have been cut short and still pass for a value. */
    stats.min_is_exact = stats.max_is_exact = leaf->type != SN_PQ_BYTE_ARRAY;

    SN_THRIFT_FIELDS (reader, field) {
        switch (field.key) {
        case SN_THRIFT_KEY(LEGACY_MAX, BINARY):
        case SN_THRIFT_KEY(LEGACY_MIN, BINARY):
        case SN_THRIFT_KEY(MAX, BINARY):
        case SN_THRIFT_KEY(MIN, BINARY):
            bound[field.id] = sn_thrift_binary(reader);
            break;
        case SN_THRIFT_KEY(3, I64):
            stats.null_count = sn_thrift_i64(reader);
            break;
        case SN_THRIFT_KEY(7, BOOL):
            stats.max_is_exact = field.flag;
            break;
        case SN_THRIFT_KEY(8, BOOL):
            stats.min_is_exact = field.flag;
            break;
        case SN_THRIFT_KEY(9, I64):
            stats.nan_count = sn_thrift_i64(reader);
            break;
        default:
            sn_thrift_skip(reader, &field);
        }
    }
    bool is_legacy = !bound[MIN].data && !bound[MAX].data;
    stats.min = bound[is_legacy ? LEGACY_MIN : MIN];
    stats.max = bound[is_legacy ? LEGACY_MAX : MAX];
    stats.has_bounds =
        stats.min.data && stats.max.data && (is_legacy ? trust.legacy_bounds : trust.bounds);
    return stats;
}

static bool continues_character(uint8_t byte)
{
    return (byte & 0xc0) == 0x80;
}

/* Cuts between characters, so that text stays valid UTF-8. */
static sn_slice shorten_lower(sn_slice value, size_t limit_bytes)
{
    while (limit_bytes > 0 && continues_character(value.data[limit_bytes]))
        limit_bytes--;
    return sn_slice_of(value.data, limit_bytes);
}

/* Raises the last character that can be raised in its final byte, if there is one. */
static sn_slice shorten_upper(sn_slice value, size_t limit_bytes, uint8_t *room)
{
    for (size_t size = limit_bytes; size > 0; size--) {
        uint8_t last = value.data[size - 1];
        if (continues_character(value.data[size]) || last == 0x7f || last == 0xbf || last == 0xff)
            continue;
        memcpy(room, value.data, size);
        room[size - 1]++;
        return sn_slice_of(room, size);
    }
    return value;
}

sn_pq_stats sn_pq_storable_stats(const sn_pq_leaf *leaf, sn_pq_stats stats, size_t limit_bytes,
                                 uint8_t *room)
{
    if (stats.has_bounds && sn_pq_is_float(leaf))
        widen_zeros(&stats);
    if (leaf->type == SN_PQ_BYTE_ARRAY && leaf->order == SN_PQ_UNSIGNED && stats.has_bounds) {
        if (stats.min.size > limit_bytes) {
            stats.min = shorten_lower(stats.min, limit_bytes);
            stats.min_is_exact = false;
        }
        if (stats.max.size > limit_bytes) {
            stats.max = shorten_upper(stats.max, limit_bytes, room);
            stats.max_is_exact = false;
        }
    }
    /* Spark sorts NaN above every number, and would skip it by a maximum that leaves it out. */
    if (stats.nan_count != 0 || SN_MAX(stats.min.size, stats.max.size) > SN_PQ_MAX_BOUND_BYTES)
        drop_bounds(&stats);
    return stats;
}

void sn_pq_put_stats(sn_thrift_writer *writer, int id, const sn_pq_leaf *leaf,
                     const sn_pq_stats *stats)
{
    uint8_t room[FOOTER_BOUND_BYTES];
    sn_pq_stats stored = sn_pq_storable_stats(leaf, *stats, sizeof room, room);

    sn_thrift_begin_struct(writer, id);
    if (stored.has_bounds && is_signed_number(leaf)) {
        sn_thrift_put_binary(writer, 1, stored.max);
        sn_thrift_put_binary(writer, 2, stored.min);
    }
    if (stored.null_count >= 0)
        sn_thrift_put_i64(writer, 3, stored.null_count);
    if (stored.has_bounds) {
        sn_thrift_put_binary(writer, 5, stored.max);
        sn_thrift_put_binary(writer, 6, stored.min);
        sn_thrift_put_bool(writer, 7, stored.max_is_exact);
        sn_thrift_put_bool(writer, 8, stored.min_is_exact);
    }
    if (sn_pq_is_float(leaf) && stored.nan_count >= 0)
        sn_thrift_put_i64(writer, 9, stored.nan_count);
    sn_thrift_end_struct(writer);
}
