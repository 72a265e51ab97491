/* The AWS Glue Data Catalog, through its JSON protocol. */
#include "catalog/paging.h"
#include "catalog/parameters.h"
#include "catalog/pointer.h"
#include "net/aws.h"
#include "net/settings.h"
#include "net/url.h"

typedef struct glue_catalog {
    sn_pointer_catalog pointer;
    sn_http *http;
    sn_aws *aws;
    char *name;
    char *url;
    char *endpoint;
    char *arn;
    char *catalog_id; /* NULL: the account's own. */
    bool skip_archive;
} glue_catalog;

static sn_status explain(const glue_catalog *self, const sn_http_reply *reply, sn_error *err)
{
    static const struct {
        const char *type;
        sn_status status;
        const char *advice;
    } meanings[] = {
        {"EntityNotFound", SN_NOT_FOUND, ""},
        {"ConcurrentModification", SN_CONFLICT, ""},
        {"VersionMismatch", SN_CONFLICT, ""},
        {"OperationTimeout", SN_COMMIT_UNKNOWN, ""},
        {"InternalService", SN_COMMIT_UNKNOWN, ""},
        {"FederationSource", SN_COMMIT_UNKNOWN, ""}, /* Passed on to another catalog. */
        {"AccessDenied", SN_DENIED, "; check the IAM policy and Lake Formation grants"},
        {"UnrecognizedClient", SN_DENIED, "; check the credentials and region"},
        {"Signature", SN_DENIED, "; check the credentials and the clock"},
        {"Token", SN_DENIED, "; check the credentials"},
        {"ResourceNumberLimit", SN_IO, "; delete the table's old versions in Glue"},
    };
    sn_refusal error = sn_aws_error_of(reply);
    sn_status status = sn_http_fail(err, self->url, reply, error.detail);
    for (size_t i = 0; i < SN_COUNT_OF(meanings); i++)
        if (strstr(error.code, meanings[i].type))
            return sn_fail(err, meanings[i].status, "%s%s", err->message, meanings[i].advice);
    return status;
}

/* Glue reports these passing failures as a 400. */
static sn_http_verdict judge_read(void *context, const sn_http_reply *reply)
{
    if (reply->status == 400) {
        sn_refusal error = sn_aws_error_of(reply);
        if (strstr(error.code, "OperationTimeout") || strstr(error.code, "Retryable"))
            return SN_HTTP_RETRY;
    }
    return sn_aws_judge(context, reply);
}

/* Only the answer to a commit may be empty. One that is not JSON is not Glue's. */
static sn_status read_answer(const glue_catalog *self, const sn_http_reply *reply, json_t **out,
                             sn_error *err)
{
    if (!out && reply->body.size == 0)
        return SN_OK;
    json_t *answer = NULL;
    sn_status status = sn_json_parse(sn_buffer_slice(&reply->body), &answer, err);
    if (out)
        *out = answer;
    else
        json_decref(answer);
    return sn_context(err, status == SN_OK || out ? status : SN_COMMIT_UNKNOWN,
                      "the answer from %s", self->endpoint);
}

/* Takes `input`. A call without `out` is a commit. */
static sn_status call(const glue_catalog *self, const char *action, json_t *input, json_t **out,
                      sn_error *err)
{
    if (self->catalog_id)
        sn_json_set_text(input, "CatalogId", self->catalog_id);
    char *body = json_dumps(input, JSON_COMPACT);
    json_decref(input);
    sn_aws_call signer = {.aws = self->aws, .service = "glue", .region = sn_aws_region(self->aws)};
    sn_http_request request = sn_aws_json_request(self->url, "AWSGlue", action);
    request.body = sn_slice_str(body ? body : "");
    request.at_most_once = !out;
    sn_aws_call_attach(&signer, &request);
    if (out)
        request.judge = judge_read;

    sn_http_reply reply = {.body.budget = self->pointer.env->budget};
    sn_status status = sn_http_send(self->http, &request, &reply, err);
    if (status == SN_OK && !sn_http_succeeded(&reply))
        status = explain(self, &reply, err);
    else if (status == SN_OK)
        status = read_answer(self, &reply, out, err);
    if (status != SN_OK && (reply.in_doubt || status == SN_COMMIT_UNKNOWN) && !out)
        status = SN_COMMIT_UNKNOWN;
    else if (status == SN_COMMIT_UNKNOWN)
        status = SN_IO;

    sn_http_reply_clear(&reply);
    sn_http_request_clear(&request);
    sn_aws_call_clear(&signer);
    free(body);
    return sn_context(err, status, "Glue %s", action);
}

