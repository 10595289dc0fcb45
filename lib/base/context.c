#include "lib/base/context.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

struct qp_cleanup {
    qp_cleanup *next;
    void (*release)(void *handle);
    void *handle;
};

const char *qp_code_name(qp_code code)
{
    static const char *const names[] = {
        [QP_OK] = "ok",
        [QP_ERR_NO_MEMORY] = "no_memory",
        [QP_ERR_CANCELLED] = "cancelled",
        [QP_ERR_INTERNAL] = "internal",
        [QP_ERR_INVALID_OPTION] = "invalid_option",
        [QP_ERR_INVALID_MODEL] = "invalid_model",
        [QP_ERR_INVALID_RANGES] = "invalid_ranges",
        [QP_ERR_TOO_LARGE] = "too_large",
        [QP_ERR_UNSUPPORTED_FORMAT] = "unsupported_format",
        [QP_ERR_TRAINING_OPS_FOUND] = "training_ops_found",
        [QP_ERR_INVALID_GRAPH] = "invalid_graph",
        [QP_ERR_UNSUPPORTED_GRAPH] = "unsupported_graph",
        [QP_ERR_UNKNOWN_TENSOR] = "unknown_tensor",
        [QP_ERR_NO_OUTPUTS] = "no_outputs",
        [QP_ERR_LIMIT_EXCEEDED] = "limit_exceeded",
        [QP_ERR_INVALID_WEIGHTS] = "invalid_weights",
        [QP_ERR_SAVER_INCOMPLETE] = "saver_incomplete",
        [QP_ERR_MISSING_VARIABLES] = "missing_variables",
        [QP_ERR_MISSING_RANGES] = "missing_ranges",
        [QP_ERR_NOT_FULLY_QUANTIZED] = "not_fully_quantized",
        [QP_ERR_INVALID_SAMPLES] = "invalid_samples",
        [QP_ERR_ACCURACY_NOT_MET] = "accuracy_not_met",
        [QP_ERR_DOES_NOT_FIT] = "does_not_fit",
    };
    return (size_t)code < QP_LENGTH(names) ? names[code] : names[QP_ERR_INTERNAL];
}

uint64_t qp_limit_default(qp_limit limit)
{
    static const uint64_t defaults[QP_LIMIT_COUNT] = {
        [QP_LIMIT_UNPACKED_BYTES] = UINT64_C(4) << 30,
        [QP_LIMIT_NODES] = 5000000,
        [QP_LIMIT_NESTING] = 100,
        [QP_LIMIT_MEMORY_BYTES] = UINT64_C(4) << 30,
        [QP_LIMIT_MILLISECONDS] = 300000,
    };
    return (size_t)limit < QP_LENGTH(defaults) ? defaults[limit] : 0;
}

void qp_ctx_init(qp_ctx *ctx)
{
    *ctx = (qp_ctx){ .threads = 2, .most_lanes = SIZE_MAX, .stage = "reading" };
    for (int limit = 0; limit < QP_LIMIT_COUNT; limit++)
        ctx->limits[limit] = qp_limit_default((qp_limit)limit);
}

void qp_ctx_free(qp_ctx *ctx)
{
    for (; ctx->cleanups; ctx->cleanups = ctx->cleanups->next)
        if (ctx->cleanups->handle)
            ctx->cleanups->release(ctx->cleanups->handle);
    qp_arena_free(&ctx->arena);
}

qp_code qp_try(qp_ctx *ctx, void (*step)(qp_ctx *ctx, void *argument), void *argument)
{
    jmp_buf here, *outer = ctx->escape;
    ctx->escape = &here;
    if (setjmp(here)) {
        ctx->escape = outer;
        return ctx->error.code;
    }
    step(ctx, argument);
    ctx->escape = outer;
    return QP_OK;
}

bool qp_try_unless(qp_ctx *ctx, qp_code code, void (*step)(qp_ctx *ctx, void *argument),
                   void *argument)
{
    qp_code ending = qp_try(ctx, step, argument);
    if (ending != QP_OK && ending != code)
        longjmp(*ctx->escape, 1);
    ctx->error.code = QP_OK;
    return ending == QP_OK;
}

