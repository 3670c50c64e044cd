/*
 * aside.h
 *	  Building a view of large tables without the fold lock.
 */
#ifndef FOLD_ASIDE_H
#define FOLD_ASIDE_H

#include "fold/turn.h"

typedef struct Aside
{
	Turn turn;		   /* it trusts just the buckets that it has built, as of its snapshot */
	Snapshot first;	   /* in which the tables were read */
	ViewStatus before; /* as of then */
	TimestampTz started;
	ErrorData *error;
} Aside;

extern bool aside_suits(int view);
extern bool aside_build(int view, Pass *pass);
extern void aside_catch_up(Aside *aside, Snapshot snapshot);
extern void aside_account(const Aside *aside, ViewStatus *status);

#endif
