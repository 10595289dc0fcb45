/* The web page. Its files, daemon/page/, are built into the program. */
#ifndef QD_ROUTES_PAGE_H
#define QD_ROUTES_PAGE_H

#include "daemon/routes/app.h"

qd_handler qd_handle_page, qd_handle_page_file;

#endif
