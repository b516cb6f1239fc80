/* A run: threads that connect, warm up, measure, and wait for the last replies. */
#pragma once

#include "twrk/results.h"
#include "twrk/script.h"

struct run;

/* Does all that can go wrong with the user's input, and exits with one line if it does. */
struct run *run_prepare(struct options *);
/* Adds every thread's counts to `total`. SIGINT ends it early. Bursts are answered on `output`. */
void run_load(struct run *, struct results *total, int output);
/* Tells the script of the results, and frees the run. */
void run_finish(struct run *, const struct results *total);
