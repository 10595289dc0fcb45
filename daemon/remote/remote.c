/* A remote's address and credentials, and its idle handles, each with an open connection. */
#include "daemon/remote/remote.h"

#include <ctype.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/base/array.h"
#include "daemon/base/text.h"
#include "daemon/remote/transfer.h"

enum { CONNECT_SECONDS = 5 };

struct qd_remote {
    char name[16];
    char *url;

    pthread_mutex_t lock;
    CURL *prototype; /* has the options of every call, and is only ever copied */
    CURL *idle[16];
    size_t idle_count;
    uint64_t outage_count;
};

/* Removes a part from the URL and returns it; NULL when there is none. */
static char *take_part(CURLU *url, CURLUPart part)
{
    char *text = NULL;
    curl_url_get(url, part, &text, CURLU_URLDECODE);
    curl_url_set(url, part, NULL, 0);
    return text;
}

static bool is_plain_address(const char *url)
{
    /* An '@' beyond the host is the end of a password with a '/' in it, which must not be shown. */
    return (qd_text_starts(url, "http://") || qd_text_starts(url, "https://")) &&
           !strpbrk(url, "?#@");
}

static bool set_address(qd_remote *remote, const qd_remote_setup *setup, qd_error *error)
{
    CURLU *url = curl_url();
    if (url && curl_url_set(url, CURLUPART_URL, setup->url, 0) == CURLUE_OK) {
        char *user = take_part(url, CURLUPART_USER);
        char *password = take_part(url, CURLUPART_PASSWORD);
        curl_easy_setopt(remote->prototype, CURLOPT_USERNAME, user ? user : setup->user);
        if (user || setup->user)
            curl_easy_setopt(remote->prototype, CURLOPT_PASSWORD,
                             password ? password : setup->password);
        curl_free(user);
        curl_free(password);
        curl_url_get(url, CURLUPART_URL, &remote->url, 0);
    }
    curl_url_cleanup(url);
    if (!remote->url || !is_plain_address(remote->url))
        return qd_fail(error, QD_ERR_INVALID_OPTION,
                       "the address of %s must have the form http://HOST:PORT/PATH or https://...",
                       remote->name);
    for (size_t length = strlen(remote->url); remote->url[length - 1] == '/';)
        remote->url[--length] = '\0';
    return true;
}

static bool set_token(qd_remote *remote, const char *token, qd_error *error)
{
    size_t length = qd_text_trimmed_length(token);
    for (size_t i = 0; i < length; i++)
        if (!isgraph((unsigned char)token[i]))
            return qd_fail(error, QD_ERR_INVALID_OPTION,
                           "the token for %s has a space or a character that is not ASCII",
                           remote->name);
    char *trimmed = strndup(token, length);
    bool set = trimmed &&
               curl_easy_setopt(remote->prototype, CURLOPT_XOAUTH2_BEARER, trimmed) == CURLE_OK &&
               curl_easy_setopt(remote->prototype, CURLOPT_HTTPAUTH, CURLAUTH_BEARER) == CURLE_OK;
    free(trimmed);
    return set || qd_fail_memory(error);
}

static bool set_options(qd_remote *remote, const qd_remote_setup *setup, qd_error *error)
{
    CURL *prototype = remote->prototype;
    curl_easy_setopt(prototype, CURLOPT_PROXY, "");
    curl_easy_setopt(prototype, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(prototype, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(prototype, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl_easy_setopt(prototype, CURLOPT_USERAGENT, "quantd/" PACKAGE_VERSION);
    if (setup->ca_file) {
        if (access(setup->ca_file, R_OK) != 0)
            return qd_fail_system(error, "cannot read %s", setup->ca_file);
        curl_easy_setopt(prototype, CURLOPT_CAINFO, setup->ca_file);
    }
    return set_address(remote, setup, error) &&
           (!setup->token || set_token(remote, setup->token, error));
}

qd_remote *qd_remote_open(const qd_remote_setup *setup, qd_error *error)
{
    qd_remote *remote = calloc(1, sizeof *remote);
    if (!remote || curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) {
        free(remote);
        qd_fail_memory(error);
        return NULL;
    }
    QD_COPY(remote->name, setup->name);
    pthread_mutex_init(&remote->lock, NULL);
    remote->prototype = curl_easy_init();
    if (remote->prototype ? set_options(remote, setup, error) : qd_fail_memory(error))
        return remote;
    qd_remote_close(remote);
    return NULL;
}

void qd_remote_close(qd_remote *remote)
{
    if (!remote)
        return;
    for (size_t i = 0; i < remote->idle_count; i++)
        curl_easy_cleanup(remote->idle[i]);
    curl_easy_cleanup(remote->prototype);
    curl_free(remote->url);
    pthread_mutex_destroy(&remote->lock);
    free(remote);
    curl_global_cleanup();
}

const char *qd_remote_name(const qd_remote *remote)
{
    return remote->name;
}

const char *qd_remote_url(const qd_remote *remote)
{
    return remote->url;
}

/* Whatever ended one connection, such as a firewall that forgot it, has probably ended the others
 * too. So an outage closes those that are idle, and those that were in use when it happened. */
static void give_back(qd_remote *remote, CURL *handle, bool answered, qd_outage outage,
                      uint64_t earlier_outages)
{
    CURL *unwanted[QD_COUNT(remote->idle) + 1];
    size_t count = 0;
    pthread_mutex_lock(&remote->lock);
    if (outage != QD_NO_OUTAGE) {
        remote->outage_count++;
        while (remote->idle_count > 0)
            unwanted[count++] = remote->idle[--remote->idle_count];
    }
    if (answered && remote->outage_count == earlier_outages &&
        remote->idle_count < QD_COUNT(remote->idle))
        remote->idle[remote->idle_count++] = handle;
    else
        unwanted[count++] = handle;
    pthread_mutex_unlock(&remote->lock);
    while (count > 0)
        curl_easy_cleanup(unwanted[--count]);
}

bool qd_remote_call(qd_remote *remote, const qd_call *call, qd_answer *answer, qd_error *error)
{
    *answer = (qd_answer){ 0 };
    pthread_mutex_lock(&remote->lock);
    CURL *handle = remote->idle_count ? remote->idle[--remote->idle_count]
                                      : curl_easy_duphandle(remote->prototype);
    uint64_t earlier_outages = remote->outage_count;
    pthread_mutex_unlock(&remote->lock);
    if (!handle)
        return qd_fail_memory(error);

    bool answered = qd_remote_transfer(remote, handle, call, answer, error);
    give_back(remote, handle, answered, answer->outage, earlier_outages);
    return answered;
}
