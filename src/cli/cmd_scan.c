#include "base/text.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/print.h"
#include "cli/scan_print.h"
#include "plan/policy.h"
#include "scan/report.h"
#include "state/audit.h"
#include "workload/heat.h"

#include <ctype.h>

#define EXIT_BELOW_GRADE 3

static const sn_flag flags[] = {
    {"fail-below", SN_FLAG_TEXT, "GRADE",
     "exit with status 3 if a table is worse than A, B, C or D", 0},
    {"namespace", SN_FLAG_LIST, "NAME", "scan this namespace and those below it (repeatable)", 0},
    {"partitions", SN_FLAG_SWITCH, NULL, "list every partition", 0},
    {"orphans", SN_FLAG_SWITCH, NULL, "also list each table's folders, to find orphan files", 0},
    {"history", SN_FLAG_DURATION, "AGE", "show each table's health over this time", 1},
    {"full", SN_FLAG_SWITCH, NULL, "read every manifest again", 0},
    {"stored", SN_FLAG_SWITCH, NULL, "show the last scans instead of scanning", 0},
    {"set-price", SN_FLAG_LIST, "KEY=VALUE", "store a price; no value restores its default", 0},
    {0},
};

typedef struct scan_run {
    sn_cli *cli;
    sn_catalog *catalog;
    sn_state *state;
    char *source;
    sn_strings patterns;
    sn_policies *policies;
    sn_prices prices;
    sn_calibration *calibration;
    sn_heat *heat;
    sn_scans *scans;
} scan_run;

static sn_status check(const sn_args *args, sn_error *err)
{
    const char *grade = sn_args_text(args, "fail-below");
    if (grade && (strlen(grade) != 1 || !strchr("ABCDFabcdf", *grade)))
        return sn_fail(err, SN_INVALID, "--fail-below takes a grade: A, B, C, D or F");
    if (sn_args_has(args, "stored") && (sn_args_has(args, "orphans") || sn_args_has(args, "full")))
        return sn_fail(err, SN_INVALID,
                       "--stored does not scan, so it takes no --orphans or --full");
    if (sn_args_has(args, "set-price") && sn_args_has(args, "dry-run"))
        return sn_fail(err, SN_INVALID,
                       "--dry-run stores no price; to try one out, put it in a --config file");
    return SN_OK;
}

static sn_status store_prices(const scan_run *self, sn_error *err)
{
    sn_status status = SN_OK;
    json_t *changes = json_object();
    const char *text;
    for (size_t i = 0; (text = sn_args_item(&self->cli->args, "set-price", i)); i++) {
        const char *equals = strchr(text, '=');
        if (!equals || json_object_setn_new(changes, text, (size_t)(equals - text),
                                            equals[1] ? json_string(equals + 1) : json_null()))
            SN_CHECK(sn_fail(err, SN_INVALID, "expected KEY=VALUE"));
    }
    if (json_object_size(changes)) {
        SN_CHECK(sn_prices_store(self->state, changes, err));
        sn_audit_command(&self->cli->env, self->state, "set_prices", NULL,
                         json_pack("{sO}", "prices", changes));
    }
done:
    json_decref(changes);
    return sn_context(err, status, "--set-price");
}

static sn_status prepare(scan_run *self, sn_error *err)
{
    sn_cli *cli = self->cli;
    const char *name;
    for (size_t i = 0; i < cli->args.positional.count; i++)
        sn_strings_add(&self->patterns, cli->args.positional.items[i]);
    for (size_t i = 0; (name = sn_args_item(&cli->args, "namespace", i)); i++)
        SN_VEC_PUSH(&self->patterns, sn_strf("%s.*", name));

    SN_TRY(sn_cli_catalog(cli, &self->catalog, err));
    SN_TRY(sn_cli_state(cli, &self->state, err));
    self->source = sn_catalog_source(self->catalog);
    SN_TRY(sn_policies_load(cli->config, self->state, &self->policies, err));
    SN_TRY(store_prices(self, err));
    SN_TRY(sn_prices_load(self->state, cli->config, &self->prices, err));
    SN_TRY(sn_calibration_load(self->state, self->source, &self->calibration, err));
    return sn_heat_load(self->state, self->source, cli->env.budget, &self->heat, err);
}

static sn_status scan(scan_run *self, sn_error *err)
{
    const sn_cli *cli = self->cli;
    const char *const *patterns = (const char *const *)self->patterns.items;
    sn_policy_scan_context context = {.policies = self->policies, .catalog = self->catalog->name};
    sn_scan_options options = {
        .settings = sn_policy_scan_settings,
        .context = &context,
        .all_partitions = sn_args_has(&cli->args, "partitions"),
        .orphans = sn_args_has(&cli->args, "orphans"),
        .full = sn_args_has(&cli->args, "full"),
        .dry_run = cli->dry_run,
    };
    if (!sn_args_has(&cli->args, "stored"))
        return sn_scan_matching(&cli->env, self->catalog, self->state, patterns,
                                self->patterns.count, &options, &self->scans, err);
    SN_TRY(sn_scan_load(&cli->env, self->state, self->source, patterns, self->patterns.count,
                        &options, &self->scans, err));
    if (self->scans->count == 0)
        return sn_fail(err, SN_NOT_FOUND, "no such table has been scanned; leave out --stored");
    return SN_OK;
}

