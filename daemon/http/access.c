/* Tokens are kept as their SHA-256, so a comparison takes the same time for every length. */
#include "daemon/http/access.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "daemon/base/file.h"
#include "daemon/base/text.h"

typedef struct tokens {
    uint8_t (*digests)[SHA256_DIGEST_LENGTH];
    size_t count, count_in_file;
} tokens;

struct qd_access {
    const qd_config *config;
    const char *fixed_token;
    bool loopback;
    pthread_mutex_t lock;
    tokens known;
};

static bool digest_trimmed(const char *text, uint8_t digest[SHA256_DIGEST_LENGTH])
{
    while (isspace((unsigned char)*text))
        text++;
    size_t length = qd_text_trimmed_length(text);
    return length > 0 && SHA256((const uint8_t *)text, length, digest);
}

/* `source` names the file or the variable, for messages, which never show a token. */
static bool add_token(tokens *list, const char *text, const char *source, qd_error *error)
{
    for (const char *c = text; *c; c++)
        if (iscntrl((unsigned char)*c) && *c != '\t' && c[strspn(c, " \t\r\n")])
            return qd_fail(error, QD_ERR_INVALID_OPTION,
                           "a token in %s holds the control character 0x%02x, which no HTTP "
                           "header can carry",
                           source, *c);
    void *grown = realloc(list->digests, (list->count + 1) * sizeof list->digests[0]);
    if (!grown)
        return qd_fail_memory(error);
    list->digests = grown;
    list->count += digest_trimmed(text, list->digests[list->count]);
    return true;
}

/* As in a shell, a '#' starts a comment unless it is inside a word. */
static const char *without_comment(char *line)
{
    char *mark = strchr(line, '#');
    while (mark && mark > line && !isblank((unsigned char)mark[-1]))
        mark = strchr(mark + 1, '#');
    if (mark)
        *mark = '\0';
    return line;
}

static bool add_token_file(tokens *list, const char *path, qd_error *error)
{
    char *text = qd_file_read_text(path, error);
    bool read = text != NULL;
    for (char *rest = text; read && rest;)
        read = add_token(list, without_comment(strsep(&rest, "\n")), path, error);
    free(text);
    return read;
}

static bool wants_token(const qd_access *access)
{
    return access->fixed_token || access->config->token_file;
}

bool qd_access_reload(qd_access *access, qd_error *error)
{
    const char *path = access->config->token_file;
    tokens fresh = { 0 };
    bool loaded = !path || add_token_file(&fresh, path, error);
    /* A file that had tokens and now has none is probably being rewritten, so it is refused. */
    pthread_mutex_lock(&access->lock);
    bool was_emptied = fresh.count == 0 && access->known.count_in_file > 0;
    pthread_mutex_unlock(&access->lock);
    fresh.count_in_file = fresh.count;
    if (loaded && access->fixed_token)
        loaded = add_token(&fresh, access->fixed_token, "QUANTD_TOKEN", error);
    if (loaded && (was_emptied || (wants_token(access) && fresh.count == 0)))
        loaded = qd_fail(error, QD_ERR_INVALID_OPTION, "there is no token in %s",
                         path ? path : "QUANTD_TOKEN");
    if (loaded) {
        pthread_mutex_lock(&access->lock);
        tokens old = access->known;
        access->known = fresh;
        fresh = old;
        pthread_mutex_unlock(&access->lock);
    }
    free(fresh.digests);
    return loaded;
}

static bool check_settings(const qd_access *access, qd_error *error)
{
    if (wants_token(access) && access->config->no_auth)
        return qd_fail(error, QD_ERR_INVALID_OPTION,
                       "--no-auth contradicts --token-file and QUANTD_TOKEN; give one of them");
    return wants_token(access) || access->loopback || access->config->no_auth ||
           qd_fail(error, QD_ERR_INVALID_OPTION,
                   "%s can be reached from other machines: give --token-file or QUANTD_TOKEN, or "
                   "--no-auth to let anyone in",
                   access->config->listen);
}

qd_access *qd_access_new(const qd_config *config, const char *token, bool loopback, qd_error *error)
{
    qd_access *access = qd_allocate(sizeof *access, error);
    if (!access)
        return NULL;
    *access = (qd_access){
        .config = config,
        .fixed_token = token,
        .loopback = loopback,
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    if (check_settings(access, error) && qd_access_reload(access, error))
        return access;
    qd_access_free(access);
    return NULL;
}

void qd_access_free(qd_access *access)
{
    if (access)
        free(access->known.digests);
    free(access);
}

static bool check_token(qd_access *access, const char *authorization, qd_error *error)
{
    static const char scheme[] = "Bearer ";
    uint8_t digest[SHA256_DIGEST_LENGTH];
    if (!authorization || strncasecmp(authorization, scheme, strlen(scheme)) != 0 ||
        !digest_trimmed(authorization + strlen(scheme), digest))
        return qd_fail(error, QD_ERR_UNAUTHORIZED,
                       "this daemon wants a token: send \"Authorization: Bearer TOKEN\"");
    bool found = false;
    pthread_mutex_lock(&access->lock);
    for (size_t i = 0; i < access->known.count; i++)
        found |= CRYPTO_memcmp(digest, access->known.digests[i], sizeof digest) == 0;
    pthread_mutex_unlock(&access->lock);
    return found || qd_fail(error, QD_ERR_UNAUTHORIZED, "the token is not one of this daemon's");
}

/* Another site can point a name of its own at us (DNS rebinding), but not a number or "localhost".
 * Beyond loopback our names are unknown unless they are listed. */
static bool is_our_host(const qd_access *access, const char *host)
{
    if (!access->loopback && !access->config->allowed_hosts)
        return true;
    bool bracketed = host[0] == '[';
    char name[256];
    uint8_t number[sizeof(struct in6_addr)];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(host + bracketed, bracketed ? "]" : ":"),
             host + bracketed);
    return inet_pton(bracketed ? AF_INET6 : AF_INET, name, number) == 1 ||
           strcasecmp(name, "localhost") == 0 ||
           qd_text_is_listed(access->config->allowed_hosts, name);
}

static bool is_from_another_site(const qd_caller *caller)
{
    if (caller->fetch_site && !qd_text_is_listed("same-origin,none", caller->fetch_site))
        return true;
    if (!caller->origin)
        return false;
    const char *authority = strstr(caller->origin, "://");
    return !authority || !caller->host || strcasecmp(authority + 3, caller->host) != 0;
}

bool qd_access_check(qd_access *access, const qd_caller *caller, qd_error *error)
{
    if (wants_token(access))
        return check_token(access, caller->authorization, error);
    if (caller->host && !is_our_host(access, caller->host))
        return qd_fail(error, QD_ERR_FORBIDDEN,
                       "Host \"%.100s\" is not this daemon's name: add it to --allowed-hosts, or "
                       "start the daemon with a token",
                       caller->host);
    return !is_from_another_site(caller) ||
           qd_fail(error, QD_ERR_FORBIDDEN,
                   "the request's Origin is another site; a daemon that was started without a "
                   "token refuses other sites' pages");
}
