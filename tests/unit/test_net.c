#include "base/alloc.h"
#include "base/random.h"
#include "net/aws.h"
#include "net/azure.h"
#include "net/crypto.h"
#include "net/timestamp.h"
#include "net/url.h"
#include "net/xml.h"
#include "storage/s3_client.h"
#include "support/check.h"

static void urls_are_printed_without_credentials(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"https://me:pw@host:8181/a/b?sig=pw#pw", "https://host:8181/a/b"},
        {"postgresql://me:p/w?x@y@host/db?password=pw", "postgresql://host/db"},
        {"https://token@host", "https://host"},
        {"https://host:8181/user@example", "https://host:8181/user@example"},
        {"http://[::1]:80/a@b", "http://[::1]:80/a@b"},
        {"me:pw@proxy:3128", "proxy:3128"},
        {"sqlite:////lake/catalog.db", "sqlite:////lake/catalog.db"},
    };
    for (size_t i = 0; i < SN_COUNT_OF(cases); i++)
        assert_string_equal(sn_redact_url(cases[i][0]).text, cases[i][1]);
}

static void a_servers_text_loses_credentials_but_keeps_its_sense(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"bad Bearer abc123def\nbye", "bad Bearer *** bye"},
        {"Bearer token is missing", "Bearer token is missing"},
        {"Invalid token: expired", "Invalid token: expired"},
        {"{\"client_secret\": \"pw\", \"id\": \"me\"}",
         "{\"client_secret\": \"***\", \"id\": \"me\"}"},
        {"GET /c/f?sp=r&sig=a%2Fb&se=1", "GET /c/f?sp=r&sig=***&se=1"},
        {"AccountName=a;AccountKey=cHc=;", "AccountName=a;AccountKey=***;"},
        {"jdbc:postgresql://me:pw@host/db failed", "jdbc:postgresql://host/db failed"},
        {"not valid: eyJhbGciOiJub25lIn0.e30.c2ln", "not valid: ***"},
    };
    for (size_t i = 0; i < SN_COUNT_OF(cases); i++)
        assert_string_equal(sn_redact_text(cases[i][0]).text, cases[i][1]);
}

static void reads_the_times_that_services_write(void **state)
{
    (void)state;
    const int64_t noon_ms = 1706702400000;
    assert_int_equal(sn_timestamp_parse("2024-01-31T12:00:00Z"), noon_ms);
    assert_int_equal(sn_timestamp_parse("2024-01-31T13:30:00.123456+01:30"), noon_ms + 123);
    assert_int_equal(sn_timestamp_parse("Wed, 31 Jan 2024 12:00:00 GMT"), noon_ms);
    assert_string_equal(sn_timestamp_http(noon_ms).text, "Wed, 31 Jan 2024 12:00:00 GMT");
    static const char *const unknown[] = {NULL, "", "soon", "2024-01-31T12:00:00",
                                          "0001-01-01T00:00:00Z"};
    for (size_t i = 0; i < SN_COUNT_OF(unknown); i++)
        assert_int_equal(sn_timestamp_parse(unknown[i]), 0);
}

static void crc32c_is_the_same_however_the_bytes_are_split(void **state)
{
    (void)state;
    assert_int_equal(sn_crc32c(0, sn_slice_str("123456789")), 0xe3069283);
    sn_rng rng = {test_seed()};
    uint8_t bytes[1000];
    uint32_t expected = 0;
    for (size_t i = 0; i < sizeof bytes; i++) {
        bytes[i] = (uint8_t)sn_rng_next(&rng);
        expected = sn_crc32c(expected, sn_slice_of(&bytes[i], 1));
        assert_int_equal(sn_crc32c(0, sn_slice_of(bytes, i + 1)), expected);
    }
}

static void xml_with_a_document_type_is_refused(void **state)
{
    (void)state;
    sn_arena arena = {0};
    const sn_xml *root;
    sn_error err;
    assert_ok(sn_xml_parse(sn_slice_str("<a><b> x&amp;y </b></a>"), "a", &arena, &root, &err));
    assert_string_equal(sn_xml_text(root, "b", NULL), " x&y ");
    assert_fails(sn_xml_parse(sn_slice_str("<!DOCTYPE a [<!ENTITY e 'x'>]><a>&e;</a>"), "a", &arena,
                              &root, &err),
                 SN_CORRUPT, "document type");
    sn_arena_clear(&arena);
}

typedef struct issuer {
    int calls;
    bool is_down;
    int64_t lifetime_ms;
} issuer;

