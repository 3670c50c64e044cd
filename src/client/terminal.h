/*
 * terminal.h
 *	  Taking over the terminal, if standard output is one.
 */
#ifndef FOLD_CLIENT_TERMINAL_H
#define FOLD_CLIENT_TERMINAL_H

#include "client/buffer.h"

typedef enum Key
{
	KEY_NONE,
	KEY_QUIT,
	KEY_UP,
	KEY_DOWN,
	KEY_PAGE_UP,
	KEY_PAGE_DOWN,
	KEY_HOME,
} Key;

/* Without a terminal, lines are not cut short, and there are no styles. */
typedef struct Screen
{
	bool is_terminal;
	bool styled;
	int lines;
	int columns;
} Screen;

extern Screen terminal_screen(void);
extern void terminal_show(const Buffer *frame);
extern void terminal_leave(void);
extern int terminal_keyboard(void);
extern Key terminal_read_key(void);

#endif
