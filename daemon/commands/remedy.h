/* Prints the "remedy" of a report or a problem, with its options as flags to paste into a shell. */
#ifndef QD_COMMANDS_REMEDY_H
#define QD_COMMANDS_REMEDY_H

#include <jansson.h>
#include <stdio.h>

/* Each line starts with `prefix`. `node` is optional. Prints nothing for a NULL remedy. */
void qd_print_remedy(FILE *out, const char *prefix, const char *node, json_t *remedy);

/* Prints " --name VALUE", with the value quoted for a POSIX shell where it needs that. */
void qd_print_flag(FILE *out, const char *name, const char *value);

#endif
