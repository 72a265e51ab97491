#include "base/version.h"

const char *sn_version(void)
{
    return SN_VERSION;
}

const char *sn_version_line(void)
{
    return "sinter version " SN_VERSION " (build " SN_BUILD_ID ")";
}
