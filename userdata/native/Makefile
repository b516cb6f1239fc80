# make BUILD=DIR builds DIR/twrk, DIR/tserve and DIR/tserve-plain, and writes nowhere else.

ifeq ($(strip $(BUILD)),)
$(error name the output folder, as in: make BUILD=/tmp/native)
endif
ifneq ($(words $(BUILD)),1)
$(error make cannot build in a folder with a space in its path: choose another BUILD)
endif

ifeq ($(origin CC),default)
CC := gcc
endif

# A cross-compiler refuses the flag, and then builds for its default CPU.
NATIVE_FLAG := $(if $(filter aarch64%,$(shell $(CC) -dumpmachine)),-mcpu=native,-march=native)
NATIVE := $(shell $(CC) $(NATIVE_FLAG) -fsyntax-only -xc /dev/null 2>/dev/null && echo $(NATIVE_FLAG))

TUNED := -O3 $(NATIVE)
PLAIN := -O2
COMPILE := -std=gnu11 -D_GNU_SOURCE -I. -pipe -pthread -g1 -fno-omit-frame-pointer \
	-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes $(CPPFLAGS) $(CFLAGS)

HEADERS := $(wildcard */*.h)
objects = $(patsubst %.c,$(BUILD)/$(1)/%.o,$(wildcard common/*.c $(2)/*.c))

.PHONY: all always
.DELETE_ON_ERROR:

all: $(BUILD)/twrk $(BUILD)/tserve $(BUILD)/tserve-plain

$(BUILD)/twrk: $(call objects,tuned,twrk)
$(BUILD)/tserve: $(call objects,tuned,tserve)
$(BUILD)/tserve-plain: $(call objects,plain,tserve)
$(BUILD)/twrk $(BUILD)/tserve $(BUILD)/tserve-plain:
	TMPDIR=$(BUILD) $(CC) -pthread $(CFLAGS) $(LDFLAGS) -o $@ $^ -luring -lm $(LDLIBS)

$(BUILD)/tuned/%.o: %.c $(HEADERS) $(BUILD)/flags
	@mkdir -p $(@D)
	$(CC) $(TUNED) $(COMPILE) -c -o $@ $<

$(BUILD)/plain/%.o: %.c $(HEADERS) $(BUILD)/flags
	@mkdir -p $(@D)
	$(CC) $(PLAIN) $(COMPILE) -c -o $@ $<

# Rewritten only when the flags change, so that a build never mixes two sets of them.
$(BUILD)/flags: export FLAGS := $(CC) $(TUNED) $(PLAIN) $(COMPILE) $(LDFLAGS) $(LDLIBS)
$(BUILD)/flags: always
	@mkdir -p $(@D)
	@[ "$$(cat $@ 2>/dev/null)" = "$$FLAGS" ] || printf '%s\n' "$$FLAGS" >$@
