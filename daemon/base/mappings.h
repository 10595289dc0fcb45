/* Maps files for reading, and knows the large mappings, so that their pages can leave the process
 * when it needs more memory. They stay in the system's cache, and come back when they are read. */
#ifndef QD_BASE_MAPPINGS_H
#define QD_BASE_MAPPINGS_H

#include <stddef.h>

/* NULL on failure, with errno set. */
const void *qd_mapping_new(int descriptor, size_t size);
void qd_mapping_free(const void *data, size_t size);

void qd_mappings_unload(void);

#endif
