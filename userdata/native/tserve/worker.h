/* One thread's share of the server: a listener, and the connections that it accepted. */
#pragma once

#include "common/loop.h"

struct worker;

/* Takes over `loop` and the listener for the calling thread. */
struct worker *worker_start(struct loop *, int listening_fd);
_Noreturn void worker_serve(struct worker *);
