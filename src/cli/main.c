#include "base/version.h"

#include <stdio.h>

int main(void)
{
    puts(sn_version_line());
    return 0;
}
