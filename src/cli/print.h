/* cli/print.h: output for people. Control characters in names from the lake are made harmless. */
#ifndef SN_CLI_PRINT_H
#define SN_CLI_PRINT_H

#include "base/alloc.h"
#include "base/json.h"

#include <stdio.h>

/* One line, with the newline added. */
void sn_print_line(FILE *out, const char *fmt, ...) SN_PRINTF(2, 3);

/* One line of a receipt: an indented label, then the text in a column of its own. */
void sn_print_field(const char *label, const char *fmt, ...) SN_PRINTF(2, 3);

/* Aligned columns. Initialise as `{.column_count = n}` and add cells row by row, heading first. */
typedef struct sn_grid {
    size_t column_count;
    sn_strings cells;
} sn_grid;

void sn_grid_add(sn_grid *grid, const char *fmt, ...) SN_PRINTF(2, 3);

/* Prints the grid, each line after `indent`, and frees it. */
void sn_grid_print(sn_grid *grid, const char *indent);

/* Prints one piece of a reply that is too large to build whole. Takes `value`. */
void sn_print_json(const char *before, json_t *value, size_t layout);

#endif
