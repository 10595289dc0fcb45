/* A .npy file is a mark, a version, the length of a header, the header and the data. The header is
 * a Python dict: {'descr': '<f4', 'fortran_order': False, 'shape': (100, 28, 28), } */
#include "lib/formats/npy.h"

#include "lib/base/wire.h"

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

/* What follows a key and its colon; empty if the header lacks it. The fields of records have names
 * too, which lie inside brackets. */
static qp_str entry(qp_str header, const char *key)
{
    int depth = 0;
    for (size_t i = 0; i < header.size; i++) {
        char c = header.data[i];
        depth += (c == '[' || c == '(') - (c == ']' || c == ')');
        if (c != '\'' && c != '"')
            continue;
        size_t start = ++i;
        while (i < header.size && header.data[i] != c)
            i += header.data[i] == '\\' ? 2 : 1;
        if (i >= header.size || depth ||
            !qp_str_is((qp_str){ header.data + start, i - start }, key))
            continue;
        qp_str rest = qp_str_from(header, i), skipped;
        qp_str_split(&rest, ':', &skipped);
        return qp_str_trim(rest);
    }
    return QP_STR("");
}

/* NumPy writes the first of each, after a byte order. Other programs write the rest. */
static const char *const type_names[] = {
    [QP_BOOL] = "b1 bool bool_ ?",        [QP_FLOAT16] = "f2 float16 half e",
    [QP_FLOAT32] = "f4 float32 single f", [QP_FLOAT64] = "f8 float64 double float d",
    [QP_INT8] = "i1 int8 byte b",         [QP_INT16] = "i2 int16 short h",
    [QP_INT32] = "i4 int32 intc i",       [QP_INT64] = "i8 int64 longlong long int q l",
    [QP_UINT8] = "u1 uint8 ubyte B",      [QP_UINT16] = "u2 uint16 ushort H",
    [QP_UINT32] = "u4 uint32 uintc I",    [QP_UINT64] = "u8 uint64 ulonglong ulong uint Q L",
};

static void read_type(qp_str text, qp_array *array)
{
    qp_str type = QP_STR(""), rest = qp_str_from(text, text.size > 0);
    if (text.size && (text.data[0] == '\'' || text.data[0] == '"'))
        qp_str_split(&rest, text.data[0], &type);
    array->is_big_endian = qp_str_starts(type, QP_STR(">"));
    type = qp_str_from(type, type.size && strchr("<>=|", type.data[0]));
    array->content = qp_str_starts(type, QP_STR("O"))
                         ? "Python objects, which NumPy pickles and quantd does not unpickle"
                         : "text, records or other values that are not real numbers";
    for (size_t dtype = 0; dtype < QP_LENGTH(type_names); dtype++)
        for (qp_str names = qp_str_of(type_names[dtype] ? type_names[dtype] : ""), name;
             type.size && qp_str_split(&names, ' ', &name);)
            array->dtype = qp_str_equal(name, type) ? (qp_dtype)dtype : array->dtype;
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

bool qp_is_npy(qp_str bytes)
{
    return qp_str_starts(bytes, MARK);
}

qp_array qp_npy_read(qp_ctx *ctx, qp_str name, qp_str bytes)
{
    enum { VERSION_AT = 6, LENGTH_AT = 8 };
    if (!qp_is_npy(bytes))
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
