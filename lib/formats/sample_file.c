#include "lib/formats/sample_file.h"

#include "lib/formats/sample_advice.h"

static void unpack(qp_ctx *ctx, void *upload)
{
    qp_upload_open(ctx, upload);
}

static _Noreturn void refuse(qp_ctx *ctx, const char *problem)
{
    qp_fail_with_remedy(ctx, QP_ERR_INVALID_SAMPLES,
                        QP_ADVICE("Send a file from numpy.save or numpy.savez, or else a tar or a "
                                  "zip of PNG and JPEG files"),
                        "the samples %s", problem);
}

qp_sample_content qp_sample_file_read(qp_ctx *ctx, qp_sample_file file, const qp_shape *input)
{
    qp_upload u = { file.bytes, file.files, .holds_samples = true, qp_leave_picture_packed,
                    qp_new(ctx, qp_map) };
    if (!qp_is_npy(file.bytes) && !qp_try_unless(ctx, QP_ERR_INVALID_MODEL, unpack, &u))
        refuse(ctx, qp_format(ctx, "cannot be unpacked: %s", ctx->error.message).data);
    qp_sample_content c = { 0 };
    if (!qp_is_npy(u.bytes))
        c.pictures = qp_pictures_find(ctx, &u);
    if (u.bytes.data && !c.pictures.count) {
        qp_refuse_csv(ctx, u.bytes, input);
        qp_push(ctx, &c.arrays, qp_npy_read(ctx, QP_STR(""), u.bytes));
    }
    const qp_str ending = QP_STR(".npy");
    QP_EACH (each, u.files)
        if (qp_str_ends(each->path, ending) && each->bytes.data)
            qp_push(ctx, &c.arrays,
                    qp_npy_read(ctx, qp_str_head(each->path, each->path.size - ending.size),
                                each->bytes));
    if (c.arrays.count && c.pictures.count)
        refuse(ctx, qp_format(ctx, "hold both pictures and the array \"%.*s\"",
                              QP_SHOW(c.arrays.items->name))
                        .data);
    if (!c.arrays.count && !c.pictures.count)
        refuse(ctx, "are a folder or an archive with no .npy file and no picture in it");
    return c;
}