static sn_status issue(void *context, json_t **out, int64_t *expires_ms, sn_error *err)
{
    issuer *self = context;
    self->calls++;
    if (self->is_down)
        return sn_fail(err, SN_IO, "the issuer is down");
    *out = json_integer(self->calls);
    *expires_ms = sn_clock_now_ms(NULL) + self->lifetime_ms;
    return SN_OK;
}

static void a_refused_credential_is_fetched_anew_only_once(void **state)
{
    (void)state;
    issuer source = {.lifetime_ms = SN_HOUR_MS};
    sn_credential_cache *cache = sn_credential_cache_new(issue, &source);
    json_t *first, *second;
    sn_error err;
    assert_ok(sn_credential_cache_get(cache, &first, &err));
    for (int i = 0; i < 3; i++)
        assert_true(sn_credential_cache_renew(cache, first));
    assert_ok(sn_credential_cache_get(cache, &second, &err));
    assert_int_equal(json_integer_value(second), 2);
    assert_int_equal(source.calls, 2);
    json_decref(first);
    json_decref(second);
    sn_credential_cache_free(cache);
}

static void a_credential_outlasts_an_outage_only_while_it_is_valid(void **state)
{
    (void)state;
    issuer source = {.is_down = true};
    sn_credential_cache *cache = sn_credential_cache_new(issue, &source);
    json_t *credential;
    sn_error err;
    sn_credential_cache_seed(cache, json_integer(7), sn_clock_now_ms(NULL) + SN_HOUR_MS);
    assert_ok(sn_credential_cache_get(cache, &credential, &err));
    assert_false(sn_credential_cache_renew(cache, credential));
    json_decref(credential);
    assert_ok(sn_credential_cache_get(cache, &credential, &err));
    assert_int_equal(json_integer_value(credential), 7);

    sn_credential_cache_seed(cache, credential, 1);
    assert_ok(sn_env_sleep(&(sn_env){.threads = 1}, 600, &err));
    assert_fails(sn_credential_cache_get(cache, &credential, &err), SN_IO, "the issuer is down");
    sn_credential_cache_free(cache);
}

/* These two only compute addresses: they have no HTTP client to send anything with. */
static void s3_addresses_follow_the_region_and_the_buckets_name(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"lake", "eu-west-3", "https://lake.s3.eu-west-3.amazonaws.com"},
        {"my.lake", "us-east-1", "https://s3.us-east-1.amazonaws.com/my.lake"},
        {"lake", "cn-north-1", "https://lake.s3.cn-north-1.amazonaws.com.cn"},
    };
    unsetenv("AWS_ENDPOINT_URL");
    unsetenv("AWS_ENDPOINT_URL_S3");
    const sn_env env = {.threads = 1};
    for (size_t i = 0; i < SN_COUNT_OF(cases); i++) {
        json_t *properties = json_pack("{s:s}", "s3.region", cases[i][1]);
        sn_bucket_config config = {.env = &env, .name = cases[i][0], .properties = properties};
        sn_s3_client *client;
        sn_error err;
        assert_ok(sn_s3_client_open(&config, NULL, &client, &err));
        char *url = sn_s3_client_url(client);
        assert_string_equal(url, cases[i][2]);
        free(url);
        sn_s3_client_close(client);
        json_decref(properties);
    }
}

static void azure_addresses_are_those_of_the_blob_service(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"other.dfs.core.windows.net", "https://other.blob.core.windows.net"},
        {"other.blob.core.chinacloudapi.cn", "https://other.blob.core.chinacloudapi.cn"},
        {NULL, "https://ours.blob.core.usgovcloudapi.net"},
    };
    json_t *properties = json_pack("{s:s}", "adls.connection-string",
                                   "AccountName=ours;EndpointSuffix=core.usgovcloudapi.net");
    for (size_t i = 0; i < SN_COUNT_OF(cases); i++) {
        sn_azure *azure;
        sn_error err;
        assert_ok(sn_azure_open(NULL, properties, cases[i][0], NULL, &azure, &err));
        assert_string_equal(sn_azure_endpoint(azure), cases[i][1]);
        sn_azure_close(azure);
    }
    json_decref(properties);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(urls_are_printed_without_credentials),
        cmocka_unit_test(a_servers_text_loses_credentials_but_keeps_its_sense),
        cmocka_unit_test(reads_the_times_that_services_write),
        cmocka_unit_test(crc32c_is_the_same_however_the_bytes_are_split),
        cmocka_unit_test(xml_with_a_document_type_is_refused),
        cmocka_unit_test(a_refused_credential_is_fetched_anew_only_once),
        cmocka_unit_test(a_credential_outlasts_an_outage_only_while_it_is_valid),
        cmocka_unit_test(s3_addresses_follow_the_region_and_the_buckets_name),
        cmocka_unit_test(azure_addresses_are_those_of_the_blob_service),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
