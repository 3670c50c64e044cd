/*
 * wakeup.h
 *	  Telling a database's workers that there is work, and starting one.
 */
#ifndef FOLD_WAKEUP_H
#define FOLD_WAKEUP_H

extern void wakeup_init(void);
extern void wakeup_at_commit(bool at_once);
extern void wakeup_if_absent(void);
extern void wakeup_on_first_use(void);
extern void wakeup_hurry(int log);

#endif
