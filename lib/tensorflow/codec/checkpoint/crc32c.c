#include "lib/tensorflow/codec/checkpoint/crc32c.h"

#include "lib/base/wire.h"

#define POLYNOMIAL 0x82f63b78U

/* tables[n][byte] is the sum of that byte and n zeroes. */
struct qp_crc32c {
    uint32_t tables[8][256];
};

const qp_crc32c *qp_crc32c_new(qp_ctx *ctx)
{
    qp_crc32c *crc = qp_new(ctx, qp_crc32c);
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t sum = byte;
        for (int n = 0; n < 8; n++) {
            for (int bit = 0; bit < 8; bit++)
                sum = sum >> 1 ^ (sum & 1 ? POLYNOMIAL : 0);
            crc->tables[n][byte] = sum;
        }
    }
    return crc;
}

uint32_t qp_crc32c_extend_portably(const qp_crc32c *crc, uint32_t sum, qp_str bytes)
{
    const uint32_t(*t)[256] = crc->tables;
    size_t i = 0;
    sum = ~sum;
    for (; i + 8 <= bytes.size; i += 8) {
        uint64_t word = qp_little_endian(bytes.data + i, 8) ^ sum;
        sum = t[7][word & 0xff] ^ t[6][word >> 8 & 0xff] ^ t[5][word >> 16 & 0xff] ^
              t[4][word >> 24 & 0xff] ^ t[3][word >> 32 & 0xff] ^ t[2][word >> 40 & 0xff] ^
              t[1][word >> 48 & 0xff] ^ t[0][word >> 56];
    }
    for (; i < bytes.size; i++)
        sum = t[0][(sum ^ (unsigned char)bytes.data[i]) & 0xff] ^ sum >> 8;
    return ~sum;
}

#ifdef __x86_64__
__attribute__((target("sse4.2"))) static uint32_t extend_by_words(uint32_t sum, qp_str words)
{
    uint64_t state = ~sum;
    for (size_t i = 0; i < words.size; i += 8)
        state = __builtin_ia32_crc32di(state, qp_little_endian(words.data + i, 8));
    return ~(uint32_t)state;
}
#endif

uint32_t qp_crc32c_extend(const qp_crc32c *crc, uint32_t sum, qp_str bytes)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("sse4.2")) {
        size_t whole = bytes.size - bytes.size % 8;
        sum = extend_by_words(sum, qp_str_head(bytes, whole));
        bytes = qp_str_from(bytes, whole);
    }
#endif
    return qp_crc32c_extend_portably(crc, sum, bytes);
}
