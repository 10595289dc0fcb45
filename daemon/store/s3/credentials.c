#include "daemon/store/s3/credentials.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "daemon/base/array.h"
#include "daemon/base/file.h"
#include "daemon/base/settings/config.h"
#include "daemon/base/text.h"

#define MEMBER(name) offsetof(qd_s3_credentials, name), sizeof(((qd_s3_credentials *)NULL)->name)

/* The file has the same names as the environment, in lower case. */
static const struct {
    const char *name;
    size_t offset, size;
    bool is_sent; /* in a header */
} settings[] = {
    { "AWS_ACCESS_KEY_ID", MEMBER(key_id), true },
    { "AWS_SECRET_ACCESS_KEY", MEMBER(secret), false },
    { "AWS_SESSION_TOKEN", MEMBER(session_token), true },
};

static bool take_setting(qd_s3_credentials *credentials, size_t index, const char *value,
                         qd_error *error)
{
    value += strspn(value, " \t");
    size_t length = qd_text_trimmed_length(value);
    if (length >= settings[index].size)
        return qd_fail(error, QD_ERR_INVALID_OPTION, "%s has over %zu characters",
                       settings[index].name, settings[index].size - 1);
    for (size_t i = 0; settings[index].is_sent && i < length; i++)
        if (!isgraph((unsigned char)value[i]))
            return qd_fail(error, QD_ERR_INVALID_OPTION,
                           "%s has a space or a character that is not ASCII", settings[index].name);
    qd_text_copy((char *)credentials + settings[index].offset, length + 1, value);
    return true;
}

static bool read_environment(qd_s3_credentials *credentials, qd_error *error)
{
    for (size_t i = 0; i < QD_COUNT(settings); i++) {
        const char *value = qd_environment(settings[i].name);
        if (value && !take_setting(credentials, i, value, error))
            return false;
    }
    return (*credentials->key_id && *credentials->secret) ||
           qd_fail(error, QD_ERR_INVALID_OPTION,
                   "--blobs needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY in the environment, "
                   "or AWS_SHARED_CREDENTIALS_FILE");
}

/* The lines are "[PROFILE]" and "NAME = VALUE". An INI library will not do: a session token is
 * longer than the lines that inih and iniparser take. */
static bool read_profile(qd_s3_credentials *credentials, char *text, const char *profile,
                         qd_error *error)
{
    char section[256] = "";
    for (const char *line; (line = strsep(&text, "\r\n"));) {
        char name[64];
        int value_at = 0;
        if (sscanf(line, " [%255[^]]", section) == 1 || strcmp(section, profile) != 0 ||
            sscanf(line, " %63[a-zA-Z_] =%n", name, &value_at) != 1 || value_at == 0)
            continue;
        for (size_t i = 0; i < QD_COUNT(settings); i++)
            if (strcasecmp(name, settings[i].name) == 0 &&
                !take_setting(credentials, i, line + value_at, error))
                return false;
    }
    return true;
}

static bool read_file(qd_s3_credentials *credentials, const char *path, qd_error *error)
{
    const char *profile = qd_environment("AWS_PROFILE");
    if (!profile)
        profile = "default";
    char *text = qd_file_read_text(path, error);
    bool read = text && read_profile(credentials, text, profile, error);
    free(text);
    return read && ((*credentials->key_id && *credentials->secret) ||
                    qd_fail(error, QD_ERR_INVALID_OPTION,
                            "%s has no aws_access_key_id and aws_secret_access_key under [%.100s]",
                            path, profile));
}

bool qd_s3_credentials_read(qd_s3_credentials *credentials, qd_error *error)
{
    const char *path = qd_environment("AWS_SHARED_CREDENTIALS_FILE");
    *credentials = (qd_s3_credentials){ 0 };
    return path && !qd_environment("AWS_ACCESS_KEY_ID") ? read_file(credentials, path, error)
                                                        : read_environment(credentials, error);
}
