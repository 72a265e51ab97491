#include "cli/cli.h"

int main(int argc, char **argv)
{
    return sn_cli_main(argc, argv, NULL);
}
