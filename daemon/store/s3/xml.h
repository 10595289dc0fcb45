/* Reads S3's answers with libxml2, which is told to fetch nothing and to print nothing. */
#ifndef QD_STORE_S3_XML_H
#define QD_STORE_S3_XML_H

#include <libxml/tree.h>

#include "daemon/remote/remote.h"

/* The answer's root element, if it has that name; otherwise NULL. */
xmlNode *qd_xml_parse(const qd_answer *answer, const char *root_name);
/* Takes NULL. */
void qd_xml_free(xmlNode *root);

bool qd_xml_is(const xmlNode *node, const char *name);

/* The text of the first child with that name, valid as long as the root is. It is "" when there is
 * no such child, or `parent` is NULL. */
const char *qd_xml_text(const xmlNode *parent, const char *name);

#endif
