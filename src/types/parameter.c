/*
 * parameter.c
 *	  Errors in the arguments that shape a state.
 */
#include "postgres.h"

#include "utils/float.h"

#include "types/parameter.h"

void
parameter_is_null(const StateAggregate *agg, const char *name)
{
	ereport(ERROR, (errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
					errmsg("%s of fold.%s must not be null", name, type_call(agg)->aggregate->name),
					errhint("To leave a row out, use FILTER or make its first argument null.")));
}

void
parameter_out_of_range(const StateAggregate *agg, const char *name, double value, double least,
					   double greatest)
{
	ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("%s %s is out of range for fold.%s", name, float8out_internal(value),
						   type_call(agg)->aggregate->name),
					errhint("Use a value from %g to %g.", least, greatest)));
}

void
parameter_varies(const StateAggregate *agg, const char *name, double a, double b)
{
	ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("one group of fold.%s has rows with %s %s and %s",
						   type_call(agg)->aggregate->name, name, float8out_internal(a),
						   float8out_internal(b)),
					errhint("Give the parameters as constants, or group by them.")));
}
