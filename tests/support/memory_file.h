/* support/memory_file.h: an sn_input and an sn_output on memory. */
#ifndef SN_TESTS_MEMORY_FILE_H
#define SN_TESTS_MEMORY_FILE_H

#include "storage/storage.h"

/* Neither needs closing or finishing. Pass the address of `base`. */
typedef struct memory_input {
    sn_input base;
    sn_slice bytes;
} memory_input;

typedef struct memory_output {
    sn_output base;
    sn_buffer *bytes;
} memory_output;

memory_input memory_input_of(sn_slice bytes);
memory_output memory_output_to(sn_buffer *bytes);

#endif
