/*
 * number_sql.h
 *	  Between Numbers and SQL.
 */
#ifndef FOLD_NUMBER_SQL_H
#define FOLD_NUMBER_SQL_H

#include "types/number.h"

/* The integer and floating-point types and numeric; and unknown, for a literal. */
extern bool number_accepts_type(Oid type);

/* The caller should number_release() the result. */
extern Number number_of_datum(Datum value, Oid type);

extern void number_result_overflows(const char *function) __attribute__((noreturn));

#endif
