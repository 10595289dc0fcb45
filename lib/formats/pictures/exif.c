/* EXIF data is a TIFF file: a byte order, the offset of a directory, and there a count of entries.
 * An entry is a tag, a type, a count and a value. */
#include "lib/formats/pictures/exif.h"

uint32_t qp_number_at(qp_str bytes, size_t offset, size_t size, bool is_big_endian)
{
    uint32_t number = 0;
    for (size_t i = 0; i < size && offset + size <= bytes.size; i++)
        number = number << 8 | (uint8_t)bytes.data[offset + (is_big_endian ? i : size - 1 - i)];
    return number;
}

int qp_exif_orientation(qp_str exif)
{
    enum { ENTRY_SIZE = 12, ORIENTATION = 0x112, LONG = 4 };
    const qp_str mark = QP_STR("Exif\0\0");
    qp_str tiff = qp_str_starts(exif, mark) ? qp_str_from(exif, mark.size) : exif;
    bool is_big = qp_str_starts(tiff, QP_STR("MM\0*"));
    if (!is_big && !qp_str_starts(tiff, QP_STR("II*\0")))
        return 0;
    size_t directory = qp_number_at(tiff, 4, 4, is_big);
    for (size_t i = 0; i < qp_number_at(tiff, directory, 2, is_big); i++) {
        size_t entry = directory + 2 + i * ENTRY_SIZE;
        if (qp_number_at(tiff, entry, 2, is_big) != ORIENTATION)
            continue;
        size_t size = qp_number_at(tiff, entry + 2, 2, is_big) == LONG ? 4 : 2;
        uint32_t value = qp_number_at(tiff, entry + 8, size, is_big);
        return value <= 8 ? (int)value : 0;
    }
    return 0;
}
