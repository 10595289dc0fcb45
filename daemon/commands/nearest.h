/* Finds what a mistyped word was meant to be. */
#ifndef QD_COMMANDS_NEAREST_H
#define QD_COMMANDS_NEAREST_H

#include <stddef.h>

typedef struct qd_nearest {
    const char *word;
    const char *best; /* NULL while no candidate has come close */
    size_t distance;
} qd_nearest;

/* Call it for each candidate, and then read `best`. */
void qd_nearest_offer(qd_nearest *nearest, const char *candidate);

#endif
