/*
 * guard.h
 *	  Making a dump fail, rather than lose rows, when it races a partition's retirement.
 */
#ifndef FOLD_GUARD_H
#define FOLD_GUARD_H

extern void guard_ensure(int log);
extern void guard_drop_leftovers(void);
extern void guard_trip(int log);

#endif
