/*
 * yield.h
 *	  The worker gives way to users' DDL.
 */
#ifndef FOLD_YIELD_H
#define FOLD_YIELD_H

extern void yield_init(void);
extern void yield_watch(bool on);
extern bool yield_database_is_wanted(void);

#endif
