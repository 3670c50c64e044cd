/*
 * guard.h
 *	  Making a dump fail, rather than lack retired rows.
 */
#ifndef FOLD_GUARD_H
#define FOLD_GUARD_H

extern void guard_history(int view);

#endif
