/* Every allocation of a whole call fails in turn, in each mode and from each container. The call
 * must say that memory ran out, or else give what it gives with enough, and it must
 * leave no block behind. A call with samples takes too long for that, so some hundreds of its
 * allocations fail, at even distances. */
#include "lib/run/job.h"
#include "tests/support/request.h"

#include <archive.h>
#include <archive_entry.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <zlib.h>

#include <cmocka.h>

static uint64_t system_requests, failing_system_request;
static int64_t live_blocks;

typedef enum allocator { ARENA, SYSTEM } allocator;

#ifndef __has_feature
#define __has_feature(name) 0 /* NOLINT: the compiler's own name */
#endif

#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
/* The sanitizer has its own malloc, finds the leaks itself, and makes each call far slower. */
enum { LAST_ALLOCATOR = ARENA, STRIDE = 11 };
#else
enum { LAST_ALLOCATOR = SYSTEM, STRIDE = 1 };

/* libarchive crashes or exits when some of its own small allocations fail, so it is spared. */
static bool is_in_libarchive(const void *code)
{
    Dl_info place;
    return dladdr(code, &place) && strstr(place.dli_fname, "/libarchive.so");
}

static bool refuses(const void *caller)
{
    if (++system_requests != failing_system_request || is_in_libarchive(caller))
        return false;
    errno = ENOMEM;
    return true;
}

static void *counted(void *block)
{
    live_blocks += block != NULL;
    return block;
}

/* These stand in front of glibc's, so that libyaml, zlib and glibc itself meet failures too. */
/* NOLINTBEGIN: the C library's own names */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);
void __libc_free(void *block);

void *malloc(size_t size)
{
    return refuses(__builtin_return_address(0)) ? NULL : counted(__libc_malloc(size));
}

void *calloc(size_t count, size_t size)
{
    return refuses(__builtin_return_address(0)) ? NULL : counted(__libc_calloc(count, size));
}

void *realloc(void *old, size_t size)
{
    if (refuses(__builtin_return_address(0)))
        return NULL;
    live_blocks -= old != NULL;
    return counted(__libc_realloc(old, size));
}

void free(void *block)
{
    live_blocks -= block != NULL;
    __libc_free(block);
}
/* NOLINTEND */
#endif

enum { MOST_WITH_SAMPLES = 400 };

typedef struct outcome {
    qp_error error;
    uLong model_sum;
    uLong json_sum;    /* of the report or the problem; 0 if there was no memory for it */
    uint64_t requests; /* to the allocator that was to fail */
    bool met_failure;
    int64_t live_blocks; /* afterwards, with those in glibc's caches */
} outcome;

static outcome call(const request *wanted, allocator kind, uint64_t failing)
{
    outcome got = { 0 };
    attempt try;
    system_requests = 0;
    failing_system_request = kind == SYSTEM ? failing : 0;
    if (attempt_prepare(&try, wanted)) {
        qp_arena *arena = &qp_job_context(try.job)->arena;
        failing += kind == ARENA ? arena->requests : 0;
        arena->failing_request = kind == ARENA && failing > arena->requests ? failing : 0;
        qp_code code = qp_job_rewrite(try.job, try.options);
        size_t count;
        const char *json = (code == QP_OK ? qp_job_report : qp_job_problem)(try.job, &count);
        got.json_sum = crc32_z(0, (const Bytef *)json, count);
        const qp_bytes *pieces = qp_job_model(try.job, &count);
        for (size_t i = 0; i < count; i++)
            got.model_sum = crc32_z(got.model_sum, (const Bytef *)pieces[i].data, pieces[i].size);
        try.error = *qp_job_error(try.job);
        got.requests = arena->requests;
    }
    attempt_free(&try);
    failing_system_request = 0;
    got.requests = kind == SYSTEM ? system_requests : got.requests;
    got.met_failure = got.requests >= failing;
    got.live_blocks = live_blocks;
    got.error = try.error;
    return got;
}

