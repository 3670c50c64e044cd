/*
 * patience.h
 *	  Taking a retirement's locks so that no other transaction is made a deadlock's victim.
 */
#ifndef FOLD_PATIENCE_H
#define FOLD_PATIENCE_H

#include "nodes/pg_list.h"
#include "storage/lockdefs.h"

/* Starts as zeros, and lasts from one attempt at some work to the next. */
typedef struct Patience
{
	bool overdue; /* look for a deadlock with what the transaction held beforehand */

	/* Private. */
	List *claims;
	bool has_learned;
	int deadlock_timeout;
	MemoryContext context;
} Patience;

extern ErrorData *patience_attempt(Patience *patience, void (*work)(void *arg), void *arg);

/* For the work. */
extern void patience_lock(List *tables, LOCKMODE mode, int grace_ms);
extern void patience_await_users(Oid table, LOCKMODE mode);
extern void patience_allow_wait(void);
extern int patience_take_blame(void);

#endif
