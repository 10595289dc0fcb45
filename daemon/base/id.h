/* Random names that cannot be guessed, for jobs and requests: 32 hexadecimal digits. */
#ifndef QD_BASE_ID_H
#define QD_BASE_ID_H

#include <stdbool.h>

enum { QD_ID_SIZE = 33 };

void qd_id_new(char id[QD_ID_SIZE]);
bool qd_id_is_valid(const char *text);

#endif
