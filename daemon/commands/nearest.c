#include "daemon/commands/nearest.h"

#include <string.h>

#include "lib/qp.h"

void qd_nearest_offer(qd_nearest *nearest, const char *candidate)
{
    size_t length = strlen(nearest->word);
    size_t distance = qp_edit_distance(nearest->word, candidate);
    /* A part of a name, such as "upload", is close to it. */
    if (distance > 2 && length >= 3 && strstr(candidate, nearest->word))
        distance = 2;
    if (distance <= 1 + length / 3 && (!nearest->best || distance < nearest->distance)) {
        nearest->best = candidate;
        nearest->distance = distance;
    }
}
