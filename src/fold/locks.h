/*
 * locks.h
 *	  The locks under which a family is folded.
 */
#ifndef FOLD_LOCKS_H
#define FOLD_LOCKS_H

#include "storage/lock.h"

#include "catalog/family.h"

extern bool lock_logs(List *logs, bool wait);
extern bool lock_family(int log, bool wait, Family *family);
extern bool lock_out_passes(int view);

extern bool lock_build(int view, bool wait);
extern bool lock_is_for_build(const LOCKTAG *tag);
extern bool lock_for_aside(int view);
extern bool lock_holder_awaits_us(void);

#endif
