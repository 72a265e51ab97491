/* Whatever is accepted must be a finite tree of valid JSON. */
#include "codec/yaml.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    sn_error err;
    sn_yaml *yaml;
    if (sn_yaml_parse(sn_slice_of(data, size), "input", &yaml, &err) == SN_OK)
        SN_ASSERT(json_dumpb(sn_yaml_root(yaml), NULL, 0, JSON_ENCODE_ANY) > 0);
    sn_yaml_free(yaml);
    return 0;
}
