/*
 * locks.h
 *	  The locks under which a family is folded.
 */
#ifndef FOLD_LOCKS_H
#define FOLD_LOCKS_H

#include "catalog/family.h"

extern bool lock_logs(List *logs, bool wait);
extern bool lock_family(int log, bool wait, Family *family);
extern bool lock_out_passes(int view);

#endif
