/* A flag is --name VALUE or --name=VALUE, with dashes or underscores. A switch may also stand
 * alone, or be turned off as --no-name. */
#include <stdarg.h>
#include <string.h>

#include "daemon/base/query.h"
#include "daemon/base/text.h"
#include "daemon/commands/commands.h"
#include "daemon/commands/nearest.h"

/* What a name stands for: a flag of the command, or an option of the library. */
typedef struct setting {
    char name[64];
    const qd_flag *flag;
    const qp_option_info *option;
} setting;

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

static bool find_setting(const qd_command *command, const char *name, setting *found)
{
    QD_COPY(found->name, name);
    qd_text_replace(found->name, '-', '_');
    found->option = command->takes_model ? qd_option_find(found->name) : NULL;
    qd_text_replace(found->name, '_', '-');
    found->flag = qd_flag_find(command->flags, found->name);
    return found->flag || found->option;
}

static bool is_switch(const setting *found)
{
    return found->flag ? found->flag->type == QD_FLAG_SWITCH
                       : found->option->type == QP_OPTION_BOOLEAN;
}

static bool refuse_flag(const qd_command *command, const char *word, qd_error *error)
{
    qd_nearest nearest = { .word = word + strspn(word, "-") };
    for (size_t i = 0; qd_flag_at(command->flags, i); i++)
        qd_nearest_offer(&nearest, qd_flag_at(command->flags, i)->name);
    for (size_t i = 0; command->takes_model && qp_option_at(i); i++)
        qd_nearest_offer(&nearest, qp_option_at(i)->name);
    setting meant;
    if (nearest.best && find_setting(command, nearest.best, &meant))
        return qd_fail(error, QD_ERR_INVALID_OPTION, "%s has no flag %s; did you mean --%s?",
                       command->name, word, meant.name);
    return qd_fail(error, QD_ERR_INVALID_OPTION, "%s has no flag %s; see quantd %s --help",
                   command->name, word, command->name);
}

/* Takes the flag at `*words`, and leaves `*words` at the last word that it used. */
static bool take_flag(const qd_command *command, char ***words, qd_arguments *arguments,
                      qd_error *error)
{
    char word[64];
    const char *equals = strchr(**words, '=');
    const char *value = equals ? equals + 1 : NULL;
    snprintf(word, sizeof word, "%.*s", (int)strcspn(**words, "="), **words);
    const char *name = qd_text_starts(word, "--") ? word + 2 : word;

    setting found;
    if (!find_setting(command, strcmp(word, "-o") == 0 ? "output" : name, &found)) {
        if (value || !qd_text_starts(name, "no-") || !find_setting(command, name + 3, &found) ||
            !is_switch(&found))
            return refuse_flag(command, word, error);
        value = "false";
    }
    const char *next = (*words)[1];
    if (!value && is_switch(&found))
        value = next && qd_text_is_listed("true,false,yes,no,1,0", next) ? *++*words : "true";
    else if (!value && next && !qd_text_starts(next, "--"))
        value = *++*words;
    if (!value)
        return qd_fail(error, QD_ERR_INVALID_OPTION, "%s needs a value", word);
    return found.flag ? qd_config_set(&arguments->config, found.flag, value, error)
                      : qd_query_add(arguments->options, found.option->name, value, error);
}

static bool take_input(const qd_command *command, const char *word, qd_arguments *arguments,
                       qd_error *error)
{
    if (!command->takes_model || arguments->config.inputs[QD_INPUT_MODEL])
        return qd_fail(error, QD_ERR_INVALID_OPTION, "unexpected \"%s\"; usage: quantd %s %s", word,
                       command->name, command->synopsis);
    arguments->config.inputs[QD_INPUT_MODEL] = word;
    return true;
}

static bool parse(const qd_command *command, char **words, qd_arguments *arguments, qd_error *error)
{
    bool valid = qd_config_read_environment(&arguments->config, command->flags, error);
    for (bool flags_ended = false; valid && *words; words++) {
        if (flags_ended || **words != '-' || strcmp(*words, "-") == 0)
            valid = take_input(command, *words, arguments, error);
        else if (strcmp(*words, "--") == 0)
            flags_ended = true;
        else
            valid = take_flag(command, &words, arguments, error);
    }
    if (valid && command->takes_model && !arguments->config.inputs[QD_INPUT_MODEL])
        return qd_fail(error, QD_ERR_INVALID_OPTION, "name a model; usage: quantd %s %s",
                       command->name, command->synopsis);
    return valid;
}

qd_exit qd_command_run(const qd_command *command, char **words)
{
    for (char **word = words; *word && strcmp(*word, "--") != 0; word++) {
        if (strcmp(*word, "--help") == 0 || strcmp(*word, "-h") == 0) {
            qd_command_print_help(command);
            return QD_EXIT_DONE;
        }
    }
    qd_error error;
    qd_arguments arguments = { .options = json_object() };
    qd_config_init(&arguments.config);
    qd_exit status =
        parse(command, words, &arguments, &error) ? command->run(&arguments) : qd_exit_with(&error);
    json_decref(arguments.options);
    return status;
}
