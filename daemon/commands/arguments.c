/* Reads a command's arguments with getopt_long. A flag's name takes dashes or underscores. A switch
 * may stand alone, be followed by a truth word, or be turned off as --no-name. */
#include <assert.h>
#include <getopt.h>
#include <stdarg.h>
#include <string.h>

#include "daemon/base/settings/query.h"
#include "daemon/base/text.h"
#include "daemon/commands/commands.h"
#include "daemon/commands/nearest.h"

/* getopt_long returns a character, or FIRST_NAME plus the index of a long name. */
enum { PLAIN_WORD = 1, FIRST_NAME = 256, MOST_NAMES = 256 };

/* A long name stands for a flag of the command, or else for an option of the library. */
typedef struct long_name {
    char text[64];
    const qd_flag *flag;
    const char *option;
} long_name;

typedef struct parser {
    const qd_command *command;
    char **words;
    qd_arguments *arguments;
    qd_error *error;
    int count;
    long_name names[MOST_NAMES];
    struct option table[MOST_NAMES + 2]; /* for getopt_long: the names, --help and an end */
} parser;

void qd_complain(const char *format, ...)
{
    char line[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    qd_text_clean(line);
    fprintf(stderr, "quantd: %s\n", line);
}

qd_exit qd_exit_with(const qd_error *error)
{
    qd_complain("%s", error->detail);
    return error->code == QD_ERR_INVALID_OPTION ? QD_EXIT_USAGE : QD_EXIT_FAILED;
}

static void add_name(parser *self, long_name name, int value_kind)
{
    assert(self->count < MOST_NAMES);
    long_name *kept = &self->names[self->count];
    *kept = name;
    self->table[self->count] =
        (struct option){ kept->text, value_kind, NULL, FIRST_NAME + self->count };
    self->count++;
}

static void add_names(parser *self, long_name name, bool is_switch)
{
    for (const char *separator = "-_"; *separator; separator++) {
        QD_COPY(name.text, name.flag ? name.flag->name : name.option);
        qd_text_replace(name.text, name.flag ? '-' : '_', *separator);
        add_name(self, name, is_switch ? optional_argument : required_argument);
        long_name negated = name;
        snprintf(negated.text, sizeof negated.text, "no-%.60s", name.text);
        if (is_switch)
            add_name(self, negated, no_argument);
    }
}

static void list_names(parser *self)
{
    const qd_flag *flag;
    for (size_t i = 0; (flag = qd_flag_at(self->command->flags, i)); i++)
        add_names(self, (long_name){ .flag = flag }, flag->type == QD_FLAG_SWITCH);
    const qp_option_info *option;
    for (size_t i = 0; self->command->takes_model && (option = qp_option_at(i)); i++)
        add_names(self, (long_name){ .option = option->name }, option->type == QP_OPTION_BOOLEAN);
    self->table[self->count] = (struct option){ "help", no_argument, NULL, 'h' };
}

static bool refuse_flag(const parser *self, const char *word)
{
    const char *command = self->command->name;
    qd_nearest nearest = { .word = word + strspn(word, "-") };
    for (int i = 0; i < self->count; i++)
        if (self->table[i].has_arg != no_argument)
            qd_nearest_offer(&nearest, self->table[i].name);
    if (nearest.best)
        return qd_fail(self->error, QD_ERR_INVALID_OPTION, "%s has no flag %s; did you mean --%s?",
                       command, word, nearest.best);
    return qd_fail(self->error, QD_ERR_INVALID_OPTION, "%s has no flag %s; see quantd %s --help",
                   command, word, command);
}

/* The value of the flag that getopt_long has just read; NULL if the next flag stands in its place.
 */
static const char *take_value(const parser *self, int value_kind)
{
    const char *next = self->words[optind];
    bool truth;
    if (value_kind == no_argument)
        return "false";
    if (!optarg)
        return next && *next && qp_parse_truth(next, &truth) ? self->words[optind++] : "true";
    return optarg == self->words[optind - 1] && qd_text_starts(optarg, "--") ? NULL : optarg;
}

/* `found` is what getopt_long made of `typed`. It takes any unambiguous start of a name, which is
 * refused here: `--no` must not mean --no-auth, and a new flag must not break a script. */
static bool take_flag(const parser *self, int found, const char *typed)
{
    char word[64];
    snprintf(word, sizeof word, "%.*s", (int)strcspn(typed, "="), typed);
    int code = found == ':' ? optopt : found;
    const long_name *name = code >= FIRST_NAME ? &self->names[code - FIRST_NAME] : NULL;
    const qd_flag *flag = name ? name->flag : qd_flag_find(self->command->flags, "output");
    if (name ? strcmp(word + 2, name->text) != 0 : code != 'o' || !flag)
        return refuse_flag(self, word);

    int value_kind = name ? self->table[code - FIRST_NAME].has_arg : required_argument;
    const char *value = found == ':' ? NULL : take_value(self, value_kind);
    if (!value)
        return qd_fail(self->error, QD_ERR_INVALID_OPTION, "%s needs a value", word);
    return flag ? qd_config_set(&self->arguments->config, flag, value, self->error)
                : qd_query_add(self->arguments->options, name->option, value, self->error);
}

static bool take_input(const parser *self, const char *word)
{
    const qd_command *command = self->command;
    const char **model = &self->arguments->config.inputs[QD_INPUT_MODEL];
    if (!command->takes_model || *model)
        return qd_fail(self->error, QD_ERR_INVALID_OPTION, "unexpected \"%s\"; usage: quantd %s %s",
                       word, command->name, command->synopsis);
    *model = word;
    return true;
}

/* Reads on after an error, since --help wins wherever it stands. */
static bool parse(parser *self, int count, bool *wants_help)
{
    const qd_command *command = self->command;
    qd_config *config = &self->arguments->config;
    bool valid = qd_config_read_environment(config, command->flags, self->error);
    list_names(self);
    for (;;) {
        const char *word = self->words[optind];
        int found = getopt_long(count, self->words, "-:ho:", self->table, NULL);
        if (found == -1)
            break;
        *wants_help |= found == 'h';
        valid =
            valid && (found == PLAIN_WORD ? take_input(self, word) : take_flag(self, found, word));
    }
    while (valid && optind < count)
        valid = take_input(self, self->words[optind++]);
    if (valid && command->takes_model && !config->inputs[QD_INPUT_MODEL])
        return qd_fail(self->error, QD_ERR_INVALID_OPTION, "name a model; usage: quantd %s %s",
                       command->name, command->synopsis);
    return valid;
}

qd_exit qd_command_run(const qd_command *command, int count, char **words)
{
    qd_error error;
    qd_arguments arguments = { .options = json_object() };
    qd_config_init(&arguments.config);
    parser state = { command, words, &arguments, .error = &error };
    bool wants_help = false;
    bool valid = parse(&state, count, &wants_help);
    qd_exit status = QD_EXIT_DONE;
    if (wants_help)
        qd_command_print_help(command);
    else
        status = valid ? command->run(&arguments) : qd_exit_with(&error);
    json_decref(arguments.options);
    return status;
}
