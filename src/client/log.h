/*
 * log.h
 *	  Messages on standard error, in the form that PostgreSQL's programs use.
 */
#ifndef FOLD_CLIENT_LOG_H
#define FOLD_CLIENT_LOG_H

#include <stdbool.h>
#include <stdlib.h>

#define PROGRAM "pg_fold"

/* As in psql, 1 is any other error. */
#define EXIT_NO_CONNECTION 2
#define EXIT_UNHEALTHY 3

#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

extern bool log_verbose;

/* Unless NULL, called before each message, to clear the way for it. */
extern void (*log_interrupts)(void);

extern void log_error(const char *format, ...) PRINTF_LIKE(1);
extern void log_warning(const char *format, ...) PRINTF_LIKE(1);
extern void log_detail(const char *format, ...) PRINTF_LIKE(1);
extern void log_hint(const char *format, ...) PRINTF_LIKE(1);
extern void log_info(const char *format, ...) PRINTF_LIKE(1);
extern void log_progress(const char *format, ...) PRINTF_LIKE(1); /* only with --verbose */

/* What must be undone on the way out is registered with atexit(), so any code may exit. */
extern _Noreturn void fatal(const char *format, ...) PRINTF_LIKE(1);
extern _Noreturn void usage_error(const char *format, ...) PRINTF_LIKE(1);

#endif
