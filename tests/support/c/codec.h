/* What the codec's tests share. Each test has a context of its own, in `ctx`. */
#ifndef TESTS_SUPPORT_C_CODEC_H
#define TESTS_SUPPORT_C_CODEC_H

#include "lib/tensorflow/codec/model.h"

#include <stdarg.h>
#include <stdint.h>

#include <cmocka.h>

extern qp_ctx *ctx;

int open_context(void **state);
int close_context(void **state);
#define CODEC_TEST(name) cmocka_unit_test_setup_teardown(name, open_context, close_context)

#define FILES(...)                                                                                 \
    ((qp_files){ (qp_file[]){ __VA_ARGS__ }, QP_LENGTH(((qp_file[]){ __VA_ARGS__ })), 0 })
#define FILE_OF(path, bytes) ((qp_file){ qp_str_of(path), bytes })

/* A file under tests/models. */
qp_str fixture(const char *path);

/* A text GraphDef whose one node has this name. */
qp_str graph_named(const char *name);

qp_str gzip_of(qp_str bytes);
qp_upload opened(qp_str bytes);

/* `format` is one of libarchive's names. A file with no data becomes a symbolic link. */
qp_str archive_of(const char *format, qp_files files);

qp_str flipped(qp_str bytes, size_t offset);
size_t offset_of(qp_str bytes, qp_str part);

qp_model read_source(qp_model_request source);
qp_model read_bytes(qp_str bytes);
qp_model read_files(qp_files files);
qp_str write_model(qp_model model, qp_container container, qp_encoding encoding);

/* The error that reading ends with; its code is QP_OK if there is none. */
qp_error try_source(qp_model_request source);
qp_error try_bytes(qp_str bytes);
qp_error try_files(qp_files files);

void assert_bytes(qp_str found, qp_str expected);
void assert_error(qp_error error, qp_code code, const char *words);
void assert_warned(const char *code, const char *words);
void assert_graph(qp_model model, const char *first_node);

#endif
