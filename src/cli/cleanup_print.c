#include "cli/cleanup_print.h"

#include "base/units.h"

static void print_outcome(const sn_receipt *receipt, const char *name, const char *label,
                          const char *remark)
{
    char files_key[32], bytes_key[32];
    snprintf(files_key, sizeof files_key, "%s_files", name);
    snprintf(bytes_key, sizeof bytes_key, "%s_bytes", name);
    int64_t count = sn_json_int(receipt, files_key, 0);
    if (count > 0)
        sn_print_field(label, "%s file%s, %s%s", sn_format_count(count).text, count == 1 ? "" : "s",
                       sn_format_size(sn_json_int(receipt, bytes_key, 0)).text, remark);
}

void sn_print_cleanup(const sn_receipt *receipt)
{
    const json_t *files = json_object_get(receipt, "files");
    for (size_t i = 0; i < json_array_size(files); i++) {
        const json_t *file = json_array_get(files, i);
        sn_print_field(sn_json_string(file, "action", ""), "%s (%s)",
                       sn_json_string(file, "path", ""),
                       sn_format_size(sn_json_int(file, "size_bytes", 0)).text);
    }
    if (sn_json_int(receipt, "unlisted_files", 0) > 0)
        sn_print_field("", "and %s more; raise --memory-limit to see them",
                       sn_format_count(sn_json_int(receipt, "unlisted_files", 0)).text);

    char until[64];
    snprintf(until, sizeof until, ", until %s", sn_json_string(receipt, "condemned_until", ""));
    print_outcome(receipt, "listed", "listed", "");
    print_outcome(receipt, "deleted", files ? "would delete" : "deleted", "");
    print_outcome(receipt, "condemned", files ? "would condemn" : "condemned", until);
    print_outcome(receipt, "waiting", "kept", ", still in their grace");
    print_outcome(receipt, "external", "kept",
                  ", outside the table's folders (see --include-external)");
    print_outcome(receipt, "ambiguous", "kept", ", which may be live files under another spelling");
    print_outcome(receipt, "undeleted", "not deleted", ", because the storage refused");
}
