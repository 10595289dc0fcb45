/* A command's --help, written from the tables of flags and options. */
#include <string.h>

#include "daemon/base/text.h"
#include "daemon/commands/commands.h"
#include "daemon/commands/terminal.h"

enum { HELP_COLUMN = 28, TEXT_SIZE = 1024 };

static void print_entry(const char *name, const char *placeholder, const char *help,
                        const char *fallback)
{
    char text[TEXT_SIZE];
    snprintf(text, sizeof text, "  %s--%s %s", strcmp(name, "output") == 0 ? "-o, " : "", name,
             placeholder);
    qd_text_replace(text, '_', '-');
    printf("%-*s ", HELP_COLUMN - 1, text);
    snprintf(text, sizeof text, fallback && *fallback ? "%s (default: %s)" : "%s", help, fallback);
    qd_print_wrapped(text, HELP_COLUMN);
}

static void print_option(const qp_option_info *option)
{
    static const char *const placeholders[] = {
        [QP_OPTION_CHOICE] = "WORD", [QP_OPTION_BOOLEAN] = "[true|false]",
        [QP_OPTION_INTEGER] = "N",   [QP_OPTION_NUMBER] = "X",
        [QP_OPTION_TEXT] = "TEXT",
    };
    char help[TEXT_SIZE];
    QD_COPY(help, option->help);
    for (size_t i = 0; option->type == QP_OPTION_CHOICE && option->choices[i]; i++)
        QD_APPEND(help, "%s%s%s", i ? ", " : " [", option->choices[i],
                  option->choices[i + 1] ? "" : "]");
    print_entry(option->name, placeholders[option->type], help, option->fallback);
}

void qd_command_print_help(const qd_command *command)
{
    printf("Usage: quantd %s %s\n\n%s\n\n", command->name, command->synopsis, command->purpose);
    qd_print_wrapped(command->more_help, 0);
    puts("\nFlags:");
    const qd_flag *flag;
    for (size_t i = 0; (flag = qd_flag_at(command->flags, i)); i++)
        print_entry(flag->name, flag->placeholder, flag->help, flag->fallback);
    if (!command->takes_model)
        return;
    puts("\nOptions of the rewrite:");
    for (size_t i = 0; qp_option_at(i); i++)
        print_option(qp_option_at(i));
}
