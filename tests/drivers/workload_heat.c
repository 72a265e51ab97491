/*
 * workload_heat CATALOG URI STATE TABLE PARTITION... < messages: imports each message, up to a NUL,
 * from memory, as a server would. Prints the table's reads a day, then each partition's share.
 */
#include "workload/heat.h"
#include "workload/workload.h"

#include <stdio.h>

static sn_status import_messages(const sn_workload *workload, sn_error *err)
{
    sn_status status;
    sn_import_options options;
    sn_importer *importer = NULL;
    char *message = NULL;
    size_t capacity = 0;
    SN_CHECK(sn_import_options_load(NULL, &options, err));
    SN_CHECK(sn_importer_open(workload, &options, &importer, err));
    while (getdelim(&message, &capacity, '\0', stdin) > 0)
        SN_CHECK(sn_importer_add_bytes(importer, "message", sn_slice_str(message), err));
    status = sn_workload_refresh(workload, err);
done:
    free(message);
    sn_importer_close(importer);
    return status;
}

int main(int argc, char **argv)
{
    SN_ASSERT(argc >= 5);
    sn_status status;
    sn_error error, *err = &error;
    sn_workload workload = {.env = &(sn_env){.threads = 1}};
    json_t *properties = json_pack("{s:s}", "uri", argv[2]);
    char *source = NULL;
    sn_heat *heat = NULL;
    SN_CHECK(sn_catalog_open(workload.env, argv[1], properties, &workload.catalog, err));
    SN_CHECK(sn_state_open(workload.env, argv[3], &workload.state, err));
    SN_CHECK(import_messages(&workload, err));
    source = sn_catalog_source(workload.catalog);
    SN_CHECK(sn_heat_load(workload.state, source, NULL, &heat, err));
    const sn_table_heat *table = sn_heat_table(heat, argv[4]);
    printf("%g\n", sn_heat_reads_per_day(table));
    for (int i = 5; i < argc; i++)
        printf("%g\n", sn_heat_partition_share(table, argv[i]));
done:
    if (status != SN_OK)
        fprintf(stderr, "%s\n", error.message);
    sn_heat_free(heat);
    free(source);
    sn_state_close(workload.state);
    sn_catalog_close(workload.catalog);
    json_decref(properties);
    return status != SN_OK;
}
