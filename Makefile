# Builds gpusort.so with PGXS, and gpusort-service without PostgreSQL.
# docs/contributing.md lists the targets and variables.  local.mk, which git
# ignores, can hold your own choice of them.
-include local.mk

PG_CONFIG ?= pg_config
NVCC ?= $(shell command -v nvcc || command -v /usr/local/cuda/bin/nvcc)
NVCC := $(NVCC)
CUDA_ARCH ?= all

# The C is C23, for GCC 16.  Structures go to other processes, so their padding is
# zeroed too.  nvcc 13 stops at C++20, and refuses a GCC later than 15.
MIN_GCC = 16
C_STANDARD = -std=gnu23
C_FLAGS = $(C_STANDARD) -fzero-init-padding-bits=all
CUDA_CXX ?= $(firstword $(foreach v,15 14 13 12,$(shell command -v g++-$(v))) g++)

# Objects go into folders named after the command that compiles them, so no
# change of server, compiler or flags can leave stale ones behind.
objects = $(patsubst %,$(1)/%.o,$(basename $(2)))
folder_for = build/$(1)-$(firstword $(shell echo '$(subst ',,$(2))' | cksum))

SANITIZE_address = -fsanitize=address -fsanitize=undefined \
	-fno-sanitize-recover=undefined -fno-omit-frame-pointer
SANITIZE_thread = -fsanitize=thread
ifneq ($(filter-out address thread,$(SANITIZE)),)
$(error SANITIZE must be address or thread)
endif
SANITIZE_FLAGS = $(SANITIZE_$(SANITIZE))
WERROR_FLAGS = $(if $(WERROR),-Werror)

#
# The extension
#

EXTENSION = gpusort
MODULE_big = gpusort
DATA = $(wildcard sql/gpusort--*.sql)
LIBRARY_SOURCES = $(wildcard src/*.c \
	$(patsubst %,src/%/*.c,keys client executor planner functions))

PG_CPPFLAGS = -Isrc $(ICU_CFLAGS) -idirafter build/include
PG_CFLAGS = $(C_FLAGS) -O2 $(WERROR_FLAGS) $(if $(filter address,$(SANITIZE)),$(SANITIZE_FLAGS))
SHLIB_LINK = $(ICU_LIBS) -lm
EXTRA_CLEAN = build

LIBRARY_DIR := $(call folder_for,library,$(shell $(PG_CONFIG) 2>/dev/null | cksum) \
	$(CC) $(CFLAGS) $(CPPFLAGS) $(COPT) $(PG_CFLAGS))
OBJS = $(call objects,$(LIBRARY_DIR),$(LIBRARY_SOURCES))

SQL_TESTS = $(sort $(basename $(notdir $(wildcard test/sql/*.sql))))
REGRESS = $(filter setup,$(SQL_TESTS)) $(filter-out setup,$(SQL_TESTS))
REGRESS_OPTS = --inputdir=test --encoding=UTF8
TAP_TESTS = 1
PROVE_TESTS = test/t/*.pl

# Nothing here gains from being inlined by the JIT, and bitcode needs clang.
override with_llvm = no

PGXS := $(shell $(PG_CONFIG) --pgxs 2>/dev/null)

# Servers built without TAP support can be driven by another version's modules.
TAP_MODULES := $(firstword $(wildcard $(dir $(PGXS))../test/perl \
	/usr/lib/postgresql/*/lib/pgxs/src/test/perl))
ifneq ($(TAP_MODULES),)
override enable_tap_tests = yes
override PROVE = prove -I $(TAP_MODULES) -I test/lib
endif

