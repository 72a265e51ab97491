#include "storage/exchange.h"

#include "net/url.h"

void sn_exchange_select_page(sn_exchange *call, const char *prefix, const char *cursor)
{
    if (*prefix)
        sn_url_add_param(&call->query, "prefix", prefix);
    if (cursor)
        sn_text_printf(&call->query, "&%s", cursor);
}

sn_status sn_exchange_send(sn_exchange *call, sn_http *http, char *url, void *context,
                           sn_error *err)
{
    sn_http_request request = call->request;
    request.url = sn_strf("%s%s%s", url, call->query.size ? "?" : "", sn_text_str(&call->query));
    request.context = context;
    sn_status status = sn_http_send(http, &request, &call->reply, err);
    free(request.url);
    free(url);
    return status;
}

sn_status sn_exchange_xml(const sn_exchange *call, const char *root, sn_arena *arena,
                          const sn_xml **out, sn_error *err)
{
    sn_status status = sn_xml_parse(sn_buffer_slice(&call->reply.body), root, arena, out, err);
    if (status == SN_CORRUPT)
        return sn_fail(err, SN_IO, "%s; check the endpoint", err->message);
    return status;
}

sn_status sn_exchange_end(sn_exchange *call, sn_status status)
{
    sn_text_clear(&call->query);
    sn_http_request_clear(&call->request);
    sn_http_reply_clear(&call->reply);
    return status;
}