static void fail_each_within(const char *line, qp_str payload, qp_code expected, uint64_t memory)
{
    request wanted;
    request_init(&wanted, qp_str_of(line), payload);
    wanted.memory_limit = memory ? memory : wanted.memory_limit;
    outcome whole = call(&wanted, ARENA, 0);
    if (whole.error.code != expected)
        fail_msg("%s: %s", line, whole.error.message);

    for (allocator kind = ARENA; kind <= (allocator)LAST_ALLOCATOR; kind++) {
        uint64_t failing = 1, stride = STRIDE;
        if (wanted.samples.data)
            stride *= 1 + call(&wanted, kind, 0).requests / MOST_WITH_SAMPLES;
        for (outcome got; (got = call(&wanted, kind, failing)).met_failure; failing += stride) {
            bool is_whole = got.error.code == expected && got.model_sum == whole.model_sum &&
                            (got.json_sum == whole.json_sum || got.json_sum == 0);
            intmax_t leaked = got.live_blocks - whole.live_blocks;
            if (leaked > 0 || (!is_whole && got.error.code != QP_ERR_NO_MEMORY))
                fail_msg("%s: %s request %ju leaked %jd blocks and gave %s: %s", line,
                         kind ? "system" : "arena", (uintmax_t)failing, leaked,
                         qp_code_name(got.error.code), got.error.message);
        }
        /* The system gives at least the options, the job and a chunk. */
        assert_true(failing > (kind == ARENA ? 100 : 3));
    }
    request_free(&wanted);
}

static void fail_each_in_turn(const char *line, qp_str payload, qp_code expected)
{
    fail_each_within(line, payload, expected, 0);
}

/* The state is the options; each kind of model takes its turn. */
static void succeeds_or_says_so(void **options)
{
    static const char *const models[] = { "frozen.pb", "functions.pb", "checkpoint",
                                          "saved_model" };
    for (size_t i = 0; i < QP_LENGTH(models); i++) {
        char line[256];
        snprintf(line, sizeof line, "model=%s&%s", models[i], (const char *)*options);
        fail_each_in_turn(line, QP_STR(""), QP_OK);
    }
}

static void a_refusal_is_given_or_says_so(void **state)
{
    (void)state;
    fail_each_in_turn("model=frozen.pb&mode=eval&exclude=conv/*&strict=true", QP_STR(""),
                      QP_ERR_NOT_FULLY_QUANTIZED);
    fail_each_in_turn("model=frozen.pb&samples=2&mode=tflite&tune=false&min_snr=200", QP_STR(""),
                      QP_ERR_ACCURACY_NOT_MET);
    fail_each_in_turn("model=frozen.pb&samples=2&device=micro&tune=false&max_flash=1", QP_STR(""),
                      QP_ERR_DOES_NOT_FIT);
    fail_each_in_turn("model=control.onnx&samples=2&outputs=angles", QP_STR(""),
                      QP_ERR_UNSUPPORTED_GRAPH);
    fail_each_in_turn("model=frozen.pb&payload=samples&mode=tflite", QP_STR("1,2,3"),
                      QP_ERR_INVALID_SAMPLES);
}

static void substitutions_and_remedies_are_made_or_say_so(void **state)
{
    (void)state;
    fail_each_in_turn("model=awkward.pb&mode=convert&symmetric=true&exclude=concat,MatMull",
                      QP_STR(""), QP_OK);
}

/* The state is a request's line. */
static void samples_are_run_or_say_so(void **line)
{
    fail_each_in_turn(*line, QP_STR(""), QP_OK);
}

/* The second job has room for half of the pictures, and decodes the others in each pass. */
static void pictures_are_read_or_say_so(void **state)
{
    (void)state;
    qp_str pictures = model_files(QP_STR("pictures.zip")).items->bytes;
    fail_each_in_turn("model=colours.pbtxt&payload=samples&pixels=0..1", pictures, QP_OK);
    fail_each_within(
        "model=colours.pbtxt&payload=samples&pixels=0..1&tune=false&inputs=picture@1x80x80x3",
        pictures, QP_OK, 1400 << 10);
}

