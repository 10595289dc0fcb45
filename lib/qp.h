/* libqp: quantizes TensorFlow graphs, without TensorFlow.
 *
 * Fill a qp_options, give a qp_job its input, call qp_job_rewrite, read the results, free the job.
 * The library has no global state: jobs on different threads are independent, and may share one
 * qp_options. A job belongs to one thread at a time; only qp_job_cancel may come from another.
 *
 * Enumerations only grow at their end, and their values never change. */
#ifndef QP_H
#define QP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define QP_API __attribute__((visibility("default")))

/* The release, such as "0.2.0". */
QP_API const char *qp_version(void);

typedef struct qp_bytes {
    const uint8_t *data;
    size_t size;
} qp_bytes;

/* Errors */

typedef enum qp_code {
    QP_OK,
    QP_ERR_NO_MEMORY, /* the system's; the job's own limit is QP_ERR_LIMIT_EXCEEDED */
    QP_ERR_CANCELLED,
    QP_ERR_INTERNAL,
    QP_ERR_INVALID_OPTION,
    QP_ERR_INVALID_MODEL,
    QP_ERR_INVALID_RANGES,
    QP_ERR_TOO_LARGE,
    QP_ERR_UNSUPPORTED_FORMAT,
    QP_ERR_TRAINING_OPS_FOUND,
    QP_ERR_INVALID_GRAPH,
    QP_ERR_UNSUPPORTED_GRAPH,
    QP_ERR_UNKNOWN_TENSOR,
    QP_ERR_NO_OUTPUTS,
    QP_ERR_LIMIT_EXCEEDED,
    QP_ERR_INVALID_WEIGHTS,
    QP_ERR_SAVER_INCOMPLETE,
    QP_ERR_MISSING_VARIABLES,
    QP_ERR_MISSING_RANGES,
    QP_ERR_NOT_FULLY_QUANTIZED,
    QP_ERR_INVALID_SAMPLES,
    QP_ERR_ACCURACY_NOT_MET,
    QP_ERR_DOES_NOT_FIT,
} qp_code;

typedef struct qp_error {
    qp_code code;
    /* Names the cause and the remedy. Valid UTF-8 with no control characters. */
    char message[1024];
} qp_error;

/* The code as the HTTP API spells it, such as "invalid_option". */
QP_API const char *qp_code_name(qp_code code);

/* For a program that writes messages of its own by the library's rules */

/* The length of the UTF-8 character that `text` starts with. 0 if there is none, or if it would
 * steer a terminal: a control character, a line separator, or a change of writing direction. */
QP_API size_t qp_printable_length(qp_bytes text);

/* The number of single-byte edits between two words, of which the first 64 bytes count. */
QP_API size_t qp_edit_distance(const char *first, const char *second);

/* Reads true, yes, on or 1, or their opposites, in any letter case. An empty text is true, as a
 * flag with no value is. Returns false for any other text. */
QP_API bool qp_parse_truth(const char *text, bool *truth);

/* Options */

typedef struct qp_options qp_options;

typedef enum qp_option_type {
    QP_OPTION_CHOICE,
    QP_OPTION_BOOLEAN,
    QP_OPTION_INTEGER,
    QP_OPTION_NUMBER,
    QP_OPTION_TEXT,
} qp_option_type;

typedef struct qp_option_info {
    const char *name;
    qp_option_type type;
    const char *fallback; /* the default as text; NULL when it depends on the model */
    const char *help;
    const char *const *choices; /* QP_OPTION_CHOICE only; ends with NULL */
    double low, high;           /* inclusive bounds of integers and numbers */
} qp_option_info;

/* Describes the option at an index, from 0; NULL past the last. */
QP_API const qp_option_info *qp_option_at(size_t index);

/* All defaults; NULL when out of memory. The caller frees it. */
QP_API qp_options *qp_options_new(void);
QP_API void qp_options_free(qp_options *options);

/* Sets an option from its text, which is copied. On failure fills `error` and changes nothing. */
QP_API qp_code qp_options_set(qp_options *options, const char *name, const char *value,
                              qp_error *error);

/* Finds options that contradict each other. Every run does this too; call it to refuse a request
 * before its model has arrived. */
QP_API qp_code qp_options_check(const qp_options *options, qp_error *error);

/* Jobs */

typedef struct qp_job qp_job;

/* NULL when out of memory. Freeing a job frees everything that it returned. */
QP_API qp_job *qp_job_new(void);
QP_API void qp_job_free(qp_job *job);

/* The inputs are borrowed: they must stay as they are until the job is freed. A model is either
 * one run of bytes in any supported format, or the files of a folder, each with its relative path
 * (which is copied). A failure here is reported by the run. */
QP_API void qp_job_set_model(qp_job *job, const void *data, size_t size);
QP_API void qp_job_add_file(qp_job *job, const char *path, const void *data, size_t size);
QP_API void qp_job_set_ranges(qp_job *job, const void *json, size_t size);

/* Gives a file that an ONNX model names as its external data, and returns NULL; or returns why it
 * does not, in words such as "is missing". The path is relative to the folder of the model, or to
 * the one whose files were added, and has no "..". Both results are borrowed, like the inputs. */
typedef const char *qp_file_reader(void *user, const char *path, qp_bytes *content);

/* Without a reader, and for a model in an archive, such a file must come with the model. */
QP_API void qp_job_set_file_reader(qp_job *job, qp_file_reader *reader, void *user);

/* Sample inputs for mode=tflite and mode=convert: the bytes of NumPy's .npy or .npz file, or of a
 * tar or zip of PNG and JPEG files. */
