/* --bursts: each line of standard input asks for a stretch of load, and is answered with totals. */
#pragma once

#include "twrk/thread.h"

/* Runs on the main thread until the input ends. The answers go to the descriptor `output`. */
void bursts_direct(struct crew *, struct thread *threads, int output);