static void text_is_read_or_says_so(void **state)
{
    (void)state;
    request wanted;
    attempt try;
    request_init(&wanted, QP_STR("model=frozen.pb&mode=weights&encoding=text"), QP_STR(""));
    assert_true(attempt_prepare(&try, &wanted));
    assert_int_equal(qp_job_rewrite(try.job, try.options), QP_OK);
    size_t count;
    const qp_bytes *pieces = qp_job_model(try.job, &count);
    qp_str text = join_pieces(&wanted.memory, pieces, count);
    fail_each_in_turn("mode=eval&scope=conv", text, QP_OK);
    qp_buffer utf16 = { 0 };
    qp_buffer_add(&wanted.memory, &utf16, QP_STR("\xff\xfe"));
    for (size_t i = 0; i < text.size; i++)
        qp_buffer_add(&wanted.memory, &utf16, (qp_str){ (char[]){ text.data[i], '\0' }, 2 });
    fail_each_in_turn("mode=eval&scope=conv", qp_buffer_str(&utf16), QP_OK);
    attempt_free(&try);
    request_free(&wanted);
}

/* The state is a file name, whose ending chooses the archive's format. */
static void an_archive_is_read_or_says_so(void **name)
{
    static char packed[1 << 16];
    size_t size;
    struct archive *archive = archive_write_new();
    assert_int_equal(archive_write_set_format_filter_by_ext(archive, *name), ARCHIVE_OK);
    assert_int_equal(archive_write_open_memory(archive, packed, sizeof packed, &size), ARCHIVE_OK);
    qp_files files = model_files(QP_STR("checkpoint"));
    QP_EACH (file, files) {
        struct archive_entry *entry = archive_entry_new();
        archive_entry_set_pathname(entry, file->path.data);
        archive_entry_set_filetype(entry, AE_IFREG);
        archive_entry_set_size(entry, (la_int64_t)file->bytes.size);
        assert_int_equal(archive_write_header(archive, entry), ARCHIVE_OK);
        archive_write_data(archive, file->bytes.data, file->bytes.size);
        archive_entry_free(entry);
    }
    assert_int_equal(archive_write_free(archive), ARCHIVE_OK);
    fail_each_in_turn("mode=weights", (qp_str){ packed, size }, QP_OK);
}

#define WITH(test, text)                                                                           \
    {                                                                                              \
        .name = #test ": " text, .test_func = (test), .initial_state = (text)                      \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH(succeeds_or_says_so, "mode=training&freeze_bn_delay=2"),
        WITH(succeeds_or_says_so, "mode=eval&rules=contrib&container=metagraph"),
        WITH(succeeds_or_says_so, "mode=qdq-training"),
        WITH(succeeds_or_says_so, "mode=observe&container=graphdef"),
        WITH(succeeds_or_says_so, "mode=convert"),
        WITH(succeeds_or_says_so, "mode=weights&container=savedmodel"),
        WITH(samples_are_run_or_say_so, "model=frozen.pb&samples=4&mode=tflite&weight_bits=4"),
        WITH(samples_are_run_or_say_so,
             "model=frozen.pb&samples=2&mode=tflite&min_snr=60&io=float"),
        WITH(samples_are_run_or_say_so, "model=frozen.pb&samples=2&tune=false&container=header"),
        WITH(samples_are_run_or_say_so, "model=functions.pb&samples=2&mode=tflite"),
        WITH(samples_are_run_or_say_so,
             "model=awkward.pb&samples=2&mode=tflite&activation_bits=16"),
        WITH(samples_are_run_or_say_so, "model=functions.pb&samples=2&mode=convert"),
        WITH(samples_are_run_or_say_so, "model=external&samples=2&channels_last=true&exclude=conv"),
        WITH(samples_are_run_or_say_so, "model=control.onnx&samples=2&tune=false"),
        WITH(samples_are_run_or_say_so, "model=recurrent.onnx&samples=2&device=micro"),
        WITH(samples_are_run_or_say_so, "model=float.tflite&samples=2&tune=false&exclude=head"),
        WITH(samples_are_run_or_say_so, "model=streaming.tflite&samples=8&device=micro"),
        WITH(samples_are_run_or_say_so, "model=streaming&samples=8&outputs=y,h_out&states=h=h_out"),
        WITH(an_archive_is_read_or_says_so, "model.tar.gz"),
        WITH(an_archive_is_read_or_says_so, "model.zip"),
        cmocka_unit_test(substitutions_and_remedies_are_made_or_say_so),
        cmocka_unit_test(pictures_are_read_or_say_so),
        cmocka_unit_test(text_is_read_or_says_so),
        cmocka_unit_test(a_refusal_is_given_or_says_so),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
