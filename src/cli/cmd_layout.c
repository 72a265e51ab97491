#include "base/units.h"
#include "catalog/select.h"
#include "cli/commands.h"
#include "cli/layout_print.h"
#include "layout/simulate.h"
#include "layout/store.h"

static const sn_flag flags[] = {
    {"target-file-size", SN_FLAG_SIZE, "SIZE",
     "the size of files (default: the table's; advice also tries smaller ones)", 1},
    {"sort-by", SN_FLAG_TEXT, "FIELDS", "your own candidate: a sort, such as 'region, ts DESC'", 0},
    {"zorder-by", SN_FLAG_TEXT, "FIELDS", "or a Z-order", 0},
    {"hilbert-by", SN_FLAG_TEXT, "FIELDS", "or a Hilbert curve", 0},
    {"no-sort", SN_FLAG_SWITCH, NULL, "or no order", 0},
    {"partition-by", SN_FLAG_TEXT, "FIELDS", "its partitioning, such as 'day(ts)', or none", 0},
    {"candidate", SN_FLAG_NUMBER, "N", "simulate, apply: this one of the last advice", 1},
    {"advised-at", SN_FLAG_TEXT, "TIME", "with --candidate: fail unless the advice is of this time",
     0},
    {"with-spec", SN_FLAG_SWITCH, NULL, "apply: let the advice change the partition spec too", 0},
    {"since", SN_FLAG_DURATION, "AGE", "go only by the queries that ran within this time", 1},
    {"sample-rows", SN_FLAG_NUMBER, "N", "most rows in the sample (default: 200000)", 100},
    {"sample-size", SN_FLAG_SIZE, "SIZE", "about how much to read for it (default: 1GiB)", 1},
    {"where", SN_FLAG_TEXT, "PREDICATE", "simulate: only the partitions that may match", 0},
    {"location", SN_FLAG_TEXT, "FOLDER",
     "simulate: where to make the scratch table (default: the spill folder)", 0},
    {"branch", SN_FLAG_TEXT, "NAME", "simulate: build on this new branch, to be queried", 0},
    {"expire-after", SN_FLAG_DURATION, "AGE", "simulate: how long the branch lasts (default: 1d)",
     1},
    {0},
};

static const char *const order_flags[] = {[SN_ORDERING_NONE] = "no-sort",
                                          [SN_ORDERING_LINEAR] = "sort-by",
                                          [SN_ORDERING_ZORDER] = "zorder-by",
                                          [SN_ORDERING_HILBERT] = "hilbert-by"};

static json_t *list_of(const char *fields)
{
    return fields ? json_pack("[o]", sn_json_text(fields)) : json_array();
}

static json_t *design_of(const sn_args *args)
{
    json_t *design = json_object();
    for (sn_ordering_kind kind = SN_ORDERING_NONE; kind <= SN_ORDERING_HILBERT; kind++) {
        if (!sn_args_has(args, order_flags[kind]))
            continue;
        sn_json_set_text(design, "kind", sn_ordering_kind_name(kind));
        json_object_set_new(design, "sort_by",
                            list_of(kind ? sn_args_text(args, order_flags[kind]) : NULL));
    }
    const char *partition_by = sn_args_text(args, "partition-by");
    if (partition_by)
        json_object_set_new(design, "partition_by",
                            list_of(sn_str_equal(partition_by, "none") ? NULL : partition_by));
    if (sn_args_has(args, "target-file-size"))
        sn_json_set_int(design, "target_file_size_bytes",
                        sn_args_number(args, "target-file-size", 0));
    return design;
}

static sn_layout_choice choice_of(const sn_op *op, const sn_args *args, const json_t *design)
{
    int64_t now_ms = sn_clock_now_ms(op->env->clock);
    return (sn_layout_choice){
        .advise = {.design = design,
                   .since_ms = now_ms - sn_args_number(args, "since", now_ms),
                   .limits = {sn_args_number(args, "sample-rows", 0),
                              sn_args_number(args, "sample-size", 0)}},
        .number = sn_args_number(args, "candidate", 0),
        .advised_at = sn_args_text(args, "advised-at"),
        .changes_spec = sn_args_has(args, "with-spec"),
    };
}

static sn_status apply(const sn_op *op, const sn_args *args, sn_error *err)
{
    json_t *design = design_of(args);
    sn_layout_choice choice = choice_of(op, args, design);
    sn_status status = sn_layout_apply(op, &choice, err);
    json_decref(design);
    return status;
}

static sn_status simulate(const sn_op *op, const sn_args *args, sn_error *err)
{
    json_t *design = design_of(args);
    sn_simulate_options options = {choice_of(op, args, design), sn_args_text(args, "where"),
                                   sn_args_text(args, "location"), sn_args_text(args, "branch"),
                                   sn_args_number(args, "expire-after", 0)};
    sn_status status = sn_layout_simulate(op, &options, err);
    json_decref(design);
    return status;
}

