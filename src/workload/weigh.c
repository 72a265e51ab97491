/*
 * Works out the share of a table's reads that may touch each partition, and stores it for heat.c as
 * {"shares": {NAME: millionths}, "other": their mean, "newest": "day=2024-01-31"}.
 */
#include "iceberg/filter.h"
#include "iceberg/live_files.h"
#include "workload/keys.h"
#include "workload/log.h"
#include "workload/shape.h"
#include "workload/workload.h"

/* Beyond this many tests of a filter against a partition, the reads are sampled. */
#define MAX_TESTS 5000000
#define MIN_SAMPLE 200
#define MAX_SAMPLE 20000

typedef struct partition {
    sn_data_file file; /* Any file in it. */
    int64_t reads;
} partition;

typedef SN_VEC(partition) partitions;

static bool is_partitioned_by(const sn_metadata *metadata, const sn_field *field)
{
    for (size_t i = 0; i < metadata->spec_count; i++) {
        for (size_t n = 0; n < metadata->specs[i]->field_count; n++) {
            const sn_partition_field *each = &metadata->specs[i]->fields[n];
            if ((!field || each->source_id == field->id) &&
                each->transform.kind < SN_TRANSFORM_VOID)
                return true;
        }
    }
    return false;
}

/* Appends the part of the condition that chooses partitions. False, with nothing, if none does. */
static bool put_predicate(const sn_metadata *metadata, const sn_condition *condition, sn_text *out)
{
    size_t start = out->size;
    if (!condition->field) {
        bool any = false, all = true;
        for (const sn_condition *each = condition->operands; each; each = each->next) {
            size_t before = out->size;
            sn_text_puts(out, !any ? "(" : condition->op == SN_OP_AND ? " AND " : " OR ");
            bool chooses = put_predicate(metadata, each, out);
            out->size = chooses ? out->size : before;
            any |= chooses;
            all &= chooses;
        }
        sn_text_putc(out, ')');
        out->size = (condition->op == SN_OP_AND ? any : all) ? out->size : start;
        return out->size > start;
    }
    if (condition->form != SN_CONDITION_EXACT || condition->field->type.kind >= SN_TYPE_FIXED ||
        !is_partitioned_by(metadata, condition->field))
        return false;
    sn_put_quoted(out, sn_slice_str(condition->field->path), '"');
    sn_text_printf(out, " %s %s", sn_condition_operator(condition),
                   condition->value_count > 1 ? "(" : "");
    for (size_t i = 0; i < condition->value_count; i++) {
        sn_text_puts(out, i ? ", " : "");
        sn_condition_format_value(condition, &condition->values[i], out);
    }
    sn_text_puts(out, condition->value_count > 1 ? ")" : "");
    return true;
}

/* Reads by predicate. With too many for the partitions, every nth read stands for n. */
static void gather(const sn_metadata *metadata, const sn_usage *usage, size_t partition_count,
                   sn_map *out)
{
    size_t most = SN_MIN(SN_MAX(MAX_TESTS / partition_count, MIN_SAMPLE), MAX_SAMPLE);
    int64_t stride = usage->read_count <= most ? 1 : usage->total_weight / (int64_t)most + 1,
            seen = 0;
    sn_text text = {0};
    for (size_t i = 0; i < usage->read_count; i++) {
        const sn_read *read = &usage->reads[i];
        int64_t picks = (seen + read->weight) / stride - seen / stride;
        seen += read->weight;
        if (!picks)
            continue;
        text.size = 0;
        if (read->filter)
            put_predicate(metadata, read->filter, &text);
        sn_map_put(out, sn_slice_of(sn_text_str(&text), text.size), NULL)->number += picks;
    }
    sn_text_clear(&text);
}

/* Gives the number of reads. */
static int64_t count_reads(const sn_metadata *metadata, const sn_usage *usage, partitions *all)
{
    sn_map predicates = {0};
    int64_t total = 0;
    gather(metadata, usage, all->count, &predicates);
    for (size_t i = 0; i < predicates.count; i++) {
        const sn_map_entry *entry = &predicates.entries[i];
        sn_filter *filter = NULL;
        sn_error ignored;
        /* One that cannot be parsed stays NULL, and so may touch every partition. */
        if (entry->key.size)
            SN_IGNORE(sn_filter_parse(metadata, (const char *)entry->key.data, &filter, &ignored));
        for (size_t n = 0; n < all->count; n++)
            all->items[n].reads +=
                sn_filter_matches_file(filter, &all->items[n].file) ? entry->number : 0;
        total += entry->number;
        sn_filter_free(filter);
    }
    sn_map_clear(&predicates);
    return total;
}

