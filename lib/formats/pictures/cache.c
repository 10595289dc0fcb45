#include "lib/formats/pictures/cache.h"

#include "lib/base/workspaces.h"

#include <stdlib.h>
#include <sys/param.h>

enum { SHARE_OF_MEMORY = 16 };

struct qp_picture_cache {
    qp_ctx *ctx;
    qp_pictures pictures;
    qp_picture_size size;
    size_t channels, bytes; /* of one picture */
    uint8_t *slots;
    size_t slot_count;
    atomic_size_t slots_taken;
    _Atomic(const uint8_t *) *kept; /* by picture */
    atomic_size_t next_checked, first_broken;
};

static qp_resizer resizer_for(const qp_picture *picture, qp_picture_size size, size_t channels)
{
    return (qp_resizer){ .to = qp_turned_size(size, picture->header.orientation), channels };
}

static bool decode(const qp_picture_cache *c, size_t index, qp_picture_size size, uint8_t *out,
                   qp_decoding *decoding)
{
    const qp_picture *picture = &c->pictures.items[index];
    qp_resizer resizer = resizer_for(picture, size, c->channels);
    *decoding = (qp_decoding){ c->ctx, picture->file.bytes, .resizer = &resizer };
    char *inflated = picture->deflated.size ? malloc(picture->deflated.size) : NULL;
    if (picture->deflated.size) {
        decoding->bytes = (qp_str){ inflated, picture->deflated.size };
        decoding->lacks_memory = !inflated || !qp_inflate(&picture->deflated, inflated);
    }
    bool succeeded = !decoding->lacks_memory && picture->decode(decoding);
    free(inflated);
    decoding->resizer = NULL;
    if (succeeded)
        qp_resizer_finish(&resizer, picture->header.orientation, out);
    qp_resizer_free(&resizer);
    return succeeded;
}

static bool keeps_all(const qp_picture_cache *c)
{
    return c->slot_count == c->pictures.count;
}

/* A picture that is not kept is decoded to one pixel, which costs the least. */
static bool check(qp_picture_cache *c, size_t index, qp_decoding *decoding)
{
    uint8_t pixel[3];
    if (!keeps_all(c))
        return decode(c, index, (qp_picture_size){ 1, 1 }, pixel, decoding);
    c->kept[index] = c->slots + index * c->bytes;
    return decode(c, index, c->size, c->slots + index * c->bytes, decoding);
}

static void check_in_turn(qp_picture_cache *c, size_t index)
{
    qp_decoding decoding;
    size_t first = c->first_broken;
    if (index > first || qp_must_stop(c->ctx) || check(c, index, &decoding))
        return;
    if (decoding.lacks_memory)
        qp_stop_for_memory(c->ctx);
    while (index < first && !atomic_compare_exchange_weak(&c->first_broken, &first, index))
        continue;
}

static void check_on_thread(void *argument, size_t thread)
{
    (void)thread;
    qp_picture_cache *c = argument;
    for (size_t index; (index = c->next_checked++) < c->pictures.count;)
        check_in_turn(c, index);
}

/* The most that one thread takes. */
static size_t memory_to_decode(const qp_picture_cache *c)
{
    size_t most = 0;
    QP_EACH (picture, c->pictures) {
        qp_resizer resizer = resizer_for(picture, c->size, c->channels);
        size_t need = picture->deflated.size + picture->header.memory +
                      qp_resizer_memory(&resizer, picture->header.size) + c->bytes;
        most = MAX(most, need);
    }
    return most;
}

qp_picture_cache *qp_picture_cache_new(qp_ctx *ctx, qp_pictures pictures, qp_picture_size size,
                                       size_t channels)
{
    qp_picture_cache *c = qp_new(ctx, qp_picture_cache);
    *c = (qp_picture_cache){
        ctx, pictures, size, channels, size.width * size.height * channels, .first_broken = SIZE_MAX
    };
    uint64_t room = qp_memory_limit(ctx) / SHARE_OF_MEMORY / c->bytes;
    c->slot_count = room < pictures.count ? room : pictures.count;
    c->slots = qp_alloc_raw(ctx, c->slot_count * c->bytes);
    c->kept = qp_alloc(ctx, pictures.count, sizeof *c->kept);

    /* The decoders use malloc. A block that is never touched counts that against the job. */
    size_t reserved = memory_to_decode(c);
    void *reservation = qp_alloc_raw(ctx, reserved);
    qp_workspaces further = qp_workspaces_take(ctx, NULL, reserved, pictures.count);
    qp_for_each(ctx, check_on_thread, c, further.count);
    qp_workspaces_release(ctx, &further);
    qp_decoding decoding;
    if (c->first_broken < pictures.count) {
        check(c, c->first_broken, &decoding);
        qp_refuse_picture(ctx, &pictures.items[c->first_broken].file, &decoding);
    }
    if (keeps_all(c))
        qp_release(ctx, reservation, reserved);
    else
        ctx->malloc_per_thread = MAX(ctx->malloc_per_thread, reserved);
    return c;
}

qp_lent_picture qp_picture_cache_get(qp_picture_cache *c, size_t index)
{
    qp_lent_picture lent = { c->kept[index], NULL };
    if (lent.pixels)
        return lent;
    size_t slot = c->slots_taken++;
    uint8_t *out =
        slot < c->slot_count ? c->slots + slot * c->bytes : (lent.copy = malloc(c->bytes));
    qp_decoding decoding;
    /* It has been decoded before, so only the job's end or a lack of memory can stop it. */
    if (out && decode(c, index, c->size, out, &decoding))
        lent.pixels = out;
    else if (!qp_must_stop(c->ctx))
        qp_stop_for_memory(c->ctx);
    if (!lent.copy)
        c->kept[index] = lent.pixels;
    return lent;
}
