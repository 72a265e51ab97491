#include "cli/task_main.h"

#include "catalog/config.h"
#include "cli/command.h"
#include "control/json_log.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

/* How long a task may take to stop tidily once its server has gone. */
#define ORPHAN_SECONDS 30

/* The server sends no SIGTERM itself: if it then died, a second would kill before the receipt. */
static void *await_hang_up(void *unused)
{
    char byte;
    while (read(STDIN_FILENO, &byte, 1) < 0 && errno == EINTR)
        ;
    alarm(ORPHAN_SECONDS);
    kill(getpid(), SIGTERM);
    return unused;
}

int sn_cli_task_main(const sn_cli_hooks *hooks)
{
    json_t *orders = json_loadf(stdin, JSON_DISABLE_EOF_CHECK, NULL);
    const json_t *words = json_object_get(orders, "arguments");
    pthread_t thread;
    if (!words || getchar() != '\n' || pthread_create(&thread, NULL, await_hang_up, NULL) != 0) {
        fputs("sinter: only a server starts a task\n", stderr);
        json_decref(orders);
        return SN_EXIT_USAGE;
    }
    pthread_detach(thread);

    sn_strings argv = {0};
    sn_strings_add(&argv, "sinter");
    for (size_t i = 0; i < json_array_size(words); i++)
        if (json_is_string(json_array_get(words, i)))
            sn_strings_add(&argv, json_string_value(json_array_get(words, i)));
    sn_catalog_config source = {.name = (char *)sn_json_string(orders, "catalog", NULL),
                                .properties = json_object_get(orders, "properties")};
    sn_json_log log;
    sn_json_log_init(&log, SN_LOG_DEBUG, true);
    sn_cli_hooks own = *hooks;
    own.source = &source;
    own.observer = &log.observer;
    int exit_status = sn_cli_main((int)argv.count, argv.items, &own);
    sn_strings_clear(&argv);
    json_decref(orders);
    return exit_status;
}
