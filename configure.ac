AC_PREREQ([2.69])
AC_INIT([quantd], [0.2.0])
AC_CONFIG_SRCDIR([lib/qp.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([build-aux/m4])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-pax -Wall])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
AC_SYS_LARGEFILE
LT_INIT([disable-static])
AM_CONDITIONAL([CROSS_COMPILING], [test "$cross_compiling" = yes])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make every warning an error])])
WARNINGS="-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla"
AS_IF([test "$enable_werror" = yes], [WARNINGS="$WARNINGS -Werror"])
AC_SUBST([WARNINGS])

# The library
AC_PATH_PROG([PROTOC], [protoc])
AS_IF([test -z "$PROTOC"], [AC_MSG_ERROR([protoc is missing: install protobuf-compiler])])
PKG_CHECK_MODULES([QP], [libprotobuf-c libarchive zlib yaml-0.1 snappy libpng libjpeg])

# The daemon
PKG_CHECK_MODULES([QD], [libmicrohttpd libuv jansson sqlite3 >= 3.35 libcrypto])

# QD_OPTIONAL(NAME, MODULES, HELP): --with-NAME insists on the modules, and --without-NAME leaves
# them out. Given neither, they are used if they are found. Leaves "yes" or "no" in $with_NAME.
AC_DEFUN([QD_OPTIONAL], [
    AC_ARG_WITH([$1], [AS_HELP_STRING([--without-$1], [$3])])
    AS_IF([test "$with_$1" != no], [
        PKG_CHECK_EXISTS([$2], [
            with_$1=yes
            QD_CFLAGS="$QD_CFLAGS $($PKG_CONFIG --cflags '$2')"
            QD_LIBS="$QD_LIBS $($PKG_CONFIG --libs '$2')"
        ], [
            AS_IF([test "$with_$1" = yes], [AC_MSG_ERROR([--with-$1 needs $2])])
            AC_MSG_WARN([building --without-$1, which needs $2])
            with_$1=no
        ])
    ])
])
QD_OPTIONAL([curl], [libcurl >= 7.75], [leave out libcurl: no MLflow, no replicas])
AS_IF([test "$with_curl" = no], [
    AS_IF([test "$with_postgresql" = yes], [AC_MSG_ERROR([--with-postgresql needs libcurl too, for S3])])
    with_postgresql=no
])
QD_OPTIONAL([postgresql], [libpq libxml-2.0], [leave out libpq and libxml2: no replicas])
AM_CONDITIONAL([WITH_CURL], [test "$with_curl" = yes])
AM_CONDITIONAL([WITH_POSTGRESQL], [test "$with_postgresql" = yes])

# The tests
PKG_CHECK_MODULES([JANSSON], [jansson])
PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes], [have_cmocka=no])
AM_CONDITIONAL([HAVE_CMOCKA], [test "$have_cmocka" = yes])

AC_CONFIG_FILES([Makefile lib/libqp.pc])
AC_OUTPUT
