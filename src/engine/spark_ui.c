/* Reads a Spark driver's load from its monitoring API. */
#include "base/map.h"
#include "engine/spark.h"
#include "net/settings.h"
#include "net/timestamp.h"
#include "net/url.h"

/* Takes `url`. */
static sn_status get_list(const sn_spark *self, char *url, json_t **out, sn_error *err)
{
    sn_http_request request = {.method = "GET", .url = url};
    SN_TRY(sn_spark_call(self, &request, NULL, out, NULL, err));
    return json_is_array(*out) ? SN_OK : sn_fail(err, SN_CORRUPT, "the answer is not a list");
}

/* Spark writes "2024-01-31T12:00:00.000GMT". */
static int64_t start_ms(const json_t *job)
{
    const char *text = sn_json_string(job, "submissionTime", "");
    char *time = sn_strf("%.*sZ", (int)strcspn(text, "G"), text);
    int64_t parsed = sn_timestamp_parse(time);
    free(time);
    return parsed;
}

static const char *tag_with(const json_t *job, const char *part)
{
    const json_t *tags = json_object_get(job, "jobTags");
    for (size_t i = 0; i < json_array_size(tags); i++) {
        const char *tag = json_string_value(json_array_get(tags, i));
        if (tag && strstr(tag, part))
            return tag;
    }
    return NULL;
}

/* A statement may run several jobs at once. They count as one, as a query does elsewhere. */
static void count_jobs(const json_t *jobs, sn_engine_load *out)
{
    sn_map seen = {0};
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        const json_t *job = json_array_get(jobs, i);
        const char *statement =
            sn_either(tag_with(job, "SparkConnect_OperationTag"), sn_setting(job, "jobGroup"));
        bool is_new = true;
        if (statement)
            sn_map_put(&seen, sn_slice_str(statement), &is_new);
        if (is_new)
            sn_spark_count(out, true, tag_with(job, "_Tag_" SN_SPARK_JOB_PREFIX), start_ms(job));
    }
    sn_map_clear(&seen);
}

sn_status sn_spark_ui_load(const sn_spark *self, const char *url, sn_engine_load *out,
                           sn_error *err)
{
    json_t *applications = NULL, *jobs = NULL;
    sn_text jobs_url = {0};
    sn_status status;
    SN_CHECK(get_list(self, sn_strf("%s/api/v1/applications", url), &applications, err));
    const char *id = sn_setting(json_array_get(applications, 0), "id");
    if (!id || json_array_size(applications) != 1)
        SN_CHECK(sn_fail(err, SN_INVALID, "it lists %zu applications, so it is not a driver's own",
                         json_array_size(applications)));
    sn_text_printf(&jobs_url, "%s/api/v1/applications/", url);
    sn_url_encode(&jobs_url, id);
    sn_text_puts(&jobs_url, "/jobs?status=running");
    SN_CHECK(get_list(self, sn_text_take(&jobs_url), &jobs, err));
    count_jobs(jobs, out);
done:
    json_decref(jobs);
    json_decref(applications);
    return sn_context(err, status, "reading the load from Spark's UI (ui_url)");
}
