/* The tokens of protobuf's text format. Each call leaves the scanner at the next token. */
#ifndef QP_TENSORFLOW_CODEC_TEXT_TEXT_SCANNER_H
#define QP_TENSORFLOW_CODEC_TEXT_TEXT_SCANNER_H

#include "lib/base/unicode.h"
#include "lib/formats/protobuf/schema.h"

typedef struct qp_scanner {
    qp_ctx *ctx;
    qp_str text, rest;
    locale_t numbers;
} qp_scanner;

/* Skips space and comments. */
void qp_scan_space(qp_scanner *s);

/* Takes this character if it is next. */
bool qp_scan_mark(qp_scanner *s, char mark);

/* A name or a number with no sign; empty if neither is next. */
qp_str qp_scan_word(qp_scanner *s);

/* Appends the bytes of one or more quoted strings. */
void qp_scan_string(qp_scanner *s, qp_buffer *out);

/* A number, truth value or enumerator, as the wire holds it. */
uint64_t qp_scan_number(qp_scanner *s, const qp_field_type *type);

/* Both name the line and column of `at`; the second also shows what is there. */
_Noreturn void qp_scan_fail(const qp_scanner *s, const char *at, qp_str problem);
_Noreturn void qp_scan_expected(const qp_scanner *s, const char *at, const char *wanted);

#endif
