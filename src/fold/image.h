/*
 * image.h
 *	  Some values of a row as one string of bytes.
 */
#ifndef FOLD_IMAGE_H
#define FOLD_IMAGE_H

#include "access/tupdesc.h"
#include "nodes/pg_list.h"

/* "columns" count from 0. */
extern Datum image_of(TupleDesc desc, const List *columns, const Datum *values, const bool *nulls);
extern Datum image_hash(Datum image);
extern bool images_equal(Datum a, Datum b);

#endif
