/*
 * tidy.h
 *	  Vacuuming a family's logs and stores.
 */
#ifndef FOLD_TIDY_H
#define FOLD_TIDY_H

#include "catalog/family.h"

extern void tidy_family(const Family *family, bool shrink);

#endif
