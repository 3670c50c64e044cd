/*
 * grid.c
 *	  Laying out rows as aligned text.
 *
 * The last column of a result is not shown: it tells which rows of two results are the same row.
 */
#include <limits.h>
#include <string.h>

#include "client/grid.h"

#define NARROWEST 6
#define SEPARATOR_WIDTH 3
#define CHANGED_STYLE "\033[1;33m"
#define PLAIN_STYLE "\033[m"

/* bigint, smallint, integer, real, double precision and numeric */
static bool
is_number(Oid type)
{
	return type == 20 || type == 21 || type == 23 || type == 700 || type == 701 || type == 1700;
}

/*
 * Append as much as fits, unless "frame" is NULL, and return its width.  Control characters become
 * blanks: values must not be able to give orders to the terminal.
 */
static int
put_text(Buffer *frame, const char *text, int room)
{
	int encoding = pg_char_to_encoding("UTF8");
	int used = 0;

	while (*text != '\0')
	{
		int length = PQmblenBounded(text, encoding);
		int width = PQdsplen(text, encoding);

		if (used + abs(width) > room)
			break;
		if (frame != NULL)
			buffer_append(frame, width < 0 ? " " : text, width < 0 ? 1 : length);
		used += abs(width);
		text += length;
	}
	return used;
}

static int
width_of(const char *text)
{
	return put_text(NULL, text, INT_MAX);
}

/* A tilde shows where text was cut. */
void
grid_append_text(Buffer *frame, const char *text, int width)
{
	if (width_of(text) <= width)
		put_text(frame, text, width);
	else
	{
		int used = put_text(frame, text, width - 1);

		buffer_printf(frame, "%*s", width - used, "~");
	}
}

/* A number gives up decimals before anything else is cut. */
static int
width_without_decimals(const char *number)
{
	size_t whole = strcspn(number, ".");

	return strchr(number, 'e') != NULL || strlen(number) < whole + 4 ? (int) strlen(number)
																	 : (int) whole + 4;
}

static void
narrow(int *widths, const int *least, int columns, int *excess)
{
	while (*excess > 0)
	{
		int widest = -1;

		for (int i = 0; i < columns; i++)
			if (widths[i] > least[i] && (widest < 0 || widths[i] > widths[widest]))
				widest = i;
		if (widest < 0)
			return;
		widths[widest]--;
		(*excess)--;
	}
}

static int *
choose_widths(const Screen *screen, const PGresult *rows, int count)
{
	int columns = PQnfields(rows) - 1;
	int *widths = allocate(columns * sizeof(int));
	int *least = allocate(columns * sizeof(int));
	int total = columns * SEPARATOR_WIDTH - 2;
	int excess;

	for (int i = 0; i < columns; i++)
	{
		widths[i] = least[i] = width_of(PQfname(rows, i));
		for (int row = 0; row < count; row++)
		{
			const char *value = PQgetvalue(rows, row, i);
			int width = put_text(NULL, value, screen->is_terminal ? screen->columns : INT_MAX);
			int needed = is_number(PQftype(rows, i)) ? width_without_decimals(value) : width;

			widths[i] = width > widths[i] ? width : widths[i];
			least[i] = needed > least[i] ? needed : least[i];
		}
		total += widths[i];
	}

	excess = total - screen->columns;
	narrow(widths, least, columns, &excess);
	for (int i = 0; i < columns; i++)
		if (!is_number(PQftype(rows, i)))
			least[i] = NARROWEST;
	narrow(widths, least, columns, &excess);
	free(least);
	return widths;
}

static void
append_cell(Buffer *frame, int column, const char *text, int width, bool to_right, bool marked)
{
	int padding = width > width_of(text) ? width - width_of(text) : 0;

	buffer_printf(frame, "%s%*s%s", column > 0 ? " | " : " ", to_right ? padding : 0, "",
				  marked ? CHANGED_STYLE : "");
	grid_append_text(frame, text, width);
	buffer_printf(frame, "%s%*s", marked ? PLAIN_STYLE : "", to_right ? 0 : padding, "");
}

static void
end_line(Buffer *frame)
{
	while (frame->length > 0 && frame->data[frame->length - 1] == ' ')
		frame->length--;
	buffer_append_string(frame, "\n");
}

/* Returns -1 for a new row. */
static int
find_earlier(const PGresult *rows, int row, const PGresult *earlier)
{
	int last = PQnfields(rows) - 1;

	for (int i = 0; i < PQntuples(earlier); i++)
		if (strcmp(PQgetvalue(earlier, i, last), PQgetvalue(rows, row, last)) == 0)
			return i;
	return -1;
}

/* The first "count" rows.  What differs from "earlier", unless that is NULL, stands out. */
void
grid_append(Buffer *frame, const Screen *screen, const PGresult *rows, int count,
			const PGresult *earlier)
{
	int columns = PQnfields(rows) - 1;
	int *widths = choose_widths(screen, rows, count);
	bool compare = screen->styled && PQnfields(earlier) == PQnfields(rows);

	for (int i = 0; i < columns; i++)
		append_cell(frame, i, PQfname(rows, i), widths[i], is_number(PQftype(rows, i)), false);
	end_line(frame);
	for (int i = 0; i < columns; i++)
	{
		buffer_append_string(frame, i > 0 ? "-+-" : "-");
		for (int dash = 0; dash < widths[i]; dash++)
			buffer_append_string(frame, "-");
	}
	end_line(frame);

	for (int row = 0; row < count; row++)
	{
		int before = compare ? find_earlier(rows, row, earlier) : -1;

		for (int i = 0; i < columns; i++)
		{
			const char *value = PQgetvalue(rows, row, i);

			append_cell(frame, i, value, widths[i], is_number(PQftype(rows, i)),
						compare &&
							(before < 0 || strcmp(value, PQgetvalue(earlier, before, i)) != 0));
		}
		end_line(frame);
	}
	free(widths);
}
