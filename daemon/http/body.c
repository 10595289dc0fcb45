#include "daemon/http/body.h"

#include <assert.h>
#include <openssl/evp.h>
#include <string.h>

enum { GROUPS_AT_ONCE = 4096 }; /* of base64: 3 bytes in, 4 out */

void qd_body_init(qd_body *body, const qd_section *sections, size_t count)
{
    assert(count <= QD_MOST_SECTIONS);
    *body = (qd_body){ .count = count };
    for (size_t i = 0; i < count; i++) {
        uint64_t size = 0;
        for (size_t piece = 0; piece < sections[i].count; piece++)
            size += sections[i].pieces[piece].size;
        body->sections[i] = sections[i];
        body->size += sections[i].base64 ? (size + 2) / 3 * 4 : size;
    }
}

/* Fills `out` unless the section ends first. */
static size_t read_plain(qd_body *body, char *out, size_t room)
{
    const qd_section *section = &body->sections[body->section];
    size_t filled = 0;
    while (filled < room && body->piece < section->count) {
        qp_bytes piece = section->pieces[body->piece];
        size_t size = piece.size - body->offset;
        if (size > room - filled)
            size = room - filled;
        if (size > 0)
            memcpy(out + filled, piece.data + body->offset, size);
        filled += size;
        body->offset += size;
        if (body->offset == piece.size) {
            body->piece++;
            body->offset = 0;
        }
    }
    return filled;
}

static size_t read_base64(qd_body *body, char *out, size_t room)
{
    uint8_t plain[3 * GROUPS_AT_ONCE];
    uint8_t encoded[4 * GROUPS_AT_ONCE + 1];
    size_t groups = room / 4 < GROUPS_AT_ONCE ? room / 4 : GROUPS_AT_ONCE;
    size_t taken = read_plain(body, (char *)plain, 3 * groups);
    size_t size = (size_t)EVP_EncodeBlock(encoded, plain, (int)taken);
    memcpy(out, encoded, size);
    return size;
}

size_t qd_body_read(qd_body *body, char *out, size_t room)
{
    size_t filled = 0;
    while (body->section < body->count) {
        const qd_section *section = &body->sections[body->section];
        size_t size =
            (section->base64 ? read_base64 : read_plain)(body, out + filled, room - filled);
        filled += size;
        if (body->piece == section->count) {
            body->section++;
            body->piece = 0;
        } else if (size == 0) {
            break;
        }
    }
    body->position += filled;
    return filled;
}
