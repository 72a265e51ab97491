/* cli/task_main.h: this program as a server's task. See control/task_process.h. */
#ifndef SN_CLI_TASK_MAIN_H
#define SN_CLI_TASK_MAIN_H

#include "cli/cli.h"

/* Returns the exit status. */
int sn_cli_task_main(const sn_cli_hooks *hooks);

#endif
