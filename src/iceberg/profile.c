#include "iceberg/profile.h"

#include "base/units.h"
#include "codec/crc.h"

#include <inttypes.h>

#define ROWS_PROPERTY SN_BLOB_DETAIL_PREFIX "rows"
#define NULLS_PROPERTY SN_BLOB_DETAIL_PREFIX "nulls"
#define MIN_PROPERTY SN_BLOB_DETAIL_PREFIX "min"
#define MAX_PROPERTY SN_BLOB_DETAIL_PREFIX "max"
#define CRC_PROPERTY SN_BLOB_DETAIL_PREFIX "crc32"

/* Leaves room to add the rows of any number of files. */
#define MAX_STORED_ROWS (INT64_MAX / 2)

sn_status sn_profile_init(sn_profile *profile, const sn_field *field, sn_budget *budget,
                          sn_error *err)
{
    *profile = (sn_profile){.field = field};
    return sn_theta_init(&profile->sketch, budget, err);
}

void sn_profile_clear(sn_profile *profile)
{
    sn_theta_clear(&profile->sketch);
}

sn_value sn_profile_bound_value(const sn_profile *profile, const sn_profile_bound *bound)
{
    sn_value value;
    sn_error err;
    sn_slice bytes = sn_slice_of(bound->bytes, bound->size);
    sn_status status = sn_value_decode(&profile->field->type, bytes, &value, &err);
    SN_ASSERT(status == SN_OK);
    return value;
}

static int compare_to_bound(const sn_profile *profile, const sn_value *value,
                            const sn_profile_bound *bound)
{
    sn_value held = sn_profile_bound_value(profile, bound);
    return sn_value_compare(value, &held);
}

void sn_profile_widen(sn_profile *profile, const sn_value *value)
{
    sn_value_scratch scratch;
    sn_slice bytes = sn_value_encode(&profile->field->type, value, &scratch);
    sn_profile_bound bound = {.size = SN_MIN(bytes.size, sizeof bound.bytes)};
    memcpy(bound.bytes, bytes.data, bound.size);
    if (!profile->has_range || compare_to_bound(profile, value, &profile->min) < 0)
        profile->min = bound;
    if (!profile->has_range || compare_to_bound(profile, value, &profile->max) > 0)
        profile->max = bound;
    profile->has_range = true;
}

static char *type_name(const sn_profile *profile)
{
    sn_text name = {0};
    sn_type_format(&profile->field->type, &name);
    return sn_text_take(&name);
}

static void set_owned(json_t *properties, const char *key, char *text)
{
    sn_json_set_text(properties, key, text);
    free(text);
}

static void set_bound(json_t *properties, const char *key, const sn_profile_bound *bound)
{
    sn_text hex = {0};
    sn_text_hex(&hex, sn_slice_of(bound->bytes, bound->size));
    sn_json_set_text(properties, key, sn_text_str(&hex));
    sn_text_clear(&hex);
}

static json_t *make_properties(sn_profile *profile, sn_slice sketch)
{
    json_t *properties = json_object();
    set_owned(properties, "ndv", sn_strf("%" PRId64, sn_theta_estimate(&profile->sketch, NULL)));
    set_owned(properties, SN_BLOB_TYPE_PROPERTY, type_name(profile));
    set_owned(properties, ROWS_PROPERTY, sn_strf("%" PRId64, profile->row_count));
    set_owned(properties, NULLS_PROPERTY, sn_strf("%" PRId64, profile->null_count));
    set_owned(properties, CRC_PROPERTY, sn_strf("%" PRIu32, sn_crc32(0, sketch)));
    if (profile->has_range) {
        set_bound(properties, MIN_PROPERTY, &profile->min);
        set_bound(properties, MAX_PROPERTY, &profile->max);
    }
    return properties;
}

sn_status sn_profile_store(sn_profile *profile, const sn_snapshot *snapshot,
                           sn_statistics_writer *writer, sn_error *err)
{
    sn_status status;
    sn_buffer bytes = {.budget = profile->sketch.slots.budget};
    json_t *properties = NULL;
    SN_CHECK(sn_theta_write(&profile->sketch, &bytes, err));
    properties = make_properties(profile, sn_buffer_slice(&bytes));
    sn_puffin_blob blob = {
        .type = SN_THETA_BLOB,
        .field_ids = &profile->field->id,
        .field_count = 1,
        .snapshot_id = snapshot->id,
        .sequence_number = snapshot->sequence_number,
        .codec = "zstd",
        .properties = properties,
    };
    status = sn_statistics_writer_add(writer, blob, sn_buffer_slice(&bytes), err);
done:
    json_decref(properties);
    sn_buffer_clear(&bytes);
    return status;
}

static sn_status load_bound(sn_profile *profile, const char *hex, sn_error *err)
{
    static const sn_type binary = {.kind = SN_TYPE_BINARY};
    sn_arena arena = {0};
    sn_value stored, value;
    sn_status status;
    SN_CHECK(sn_value_parse(&arena, &binary, sn_slice_str(hex), &stored, err));
    SN_CHECK(sn_value_decode(&profile->field->type, stored.bytes, &value, err));
    sn_profile_widen(profile, &value);
done:
    sn_arena_clear(&arena);
    return status;
}

static sn_status load_details(sn_profile *profile, const json_t *properties, sn_slice sketch,
                              sn_error *err)
{
    int64_t crc;
    SN_TRY(sn_property_int(properties, CRC_PROPERTY, -1, 0, UINT32_MAX, &crc, err));
    if (crc != sn_crc32(0, sketch))
        return sn_fail(err, SN_CORRUPT, "its checksum is wrong");
    SN_TRY(sn_property_int(properties, ROWS_PROPERTY, -1, 0, MAX_STORED_ROWS, &profile->row_count,
                           err));
    SN_TRY(sn_property_int(properties, NULLS_PROPERTY, -1, 0, profile->row_count,
                           &profile->null_count, err));
    const char *min = sn_json_string(properties, MIN_PROPERTY, NULL);
    const char *max = sn_json_string(properties, MAX_PROPERTY, NULL);
    if (profile->row_count < 0 || profile->null_count < 0 || !min != !max)
        return sn_fail(err, SN_CORRUPT, "a property is missing");
    if (!min)
        return SN_OK;
    SN_TRY(load_bound(profile, min, err));
    return load_bound(profile, max, err);
}

sn_status sn_profile_load(sn_profile *profile, sn_input *input, const sn_puffin_blob *blob,
                          sn_error *err)
{
    char *type = type_name(profile);
    bool fits = sn_str_equal(type, sn_json_string(blob->properties, SN_BLOB_TYPE_PROPERTY, NULL));
    free(type);
    if (!fits)
        return sn_fail(err, SN_NOT_FOUND, "the sketch may have hashed its values differently");

    sn_status status;
    sn_buffer bytes = {.budget = profile->sketch.slots.budget};
    sn_profile loaded = *profile;
    SN_CHECK(sn_puffin_read_blob(input, blob, &bytes, err));
    SN_CHECK(load_details(&loaded, blob->properties, sn_buffer_slice(&bytes), err));
    SN_CHECK(sn_theta_merge(&loaded.sketch, sn_buffer_slice(&bytes), err));
    *profile = loaded;
done:
    sn_buffer_clear(&bytes);
    return status;
}
