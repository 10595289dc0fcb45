/* The course of a request: admitted, received, handled, answered, logged and freed. Every call
 * belongs to the loop's thread.
 *
 * While the disk or a handler's thread works for a request, its connection is suspended, and
 * libmicrohttpd neither reads from it nor ends it. */
#ifndef QD_HTTP_EXCHANGE_H
#define QD_HTTP_EXCHANGE_H

#include "daemon/http/connection.h"

/* Called when the headers have arrived. NULL when out of memory. */
qd_request *qd_exchange_begin(qd_connection *connection, const char *method);

/* Takes the next bytes of the body; with none, goes on to the handler and then to the reply. False
 * means that the connection is to be dropped. */
bool qd_exchange_advance(qd_request *request, const char *data, size_t size);
/* Gives libmicrohttpd the reply that has been set. False means the same. */
bool qd_exchange_send(qd_request *request);

/* Runs the handler of a long poll again. */
void qd_exchange_wake(qd_request *request);
/* Asks the handler to return soon. */
void qd_exchange_cancel(qd_request *request);

/* `completed` says whether the whole reply was sent. The request may be freed. */
void qd_exchange_end(qd_request *request, bool completed);

#endif
