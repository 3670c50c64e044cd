/*
 * options.h
 *	  What a subscriber asks for.
 */
#ifndef FOLD_OPTIONS_H
#define FOLD_OPTIONS_H

#include "nodes/pg_list.h"
#include "utils/array.h"

#define STREAM_VERSION 1

typedef struct StreamOptions
{
	List *views; /* of RangeVar, as are the tables */
	List *tables;
	List *columns; /* names; NIL for all */
	char *filter;
	bool final;
	bool debezium;
	bool describe;
	bool missing_ok;
} StreamOptions;

extern StreamOptions *options_parse(List *elements);
extern StreamOptions *options_from_array(ArrayType *array);

#endif
