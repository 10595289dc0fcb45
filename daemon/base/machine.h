/* What the machine, and the control groups that the process is in, allow it to use.
 *
 * `root` is "" except in tests, which put a /proc and a /sys of their own under it. */
#ifndef QD_BASE_MACHINE_H
#define QD_BASE_MACHINE_H

#include <stdint.h>

/* The processors that it may run on, or its CPU quota rounded up if that is less. */
uint64_t qd_machine_processors(const char *root);

/* The machine's memory in bytes, or the control group's limit if that is less. */
uint64_t qd_machine_memory(const char *root);

#endif