__attribute__((format(printf, 3, 0))) static void describe(qp_error *error, qp_code code,
                                                           const char *format, va_list arguments)
{
    char text[sizeof error->message];
    vsnprintf(text, sizeof text, format, arguments);
    qp_str_printable(qp_str_of(text), error->message, sizeof error->message);
    error->code = code;
}

qp_code qp_error_set(qp_error *error, qp_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    describe(error, code, format, arguments);
    va_end(arguments);
    return code;
}

void qp_fail(qp_ctx *ctx, qp_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    describe(&ctx->error, code, format, arguments);
    va_end(arguments);
    if (!ctx->escape) {
        fprintf(stderr, "libqp: failure outside qp_try: %s\n", ctx->error.message);
        abort();
    }
    longjmp(*ctx->escape, 1);
}

void qp_fail_with_remedy(qp_ctx *ctx, qp_code code, qp_remedy remedy, const char *format, ...)
{
    char cause[sizeof ctx->error.message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    ctx->remedy = remedy;
    qp_fail(ctx, code, "%s. %.*s", cause, (int)remedy.text.size, remedy.text.data);
}

void qp_warn(qp_ctx *ctx, const char *code, qp_str detail)
{
    qp_warn_with_remedy(ctx, code, detail, (qp_remedy){ 0 });
}

void qp_warn_with_remedy(qp_ctx *ctx, const char *code, qp_str detail, qp_remedy remedy)
{
    qp_push(ctx, &ctx->warnings, (qp_warning){ code, detail, remedy });
}

void qp_warn_of(qp_ctx *ctx, const char *code, const char *text, qp_strs names, qp_remedy remedy)
{
    if (names.count)
        qp_warn_with_remedy(ctx, code, qp_format(ctx, "%s: %s", text, qp_str_list(ctx, names).data),
                            remedy);
}

qp_str qp_intern(qp_ctx *ctx, qp_str bytes)
{
    const char *known = qp_map_get(&ctx->interned, bytes);
    if (known)
        return (qp_str){ known, bytes.size };
    qp_str copy = qp_concat(ctx, bytes);
    *qp_map_slot(ctx, &ctx->interned, copy) = (void *)copy.data;
    return copy;
}

void **qp_defer(qp_ctx *ctx, void (*release)(void *handle))
{
    ctx->cleanups = qp_clone(ctx, (qp_cleanup){ .next = ctx->cleanups, .release = release });
    return &ctx->cleanups->handle;
}

static uint64_t milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000 + 1;
}

void qp_clock_start(qp_ctx *ctx)
{
    ctx->started = milliseconds();
}

bool qp_must_stop(const qp_ctx *ctx)
{
    return ctx->started && (atomic_load_explicit(&ctx->cancelled, memory_order_relaxed) ||
                            atomic_load_explicit(&ctx->lacks_memory, memory_order_relaxed) ||
                            milliseconds() - ctx->started > ctx->limits[QP_LIMIT_MILLISECONDS]);
}

void qp_poll(qp_ctx *ctx)
{
    if (!qp_must_stop(ctx))
        return;
    if (ctx->cancelled)
        qp_fail(ctx, QP_ERR_CANCELLED, "the job was cancelled");
    if (ctx->lacks_memory)
        qp_fail_for_memory(ctx);
    qp_fail_with_remedy(
        ctx, QP_ERR_LIMIT_EXCEEDED, QP_ADVICE("Raise the limit (--max-time), or ask for less work"),
        "the job ran past its time limit of %" PRIu64 " ms", ctx->limits[QP_LIMIT_MILLISECONDS]);
}

void qp_set_progress(qp_ctx *ctx, const char *stage, double fraction)
{
    ctx->stage = stage;
    if (fraction > ctx->fraction)
        ctx->fraction = fraction;
}

void qp_for_each(qp_ctx *ctx, qp_task *task, void *argument, size_t count)
{
    if (ctx->parallel && count > 1)
        ctx->parallel(ctx->parallel_user, task, argument, count);
    else
        for (size_t i = 0; i < count; i++)
            task(argument, i);
    qp_poll(ctx);
}