static sn_status operate(sn_cli *cli, const sn_table_id *id, bool applies, sn_error *err)
{
    sn_command command = {.name = applies ? "layout-apply" : "layout-simulate",
                          .operate = applies ? apply : simulate,
                          .heeds_holds = applies || sn_args_has(&cli->args, "branch"),
                          .print = sn_print_layout_receipt};
    SN_TRY(sn_cli_operate(cli, &command, &cli->args, id, err));
    if (!cli->options_suited)
        cli->exit_status = SN_EXIT_USAGE;
    const json_t *receipt = json_array_get(json_object_get(cli->reply, "tables"), 0);
    if (json_object_get(receipt, "candidates"))
        json_object_set(cli->reply, "candidates", json_object_get(receipt, "candidates"));
    return SN_OK;
}

static sn_status show(sn_cli *cli, const sn_table_id *id, bool advises, sn_error *err)
{
    sn_op op = {.env = &cli->env, .table_id = id, .dry_run = cli->dry_run};
    SN_TRY(sn_cli_catalog(cli, &op.catalog, err));
    SN_TRY(sn_cli_state(cli, &op.state, err));
    json_t *result = NULL, *design = design_of(&cli->args);
    char *source = sn_catalog_source(op.catalog);
    sn_layout_choice choice = choice_of(&op, &cli->args, design);
    choice.advise.config = cli->config;
    sn_status status = advises ? sn_layout_advise(&op, &choice.advise, &result, err)
                               : sn_layout_history(op.state, source, id->text, &result, err);
    if (status == SN_OK && cli->json)
        json_object_update(cli->reply, result);
    else if (status == SN_OK)
        (advises ? sn_print_advice : sn_print_layout_history)(result);
    json_decref(result);
    json_decref(design);
    free(source);
    return sn_context(err, status, "%s", id->text);
}

static sn_status run(sn_cli *cli, sn_error *err)
{
    const char *verb = cli->args.positional.items[0];
    sn_catalog *catalog;
    sn_table_id id;
    SN_TRY(sn_cli_catalog(cli, &catalog, err));
    SN_TRY(sn_table_id_parse(cli->args.positional.items[1], &id, err));
    sn_catalog_fold_name(catalog, &id);
    sn_status status = sn_str_equal(verb, "apply") || sn_str_equal(verb, "simulate")
                           ? operate(cli, &id, sn_str_equal(verb, "apply"), err)
                           : show(cli, &id, sn_str_equal(verb, "advise"), err);
    sn_table_id_clear(&id);
    return status;
}

static sn_status check_verb(const sn_args *args, sn_error *err)
{
    static const struct {
        const char *flag;
        const char *verbs;
    } limited[] = {
        {"candidate", "simulate and apply"},
        {"with-spec", "apply"},
        {"where", "simulate"},
        {"location", "simulate"},
        {"branch", "simulate"},
        {"expire-after", "simulate"},
    };
    const char *verb = args->positional.items[0];
    if (!sn_str_equal(verb, "advise") && !sn_str_equal(verb, "simulate") &&
        !sn_str_equal(verb, "apply") && !sn_str_equal(verb, "history"))
        return sn_fail(err, SN_INVALID, "'%s' is not advise, simulate, apply or history", verb);
    for (size_t i = 0; i < SN_COUNT_OF(limited); i++)
        if (sn_args_has(args, limited[i].flag) && !strstr(limited[i].verbs, verb))
            return sn_fail(err, SN_INVALID, "--%s is only for %s", limited[i].flag,
                           limited[i].verbs);
    return SN_OK;
}

static sn_status check(const sn_args *args, sn_error *err)
{
    int orders = 0;
    SN_TRY(check_verb(args, err));
    for (size_t i = 0; i < SN_COUNT_OF(order_flags); i++)
        orders += sn_args_has(args, order_flags[i]);
    if (orders > 1)
        return sn_fail(err, SN_INVALID,
                       "give only one of --sort-by, --zorder-by, --hilbert-by and --no-sort");
    if (sn_args_has(args, "candidate") &&
        (orders || sn_args_has(args, "partition-by") || sn_args_has(args, "target-file-size")))
        return sn_fail(err, SN_INVALID, "--candidate has its own order, partitioning and size");
    if (sn_args_has(args, "advised-at") && !sn_args_has(args, "candidate"))
        return sn_fail(err, SN_INVALID, "--advised-at needs --candidate");
    if (sn_args_has(args, "branch") && sn_args_has(args, "location"))
        return sn_fail(err, SN_INVALID, "a branch lives in its table, so it takes no --location");
    if (sn_args_has(args, "expire-after") && !sn_args_has(args, "branch"))
        return sn_fail(err, SN_INVALID, "--expire-after needs --branch");
    return SN_OK;
}

const sn_command sn_command_layout = {
    .name = "layout",
    .arguments = "advise|simulate|apply|history TABLE",
    .min_arguments = 2,
    .max_arguments = 2,
    .summary = "choose a sort order and partitioning from the stored queries, try it, and set it",
    .examples = "sinter layout advise db.events\n"
                "sinter layout simulate db.events --candidate 2 --where \"ts >= '2024-01-01'\"\n"
                "sinter layout simulate db.events --sort-by user_id --branch by_user\n"
                "sinter layout apply db.events\n"
                "sinter layout history db.events\n",
    .flags = flags,
    .check = check,
    .run = run,
    .print = sn_print_layout_receipt,
};
