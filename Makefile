EXTENSION = flash flash_pgvector
MODULE_big = flash

# The build may run in another directory: make -f /path/to/Makefile.
override srcdir := $(patsubst %/,%,$(dir $(firstword $(MAKEFILE_LIST))))
sources = $(sort $(patsubst $(srcdir)/%,%,$(wildcard $(addprefix $(srcdir)/,$(1)))))

# A new database gets the first version's script and then every update, as an old one has.
DATA := $(call sources,sql/*--*.sql)

CORE_OBJS := $(patsubst %.c,%.o,$(call sources,src/core/*/*.c))
OBJS := $(CORE_OBJS) $(patsubst %.c,%.o,$(call sources,src/pg/*.c src/pg/*/*.c))
PROTOCOL_OBJS := $(patsubst %.c,%.o,$(call sources,src/device/protocol/*.c))
REMOTE_OBJS := $(PROTOCOL_OBJS) $(patsubst %.c,%.o,$(call sources,src/device/client/*.c))
OBJS += $(REMOTE_OBJS)

# Without contraction, floating-point results are the same on every processor and device.
PG_CPPFLAGS = -I$(srcdir)/src
PG_CFLAGS = -fopenmp -ffp-contract=off -fno-math-errno -Wno-declaration-after-statement -MMD -MP
SHLIB_LINK = -fopenmp $(filter -L%,$(ICU_LIBS)) -licuuc -lm
EXTRA_CLEAN = $(OBJS:.o=.d)

# The server's JIT cannot inline code that uses OpenMP or run-time dispatch.
override with_llvm = no

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)

# Tests are found by their place.  pg_regress's databases start with the extension in them.
names = $(basename $(notdir $(call sources,$(1))))
TEST_OPTS = --load-extension=flash --inputdir=$(srcdir)/test
REGRESS := $(call names,test/sql/*.sql)
REGRESS_OPTS = $(TEST_OPTS)
ISOLATION := $(call names,test/specs/*.spec)
ISOLATION_OPTS = $(TEST_OPTS)
PROVE_TESTS = $(call sources,test/t/*.pl)
TAP_MODULES = $(wildcard $(dir $(PGXS))../test/perl/PostgreSQL/Test/Cluster.pm)
TAP_TESTS := $(and $(PROVE_TESTS),$(TAP_MODULES))
UNIT = $(call names,test/unit/*/*.c)

include $(PGXS)

# Only sources are looked for in $(srcdir): objects there may belong to another PostgreSQL.
override VPATH =
$(foreach suffix,c h cl control,$(eval vpath %.$(suffix) $(srcdir)))
$(shell mkdir -p $(sort $(dir $(call sources,src/*/*/*.c test/*/*.c test/unit/*/*.c kernels/*.cl))))

$(OBJS): $(srcdir)/Makefile

$(CORE_OBJS): CFLAGS += -O3 -fno-trapping-math

# A server that was built with ICU says where its own is.
src/pg/text/normalize.o: override CPPFLAGS += $(ICU_CFLAGS)

-include $(OBJS:.o=.d)

# Unit tests.  One that needs more than the core names further objects, and sets UNIT_LIBS.
UNIT_PROGRAMS = $(basename $(call sources,$(UNIT:%=test/unit/*/%.c)))
UNIT_SUPPORT = test/support/unit.o test/support/cloud.o test/support/web.o
UNIT_OBJS = $(UNIT_PROGRAMS:=.o) $(UNIT_SUPPORT)
EXTRA_CLEAN += $(UNIT_PROGRAMS) $(UNIT_OBJS) $(UNIT_OBJS:.o=.d)

$(UNIT_OBJS): override CPPFLAGS += -I$(srcdir)/test
$(UNIT_PROGRAMS): %: %.o $(UNIT_SUPPORT) $(CORE_OBJS)
	$(CC) $(CFLAGS) $(filter %.o,$^) $(UNIT_LIBS) $(LDFLAGS_EX) -lm -o $@

test/unit/device/selftest: src/device/client/selftest.o
test/unit/join/checked_join test/unit/lsh/partition test/unit/search/damage \
	test/unit/structure/top_search: test/support/sample.o

-include $(UNIT_OBJS:.o=.d)

# The device service.  It is built where there is OpenCL; the extension works without it.
OPENCL_LIBS ?= -lOpenCL
HAVE_OPENCL := $(shell echo 'int main(void) {}' | $(CC) $(CPPFLAGS) -include CL/cl.h -x c - \
	$(OPENCL_LIBS) -o /dev/null 2>/dev/null && echo yes)
SERVICE_OBJS := $(filter-out $(OBJS),$(patsubst %.c,%.o,$(call sources,src/device/*/*.c)))

# In the order in which they are joined.
KERNELS = kernels/common.cl src/device/protocol/search_args.h kernels/util/random.cl \
	kernels/quantize/rotation.cl kernels/quantize/query.cl src/core/quantize/bound.h \
	src/core/quantize/block_formats.h \
	src/core/quantize/exact_bounds.h kernels/quantize/dense.cl kernels/quantize/minhash.cl \
	kernels/quantize/projection.cl src/core/quantize/scalar.h kernels/quantize/scalar.cl \
	kernels/quantize/features.cl src/core/quantize/multivector.h kernels/quantize/multivector.cl \
	kernels/quantize/family.cl kernels/quantize/fastscan.cl \
	kernels/segment/range_filter.cl kernels/util/topk.cl kernels/util/prefix_sum.cl \
	kernels/quantize/overlap.cl kernels/structure/request.cl \
	kernels/structure/check.cl kernels/structure/refine.cl kernels/structure/scan.cl \
	src/core/quantize/bits.h kernels/structure/bit_scan.cl src/core/quantize/grid.h \
	kernels/structure/grid_scan.cl kernels/structure/token_scan.cl \
	src/core/quantize/short_bounds.h kernels/structure/short_scan.cl kernels/inverted/accumulate.cl \
	kernels/lsh/probe.cl kernels/lsh/gather.cl kernels/lsh/select.cl \
	kernels/lsh/fill.cl src/core/ivf/pruning.h src/core/join/tile_query.h \
	src/core/util/heap_template.h src/core/join/probe_round.h src/device/protocol/join_args.h \
	kernels/join/product.cl kernels/ivf/assign.cl kernels/join/ivf_probe_batch.cl \
	kernels/join/tile.cl kernels/join/checked_join.cl src/core/pagerank/walk_step.h \
	src/device/protocol/walk_args.h kernels/pagerank/walk.cl kernels/sketch/count_min.cl

SERVICE_TESTS = $(filter test/unit/device/kernel_% test/unit/device/service,$(UNIT_PROGRAMS))
SERVICE_CLIENT = test/support/service.o test/support/sample.o $(REMOTE_OBJS)
SERVICE_OTHERS = $(SERVICE_OBJS) $(SERVICE_CLIENT) bench/latency.o bench/join.o bench/loops.o bench/train.o
EXTRA_CLEAN += flash_service kernels/program.inc bench/latency bench/join bench/loops bench/train $(SERVICE_OTHERS) $(SERVICE_OTHERS:.o=.d)

kernels/program.inc: $(KERNELS)
	for file in $^; do echo "#line 1 \"$${file##*/}\""; cat $$file; done | \
		od -An -v -tu1 | sed 's/[0-9][0-9]*/&,/g' >$@

src/device/runtime/context.o: kernels/program.inc
$(SERVICE_OTHERS): $(srcdir)/Makefile
$(SERVICE_OBJS): override CPPFLAGS += -I.
$(filter-out $(SERVICE_OBJS),$(SERVICE_OTHERS)): override CPPFLAGS += -I$(srcdir)/test
$(shell mkdir -p bench)

flash_service: $(SERVICE_OBJS) $(PROTOCOL_OBJS) $(CORE_OBJS)
	$(CC) $(CFLAGS) $^ $(OPENCL_LIBS) -lm -o $@

bench/latency bench/join bench/loops bench/train: %: %.o test/support/unit.o $(CORE_OBJS)
	$(CC) $(CFLAGS) $(filter %.o,$^) -lm -o $@

$(SERVICE_TESTS) bench/latency bench/join bench/loops bench/train: $(SERVICE_CLIENT) $(if $(HAVE_OPENCL),flash_service)

-include $(SERVICE_OTHERS:.o=.d)

# Fuzz targets are unit tests.  That of requests has the service in it, all but its main().
FUZZ_OBJS = test/support/fuzz.o test/support/calls.o test/support/idle_device.o
EXTRA_CLEAN += $(FUZZ_OBJS) $(FUZZ_OBJS:.o=.d)

$(FUZZ_OBJS): override CPPFLAGS += -I$(srcdir)/test
$(basename $(call sources,test/unit/*/fuzz_*.c)): test/support/fuzz.o
test/unit/device/fuzz_reply test/unit/device/fuzz_request: test/support/calls.o $(SERVICE_CLIENT)
ifdef HAVE_OPENCL
test/unit/device/fuzz_request: test/support/idle_device.o $(filter-out %/main.o,$(SERVICE_OBJS))
test/unit/device/fuzz_request: UNIT_LIBS = $(OPENCL_LIBS)
endif

-include $(FUZZ_OBJS:.o=.d)

.PHONY: skip-service install-service uninstall-service

all: $(if $(HAVE_OPENCL),flash_service,skip-service)
install: $(if $(HAVE_OPENCL),install-service)
uninstall: uninstall-service

skip-service:
	@echo "skipped flash_service, so flash will use no GPU: found no CL/cl.h and $(OPENCL_LIBS)"

install-service: flash_service installdirs
	$(INSTALL_PROGRAM) $< '$(DESTDIR)$(pkglibdir)/'

uninstall-service:
	rm -f '$(DESTDIR)$(pkglibdir)/flash_service'

# Packages.  The archive is of the last commit.
RELEASE = $(shell sed -n 's/^  "version": "\(.*\)",/\1/p' $(srcdir)/META.json)
EXTRA_CLEAN += deb-root

.PHONY: dist deb

dist:
	git -C $(srcdir) archive --prefix=flash-$(RELEASE)/ --output=$(CURDIR)/flash-$(RELEASE).zip HEAD

deb: all
	$(if $(filter /usr/lib/postgresql/%,$(pkglibdir)),,$(error PG_CONFIG must name a PostgreSQL from a Debian package))
	$(if $(HAVE_OPENCL),,$(error the package has flash_service, which needs ocl-icd-opencl-dev))
	rm -rf deb-root
	$(MAKE) -f $(srcdir)/Makefile install DESTDIR=$(CURDIR)/deb-root
	$(srcdir)/tools/make-deb deb-root $(MAJORVERSION) $(RELEASE)

.PHONY: unit check-unit skip-tap help

unit: $(UNIT_PROGRAMS)

check-unit: unit
	@for test in $(UNIT_PROGRAMS); do printf '%s: ' $$test; $$test || [ $$? = 77 ] || exit; done

# A test whose requirement is missing is left out, and reported as skipped.
ifdef REGRESS
CHOSEN_REGRESS := $(REGRESS)
override REGRESS = $(shell $(srcdir)/tools/runnable-tests '$(bindir)' $(CHOSEN_REGRESS))
unexport REGRESS
endif
PROVE_FLAGS += --directives

installcheck: $(if $(TAP_MODULES),,$(if $(PROVE_TESTS),skip-tap))
skip-tap:
	@echo "skipped $(PROVE_TESTS): this PostgreSQL was installed without its Perl test modules"

help:
	@echo 'make               build, for the PostgreSQL that PG_CONFIG names'
	@echo 'make install       install into that PostgreSQL'
	@echo 'make installcheck  run the SQL, isolation and TAP tests; needs a running server'
	@echo 'make check-unit    run the unit tests; UNIT=distance runs one'
	@echo 'make dist          write a source archive for PGXN'
	@echo 'make deb           write a Debian package'
	@echo 'make clean         remove what was built'
	@echo './dev test [NAME]  run all tests, or those named, in a throw-away cluster'
	@echo './dev help         list the other commands'