QP_API void qp_job_set_samples(qp_job *job, const void *data, size_t size);

/* Samples in the same form, on which mode=tflite measures its file. Without them, it holds out a
 * share of the other samples. */
QP_API void qp_job_set_validation(qp_job *job, const void *data, size_t size);

/* In place of those bytes: the files of a folder, as for qp_job_add_file. */
QP_API void qp_job_add_sample_file(qp_job *job, const char *path, const void *data, size_t size);
QP_API void qp_job_add_validation_file(qp_job *job, const char *path, const void *data,
                                       size_t size);

typedef enum qp_limit {
    QP_LIMIT_UNPACKED_BYTES, /* 4 GiB */
    QP_LIMIT_NODES,          /* 5,000,000, after inlining */
    QP_LIMIT_NESTING,        /* 100 levels of messages */
    QP_LIMIT_MEMORY_BYTES,   /* 4 GiB */
    QP_LIMIT_MILLISECONDS,   /* 300,000 */
} qp_limit;

QP_API uint64_t qp_limit_default(qp_limit limit);
QP_API void qp_job_set_limit(qp_job *job, qp_limit limit, uint64_t value);

/* Lends the job more threads, for large weights and for samples. `run` must call task(argument, i)
 * once for each i below `count`, on any threads, and return when all have returned. Results do not
 * depend on it. */
typedef void qp_task(void *argument, size_t index);
typedef void qp_parallel(void *user, qp_task *task, void *argument, size_t count);
QP_API void qp_job_set_parallel(qp_job *job, qp_parallel *run, void *user);

/* Says how many threads `run` may have, the job's own included; 2 unless it is set. The job runs
 * the model on that many samples at once, or on fewer if it has no memory to spare for them. */
QP_API void qp_job_set_threads(qp_job *job, size_t count);

/* Has the job ask before it takes a block of memory (`bytes` is positive), and tell when it gives
 * one back (negative), so that several jobs can share a budget. It is called on the job's thread,
 * and may wait. If it refuses, the run ends with QP_ERR_NO_MEMORY. Set it before any input. */
typedef bool qp_memory_account(void *user, int64_t bytes);
QP_API void qp_job_set_memory_account(qp_job *job, qp_memory_account *account, void *user);

/* Describes the budget behind the account. `bytes` is the most that the job could ever get from it,
 * and sizes the job's buffers as QP_LIMIT_MEMORY_BYTES does. `spare` is asked in the account's
 * place, with the same `user`, for memory that only further threads need. It should refuse rather
 * than wait, and the run then goes on with fewer threads. */
QP_API void qp_job_set_memory_budget(qp_job *job, uint64_t bytes, qp_memory_account *spare);

typedef struct qp_progress {
    const char *stage; /* a static word, such as "reading" or "calibrating" */
    double fraction;   /* of the whole run, from 0 to 1; it never falls */
} qp_progress;

/* How far a run has come. Safe from any thread while the job exists. */
QP_API qp_progress qp_job_progress(const qp_job *job);

/* Makes a run end soon with QP_ERR_CANCELLED. Safe from any thread while the job exists. */
QP_API void qp_job_cancel(qp_job *job);

/* Before or after a run: whether the model is one that only mode=tflite reads, which is then the
 * default mode. It unpacks the model, within the job's limits. After a failure, the run fails too.
 */
QP_API qp_code qp_job_identify(qp_job *job, bool *needs_tflite);

/* Runs the job, once. `options` must outlive the job. */
QP_API qp_code qp_job_rewrite(qp_job *job, const qp_options *options);

/* Results, owned by the job */

QP_API const qp_error *qp_job_error(const qp_job *job);

/* The rewritten model, as `*count` pieces to be written in order. Large pieces point into the
 * input, so weights that pass through are never copied. */
QP_API const qp_bytes *qp_job_model(const qp_job *job, size_t *count);
QP_API uint64_t qp_job_model_size(const qp_job *job);

/* A file name ending that fits the rewritten model, such as ".meta" or ".tar.gz". */
QP_API const char *qp_job_model_suffix(const qp_job *job);

typedef enum qp_count {
    QP_COUNT_LAYERS,
    QP_COUNT_LAYERS_QUANTIZED,
    QP_COUNT_BATCH_NORMS_FOLDED,
    QP_COUNT_QUANTIZERS,
    QP_COUNT_FLOAT_OPS,
    QP_COUNT_WARNINGS,
    QP_COUNT_NODES_BEFORE,
    QP_COUNT_NODES_AFTER,
    QP_COUNT_HELD_OUT, /* the samples that the result was measured on, and not tuned on */
} qp_count;

QP_API uint64_t qp_job_count(const qp_job *job, qp_count what);

/* The signal-to-noise ratio of the worst output, in dB; NaN if the run measured none. */
QP_API double qp_job_snr_db(const qp_job *job);

/* After a success, the report: a JSON object. After a failure, the problem: a JSON object with
 * "code", "detail" and, where they apply, "nodes", "remedy" and "report". Each is written at the
 * first call, which takes time in proportion to the graph. NULL when it does not apply or memory
 * runs out. The text ends with a NUL, which `*size` leaves out; `size` may be NULL. */
QP_API const char *qp_job_report(qp_job *job, size_t *size);
QP_API const char *qp_job_problem(qp_job *job, size_t *size);

/* The report's member "summary" alone, in the same way. */
QP_API const char *qp_job_summary(qp_job *job, size_t *size);

/* The report's member "warnings" alone, a JSON array, in the same way. */
QP_API const char *qp_job_warnings(qp_job *job, size_t *size);

#ifdef __cplusplus
}
#endif

#endif
