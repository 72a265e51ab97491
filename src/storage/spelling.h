/*
 * storage/spelling.h: when two paths are, or might be, the same file. These only ever widen what is
 * kept: requests always use a path exactly as it was given.
 */
#ifndef SN_STORAGE_SPELLING_H
#define SN_STORAGE_SPELLING_H

#include "base/text.h"

/*
 * Appends a form that is equal for paths that certainly name one file: s3, s3a and s3n are one
 * scheme, and `file:/x` and `file:///x` are `/x`. Returns a code for how the path began.
 */
uint8_t sn_path_unify(const char *path, sn_text *out);

/* Appends the path that gave this unified form and code. */
void sn_path_restore(const char *unified, uint8_t code, sn_text *out);

/* What follows the scheme and the authority. */
const char *sn_path_key(const char *path);

/* Appends the key as the sloppiest library would see it: decoded, '+' as space, "//" as "/". */
void sn_path_loosen(const char *path, sn_text *out);

/* The last part of the loosened path. It borrows from `path` or `scratch`. */
sn_slice sn_path_loose_name(const char *path, sn_text *scratch);

/* Whether `path` is `folder` or lies below it. `folder` may end in '/'. */
bool sn_path_is_within(const char *path, const char *folder);

/* The folder with exactly one closing '/', so that it cannot match a sibling. The caller frees it.
 */
char *sn_path_prefix(const char *folder);

#endif
