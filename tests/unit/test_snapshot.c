#include "base/hash.h"
#include "catalog/sql.h"
#include "ops/snapshot.h"
#include "ops/step.h"
#include "support/check.h"

typedef struct fixture {
    void *folder;
    sn_env env;
    sn_arena arena;
    sn_table_id id;
    sn_op op;
    sn_session session;
    sn_branch branch;
    size_t file_count;
} fixture;

static int setup(void **state)
{
    sn_error err;
    fixture *self = *state = SN_NEW(fixture);
    scratch_setup(&self->folder);
    const char *folder = self->folder;
    self->env.threads = 2;
    self->op = (sn_op){.env = &self->env, .table_id = &self->id};
    self->op.receipt = sn_receipt_new("test", "db.t", false, 0);

    json_t *settings = json_pack("{s:s+}", "uri", "sqlite:///",
                                 sn_arena_strf(&self->arena, "%s/catalog.db", folder));
    json_t *schema = json_pack("{s:s, s:[{s:i, s:s, s:s, s:b}]}", "type", "struct", "fields", "id",
                               1, "name", "n", "type", "long", "required", 0);
    json_t *properties = json_pack("{s:s}", "commit.manifest.target-size-bytes", "16384");
    sn_table_definition definition = {3, sn_arena_strf(&self->arena, "%s/t", folder), schema, NULL,
                                      properties};
    assert_ok(sn_table_id_parse("db.t", &self->id, &err));
    assert_ok(sn_sql_catalog_create(&self->env, "test", settings, &self->op.catalog, &err));
    assert_ok(sn_sql_catalog_create_table(self->op.catalog, &self->id, &definition, &err));
    assert_ok(sn_session_open(&self->session, &self->op, 0, &err));
    assert_ok(sn_branch_open(&self->branch, &self->session, NULL, &err));
    json_decref(settings);
    json_decref(schema);
    json_decref(properties);
    return 0;
}

static int teardown(void **state)
{
    fixture *self = *state;
    sn_branch_close(&self->branch);
    sn_session_close(&self->session);
    sn_catalog_close(self->op.catalog);
    json_decref(self->op.receipt);
    sn_table_id_clear(&self->id);
    sn_arena_clear(&self->arena);
    scratch_teardown(&self->folder);
    free(self);
    return 0;
}

static sn_data_file *invent_files(fixture *self, size_t count)
{
    sn_data_file *files = SN_ARENA_NEW(&self->arena, sn_data_file, count);
    for (size_t i = 0; i < count; i++)
        files[i] = (sn_data_file){.path = sn_arena_strf(&self->arena, "/%zx.parquet",
                                                        (size_t)sn_hash_mix(self->file_count++)),
                                  .record_count = 10,
                                  .size_bytes = 100};
    return files;
}

typedef struct new_files {
    const sn_data_file *files;
    size_t count;
} new_files;

static sn_status edit_append(void *context, sn_branch *branch, sn_snapshot_edit *edit,
                             sn_error *err)
{
    (void)branch;
    (void)err;
    const new_files *self = context;
    edit->operation = "append";
    for (size_t i = 0; i < self->count; i++)
        SN_VEC_PUSH(&edit->added, (sn_added_file){&self->files[i], SN_SEQUENCE_INHERIT});
    return SN_OK;
}

static sn_status commit_append(sn_branch *branch, const sn_data_file *files, size_t count,
                               sn_error *err)
{
    new_files self = {files, count};
    bool committed;
    return sn_snapshot_commit(branch, edit_append, &self, &committed, err);
}

static const sn_data_file *append(fixture *self, size_t count)
{
    sn_error err;
    const sn_data_file *files = invent_files(self, count);
    assert_ok(commit_append(&self->branch, files, count, &err));
    assert_ok(sn_branch_follow(&self->branch, &err));
    return files;
}

static void large_append_is_split_into_manifests_with_distinct_row_ids(void **state)
{
    fixture *self = *state;
    const size_t count = 20000;
    append(self, count);
    const sn_live_files *files = self->branch.files;
    assert_true(files->list.count > 1);
    assert_int_equal(self->branch.totals.records, 10 * count);

    bool *taken = SN_ARENA_NEW(&self->arena, bool, count);
    for (size_t i = 0; i < files->data.count; i++) {
        size_t slot = (size_t)files->data.items[i]->first_row_id.value / 10;
        assert_true(slot < count && !taken[slot]);
        taken[slot] = true;
    }
}

static void path_that_is_live_is_not_added_again(void **state)
{
    fixture *self = *state;
    sn_error err;
    assert_fails(commit_append(&self->branch, append(self, 1), 1, &err), SN_CONFLICT,
                 "in the table already");
}

static sn_status replace_one_file_by_two(void *context, sn_branch *branch, sn_snapshot_edit *edit,
                                         sn_error *err)
{
    (void)err;
    const sn_data_file *files = invent_files(context, 2);
    edit->operation = "replace";
    SN_VEC_PUSH(&edit->removed, branch->files->data.items[0]);
    SN_VEC_PUSH(&edit->added, (sn_added_file){&files[0], 1});
    SN_VEC_PUSH(&edit->added, (sn_added_file){&files[1], 1});
    return SN_OK;
}

