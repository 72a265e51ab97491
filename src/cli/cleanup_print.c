#include "cli/cleanup_print.h"

#include "base/units.h"

#include <inttypes.h>

void sn_print_files_total(const sn_receipt *receipt, const char *name, const char *label,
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

void sn_print_listed_files(const sn_receipt *receipt)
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
}

void sn_print_cleanup(const sn_receipt *receipt)
{
    const json_t *files = json_object_get(receipt, "files");
    sn_print_listed_files(receipt);

    char until[64];
    snprintf(until, sizeof until, ", until %s", sn_json_string(receipt, "condemned_until", ""));
    sn_print_files_total(receipt, "listed", "listed", "");
    sn_print_files_total(receipt, "deleted", files ? "would delete" : "deleted", "");
    sn_print_files_total(receipt, "condemned", files ? "would condemn" : "condemned", until);
    sn_print_files_total(receipt, "waiting", "kept", ", still in their grace");
    sn_print_files_total(receipt, "external", "kept",
                         ", outside the table's folders (see --include-external)");
    sn_print_files_total(receipt, "ambiguous", "kept",
                         ", which may be live files under another spelling");
    sn_print_files_total(receipt, "undeleted", "not deleted", ", because the storage refused");
}

void sn_print_reversal(const sn_receipt *receipt)
{
    bool dry_run = json_is_true(json_object_get(receipt, "dry_run"));
    sn_print_listed_files(receipt);
    if (json_object_get(receipt, "to_snapshot_id"))
        sn_print_field("head", "%" PRId64 " -> %" PRId64,
                       sn_json_int(receipt, "from_snapshot_id", 0),
                       sn_json_int(receipt, "to_snapshot_id", 0));
    sn_print_files_total(receipt, "restored", dry_run ? "would restore" : "restored", "");
    sn_print_files_total(receipt, "dropped", dry_run ? "would drop" : "dropped", "");
    sn_print_files_total(receipt, "spared", dry_run ? "would spare" : "spared", "");
}
