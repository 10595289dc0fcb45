ACLOCAL_AMFLAGS = -I build-aux/m4
ARFLAGS = cr

AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir) -I$(top_builddir)
AM_CFLAGS = -std=c11 $(WARNINGS)

BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = README.md CHANGELOG.md api/python/pyproject.toml api/python/quantd docs

include lib/lib.am
include proto/proto.am
include daemon/daemon.am
include tests/tests.am
include deploy/deploy.am
