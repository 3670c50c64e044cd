/*
 * options.h
 *	  A view's options, as the arguments of commands.
 */
#ifndef FOLD_VIEW_OPTIONS_H
#define FOLD_VIEW_OPTIONS_H

#include "fmgr.h"

#include "catalog/objects.h"

/* Of both fold.create_view and fold.alter_view. */
enum
{
	ARG_VIEW,
	ARG_QUERY,
	ARG_MAX_LAG,
	ARG_PRIORITY,
	ARG_CLOSE_AFTER,
	ARG_KEEP,
};

extern void options_read(FunctionCallInfo fcinfo, FoldOptions *options);
extern void options_reset(const char *name, FoldOptions *options);

#endif
