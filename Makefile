EXTENSION = flash
MODULE_big = flash
DATA = sql/flash--1.0.sql

# The build may run in another directory: make -f /path/to/Makefile.
override srcdir := $(patsubst %/,%,$(dir $(firstword $(MAKEFILE_LIST))))
sources = $(sort $(patsubst $(srcdir)/%,%,$(wildcard $(addprefix $(srcdir)/,$(1)))))

CORE_OBJS := $(patsubst %.c,%.o,$(call sources,src/core/*.c))
OBJS := $(CORE_OBJS) $(patsubst %.c,%.o,$(call sources,src/index/*.c src/functions/*.c))

# Without contraction, floating-point results are the same on every processor and device.
PG_CPPFLAGS = -I$(srcdir)/src
PG_CFLAGS = -fopenmp -ffp-contract=off -fno-math-errno -Wno-declaration-after-statement -MMD -MP
SHLIB_LINK = -fopenmp -lm
EXTRA_CLEAN = $(OBJS:.o=.d)

# The server's JIT cannot inline code that uses OpenMP or run-time dispatch.
override with_llvm = no

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)

# Tests are found by their place.  pg_regress's databases start with the extension in them.
names = $(basename $(notdir $(call sources,$(1))))
REGRESS := $(filter-out $(call names,sql/*--*.sql),$(call names,sql/*.sql))
REGRESS_OPTS = --load-extension=flash
ISOLATION := $(call names,test/specs/*.spec)
ISOLATION_OPTS = --load-extension=flash --inputdir=$(srcdir)/test
PROVE_TESTS = $(call sources,test/t/*.pl)
TAP_MODULES = $(wildcard $(dir $(PGXS))../test/perl/PostgreSQL/Test/Cluster.pm)
TAP_TESTS := $(and $(PROVE_TESTS),$(TAP_MODULES))
UNIT = $(call names,test/unit/*.c)

include $(PGXS)

# Only sources are looked for in $(srcdir): objects there may belong to another PostgreSQL.
override VPATH =
$(foreach suffix,c h cl control,$(eval vpath %.$(suffix) $(srcdir)))
$(shell mkdir -p $(sort $(dir $(call sources,src/*/*.c test/*/*.c kernels/*.cl))))

$(OBJS): $(srcdir)/Makefile

$(CORE_OBJS): CFLAGS += -O3 -fno-trapping-math

-include $(OBJS:.o=.d)

# Unit tests.  One that needs more than the core names further objects, and sets UNIT_LIBS.
UNIT_PROGRAMS = $(addprefix test/unit/,$(UNIT))
UNIT_OBJS = $(UNIT_PROGRAMS:=.o) test/support/unit.o
EXTRA_CLEAN += $(UNIT_PROGRAMS) $(UNIT_OBJS) $(UNIT_OBJS:.o=.d)

$(UNIT_OBJS): override CPPFLAGS += -I$(srcdir)/test
$(UNIT_PROGRAMS): %: %.o test/support/unit.o $(CORE_OBJS)
	$(CC) $(CFLAGS) $(filter %.o,$^) $(UNIT_LIBS) -lm -o $@

-include $(UNIT_OBJS:.o=.d)

.PHONY: unit check-unit skip-tap help

unit: $(UNIT_PROGRAMS)

check-unit: unit
	@for test in $(UNIT_PROGRAMS); do printf '%s: ' $$test; $$test || [ $$? = 77 ] || exit; done

installcheck: $(if $(TAP_MODULES),,$(if $(PROVE_TESTS),skip-tap))
skip-tap:
	@echo "skipped $(PROVE_TESTS): this PostgreSQL was installed without its Perl test modules"

help:
	@echo 'make               build, for the PostgreSQL that PG_CONFIG names'
	@echo 'make install       install into that PostgreSQL'
	@echo 'make installcheck  run the SQL, isolation and TAP tests; needs a running server'
	@echo 'make check-unit    run the unit tests; UNIT=distance runs one'
	@echo 'make clean         remove what was built'
	@echo './dev test [NAME]  run all tests, or those named, in a throw-away cluster'
	@echo './dev help         list the other commands'
