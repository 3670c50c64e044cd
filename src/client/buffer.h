/*
 * buffer.h
 *	  Growing strings and lists of strings.  Running out of memory ends the program.
 */
#ifndef FOLD_CLIENT_BUFFER_H
#define FOLD_CLIENT_BUFFER_H

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include "client/log.h"

#define lengthof(array) (sizeof(array) / sizeof((array)[0]))

/* All zeroes is an empty buffer.  After any append, "data" ends with a zero byte. */
typedef struct Buffer
{
	char *data;
	size_t length;
	size_t capacity;
} Buffer;

typedef struct StringList
{
	char **items;
	int count;
} StringList;

extern void *allocate(size_t size); /* zeroed */
extern void *reallocate(void *memory, size_t size);
extern char *copy_string(const char *text);
extern char *format_string(const char *format, ...) PRINTF_LIKE(1);
extern uint32_t hash_string(const char *text);

extern void buffer_append(Buffer *buffer, const void *bytes, size_t length);
extern void buffer_append_string(Buffer *buffer, const char *text);
extern void buffer_printf(Buffer *buffer, const char *format, ...) PRINTF_LIKE(2);
extern void buffer_vprintf(Buffer *buffer, const char *format, va_list arguments)
	__attribute__((format(printf, 2, 0)));
extern void buffer_reset(Buffer *buffer);
extern void buffer_free(Buffer *buffer);

extern void list_append(StringList *list, const char *text); /* copies */
extern char *list_join(const StringList *list, const char *separator);
extern void list_free(StringList *list);

#endif
