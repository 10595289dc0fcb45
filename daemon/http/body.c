#include "daemon/http/body.h"

#include <assert.h>
#include <openssl/evp.h>
#include <string.h>

enum { GROUPS_AT_ONCE = 4096 }; /* of base64: 3 bytes in, 4 out */

static void begin_section(qd_body *body, size_t index)
{
    body->section = index;
    if (index < body->count)
        body->reader =
            (qd_piece_reader){ body->sections[index].pieces, body->sections[index].count, 0 };
}

void qd_body_init(qd_body *body, const qd_section *sections, size_t count)
{
    assert(count <= QD_MOST_SECTIONS);
    *body = (qd_body){ .count = count };
    for (size_t i = 0; i < count; i++) {
        uint64_t size = qd_pieces_size(sections[i].pieces, sections[i].count);
        body->sections[i] = sections[i];
        body->size += sections[i].base64 ? (size + 2) / 3 * 4 : size;
    }
    begin_section(body, 0);
}

static size_t read_base64(qd_piece_reader *reader, char *out, size_t room)
{
    uint8_t plain[3 * GROUPS_AT_ONCE];
    uint8_t encoded[4 * GROUPS_AT_ONCE + 1];
    size_t groups = room / 4 < GROUPS_AT_ONCE ? room / 4 : GROUPS_AT_ONCE;
    size_t taken = qd_pieces_read(reader, plain, 3 * groups);
    size_t size = (size_t)EVP_EncodeBlock(encoded, plain, (int)taken);
    memcpy(out, encoded, size);
    return size;
}

size_t qd_body_read(qd_body *body, char *out, size_t room)
{
    size_t filled = 0;
    while (body->section < body->count) {
        size_t size = body->sections[body->section].base64
                          ? read_base64(&body->reader, out + filled, room - filled)
                          : qd_pieces_read(&body->reader, out + filled, room - filled);
        filled += size;
        if (body->reader.count == 0)
            begin_section(body, body->section + 1);
        else if (size == 0)
            break;
    }
    body->position += filled;
    return filled;
}
