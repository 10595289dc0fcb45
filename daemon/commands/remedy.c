#include "daemon/commands/remedy.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/base/json.h"
#include "daemon/base/text.h"

static void print_quoted(FILE *out, const char *word)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,:/@";
    const char *quote = *word && !word[strspn(word, plain)] ? "" : "'";
    fputs(quote, out);
    for (; *word; word++) {
        if (*word == '\'')
            fputs("'\\'", out);
        fputc(*word, out);
    }
    fputs(quote, out);
}

void qd_print_flag(FILE *out, const char *name, const char *value)
{
    char flag[64];
    QD_COPY(flag, name);
    qd_text_replace(flag, '_', '-');
    char *clean = strdup(value);
    if (!clean)
        return;
    qd_text_clean(clean);
    fprintf(out, " --%s%c", flag, *clean == '-' ? '=' : ' ');
    print_quoted(out, clean);
    free(clean);
}

void qd_print_remedy(FILE *out, const char *prefix, const char *node, json_t *remedy)
{
    if (!remedy)
        return;
    char text[2048];
    snprintf(text, sizeof text, "Remedy%s%s: %s", node ? " for " : "", node ? node : "",
             qd_json_text(remedy, "text"));
    qd_text_clean(text);
    fprintf(out, "%s%s\n", prefix, text);

    json_t *options = json_object_get(remedy, "options");
    if (json_object_size(options) == 0)
        return;
    fprintf(out, "%sFlags: ", prefix);
    const char *name;
    json_t *value;
    json_object_foreach (options, name, value)
        qd_print_flag(out, name, qd_json_text(options, name));
    fputc('\n', out);
}
