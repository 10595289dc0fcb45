AC_PREREQ([2.69])
AC_INIT([quantd], [0.1.0])
AC_CONFIG_SRCDIR([lib/qp.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([build-aux/m4])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-pax -Wall])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
AC_SYS_LARGEFILE
LT_INIT([disable-static])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make every warning an error])])
WARNINGS="-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla"
AS_IF([test "$enable_werror" = yes], [WARNINGS="$WARNINGS -Werror"])
AC_SUBST([WARNINGS])

# The library
AC_PATH_PROG([PROTOC], [protoc])
AS_IF([test -z "$PROTOC"], [AC_MSG_ERROR([protoc is missing: install protobuf-compiler])])
PKG_CHECK_MODULES([QP], [libprotobuf-c jansson libarchive zlib])

# The daemon
PKG_CHECK_MODULES([QD], [libmicrohttpd libuv jansson sqlite3 >= 3.35 libcrypto])

# The tests
PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes], [have_cmocka=no])
AM_CONDITIONAL([HAVE_CMOCKA], [test "$have_cmocka" = yes])

AC_CONFIG_FILES([Makefile lib/libqp.pc])
AC_OUTPUT
