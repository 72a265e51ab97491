#include "base/suggest.h"

#include <ctype.h>

#define MAX_NAME_BYTES 128

/* Levenshtein distance, ignoring case. */
static size_t edit_distance(sn_slice a, sn_slice b)
{
    size_t row[MAX_NAME_BYTES + 1];
    for (size_t j = 0; j <= b.size; j++)
        row[j] = j;
    for (size_t i = 0; i < a.size; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < b.size; j++) {
            size_t replaced = diagonal + (tolower(a.data[i]) != tolower(b.data[j]));
            diagonal = row[j + 1];
            row[j + 1] = SN_MIN(replaced, SN_MIN(row[j], diagonal) + 1);
        }
    }
    return row[b.size];
}

void sn_suggestion_offer(sn_suggestion *suggestion, const char *name)
{
    sn_slice typed = suggestion->typed, offered = sn_slice_str(name);
    if (typed.size > MAX_NAME_BYTES || offered.size > MAX_NAME_BYTES)
        return;
    size_t distance = edit_distance(typed, offered);
    bool abbreviated =
        typed.size >= 3 && typed.size < offered.size && memcmp(typed.data, name, typed.size) == 0;
    bool close = abbreviated || distance <= SN_MAX(offered.size / 3, 2);
    if (close && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = name;
        suggestion->distance = distance;
    }
}
