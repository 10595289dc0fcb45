/* Picks the command. */
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "daemon/base/array.h"
#include "daemon/base/text.h"
#include "daemon/commands/commands.h"
#include "daemon/commands/nearest.h"

static const qd_command *const commands[] = { &qd_command_rewrite, &qd_command_inspect,
                                              &qd_command_serve };

static void print_usage(FILE *out)
{
    fputs("quantd quantizes TensorFlow graphs, and says what it left in float and why.\n\nUsage:\n",
          out);
    for (size_t i = 0; i < QD_COUNT(commands); i++)
        fprintf(out, "  quantd %s %s\n      %s\n", commands[i]->name, commands[i]->synopsis,
                commands[i]->purpose);
    fputs("  quantd COMMAND --help\n      List a command's flags.\n"
          "  quantd --version\n\n"
          "Exit status: 0 done, 1 the model was refused, 2 wrong usage, 3 anything else.\n",
          out);
}

static const qd_command *find_command(const char *name)
{
    for (size_t i = 0; i < QD_COUNT(commands); i++)
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i];
    return NULL;
}

static qd_exit refuse_command(const char *name)
{
    qd_nearest nearest = { .word = name };
    for (size_t i = 0; i < QD_COUNT(commands); i++)
        qd_nearest_offer(&nearest, commands[i]->name);
    if (nearest.best)
        qd_complain("there is no command \"%s\"; did you mean \"%s\"?", name, nearest.best);
    else
        qd_complain("there is no command \"%s\"; see quantd --help", name);
    return QD_EXIT_USAGE;
}

static qd_exit run(int count, char **words)
{
    if (count == 0) {
        print_usage(stderr);
        return QD_EXIT_USAGE;
    }
    const qd_command *command = find_command(words[0]);
    if (command)
        return qd_command_run(command, count, words);
    if (qd_text_is_listed("--version,-V,version", words[0]))
        printf("quantd %s\n", qp_version());
    else if (!qd_text_is_listed("--help,-h,help", words[0]))
        return refuse_command(words[0]);
    else if (count > 1 && (command = find_command(words[1])))
        qd_command_print_help(command);
    else
        print_usage(stdout);
    return QD_EXIT_DONE;
}

/* If descriptor 0, 1 or 2 is closed, a socket or the database could get that number, and the log
 * would be written into it. /dev/null is opened in the wrong direction, so that using the stream
 * still fails. */
static void fill_closed_standard_streams(void)
{
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0)
            open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

int main(int argc, char **argv)
{
    fill_closed_standard_streams();
    /* A file over `ulimit -f` is then an error, like any other that does not fit. */
    signal(SIGXFSZ, SIG_IGN);
    qd_exit status = run(argc - 1, argv + 1);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        qd_error error;
        qd_fail_system(&error, "cannot write standard output");
        status = qd_exit_with(&error);
    }
    return (int)status;
}
