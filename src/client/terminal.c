/*
 * terminal.c
 *	  Taking over the terminal, if standard output is one.
 */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "client/events.h"
#include "client/terminal.h"

/* The alternate screen, with no cursor and no wrapping. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[?7h\033[?25h\033[?1049l"

#define DEFAULT_LINES 24
#define DEFAULT_COLUMNS 80

static bool entered;
static bool has_keyboard;
static struct termios usual_mode;

Screen
terminal_screen(void)
{
	const char *type = getenv("TERM");
	const char *no_color = getenv("NO_COLOR");
	const char *lines = getenv("LINES");
	Screen screen = {.lines = lines != NULL ? (int) strtol(lines, NULL, 10) : 0,
					 .columns = INT_MAX};
	struct winsize size;

	screen.is_terminal = isatty(STDOUT_FILENO) && (type == NULL || strcmp(type, "dumb") != 0);
	if (screen.is_terminal)
	{
		screen.styled = no_color == NULL || no_color[0] == '\0';
		screen.columns = DEFAULT_COLUMNS;
		if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 0 && size.ws_col > 0)
		{
			screen.lines = size.ws_row;
			screen.columns = size.ws_col;
		}
	}
	if (screen.lines <= 0)
		screen.lines = DEFAULT_LINES;
	return screen;
}

static void
enter(void)
{
	struct termios mode;

	entered = true;
	log_interrupts = terminal_leave;
	fputs(ENTER, stdout);
	has_keyboard =
		tcgetpgrp(STDIN_FILENO) == getpgrp() && tcgetattr(STDIN_FILENO, &usual_mode) == 0;
	if (!has_keyboard)
		return;

	/* Being suspended or quit would leave the terminal in our state. */
	mode = usual_mode;
	mode.c_lflag &= ~(ICANON | ECHO);
	mode.c_cc[VMIN] = mode.c_cc[VTIME] = 0;
	mode.c_cc[VSUSP] = mode.c_cc[VQUIT] = _POSIX_VDISABLE;
	tcsetattr(STDIN_FILENO, TCSANOW, &mode);
}

/* Give the terminal back, until the next frame. */
void
terminal_leave(void)
{
	if (!entered)
		return;
	if (has_keyboard)
		tcsetattr(STDIN_FILENO, TCSAFLUSH, &usual_mode);
	entered = has_keyboard = false;
	fputs(LEAVE, stdout);
	fflush(stdout);
}

/* Write over the last frame, since clearing it first would flicker. */
void
terminal_show(const Buffer *frame)
{
	if (!terminal_screen().is_terminal)
		printf("%s\n\n", frame->data);
	else
	{
		if (!entered)
			enter();
		fputs("\033[H\033[2K", stdout);
		for (const char *c = frame->data; *c != '\0'; c++)
		{
			putchar(*c);
			if (*c == '\n')
				fputs("\033[2K", stdout);
		}
		fputs("\033[J", stdout);
	}
	if (fflush(stdout) == 0)
		return;
	if (errno == EPIPE)
		exit_on_broken_pipe();
	fatal("could not write to standard output: %s", strerror(errno));
}

/* A descriptor to wait on, or -1. */
int
terminal_keyboard(void)
{
	return has_keyboard ? STDIN_FILENO : -1;
}

/* Never waits. */
Key
terminal_read_key(void)
{
	static const struct
	{
		const char *sequence;
		Key key;
	} keys[] = {
		{"q", KEY_QUIT},		  {"k", KEY_UP},		{"\033[A", KEY_UP},
		{"j", KEY_DOWN},		  {"\033[B", KEY_DOWN}, {"b", KEY_PAGE_UP},
		{"\033[5~", KEY_PAGE_UP}, {" ", KEY_PAGE_DOWN}, {"\033[6~", KEY_PAGE_DOWN},
		{"g", KEY_HOME},		  {"\033[H", KEY_HOME}, {"\033[1~", KEY_HOME},
	};
	char typed[8] = {0};
	size_t length = 0;

	while (has_keyboard && read(STDIN_FILENO, typed + length, 1) == 1)
	{
		bool is_prefix = false;

		typed[++length] = '\0';
		for (size_t i = 0; i < lengthof(keys); i++)
		{
			if (strcmp(typed, keys[i].sequence) == 0)
				return keys[i].key;
			is_prefix |= strncmp(typed, keys[i].sequence, length) == 0;
		}
		if (!is_prefix)
			length = 0;
	}
	return KEY_NONE;
}
