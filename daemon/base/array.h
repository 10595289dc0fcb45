/* The length of an array. */
#ifndef QD_BASE_ARRAY_H
#define QD_BASE_ARRAY_H

#define QD_COUNT(array) (sizeof(array) / sizeof((array)[0]))

#endif
