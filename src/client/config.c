/*
 * config.c
 *	  Reading a configuration file.
 *
 * A setting is "name = value", and the value runs to the end of its line, untouched, since SQL and
 * passwords are full of quotes and hash marks.  Lines that are indented further continue it.
 */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "client/config.h"

#define BLANKS " \t\r"

ConfigFile
config_open(const char *path)
{
	FILE *stream = fopen(path, "r");
	Buffer text = {0};
	char block[BUFSIZ];
	size_t length;

	if (stream == NULL)
		fatal("could not open file \"%s\": %s", path, strerror(errno));
	buffer_reset(&text);
	while ((length = fread(block, 1, sizeof(block), stream)) > 0)
		buffer_append(&text, block, length);
	if (ferror(stream))
		fatal("could not read file \"%s\": %s", path, strerror(errno));
	fclose(stream);
	if (strlen(text.data) != text.length)
		fatal("file \"%s\" is not text", path);
	return (ConfigFile){.path = path, .text = text.data, .next = text.data};
}

void
config_error(const ConfigFile *file, const char *format, ...)
{
	char problem[256];
	va_list arguments;
	int line = 1;

	va_start(arguments, format);
	/* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): it has just been started */
	vsnprintf(problem, sizeof(problem), format, arguments);
	va_end(arguments);
	for (const char *c = file->text; c < file->setting; c++)
		line += *c == '\n';
	fatal("%s:%d: %s", file->path, line, problem);
}

static char *
after_line(char *line)
{
	line += strcspn(line, "\n");
	return *line == '\n' ? line + 1 : line;
}

static bool
says_nothing(const char *line)
{
	char first = line[strspn(line, BLANKS)];

	return first == '#' || first == '\n' || first == '\0';
}

static void
append_trimmed(Buffer *buffer, const char *start, size_t length)
{
	const char *end = start + length;

	start += strspn(start, BLANKS);
	while (end > start && strchr(BLANKS, end[-1]) != NULL)
		end--;
	buffer_append(buffer, start, end > start ? end - start : 0);
}

/* Move on to the next setting.  Underscores in its name become dashes. */
bool
config_next(ConfigFile *file)
{
	Buffer name = {0};
	Buffer value = {0};
	size_t indent;
	char *equals;

	free(file->name);
	free(file->value);
	while (*file->next != '\0' && says_nothing(file->next))
		file->next = after_line(file->next);
	if (*file->next == '\0')
	{
		free(file->text);
		return false;
	}

	file->setting = file->next;
	indent = strspn(file->setting, BLANKS);
	equals = file->setting + strcspn(file->setting, "=\n");
	if (*equals != '=')
		config_error(file, "expected name = value");
	append_trimmed(&name, file->setting, equals - file->setting);
	for (char *c = name.data; (c = strchr(c, '_')) != NULL;)
		*c = '-';

	append_trimmed(&value, equals + 1, strcspn(equals + 1, "\n"));
	for (file->next = after_line(equals); *file->next != '\0'; file->next = after_line(file->next))
	{
		if (says_nothing(file->next))
			continue;
		if (strspn(file->next, BLANKS) <= indent)
			break;
		if (value.length > 0)
			buffer_append_string(&value, "\n");
		append_trimmed(&value, file->next, strcspn(file->next, "\n"));
	}
	file->name = name.data;
	file->value = value.data;
	return true;
}
