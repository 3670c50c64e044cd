/*
 * buffer.c
 *	  Growing strings and lists of strings.
 */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "client/buffer.h"

void *
reallocate(void *memory, size_t size)
{
	void *moved = realloc(memory, size > 0 ? size : 1);

	if (moved == NULL)
		fatal("out of memory");
	return moved;
}

void *
allocate(size_t size)
{
	return memset(reallocate(NULL, size), 0, size);
}

char *
copy_string(const char *text)
{
	size_t size = strlen(text) + 1;

	return memcpy(reallocate(NULL, size), text, size);
}

/* FNV-1a.  Names on the server and position files depend on it. */
uint32_t
hash_string(const char *text)
{
	uint32_t hash = 2166136261U;

	for (; *text != '\0'; text++)
		hash = (hash ^ (unsigned char) *text) * 16777619U;
	return hash;
}

/* Returns where "length" more bytes and a terminator can go. */
static char *
make_room(Buffer *buffer, size_t length)
{
	if (buffer->data == NULL || buffer->length + length >= buffer->capacity)
	{
		buffer->capacity = buffer->length * 2 + length + 64;
		buffer->data = reallocate(buffer->data, buffer->capacity);
	}
	return buffer->data + buffer->length;
}

void
buffer_vprintf(Buffer *buffer, const char *format, va_list arguments)
{
	va_list again;
	int length;

	va_copy(again, arguments);
	/* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): the caller has started it */
	length = vsnprintf(NULL, 0, format, again);
	va_end(again);
	if (length < 0)
		fatal("could not format a string");
	vsnprintf(make_room(buffer, length), (size_t) length + 1, format, arguments);
	buffer->length += length;
}

char *
format_string(const char *format, ...)
{
	Buffer buffer = {0};
	va_list arguments;

	va_start(arguments, format);
	buffer_vprintf(&buffer, format, arguments);
	va_end(arguments);
	return buffer.data;
}

void
buffer_append(Buffer *buffer, const void *bytes, size_t length)
{
	memcpy(make_room(buffer, length), bytes, length);
	buffer->length += length;
	buffer->data[buffer->length] = '\0';
}

void
buffer_append_string(Buffer *buffer, const char *text)
{
	buffer_append(buffer, text, strlen(text));
}

void
buffer_printf(Buffer *buffer, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	buffer_vprintf(buffer, format, arguments);
	va_end(arguments);
}

void
buffer_reset(Buffer *buffer)
{
	buffer->length = 0;
	*make_room(buffer, 0) = '\0';
}

void
buffer_free(Buffer *buffer)
{
	free(buffer->data);
	*buffer = (Buffer){0};
}

void
list_append(StringList *list, const char *text)
{
	list->items = reallocate(list->items, (list->count + 1) * sizeof(char *));
	list->items[list->count++] = copy_string(text);
}

char *
list_join(const StringList *list, const char *separator)
{
	Buffer joined = {0};

	buffer_reset(&joined);
	for (int i = 0; i < list->count; i++)
		buffer_printf(&joined, "%s%s", i > 0 ? separator : "", list->items[i]);
	return joined.data;
}

void
list_free(StringList *list)
{
	for (int i = 0; i < list->count; i++)
		free(list->items[i]);
	free(list->items);
	*list = (StringList){0};
}
