TOP := $(or $(VPATH),.)

EXTENSION = pg_fold
EXTVERSION = $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" $(TOP)/pg_fold.control)

# The folders of src/, each using only those before it.
LAYERS = state series catalog query capture fold read worker view
in_layers = $(wildcard $(TOP)/src/$(1)) \
	$(foreach layer,$(LAYERS),$(sort $(wildcard $(TOP)/src/$(layer)/$(1))))

MODULE_big = pg_fold
OBJS = $(patsubst $(TOP)/%.c,%.o,$(call in_layers,*.c))
PG_CPPFLAGS = -I$(TOP)/src
DATA_built = pg_fold--$(EXTVERSION).sql

REGRESS = $(sort $(basename $(notdir $(wildcard $(TOP)/sql/*.sql))))
REGRESS_OPTS = --load-extension=pg_fold --encoding=UTF8
ISOLATION = $(sort $(basename $(notdir $(wildcard $(TOP)/test/specs/*.spec))))
ISOLATION_OPTS = --load-extension=pg_fold --inputdir=$(TOP)/test

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

$(DATA_built): $(call in_layers,*.sql)
	cat $^ > $@

$(OBJS): $(call in_layers,*.h)
