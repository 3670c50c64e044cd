# The pg_fold program, built as far as its libraries are there. It is compiled as the extension is,
# unless these say otherwise; CLIENT_CPPFLAGS and CLIENT_LDFLAGS can also say where libraries are.
CLIENT_CC = $(CC)
CLIENT_CFLAGS = $(CFLAGS)
CLIENT_LDFLAGS = $(LDFLAGS) $(LDFLAGS_EX)

CLIENT = src/client/pg_fold
client_cppflags = -D_GNU_SOURCE -I$(TOP)/src $(CLIENT_CPPFLAGS) -I$(includedir)
client_files = $(patsubst $(TOP)/%,%,$(wildcard $(addprefix $(TOP)/src/client/,$(1))))
client_finds = $(shell $(CLIENT_CC) $(client_cppflags) $(CLIENT_CFLAGS) -E \
	$(addprefix -include ,$(1)) - </dev/null >/dev/null 2>&1 && echo yes)

# Set any of these to "no" to leave that part out.
with_client := $(call client_finds,libpq-fe.h jansson.h)
with_kafka := $(call client_finds,librdkafka/rdkafka.h)
with_avro := $(call client_finds,avro.h curl/curl.h)

client_sources := $(filter-out $(call client_files,kafka*.c avro*.c),$(call client_files,*.c))
client_defines := -DFOLD_VERSION='"$(EXTVERSION)"'
client_libs := -lpq -ljansson

ifneq ($(with_kafka),yes)
client_note := Building the pg_fold program without Kafka, which needs librdkafka-dev.
else
client_sources += $(call client_files,kafka*.c)
client_defines += -DUSE_KAFKA
client_libs += -lrdkafka
ifneq ($(with_avro),yes)
client_note := Building the pg_fold program without Avro, which needs libavro-dev and libcurl4-openssl-dev.
else
client_sources += $(call client_files,avro*.c)
client_defines += -DUSE_AVRO
client_libs += -lavro -lcurl
endif
endif

client_objs := $(client_sources:.c=.o)

.PHONY: client install-client uninstall-client clean-client client-options
all: client
clean: clean-client
uninstall: uninstall-client

ifneq ($(with_client),yes)
client:
ifeq ($(origin with_client),file)
	@echo "Building the extension alone: the pg_fold program needs libpq-dev and libjansson-dev."
endif
else
client: $(CLIENT)
	$(if $(client_note),@echo "$(client_note)")
install: install-client
endif

# This changes only when a library has come or gone, and then everything is compiled again.
src/client/options.stamp: client-options
	@$(MKDIR_P) $(@D)
	@echo $(client_defines) | cmp -s - $@ || echo $(client_defines) >$@

$(client_objs): %.o: %.c $(call client_files,*.h) src/client/options.stamp
	$(CLIENT_CC) $(client_cppflags) $(client_defines) $(CLIENT_CFLAGS) -pthread -c -o $@ $<

$(CLIENT): $(client_objs)
	$(CLIENT_CC) $(CLIENT_CFLAGS) -pthread -o $@ $^ $(CLIENT_LDFLAGS) $(client_libs)

install-client: $(CLIENT)
	$(MKDIR_P) '$(DESTDIR)$(bindir)'
	$(INSTALL_PROGRAM) $< '$(DESTDIR)$(bindir)/pg_fold'

uninstall-client:
	rm -f '$(DESTDIR)$(bindir)/pg_fold'

clean-client:
	rm -f $(CLIENT) src/client/*.o src/client/options.stamp
