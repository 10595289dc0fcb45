#include "lib/tflite/read/flatbuffer.h"

#include "lib/base/wire.h"

void qp_flat_require(const qp_flat_file *file, size_t position, bool holds, const char *fault)
{
    if (!holds)
        qp_fail(file->ctx, QP_ERR_INVALID_MODEL, "the .tflite file is damaged at byte %zu: %s",
                position, fault);
}

qp_str qp_flat_range(const qp_flat_file *file, uint64_t position, uint64_t size)
{
    size_t end = file->bytes.size;
    if (position > end || size > end - position)
        qp_fail(file->ctx, QP_ERR_INVALID_MODEL,
                "the .tflite file is cut short or damaged: it ends at byte %zu, and refers to %zu "
                "bytes at byte %zu",
                end, (size_t)size, (size_t)position);
    /* Offsets may share what they point to, so a small file can take long to read. */
    qp_spend(file->ctx, 1);
    return (qp_str){ file->bytes.data + position, size };
}

static uint64_t number_at(const qp_flat_file *file, size_t position, size_t size)
{
    return qp_little_endian(qp_flat_range(file, position, size).data, size);
}

static size_t follow(const qp_flat_file *file, size_t position)
{
    return position + number_at(file, position, 4);
}

/* A table starts with the distance back to its vtable. That has its own size, the table's, and each
 * field's offset. */
static qp_flat_record table_from(const qp_flat_file *file, size_t offset_position)
{
    size_t position = follow(file, offset_position);
    int64_t vtable = (int64_t)position - (int32_t)number_at(file, position, 4);
    qp_flat_require(file, position, vtable >= 0,
                    "a table's fields are listed before the file starts");
    size_t size = number_at(file, (size_t)vtable, 2);
    qp_flat_require(file, position, size >= 4 && size % 2 == 0,
                    "a table's list of fields has an impossible size");
    qp_flat_range(file, (size_t)vtable, size);
    return (qp_flat_record){ file, position, (size_t)vtable, (int)(size / 2) - 2 };
}

qp_flat_record qp_flat_root(const qp_flat_file *file)
{
    return table_from(file, 0);
}

/* 0 if it is absent. */
static size_t field_position(qp_flat_record table, int slot)
{
    size_t offset =
        slot < table.slot_count ? number_at(table.file, table.vtable + 4 + 2 * (size_t)slot, 2) : 0;
    return offset ? table.position + offset : 0;
}

bool qp_flat_has(qp_flat_record table, int slot)
{
    return field_position(table, slot) != 0;
}

uint64_t qp_flat_number(qp_flat_record table, int slot, size_t size)
{
    size_t position = field_position(table, slot);
    return position ? number_at(table.file, position, size) : 0;
}

qp_flat_record qp_flat_child(qp_flat_record table, int slot)
{
    size_t position = field_position(table, slot);
    return position ? table_from(table.file, position)
                    : (qp_flat_record){ table.file, .position = table.position };
}

qp_flat_vector qp_flat_list(qp_flat_record table, int slot, size_t element_size)
{
    size_t position = field_position(table, slot);
    if (!position)
        return (qp_flat_vector){ table.file, table.position, 0, element_size };
    position = follow(table.file, position);
    size_t count = number_at(table.file, position, 4);
    qp_flat_range(table.file, position + 4, count * element_size);
    return (qp_flat_vector){ table.file, position + 4, count, element_size };
}

qp_str qp_flat_bytes(qp_flat_record table, int slot)
{
    qp_flat_vector vector = qp_flat_list(table, slot, 1);
    return qp_flat_range(table.file, vector.position, vector.count);
}

static size_t element_position(qp_flat_vector vector, uint64_t index)
{
    qp_flat_require(vector.file, vector.position, index < vector.count,
                    "a list lacks an item that the file refers to");
    return vector.position + index * vector.element_size;
}

int64_t qp_flat_integer_at(qp_flat_vector vector, uint64_t index)
{
    uint64_t bits = number_at(vector.file, element_position(vector, index), vector.element_size);
    return vector.element_size == 4 ? (int32_t)bits : (int64_t)bits;
}

qp_flat_record qp_flat_table_at(qp_flat_vector vector, uint64_t index)
{
    return table_from(vector.file, element_position(vector, index));
}
