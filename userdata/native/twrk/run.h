/* A run: threads that warm up, measure, and wait for the last replies. */
#pragma once

#include "twrk/results.h"
#include "twrk/target.h"

/* Adds every thread's counts to `total`. Updates the engine in `options` if it falls back. */
void run_load(struct options *, const struct target *, struct results *total);