/* An input that names the database. */
static sn_status input_for(const sn_namespace *levels, json_t **out, sn_error *err)
{
    if (levels->count != 1)
        return sn_fail(err, SN_NOT_FOUND, "Glue's namespaces have exactly one level");
    *out = json_object();
    sn_json_set_text(*out, "DatabaseName", levels->items[0]);
    return SN_OK;
}

typedef struct listing {
    const glue_catalog *catalog;
    const sn_namespace *parent;
    sn_namespaces *namespaces; /* One of these two is being filled. */
    sn_table_ids *tables;
} listing;

static sn_status fetch_page(void *context, const char *token, json_t **page, sn_error *err)
{
    const listing *list = context;
    json_t *input;
    if (list->tables)
        SN_TRY(input_for(list->parent, &input, err));
    else
        input = json_object();
    if (token)
        sn_json_set_text(input, "NextToken", token);
    return call(list->catalog, list->tables ? "GetTables" : "GetDatabases", input, page, err);
}

static sn_status add_item(void *context, const json_t *item, sn_error *err)
{
    const listing *list = context;
    const char *name;
    SN_TRY(sn_json_need_string(item, "Name", &name, err));
    if (list->namespaces)
        SN_VEC_PUSH(list->namespaces, sn_namespace_extend(list->parent, name));
    else if (sn_parameters_mean_iceberg(json_object_get(item, "Parameters")))
        SN_VEC_PUSH(list->tables, sn_table_id_of(list->parent, name));
    return SN_OK;
}

static sn_status glue_list_namespaces(sn_catalog *catalog, const sn_namespace *parent,
                                      sn_namespaces *out, sn_error *err)
{
    listing list = {(glue_catalog *)catalog, parent, .namespaces = out};
    sn_paging paging = {"DatabaseList", "NextToken", fetch_page, add_item, &list};
    return parent->count ? SN_OK : sn_paging_run(&paging, err);
}

static sn_status glue_list_tables(sn_catalog *catalog, const sn_namespace *parent,
                                  sn_table_ids *out, sn_error *err)
{
    listing list = {(glue_catalog *)catalog, parent, .tables = out};
    return sn_paging_run(&(sn_paging){"TableList", "NextToken", fetch_page, add_item, &list}, err);
}

/* The caller owns `*table`, also after a failure; `*location` borrows from it. */
static sn_status get_table(const glue_catalog *self, const sn_table_id *id, json_t **table,
                           const char **location, sn_error *err)
{
    json_t *input, *answer = NULL;
    SN_TRY(input_for(&id->parent, &input, err));
    sn_json_set_text(input, "Name", id->name);
    SN_TRY(call(self, "GetTable", input, &answer, err));
    *table = json_incref(json_object_get(answer, "Table"));
    json_decref(answer);
    if (!json_is_object(*table))
        return sn_fail(err, SN_CORRUPT, "Glue's answer holds no table");
    return sn_parameters_location(json_object_get(*table, "Parameters"), location, err);
}

static sn_status glue_locate(sn_pointer_catalog *catalog, const sn_table_id *id, char **location,
                             sn_error *err)
{
    json_t *table = NULL;
    const char *found;
    sn_status status = get_table((glue_catalog *)catalog, id, &table, &found, err);
    if (status == SN_OK)
        *location = sn_strdup(found);
    json_decref(table);
    return status;
}

