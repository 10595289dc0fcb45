#include "daemon/base/id.h"

#include <stdlib.h>
#include <string.h>
#include <uv.h>

#include "daemon/base/text.h"

void qd_id_new(char id[QD_ID_SIZE])
{
    uint8_t bytes[QD_ID_SIZE / 2];
    if (uv_random(NULL, NULL, bytes, sizeof bytes, 0, NULL) != 0)
        abort(); /* The system has neither getrandom nor /dev/urandom. */
    qd_text_hex(id, bytes, sizeof bytes);
}

bool qd_id_is_valid(const char *text)
{
    return strspn(text, "0123456789abcdef") == QD_ID_SIZE - 1 && text[QD_ID_SIZE - 1] == '\0';
}
