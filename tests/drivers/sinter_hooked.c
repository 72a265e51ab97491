/*
 * The command line, with a catalog that misbehaves on request and a clock that can be set.
 * Commit attempts are numbered from 1 across the whole process. A list is numbers between commas,
 * or "all".
 *
 *   SINTER_HOOK_PAUSE=LIST      Before these attempts, print "paused N" to stderr and wait for a
 *                               line on stdin.
 *   SINTER_HOOK_FAULT=KIND:LIST What happens to these attempts:
 *       reject     not applied; the answer is a conflict
 *       deny       not applied; the answer is a refusal
 *       lose       applied; the answer is lost
 *       resend     applied; the answer is a conflict, as if a proxy had sent it twice
 *       drop       not applied; the answer is lost
 *       delay      the answer is lost, and it is applied only as the process ends
 *       kill       not applied; the process dies by SIGKILL
 *       kill-after applied; the process dies by SIGKILL
 *   SINTER_HOOK_CLOCK_OFFSET_MS Added to the time.
 */
#include "base/text.h"
#include "cli/cli.h"

#include <signal.h>
#include <stdio.h>

typedef struct hooked_catalog {
    sn_catalog base;
    sn_catalog *inner;
    atomic_long attempt_count;
    sn_table_id delayed_table;
    json_t *delayed_change;
} hooked_catalog;

static bool is_listed(const char *list, long attempt)
{
    if (sn_str_equal(list, "all"))
        return true;
    while (list && *list) {
        char *end;
        if (strtol(list, &end, 10) == attempt)
            return true;
        list = *end == ',' ? end + 1 : NULL;
    }
    return false;
}

static bool has_fault(const char *kind, long attempt)
{
    const char *fault = getenv("SINTER_HOOK_FAULT");
    size_t length = strlen(kind);
    return fault && strncmp(fault, kind, length) == 0 && fault[length] == ':' &&
           is_listed(fault + length + 1, attempt);
}

static void pause_if_asked(long attempt)
{
    if (!is_listed(getenv("SINTER_HOOK_PAUSE"), attempt))
        return;
    fprintf(stderr, "paused %ld\n", attempt);
    for (int c = 0; c != '\n' && c != EOF;)
        c = getchar();
}

static sn_catalog *inner_of(sn_catalog *self)
{
    return ((hooked_catalog *)self)->inner;
}

static sn_status list_namespaces(sn_catalog *self, const sn_namespace *parent, sn_namespaces *out,
                                 sn_error *err)
{
    return inner_of(self)->ops->list_namespaces(inner_of(self), parent, out, err);
}

static sn_status list_tables(sn_catalog *self, const sn_namespace *parent, sn_table_ids *out,
                             sn_error *err)
{
    return inner_of(self)->ops->list_tables(inner_of(self), parent, out, err);
}

static sn_status load_table(sn_catalog *self, const sn_table_id *id, const char *known_location,
                            sn_table **out, sn_error *err)
{
    return inner_of(self)->ops->load_table(inner_of(self), id, known_location, out, err);
}

static sn_status commit(sn_catalog *catalog, const sn_table *base, const json_t *change,
                        sn_table **out, sn_error *err)
{
    hooked_catalog *self = (hooked_catalog *)catalog;
    long attempt = atomic_fetch_add(&self->attempt_count, 1) + 1;
    pause_if_asked(attempt);
    if (has_fault("kill", attempt))
        raise(SIGKILL);
    if (has_fault("reject", attempt))
        return sn_fail(err, SN_CONFLICT, "injected conflict");
    if (has_fault("deny", attempt))
        return sn_fail(err, SN_DENIED, "injected refusal");
    if (has_fault("delay", attempt) && !self->delayed_change) {
        self->delayed_table = sn_table_id_of(&base->id.parent, base->id.name);
        self->delayed_change = json_deep_copy(change);
    }
    if (has_fault("drop", attempt) || has_fault("delay", attempt))
        return sn_fail(err, SN_COMMIT_UNKNOWN, "injected timeout");

    bool lose = has_fault("lose", attempt), resend = has_fault("resend", attempt);
    SN_TRY(sn_catalog_commit(self->inner, base, change, lose || resend ? NULL : out, err));
    if (has_fault("kill-after", attempt))
        raise(SIGKILL);
    if (lose)
        return sn_fail(err, SN_COMMIT_UNKNOWN, "injected timeout");
    return resend ? sn_fail(err, SN_CONFLICT, "injected conflict") : SN_OK;
}

static void close_catalog(sn_catalog *catalog)
{
    hooked_catalog *self = (hooked_catalog *)catalog;
    if (self->delayed_change) {
        sn_table *table = NULL;
        sn_error err;
        if (sn_catalog_load_table(self->inner, &self->delayed_table, &table, &err) != SN_OK ||
            sn_catalog_commit(self->inner, table, self->delayed_change, NULL, &err) != SN_OK)
            fprintf(stderr, "the delayed commit failed: %s\n", err.message);
        sn_table_free(table);
        json_decref(self->delayed_change);
        sn_table_id_clear(&self->delayed_table);
    }
    sn_catalog_close(self->inner);
    free(self);
}

static sn_catalog *wrap_catalog(sn_catalog *inner)
{
    static const sn_catalog_ops ops = {
        .list_namespaces = list_namespaces,
        .list_tables = list_tables,
        .load_table = load_table,
        .commit = commit,
        .close = close_catalog,
    };
    hooked_catalog *self = SN_NEW(hooked_catalog);
    self->base = *inner;
    self->base.ops = &ops;
    self->inner = inner;
    return &self->base;
}

static int64_t shifted_now_ms(const sn_clock *self)
{
    (void)self;
    const char *offset = getenv("SINTER_HOOK_CLOCK_OFFSET_MS");
    return sn_clock_now_ms(NULL) + (offset ? strtoll(offset, NULL, 10) : 0);
}

int main(int argc, char **argv)
{
    static const sn_clock clock = {shifted_now_ms};
    const sn_cli_hooks hooks = {.clock = &clock, .wrap_catalog = wrap_catalog};
    return sn_cli_main(argc, argv, &hooks);
}