static double reads_per_day(void *heat, const char *table)
{
    return sn_heat_reads_per_day(sn_heat_table(heat, table));
}

static void report_trouble(sn_cli *cli, const json_t *table)
{
    const char *name = sn_json_string(table, "table", "");
    const char *error =
        sn_json_string(table, "error", sn_json_string(table, "orphans_error", NULL));
    const char *grade = sn_json_string(table, "grade", NULL);
    const char *least = sn_args_text(&cli->args, "fail-below");
    if (error) {
        sn_print_line(stderr, "sinter: %s: %s", name, error);
        cli->exit_status = SN_MAX(cli->exit_status, SN_EXIT_FAILED);
    }
    if (least && grade && *grade > toupper(*least)) {
        sn_print_line(stderr, "sinter: %s: grade %s is below %c", name, grade, toupper(*least));
        cli->exit_status = EXIT_BELOW_GRADE;
    }
}

static sn_status describe(const scan_run *self, const sn_scan_view *view, size_t index,
                          json_t **out, sn_error *err)
{
    const sn_table_scan *scan = &self->scans->tables[index];
    int64_t history_ms = sn_args_number(&self->cli->args, "history", 0);
    *out = sn_scan_to_json(scan, view);
    if (!history_ms)
        return SN_OK;
    return sn_scan_health_history(self->state, self->source, scan->table, view->now_ms - history_ms,
                                  sn_json_ensure_array(*out, "history"), err);
}

/* A lake's report is many times the size of its scans, so only one table's is held at a time. */
static sn_status stream_json(const scan_run *self, const sn_scan_view *view, sn_error *err)
{
    sn_status status = SN_OK;
    self->cli->json = false; /* This is the reply, so no other may follow. */
    sn_print_json("{\"command\": \"scan\", \"summary\": ", sn_scans_summary(self->scans, view),
                  JSON_INDENT(2));
    sn_print_json(", \"prices\": ", sn_prices_to_json(&self->prices), JSON_INDENT(2));
    fputs(", \"tables\": [", stdout);
    for (size_t i = 0; i < self->scans->count && status == SN_OK; i++) {
        json_t *table;
        status = describe(self, view, i, &table, err);
        report_trouble(self->cli, table);
        sn_print_json(i ? ",\n" : "\n", table, 0);
    }
    fputs("\n]", stdout);
    if (status != SN_OK)
        sn_print_json(", \"error\": ", sn_json_text(err->message), 0);
    puts("}");
    return status;
}

static sn_status print_text(const scan_run *self, const sn_scan_view *view, sn_error *err)
{
    sn_status status = SN_OK;
    json_t *tables = json_array(), *summary = sn_scans_summary(self->scans, view);
    for (size_t i = 0; i < self->scans->count && status == SN_OK; i++) {
        json_t *table;
        status = describe(self, view, i, &table, err);
        report_trouble(self->cli, table);
        json_array_append_new(tables, sn_scan_abridge(table, self->scans->count == 1));
        json_decref(table);
    }
    if (status == SN_OK)
        sn_print_scans(tables, summary);
    json_decref(tables);
    json_decref(summary);
    return status;
}

static sn_status report(const scan_run *self, sn_error *err)
{
    sn_scan_view view = {
        .now_ms = sn_clock_now_ms(self->cli->env.clock),
        .prices = &self->prices,
        .calibration = self->calibration,
        .reads_per_day = sn_heat_is_empty(self->heat) ? NULL : reads_per_day,
        .context = self->heat,
        .partitions = sn_args_has(&self->cli->args, "partitions"),
    };
    return self->cli->json ? stream_json(self, &view, err) : print_text(self, &view, err);
}

static sn_status run(sn_cli *cli, sn_error *err)
{
    sn_status status;
    scan_run self = {.cli = cli};
    sn_json_ensure_array(cli->reply, "tables");
    SN_CHECK(prepare(&self, err));
    SN_CHECK(scan(&self, err));
    status = report(&self, err);
done:
    sn_scans_free(self.scans);
    sn_heat_free(self.heat);
    sn_calibration_free(self.calibration);
    sn_policies_free(self.policies);
    sn_strings_clear(&self.patterns);
    free(self.source);
    return status;
}

const sn_command sn_command_scan = {
    .name = "scan",
    .arguments = "[TABLES]",
    .max_arguments = SN_ANY_COUNT,
    .summary = "grade tables and estimate their cost, from metadata alone",
    .examples = "sinter scan\n"
                "sinter scan 'db.*' --fail-below B\n"
                "sinter scan db.events --partitions --orphans --history 30d\n",
    .flags = flags,
    .check = check,
    .run = run,
};