static void replace_that_gains_rows_is_refused(void **state)
{
    fixture *self = *state;
    sn_error err;
    bool committed;
    append(self, 1);
    assert_fails(sn_snapshot_commit(&self->branch, replace_one_file_by_two, self, &committed, &err),
                 SN_CORRUPT, "10 rows into 20");
    assert_false(committed);
}

/* Fails as if an expiry had deleted a manifest, and the first time lets another writer commit. */
static sn_status miss_a_manifest(void *context, sn_branch *branch, sn_snapshot_edit *edit,
                                 sn_error *err)
{
    (void)edit;
    fixture *self = context;
    sn_session other;
    sn_branch rival;
    if (branch->files->data.count == 0) {
        assert_int_equal(sn_session_open(&other, &self->op, 0, err), SN_OK);
        assert_int_equal(sn_branch_open(&rival, &other, NULL, err), SN_OK);
        assert_int_equal(commit_append(&rival, invent_files(self, 1), 1, err), SN_OK);
        sn_branch_close(&rival);
        sn_session_close(&other);
    }
    return sn_fail(err, SN_NOT_FOUND, "missing beside %zu files", branch->files->data.count);
}

static void missing_file_is_retried_only_while_the_table_moves_on(void **state)
{
    fixture *self = *state;
    sn_error err;
    bool committed;
    assert_fails(sn_snapshot_commit(&self->branch, miss_a_manifest, self, &committed, &err),
                 SN_NOT_FOUND, "beside 1 files");
}

typedef struct manifest_merge {
    fixture *fixture;
    size_t skip_count; /* Entries to lose. */
    sn_manifest_writer *writer;
} manifest_merge;

static sn_status keep_entry(void *context, const sn_live_file *file, const sn_manifest_entry *entry,
                            sn_error *err)
{
    (void)file;
    manifest_merge *merge = context;
    if (merge->skip_count == 0)
        return sn_manifest_writer_keep(merge->writer, entry, err);
    merge->skip_count--;
    return SN_OK;
}

static sn_status merge_manifests(void *context, sn_branch *branch, sn_snapshot_edit *edit,
                                 sn_error *err)
{
    manifest_merge *merge = context;
    const sn_table *table = branch->session->table;
    sn_arena *arena = &merge->fixture->arena;
    const char *path =
        sn_arena_strf(arena, "%s/merged-%zu.avro", table->metadata->location, merge->skip_count);
    sn_manifest_reader *reader = sn_manifest_reader_new(table->storage, NULL);
    sn_manifest_file merged;
    sn_status status;
    SN_CHECK(sn_manifest_writer_new(table->metadata, 0, SN_MANIFEST_DATA, edit->snapshot_id, NULL,
                                    &merge->writer, err));
    for (size_t i = 0; i < branch->files->list.count; i++) {
        SN_CHECK(sn_live_files_reread(branch->files, i, table->metadata, reader, keep_entry, merge,
                                      err));
        SN_VEC_PUSH(&edit->old_manifests, i);
    }
    SN_CHECK(sn_manifest_writer_finish(merge->writer, table->storage, path, arena, &merged, err));
    SN_VEC_PUSH(&edit->new_manifests, merged);
    edit->operation = "replace";
done:
    sn_manifest_writer_free(merge->writer);
    sn_manifest_reader_free(reader);
    return status;
}

static void whole_manifests_are_replaced_only_if_no_file_is_lost(void **state)
{
    fixture *self = *state;
    sn_error err;
    bool committed;
    append(self, 2);
    append(self, 3);
    manifest_merge merge = {.fixture = self, .skip_count = 1};
    assert_fails(sn_snapshot_commit(&self->branch, merge_manifests, &merge, &committed, &err),
                 SN_CORRUPT, "counts 4 live files");

    sn_live_files *before = sn_live_files_share(self->branch.files);
    assert_ok(sn_snapshot_commit(&self->branch, merge_manifests, &merge, &committed, &err));
    assert_ok(sn_branch_follow(&self->branch, &err));
    assert_int_equal(self->branch.files->list.count, 1);
    for (size_t i = 0; i < before->data.count; i++) {
        const sn_live_file *now = sn_live_files_same(self->branch.files, before->data.items[i]);
        assert_non_null(now);
        assert_int_equal(now->first_row_id.value, before->data.items[i]->first_row_id.value);
    }
    sn_live_files_free(before);
}

static void data_expiry_without_an_age_is_refused(void **state)
{
    fixture *self = *state;
    sn_error err;
    sn_step *step = sn_step_new(SN_OPERATION_EXPIRE_DATA);
    assert_fails(sn_step_run(&self->op, step, &err), SN_INVALID, "needs an age");
    json_decref(step);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(large_append_is_split_into_manifests_with_distinct_row_ids,
                                        setup, teardown),
        cmocka_unit_test_setup_teardown(path_that_is_live_is_not_added_again, setup, teardown),
        cmocka_unit_test_setup_teardown(missing_file_is_retried_only_while_the_table_moves_on,
                                        setup, teardown),
        cmocka_unit_test_setup_teardown(replace_that_gains_rows_is_refused, setup, teardown),
        cmocka_unit_test_setup_teardown(whole_manifests_are_replaced_only_if_no_file_is_lost, setup,
                                        teardown),
        cmocka_unit_test_setup_teardown(data_expiry_without_an_age_is_refused, setup, teardown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
