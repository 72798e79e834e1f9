EXTENSION = flash
MODULE_big = flash
DATA = sql/flash--1.0.sql

CORE_OBJS = $(patsubst %.c,%.o,$(wildcard src/core/*.c))
OBJS = $(CORE_OBJS) $(patsubst %.c,%.o,$(wildcard src/index/*.c src/functions/*.c))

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

$(CORE_OBJS): CFLAGS += -O3 -fno-trapping-math

-include $(OBJS:.o=.d)
