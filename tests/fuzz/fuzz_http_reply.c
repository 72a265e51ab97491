/* Feeds any bytes to everything that reads a server's reply. */
#include "net/aws.h"
#include "net/crypto.h"
#include "net/timestamp.h"
#include "net/url.h"
#include "net/xml.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = sn_strndup(data, size);
    sn_http_reply reply = {.status = 400, .body = {.data = (uint8_t *)text, .size = size}};
    sn_error err;
    SN_ASSERT(sn_http_fail(&err, text, &reply, sn_aws_error_of(&reply).detail) == SN_IO);
    SN_ASSERT(!strchr(err.message, '\n') && !strchr(sn_redact_text(text).text, '\n'));
    SN_ASSERT(sn_timestamp_parse(text) >= 0);

    sn_text out = {0};
    sn_slice query = sn_url_split(text).query;
    for (sn_slice name, value; sn_url_next_param(&query, &name, &value);)
        sn_url_decode(&out, value, true);
    sn_base64_decode(text, &out);

    out.size = 0;
    sn_xml_put(&out, "Key", text);
    sn_arena arena = {0};
    const sn_xml *root;
    if (sn_xml_can_carry(text)) {
        SN_ASSERT(sn_xml_parse(sn_slice_str(out.data), "Key", &arena, &root, &err) == SN_OK);
        SN_ASSERT(strcmp(root->text, text) == 0);
    }
    sn_arena_clear(&arena);
    sn_text_clear(&out);
    free(text);
    return 0;
}