/* UpdateTable replaces the whole entry, so everything goes back but what Glue sets itself. */
static void strip_read_only(json_t *table)
{
    static const char *const keys[] = {
        "CatalogId",          "CreateTime",     "CreatedBy",
        "DatabaseName",       "FederatedTable", "IsMaterializedView",
        "IsMultiDialectView", "Status",         "IsRegisteredWithLakeFormation",
        "UpdateTime",         "VersionId",      "IcebergTableMetadata",
        "RLSProperties",
    };
    for (size_t i = 0; i < SN_COUNT_OF(keys); i++)
        json_object_del(table, keys[i]);
}

static sn_status glue_swap(sn_pointer_catalog *catalog, const sn_table *base,
                           const sn_metadata *next, sn_error *err)
{
    const glue_catalog *self = (glue_catalog *)catalog;
    json_t *table = NULL, *input;
    const char *location;
    sn_status status;
    SN_CHECK(get_table(self, &base->id, &table, &location, err));
    SN_CHECK(sn_pointer_check(base, location, err));
    /* Glue overwrites blindly unless given a version: that of the very read we have checked. */
    const char *version = sn_setting(table, "VersionId");
    if (!version)
        SN_CHECK(sn_fail(err, SN_UNSUPPORTED,
                         "Glue gave no VersionId, without which a commit could undo another's"));
    SN_CHECK(input_for(&base->id.parent, &input, err));
    sn_json_set_text(input, "VersionId", version);
    json_object_set_new(input, "SkipArchive", json_boolean(self->skip_archive));
    sn_parameters_advance(json_object_get(table, "Parameters"), base->metadata, next);
    strip_read_only(table);
    json_object_set(input, "TableInput", table);
    status = call(self, "UpdateTable", input, NULL, err);
done:
    json_decref(table);
    return status;
}

static void glue_close(sn_catalog *catalog)
{
    glue_catalog *self = (glue_catalog *)catalog;
    sn_storage_close(self->pointer.storage);
    sn_http_free(self->http);
    sn_aws_close(self->aws);
    free(self->name);
    free(self->url);
    free(self->endpoint);
    free(self->arn);
    free(self->catalog_id);
    free(self);
}

static const sn_catalog_ops glue_ops = {
    .list_namespaces = glue_list_namespaces,
    .list_tables = glue_list_tables,
    .load_table = sn_pointer_load_table,
    .commit = sn_pointer_commit,
    .close = glue_close,
};

sn_status sn_glue_catalog_open(const sn_env *env, const char *name, const json_t *properties,
                               sn_catalog **out, sn_error *err)
{
    glue_catalog *self = SN_NEW(glue_catalog);
    sn_http_options options;
    sn_status status;
    SN_CHECK(sn_property_bool(properties, "glue.skip-archive", true, &self->skip_archive, err));
    SN_CHECK(sn_http_options_parse(properties, "glue", &options, err));
    SN_CHECK(sn_aws_open(env, properties, "glue", &self->aws, err));
    const char *region = sn_aws_region(self->aws);
    if (!region)
        SN_CHECK(sn_fail(err, SN_INVALID, "Glue needs a region: set glue.region or AWS_REGION"));
    SN_CHECK(sn_storage_open(env, properties, &self->pointer.storage, err));

    const char *url = sn_setting(properties, "glue.endpoint");
    self->url = url ? sn_setting_endpoint(url, "https") : sn_aws_endpoint("glue", region);
    self->catalog_id = sn_strdup(sn_setting(properties, "glue.id"));
    self->endpoint = sn_strf("%s%s%s", sn_redact_url(self->url).text, self->catalog_id ? "/" : "",
                             self->catalog_id ? self->catalog_id : "");
    self->name = sn_strdup(name ? name : "default");
    self->arn = sn_strf("arn:%s:glue:%s:%.12s", sn_aws_partition_of(region).name, region,
                        sn_either(self->catalog_id, "*"));
    self->http = sn_http_new(env, &options);
    self->pointer.base = (sn_catalog){
        &glue_ops, "glue", self->name, self->endpoint, sn_catalog_traits_for(properties),
        self->arn};
    self->pointer.base.traits.lower_case_names = true;
    self->pointer.env = env;
    self->pointer.locate = glue_locate;
    self->pointer.swap = glue_swap;
    *out = &self->pointer.base;
    return SN_OK;
done:
    glue_close(&self->pointer.base);
    return status;
}
