/* cli/cli.h: the command line's entry point. */
#ifndef SN_CLI_CLI_H
#define SN_CLI_CLI_H

#include "base/clock.h"
#include "catalog/catalog.h"

/* Lets a test program run the real commands against a fake clock or a faulty catalog. */
typedef struct sn_cli_hooks {
    const sn_clock *clock;
    /* Returns the catalog to use. Closing it must close `inner`. May be NULL. */
    sn_catalog *(*wrap_catalog)(sn_catalog *inner);
} sn_cli_hooks;

/* Returns the exit status. `hooks` may be NULL. */
int sn_cli_main(int argc, char **argv, const sn_cli_hooks *hooks);

#endif
