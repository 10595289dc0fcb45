#include "daemon/store/s3/xml.h"

#include <libxml/parser.h>

/* A listing may name someone else's object, with a control character that XML does not allow. That
 * must not hide our own objects, hence XML_PARSE_RECOVER. */
enum {
    PARSE_OPTIONS = XML_PARSE_RECOVER | XML_PARSE_NONET | XML_PARSE_NOERROR | XML_PARSE_NOWARNING |
                    XML_PARSE_NOCDATA
};

xmlNode *qd_xml_parse(const qd_answer *answer, const char *root_name)
{
    xmlDoc *document = xmlReadMemory(answer->text, (int)answer->size, NULL, "UTF-8", PARSE_OPTIONS);
    xmlNode *root = xmlDocGetRootElement(document);
    if (root && qd_xml_is(root, root_name))
        return root;
    xmlFreeDoc(document);
    return NULL;
}

void qd_xml_free(xmlNode *root)
{
    if (root)
        xmlFreeDoc(root->doc);
}

bool qd_xml_is(const xmlNode *node, const char *name)
{
    return node->type == XML_ELEMENT_NODE && xmlStrEqual(node->name, (const xmlChar *)name);
}

const char *qd_xml_text(const xmlNode *parent, const char *name)
{
    for (const xmlNode *child = parent ? parent->children : NULL; child; child = child->next)
        if (qd_xml_is(child, name) && xmlNodeIsText(child->children))
            return (const char *)child->children->content;
    return "";
}