ifneq ($(wildcard $(PGXS)),)
include $(PGXS)
else
# "make demo" and "make test" must get far enough to install PGXS.
all install installcheck:
	$(error PGXS not found: install PostgreSQL's development files or set PG_CONFIG)
endif

# conda's PGXS names conda's own compiler.
ifeq ($(shell command -v $(firstword $(CC))),)
override CC = cc
endif

check-compiler:
	@[ 0"$$($(CC) -dumpversion 2>/dev/null | cut -d . -f 1)" -ge $(MIN_GCC) ] || { echo >&2 \
		"gpusort needs GCC $(MIN_GCC) or later: install it, and name it in CC if it is not $(CC)."; exit 1; }

# conda's server headers ask for <xlocale.h>, which glibc merged into <locale.h>.
build/include/xlocale.h:
	@mkdir -p $(@D)
	@touch $@

$(LIBRARY_DIR)/%.o: %.c | check-compiler build/include/xlocale.h
	@mkdir -p $(@D)
	$(COMPILE.c) -MMD -MP -o $@ $<

#
# The service and the test programs
#

SERVICE_CFLAGS ?= -O3 -g
PROGRAM_FLAGS = $(C_FLAGS) -D_GNU_SOURCE -pthread -Isrc -Wall -Wmissing-prototypes \
	-Wpointer-arith -Wdeclaration-after-statement -Wshadow -Wvla -Wformat-security \
	-fno-strict-aliasing -fstack-protector-strong \
	$(SERVICE_CFLAGS) $(WERROR_FLAGS) $(SANITIZE_FLAGS)
PROGRAM_DIR := $(call folder_for,programs,$(shell $(CC) -dumpversion 2>/dev/null) $(PROGRAM_FLAGS))
program_objects = $(call objects,$(PROGRAM_DIR),$(wildcard $(1)))

$(PROGRAM_DIR)/%.o: %.c | check-compiler
	@mkdir -p $(@D)
	$(CC) $(PROGRAM_FLAGS) -MMD -MP -c -o $@ $<

NO_GPU = $(call program_objects,src/engine/no_gpu.c)
MOCK_GPU = $(call program_objects,test/service/mock*.c)
ENGINE = $(filter-out $(NO_GPU),$(call program_objects,src/engine/*.c))
SERVICE = $(call program_objects,src/service/*.c)
LINK = $(CC) $(PROGRAM_FLAGS) $(SERVICE_LDFLAGS)

ifeq ($(NVCC),)
GPU = $(NO_GPU)
LINK_GPU = $(LINK)
GPU_NOTE = @echo 'Building without nvcc: $(@F) will have the CPU device only.'
else
# "all" is every architecture of the toolkit, and PTX for later ones.
CUDA_FLAGS = -ccbin $(CUDA_CXX) -std=c++20 -O3 -lineinfo -Isrc -arch=$(CUDA_ARCH) --threads 0 \
	-Xcompiler -Wall $(if $(WERROR),-Werror all-warnings)
CUDA_DIR := $(call folder_for,cuda,$(shell $(NVCC) --version | cksum) $(CUDA_FLAGS))
GPU = $(call objects,$(CUDA_DIR),$(wildcard cuda/*.cu))
LINK_GPU = $(NVCC) -ccbin $(CUDA_CXX) --no-device-link --cudart static \
	--forward-unknown-to-host-compiler -pthread $(SANITIZE_FLAGS) $(SERVICE_LDFLAGS)

$(CUDA_DIR)/%.o: %.cu
	@mkdir -p $(@D)
	$(NVCC) $(CUDA_FLAGS) -MMD -MP -c -o $@ $<
endif

gpusort.so_OBJECTS = $(OBJS)
gpusort-service_OBJECTS = $(SERVICE) $(ENGINE) $(GPU)
engine-test_OBJECTS = $(call program_objects,test/engine/*.c) $(ENGINE) $(GPU)
mock-service_OBJECTS = $(SERVICE) $(ENGINE) $(MOCK_GPU)
service-fuzz_OBJECTS = $(call program_objects,test/service/fuzz*.c) \
	$(filter-out %/main.o,$(SERVICE)) $(ENGINE) $(MOCK_GPU)

# A product is linked again whenever its list of objects changes.
build/%.objects: FORCE
	@mkdir -p $(@D)
	@echo '$($*_OBJECTS)' | cmp -s - $@ || echo '$($*_OBJECTS)' >$@

gpusort.so: build/gpusort.so.objects

.SECONDEXPANSION:
build/gpusort-service build/engine-test: build/%: $$($$*_OBJECTS) build/%.objects
	$(GPU_NOTE)
	$(LINK_GPU) -o $@ $($*_OBJECTS) -lm

build/mock-service build/service-fuzz: build/%: $$($$*_OBJECTS) build/%.objects
	$(LINK) -o $@ $($*_OBJECTS) -lm

-include $(shell find $(LIBRARY_DIR) $(PROGRAM_DIR) $(CUDA_DIR) -name '*.d' 2>/dev/null)

all: build/gpusort-service
test-programs: build/engine-test build/mock-service build/service-fuzz
install: install-service
uninstall: uninstall-service

install-service: build/gpusort-service installdirs
	$(INSTALL_PROGRAM) $< '$(DESTDIR)$(pkglibdir)/gpusort-service'

uninstall-service:
	rm -f '$(DESTDIR)$(pkglibdir)/gpusort-service'

#
# Targets that set up all they need, and leave your own clusters alone
#

test:
	+@test/sandbox run test/run $(TESTS)

demo:
	+@test/sandbox run test/demo $(ROWS)

bench:
	+@command -v python3 >/dev/null || test/prerequisites python3
	+@test/sandbox run test/bench/run $(if $(ROWS),--rows '$(ROWS)') \
		$(if $(SUITES),--suites '$(SUITES)') $(if $(QUERIES),--queries '$(QUERIES)') \
		$(if $(CONTESTANTS),--contestants '$(CONTESTANTS)') $(if $(NO_CHECK),--no-check)

# The archive for PGXN, of the last commit.
RELEASE = gpusort-$(shell sed -n 's/^  "version": "\(.*\)",$$/\1/p' META.json)
ARCHIVE = build/$(RELEASE).zip

dist:
	@mkdir -p build
	git archive --prefix=$(RELEASE)/ -o $(ARCHIVE) HEAD

# Lets scripts ask for a variable.
print-%: FORCE
	@echo '$($*)'

.PHONY: FORCE check-compiler install-service uninstall-service test-programs test demo \
	bench dist
