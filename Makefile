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
include $(PGXS)

# Only sources are looked for in $(srcdir): objects there may belong to another PostgreSQL.
override VPATH =
$(foreach suffix,c h cl control,$(eval vpath %.$(suffix) $(srcdir)))
$(shell mkdir -p $(sort $(dir $(call sources,src/*/*.c test/*/*.c kernels/*.cl))))

$(OBJS): $(srcdir)/Makefile

$(CORE_OBJS): CFLAGS += -O3 -fno-trapping-math

-include $(OBJS:.o=.d)
