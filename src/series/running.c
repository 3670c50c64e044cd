/*
 * running.c
 *	  The window functions that carry a running figure: fold.ema and fold.cusum.
 *
 * One NaN or infinity would spoil every later row, so these pass over them as they do over nulls.
 * A row that is passed over gets the figure as it stands.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/float.h"

#include "series/walk.h"

PG_FUNCTION_INFO_V1(fold_ema);
PG_FUNCTION_INFO_V1(fold_ema_timed);
PG_FUNCTION_INFO_V1(fold_cusum);

enum
{
	EMA_ALPHA_ARG = 1,
	EMA_ADJUST_ARG
};

enum
{
	CUSUM_TARGET_ARG = 1,
	CUSUM_SLACK_ARG,
	CUSUM_SIDE_ARG
};

typedef struct Average
{
	Walk walk;
	int64 time;	   /* of the latest value */
	double weight; /* of all the values, where the latest has 1; 0 before the first */
	double mean;
} Average;

typedef struct Drift
{
	double upper; /* never negative */
	double lower; /* never positive */
} Drift;

static bool
finite_argument(FunctionCallInfo fcinfo, int position, double *result)
{
	NullableDatum argument = walk_argument(fcinfo, position);

	*result = argument.isnull ? NAN : DatumGetFloat8(argument.value);
	return isfinite(*result);
}

/* Add a value of weight 1, once the others' weights have been multiplied by "decay". */
static void
average_add(Average *average, double x, double decay)
{
	average->weight = average->weight * decay + 1;
	average->mean = walk_blend(average->mean, x, 1 / average->weight);
}

static Datum
average_result(FunctionCallInfo fcinfo, const Average *average)
{
	fcinfo->isnull = average->weight == 0;
	PG_RETURN_FLOAT8(average->mean);
}

Datum
fold_ema(PG_FUNCTION_ARGS)
{
	Average *average = walk_begin_row(fcinfo, sizeof(Average));
	double alpha = DatumGetFloat8(walk_parameter(fcinfo, EMA_ALPHA_ARG, "alpha"));
	bool adjust = DatumGetBool(walk_parameter(fcinfo, EMA_ADJUST_ARG, "adjust"));
	double x;

	if (!(alpha > 0 && alpha <= 1))
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("alpha %s is out of range for fold.ema", float8out_internal(alpha)),
						errhint("Use a value above 0 and at most 1. For a span of n rows, that is "
								"2.0 / (n + 1).")));

	if (!finite_argument(fcinfo, WALK_VALUE_ARG, &x))
		return average_result(fcinfo, average);
	if (adjust || average->weight == 0)
		average_add(average, x, 1 - alpha);
	else
		average->mean = walk_blend(average->mean, x, alpha);
	return average_result(fcinfo, average);
}

Datum
fold_ema_timed(PG_FUNCTION_ARGS)
{
	Average *average = walk_begin_row(fcinfo, sizeof(Average));
	Walk *walk = &average->walk;
	bool placed = walk_to(walk, fcinfo, walk_argument(fcinfo, WALK_TIME_ARG));
	int128 half_life = walk_length(
		walk, fcinfo, walk_parameter(fcinfo, WALK_LENGTH_ARG, "half_life"), "half_life");
	double x;

	if (placed && finite_argument(fcinfo, WALK_VALUE_ARG, &x))
	{
		double age = (double) walk_distance(walk, average->time, walk->time);

		average_add(average, x, exp2(-age / (double) half_life));
		average->time = walk->time;
	}
	return average_result(fcinfo, average);
}

static double
drift_on_side(const Drift *drift, const char *side)
{
	if (strcmp(side, "upper") == 0)
		return drift->upper;
	if (strcmp(side, "lower") == 0)
		return drift->lower;
	if (strcmp(side, "both") != 0)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("side \"%s\" of fold.cusum is not recognized", side),
						errhint("Use \"upper\", \"lower\" or \"both\".")));
	return drift->upper >= -drift->lower ? drift->upper : drift->lower;
}

/* The target and the slack can come from the data, and so be missing as the value can. */
Datum
fold_cusum(PG_FUNCTION_ARGS)
{
	Drift *drift = walk_begin_row(fcinfo, sizeof(Drift));
	char *side = TextDatumGetCString(walk_parameter(fcinfo, CUSUM_SIDE_ARG, "side"));
	double slack;
	bool has_slack = finite_argument(fcinfo, CUSUM_SLACK_ARG, &slack);
	double target;
	double x;

	if (slack < 0)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("slack %s of fold.cusum is negative", float8out_internal(slack)),
						errhint("Use about half of the least drift that should be noticed. For a "
								"fall, give side => 'lower'.")));

	if (has_slack && finite_argument(fcinfo, WALK_VALUE_ARG, &x) &&
		finite_argument(fcinfo, CUSUM_TARGET_ARG, &target))
	{
		double excess = float8_mi(x, target);

		drift->upper = float8_max(float8_pl(drift->upper, float8_mi(excess, slack)), 0);
		drift->lower = float8_min(float8_pl(drift->lower, float8_pl(excess, slack)), 0);
	}
	PG_RETURN_FLOAT8(drift_on_side(drift, side));
}
