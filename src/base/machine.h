/* base/machine.h: how much of this machine, or of its container, the process may use. */
#ifndef SN_BASE_MACHINE_H
#define SN_BASE_MACHINE_H

#include <stddef.h>
#include <stdint.h>

size_t sn_machine_cores(void);
int64_t sn_machine_memory_bytes(void);

#endif