static void name_newest(const sn_partition_spec *spec, const partitions *all, json_t *out)
{
    for (size_t position = 0; position < spec->field_count; position++) {
        const sn_partition_field *field = &spec->fields[position];
        sn_type_kind kind = field->source ? field->source->type.kind : SN_TYPE_UNKNOWN;
        if (kind < SN_TYPE_DATE || kind > SN_TYPE_TIMESTAMPTZ_NS ||
            !sn_transform_preserves_order(&field->transform))
            continue;
        sn_value newest = {0};
        for (size_t i = 0; i < all->count; i++) {
            const sn_data_file *file = &all->items[i].file;
            if (file->spec_id == spec->id &&
                sn_value_compare(&file->partition[position], &newest) > 0)
                newest = file->partition[position];
        }
        sn_text name = {0};
        sn_partition_format(&(sn_partition_spec){.fields = field, .field_count = 1}, &newest,
                            &name);
        if (newest.kind != SN_VALUE_NULL)
            sn_json_set_text(out, "newest", sn_text_str(&name));
        sn_text_clear(&name);
        return;
    }
}

static char *describe(const sn_metadata *metadata, const sn_usage *usage,
                      const sn_live_files *files)
{
    partitions all = {0};
    bool *seen = sn_calloc(files->partition_count + 1, sizeof *seen);
    for (size_t i = 0; i < files->data.count; i++) {
        const sn_live_file *file = files->data.items[i];
        if (!seen[file->partition->index] && sn_metadata_spec(metadata, file->partition->spec_id))
            SN_VEC_PUSH(&all, (partition){.file = sn_live_file_describe(file)});
        seen[file->partition->index] = true;
    }
    free(seen);
    if (!all.count)
        return NULL;

    int64_t read_count = count_reads(metadata, usage, &all);
    double total = (double)SN_MAX(read_count, 1), sum = 0;
    json_t *result = json_object(), *shares = sn_json_ensure_object(result, "shares");
    for (size_t i = 0; i < all.count; i++) {
        const sn_data_file *file = &all.items[i].file;
        sn_text name = {0};
        sn_partition_format(sn_metadata_spec(metadata, file->spec_id), file->partition, &name);
        double share = (double)all.items[i].reads / total * 1e6;
        sn_json_set_int(shares, sn_text_str(&name), (int64_t)(share + 0.5));
        sum += share;
        sn_text_clear(&name);
    }
    sn_json_set_int(result, "other", (int64_t)(sum / (double)all.count));
    name_newest(metadata->spec, &all, result);
    char *text = json_dumps(result, JSON_COMPACT);
    json_decref(result);
    SN_VEC_CLEAR(&all);
    return text;
}

static sn_status weigh_table(const sn_workload *workload, const char *source, const char *name,
                             int64_t read_count, sn_error *err)
{
    sn_status status;
    sn_table_id id = {0};
    sn_table *table = NULL;
    sn_usage usage = {0};
    sn_live_cache *cache = sn_live_cache_new(workload->env);
    sn_live_files *files = NULL;
    char *shares = NULL;
    SN_CHECK(sn_table_id_parse(name, &id, err));
    status = sn_catalog_load_table(workload->catalog, &id, &table, err);
    SN_CHECK(status == SN_NOT_FOUND ? SN_OK : status);
    if (table && is_partitioned_by(table->metadata, NULL)) {
        const sn_metadata *metadata = table->metadata;
        SN_CHECK(sn_usage_load(workload->state, source, name, metadata, (sn_usage_window){0},
                               workload->env->budget, &usage, err));
        SN_CHECK(sn_live_files_load(cache, metadata, table->storage, metadata->current_snapshot,
                                    &files, err));
        shares = describe(metadata, &usage, files);
    }
    status =
        sn_db_execute(workload->state->db,
                      SN_SQL("UPDATE sinter_read_tables SET partitions = $1, weighed_count = $2"
                             " WHERE table_id = $3",
                             SN_DB_TEXT(shares), SN_DB_INT(read_count),
                             SN_DB_INT(sn_read_table_id(sn_source_id(source), name))),
                      NULL, err);
done:
    free(shares);
    sn_live_files_free(files);
    sn_live_cache_free(cache);
    sn_usage_clear(&usage);
    sn_table_free(table);
    sn_table_id_clear(&id);
    return status;
}

static sn_status take_table(void *context, const char *const *cells, size_t count, sn_error *err)
{
    (void)count;
    (void)err;
    sn_map_put(context, sn_slice_str(cells[0]), NULL)->number = sn_cell_int(cells[1]);
    return SN_OK;
}

sn_status sn_workload_refresh(const sn_workload *workload, sn_error *err)
{
    sn_status status;
    sn_map due = {0};
    char *source = sn_catalog_source(workload->catalog);
    SN_CHECK(sn_workload_expire(workload->state, sn_clock_now_ms(workload->env->clock), err));
    SN_CHECK(sn_db_query(workload->state->db,
                         SN_SQL("SELECT table_name, read_count FROM sinter_read_tables"
                                " WHERE source_id = $1 AND read_count <> weighed_count",
                                SN_DB_INT(sn_source_id(source))),
                         take_table, &due, err));
    for (size_t i = 0; i < due.count; i++) {
        const char *name = (const char *)due.entries[i].key.data;
        if (weigh_table(workload, source, name, due.entries[i].number, err) != SN_OK)
            sn_log(workload->env, SN_LOG_WARNING, "%s: reads per partition are not updated: %s",
                   name, err->message);
        SN_CHECK(sn_env_poll(workload->env, err));
    }
done:
    sn_map_clear(&due);
    free(source);
    return status;
}
