#include "catalog/iam_policy.h"

#include "base/text.h"

typedef struct policy {
    json_t *statements;
    bool for_maintenance;
} policy;

/* Takes `resources`. Actions are separated by spaces; `to_write` counts only for maintenance. */
static json_t *allow(const policy *out, const char *to_read, const char *to_write,
                     json_t *resources)
{
    json_t *actions = json_array();
    char *all = sn_strf("%s %s", to_read, out->for_maintenance ? to_write : ""), *rest;
    for (char *word = strtok_r(all, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
        json_array_append_new(actions, json_string(word));
    free(all);
    json_t *statement =
        json_pack("{s:s,s:o,s:o}", "Effect", "Allow", "Action", actions, "Resource", resources);
    json_array_append_new(out->statements, statement);
    return statement;
}

/* `name` comes from the lake, so IAM's wildcards and variables in it are made literal. */
static json_t *add_resource(json_t *list, const char *before, const char *name, const char *after)
{
    sn_text text = {0};
    sn_text_puts(&text, before);
    for (const char *at = name; *at; at++) {
        if (strchr("*?$", *at))
            sn_text_printf(&text, "${%c}", *at);
        else
            sn_text_putc(&text, *at);
    }
    sn_text_puts(&text, after);
    json_array_append_new(list, sn_json_text(sn_text_str(&text)));
    sn_text_clear(&text);
    return list;
}

static void allow_bucket(const policy *out, const char *arn_start, const sn_bucket *bucket)
{
    const char *name = bucket->name + strlen("s3://");
    char *folder = sn_strf("%s/%s", name, bucket->prefix);
    allow(out, "s3:GetObject", "s3:PutObject s3:DeleteObject s3:AbortMultipartUpload",
          add_resource(json_array(), arn_start, folder, "*"));
    free(folder);

    json_t *listing =
        allow(out, "s3:ListBucket", "", add_resource(json_array(), arn_start, name, ""));
    if (*bucket->prefix)
        json_object_set_new(listing, "Condition",
                            json_pack("{s:{s:o}}", "StringLike", "s3:prefix",
                                      add_resource(json_array(), "", bucket->prefix, "*")));
    /* These two cannot be limited to a prefix. */
    if (out->for_maintenance)
        allow(out, "", "s3:ListBucketMultipartUploads s3:GetBucketVersioning",
              add_resource(json_array(), arn_start, name, ""));
}

static void allow_glue(const policy *out, const char *arn, const sn_table_ids *tables)
{
    char *database = sn_strf("%s:database/", arn), *table = sn_strf("%s:table/", arn);
    json_t *resources = add_resource(json_array(), arn, "", ":catalog");
    sn_map seen = {0};
    for (size_t i = 0; i < tables->count; i++) {
        const char *name = tables->items[i].parent.items[0];
        bool is_new;
        sn_map_put(&seen, sn_slice_str(name), &is_new);
        if (is_new)
            add_resource(add_resource(resources, database, name, ""), table, name, "/*");
    }
    allow(out, "glue:GetDatabases glue:GetTables glue:GetTable", "glue:UpdateTable", resources);
    sn_map_clear(&seen);
    free(table);
    free(database);
}

static void allow_table_bucket(const policy *out, const char *arn)
{
    allow(out, "s3tables:GetTableBucket s3tables:ListNamespaces s3tables:ListTables", "",
          add_resource(json_array(), "", arn, ""));
    allow(out, "s3tables:GetTableMetadataLocation s3tables:GetTableData",
          "s3tables:UpdateTableMetadataLocation s3tables:PutTableData",
          add_resource(json_array(), "", arn, "/table/*"));
}

json_t *sn_iam_policy(const sn_survey *survey, const sn_catalog *catalog, bool for_maintenance)
{
    policy out = {json_array(), for_maintenance};
    bool is_table_bucket = catalog->arn && strstr(catalog->arn, ":s3tables:");
    if (is_table_bucket)
        allow_table_bucket(&out, catalog->arn);
    else if (catalog->arn)
        allow_glue(&out, catalog->arn, &survey->selection.tables);

    const char *partition = catalog->arn ? catalog->arn + strlen("arn:") : "aws";
    char *arn_start = sn_strf("arn:%.*s:s3:::", (int)strcspn(partition, ":"), partition);
    for (size_t i = 0; !is_table_bucket && i < survey->buckets.count; i++) {
        const sn_bucket *bucket = &survey->buckets.items[i];
        if (bucket->needs_own_credentials && sn_starts_with(bucket->name, "s3://"))
            allow_bucket(&out, arn_start, bucket);
    }
    free(arn_start);
    if (json_array_size(out.statements))
        return json_pack("{s:s,s:o}", "Version", "2012-10-17", "Statement", out.statements);
    json_decref(out.statements);
    return NULL;
}
