#include "lib/tflite/write/flatbuffer.h"

/* Appends bytes, or zeros if `bytes` is NULL. Returns their position. */
static size_t append(qp_flat *flat, const void *bytes, size_t size)
{
    size_t position = flat->bytes.count;
    if (size > INT32_MAX - position)
        qp_fail(flat->ctx, QP_ERR_LIMIT_EXCEEDED,
                "the file would pass the 2 GiB that a .tflite can hold");
    qp_reserve(flat->ctx, &flat->bytes, size + 1);
    if (bytes && size)
        memcpy(flat->bytes.items + position, bytes, size);
    else
        memset(flat->bytes.items + position, 0, size);
    flat->bytes.count += size;
    return position;
}

/* Pads so that what comes `ahead` bytes later is aligned. */
static void align(qp_flat *flat, size_t alignment, size_t ahead)
{
    append(flat, NULL, (alignment - (flat->bytes.count + ahead) % alignment) % alignment);
}

static void link_to(qp_flat *flat, size_t from, size_t object)
{
    uint32_t offset = (uint32_t)(object - from);
    memcpy(flat->bytes.items + from, &offset, sizeof offset);
}

static size_t start_object(qp_flat *flat, size_t from, uint32_t first_word)
{
    size_t position = append(flat, &first_word, sizeof first_word);
    link_to(flat, from, position);
    return position;
}

static uint16_t field_offset(unsigned present, int slot)
{
    return (uint16_t)(4 + 4 * __builtin_popcount(present & ((1U << slot) - 1)));
}

size_t qp_flat_field(const qp_flat_table *table, int slot)
{
    return table->position + field_offset(table->present, slot);
}

/* Tables with the same fields share a vtable: its own size, the table's, and each field's offset.
 */
static size_t find_vtable(qp_flat *flat, unsigned present)
{
    size_t *position = &flat->vtables[present];
    if (*position)
        return *position;
    uint16_t words[2 + QP_FLAT_MOST_FIELDS] = { 4, field_offset(present, QP_FLAT_MOST_FIELDS) };
    for (int slot = 0; present >> slot; slot++, words[0] += 2)
        words[2 + slot] = present >> slot & 1 ? field_offset(present, slot) : 0;
    align(flat, 2, 0);
    return *position = append(flat, words, words[0]);
}

void qp_flat_add_table(qp_flat *flat, size_t from, qp_flat_table *table)
{
    flat->table_count++;
    size_t vtable = find_vtable(flat, table->present);
    align(flat, 4, 0);
    table->position = start_object(flat, from, (uint32_t)(flat->bytes.count - vtable));
    for (int slot = 0; slot < QP_FLAT_MOST_FIELDS; slot++)
        if (table->present >> slot & 1)
            append(flat, &table->values[slot], sizeof *table->values);
}

size_t qp_flat_add_vector(qp_flat *flat, size_t from, const void *elements, size_t count,
                          size_t element_size, size_t alignment)
{
    align(flat, alignment, 4);
    start_object(flat, from, (uint32_t)count);
    return append(flat, elements, count * element_size);
}

void qp_flat_share_vector(qp_flat *flat, size_t from, size_t first_element)
{
    link_to(flat, from, first_element - sizeof(uint32_t));
}

void qp_flat_add_string(qp_flat *flat, size_t from, qp_str text)
{
    qp_flat_add_vector(flat, from, text.data, text.size, 1, 4);
    append(flat, NULL, 1);
}
