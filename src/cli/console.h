/* cli/console.h: logs on stderr and, if that is a terminal, a progress bar under them. */
#ifndef SN_CLI_CONSOLE_H
#define SN_CLI_CONSOLE_H

#include "base/env.h"

typedef struct sn_console sn_console;

sn_console *sn_console_new(sn_log_level lowest_level);
void sn_console_free(sn_console *console);

sn_observer *sn_console_observer(sn_console *console);

/* Starts a bar at zero. `label` is borrowed until sn_console_end, which erases the bar. */
void sn_console_begin(sn_console *console, const char *label);
void sn_console_end(sn_console *console);

#endif
