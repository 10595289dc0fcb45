/* The program's commands, and the one parser of their arguments. */
#ifndef QD_COMMANDS_COMMANDS_H
#define QD_COMMANDS_COMMANDS_H

#include "daemon/base/settings/config.h"

typedef enum qd_exit { QD_EXIT_DONE, QD_EXIT_REFUSED, QD_EXIT_USAGE, QD_EXIT_FAILED } qd_exit;

typedef struct qd_arguments {
    qd_config config;
    json_t *options; /* see daemon/base/settings/query.h */
} qd_arguments;

typedef struct qd_command {
    const char *name, *synopsis, *purpose;
    const char *more_help;
    qd_flag_set flags;
    bool takes_model; /* and so every option of the library as a flag */
    qd_exit (*run)(qd_arguments *arguments);
} qd_command;

extern const qd_command qd_command_rewrite, qd_command_inspect, qd_command_serve;

/* Parses the environment and `words`, and runs the command. The words are as in main's argv, with
 * the command's name first. */
qd_exit qd_command_run(const qd_command *command, int count, char **words);
void qd_command_print_help(const qd_command *command);

/* One line on standard error. */
__attribute__((format(printf, 1, 2))) void qd_complain(const char *format, ...);
/* Complains, and gives the status that fits. */
qd_exit qd_exit_with(const qd_error *error);

#endif
