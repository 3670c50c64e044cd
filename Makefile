EXTENSION = pg_fold
EXTVERSION = $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" $(srcdir)/pg_fold.control)
srcdir := $(patsubst %/,%,$(dir $(firstword $(MAKEFILE_LIST))))

# The folders of src/, each using only those before it.
LAYERS = state series catalog query capture fold read worker view
in_layers = $(wildcard $(srcdir)/src/$(1)) \
	$(foreach layer,$(LAYERS),$(sort $(wildcard $(srcdir)/src/$(layer)/$(1))))

MODULE_big = pg_fold
OBJS = $(patsubst $(srcdir)/%.c,%.o,$(call in_layers,*.c))
PG_CPPFLAGS = -I$(srcdir)/src
DATA_built = pg_fold--$(EXTVERSION).sql

REGRESS = $(sort $(basename $(notdir $(wildcard $(srcdir)/sql/*.sql))))
REGRESS_OPTS = --load-extension=pg_fold --encoding=UTF8
ISOLATION = $(sort $(basename $(notdir $(wildcard $(srcdir)/test/specs/*.spec))))
ISOLATION_OPTS = --load-extension=pg_fold --inputdir=$(srcdir)/test

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

$(DATA_built): $(call in_layers,*.sql)
	cat $^ > $@

$(OBJS): $(call in_layers,*.h)
