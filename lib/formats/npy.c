/* A .npy file is a mark, a version, the length of a header, the header and the data. The header is
 * a Python dict: {'descr': '<f4', 'fortran_order': False, 'shape': (100, 28, 28), } */
#include "lib/formats/npy.h"

#include "lib/base/wire.h"
#include "lib/formats/archive/unpack.h"

#include <ctype.h>
#include <inttypes.h>

static const qp_str MARK = QP_STR_INIT("\x93NUMPY");

static _Noreturn void refuse(qp_ctx *ctx, qp_str name, const char *problem)
{
    qp_fail_with_remedy(ctx, QP_ERR_INVALID_SAMPLES,
                        QP_ADVICE("Save the samples with numpy.save, or with numpy.savez for a "
                                  "model with several inputs"),
                        "the samples%s%.*s%s %s", name.size ? " \"" : "", QP_SHOW(name),
                        name.size ? "\"" : "", problem);
}

/* What follows a key and its colon; empty if the header lacks it. */
static qp_str entry(qp_str header, const char *key)
{
    const char *found = memmem(header.data, header.size, key, strlen(key));
    qp_str rest = found ? qp_str_from(header, (size_t)(found - header.data)) : QP_STR(""), skipped;
    qp_str_split(&rest, ':', &skipped);
    return qp_str_trim(rest);
}

static void read_type(qp_str text, qp_array *array)
{
    array->content = text.size > 2 && text.data[2] == 'O'
                         ? "Python objects, which NumPy pickles and quantd does not unpickle"
                         : "text, records or other values that are not real numbers";
    /* A code such as '<f4' has the first letter of the type's name, and its size in bytes. */
    for (qp_dtype dtype = QP_FLOAT32; dtype <= QP_UINT64 && text.size > 4; dtype++)
        if (qp_dtype_size(dtype) && dtype != QP_BFLOAT16 && text.data[2] == *qp_dtype_name(dtype) &&
            text.data[3] - '0' == (int)qp_dtype_size(dtype) && text.data[4] == text.data[0]) {
            array->dtype = dtype;
            array->is_big_endian = text.data[1] == '>';
        }
}

/* Python 2 wrote an L after each size. */
static bool read_shape(qp_str text, qp_shape *shape)
{
    bool in_number = false;
    *shape = QP_SCALAR_SHAPE;
    for (size_t i = 1; i < text.size && text.data[0] == '('; i++) {
        unsigned char c = (unsigned char)text.data[i];
        if (c == ')')
            return true;
        if (!isdigit(c) && c != ',' && c != ' ' && c != 'L')
            return false;
        if (isdigit(c) && !in_number && shape->rank++ == QP_MAX_RANK)
            return false;
        in_number = isdigit(c);
        int64_t *size = in_number ? &shape->dims[shape->rank - 1] : NULL;
        if (size && (*size = *size * 10 + (c - '0')) > INT64_C(1) << 48)
            return false;
    }
    return false;
}

static qp_array read_array(qp_ctx *ctx, qp_str name, qp_str bytes)
{
    enum { VERSION_AT = 6, LENGTH_AT = 8 };
    if (!qp_str_starts(bytes, MARK))
        refuse(ctx, name,
               bytes.size == 0           ? "are an empty file"
               : bytes.data[0] == '\x80' ? "are a Python pickle, which quantd does not unpickle"
                                         : "are not a .npy or .npz file of NumPy's");
    size_t width = bytes.size > VERSION_AT && bytes.data[VERSION_AT] == 1 ? 2 : 4;
    size_t start = LENGTH_AT + width;
    size_t length = bytes.size >= start ? qp_little_endian(bytes.data + LENGTH_AT, width) : 0;
    if (bytes.size < start + length)
        refuse(ctx, name, "are cut short in their header");

    qp_str header = { bytes.data + start, length }, type = entry(header, "descr");
    qp_array array = { name, .data = header.data + length };
    read_type(type, &array);
    array.is_column_major = qp_str_starts(entry(header, "fortran_order"), QP_STR("True"));
    if (!type.size || !read_shape(entry(header, "shape"), &array.shape) ||
        qp_shape_count(&array.shape) < 0)
        refuse(ctx, name, "have a damaged header, or more than 8 axes");
    uint64_t size = (uint64_t)qp_shape_count(&array.shape) * qp_dtype_size(array.dtype);
    size_t left = bytes.size - start - length;
    if (array.dtype && size != left)
        refuse(
            ctx, name,
            qp_format(ctx, "have %zu bytes of data, where their shape %s takes %" PRIu64 ": %s",
                      left, qp_shape_text(ctx, &array.shape).data, size,
                      size > left ? "the file is cut short" : "the file holds more than one array")
                .data);
    return array;
}

static void unpack(qp_ctx *ctx, void *upload)
{
    qp_upload_open(ctx, upload);
}

qp_arrays qp_npy_read(qp_ctx *ctx, qp_str bytes)
{
    qp_upload u = { .bytes = bytes };
    if (!qp_str_starts(bytes, MARK) && !qp_try_unless(ctx, QP_ERR_INVALID_MODEL, unpack, &u))
        refuse(ctx, QP_STR(""), qp_format(ctx, "cannot be unpacked: %s", ctx->error.message).data);
    qp_arrays arrays = { 0 };
    if (u.bytes.data)
        qp_push(ctx, &arrays, read_array(ctx, QP_STR(""), u.bytes));
    const qp_str ending = QP_STR(".npy");
    QP_EACH (file, u.files)
        if (qp_str_ends(file->path, ending) && file->bytes.data)
            qp_push(ctx, &arrays,
                    read_array(ctx, qp_str_head(file->path, file->path.size - ending.size),
                               file->bytes));
    if (!arrays.count)
        refuse(ctx, QP_STR(""), "are an archive with no .npy file in it");
    return arrays;
}
