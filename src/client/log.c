/*
 * log.c
 *	  Messages on standard error, in the form that PostgreSQL's programs use.
 */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "client/log.h"

bool log_verbose = false;
void (*log_interrupts)(void) = NULL;

static __attribute__((format(printf, 2, 0))) void
print_line(const char *label, const char *format, va_list arguments)
{
	char text[8192];
	size_t length;

	/* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): the caller has started it */
	vsnprintf(text, sizeof(text), format, arguments);

	/* libpq's messages bring their own newline. */
	length = strlen(text);
	if (length > 0 && text[length - 1] == '\n')
		text[length - 1] = '\0';
	if (log_interrupts != NULL)
		log_interrupts();
	fprintf(stderr, PROGRAM ": %s%s\n", label, text);
}

#define PRINT_LINE(label)                                                                          \
	do                                                                                             \
	{                                                                                              \
		va_list arguments;                                                                         \
		va_start(arguments, format);                                                               \
		print_line(label, format, arguments);                                                      \
		va_end(arguments);                                                                         \
	} while (0)

void
log_error(const char *format, ...)
{
	PRINT_LINE("error: ");
}

void
log_warning(const char *format, ...)
{
	PRINT_LINE("warning: ");
}

void
log_detail(const char *format, ...)
{
	PRINT_LINE("detail: ");
}

void
log_hint(const char *format, ...)
{
	PRINT_LINE("hint: ");
}

void
log_info(const char *format, ...)
{
	PRINT_LINE("");
}

void
log_progress(const char *format, ...)
{
	if (log_verbose)
		PRINT_LINE("");
}

void
fatal(const char *format, ...)
{
	PRINT_LINE("error: ");
	exit(EXIT_FAILURE);
}

void
usage_error(const char *format, ...)
{
	PRINT_LINE("error: ");
	log_hint("Try \"" PROGRAM " --help\" for more information.");
	exit(EXIT_FAILURE);
}
