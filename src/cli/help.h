/* cli/help.h: help text, made from the commands' declarations. */
#ifndef SN_CLI_HELP_H
#define SN_CLI_HELP_H

#include "cli/command.h"

/* A NULL command gives the overview. */
void sn_help_print(const sn_command *command);

#endif
