/* One thread's connections, each with one request in flight: a closed loop. */
#pragma once

#include "twrk/results.h"
#include "twrk/target.h"

/* The same for every thread. Times are on the monotonic clock. */
struct plan {
    const struct target *target;
    int64_t timeout_ns;
    int64_t measure_from;
    int64_t measure_until; /* no request or connection is started after this */
};

struct client;

/* Takes over `loop` for the calling thread, and starts to connect. */
struct client *client_start(struct loop *, const struct plan *, int connections, struct results *);
/* Gives up on what has timed out, and tries failed connections again. Call it regularly. */
void client_sweep(struct client *, int64_t now);
/* True while a connect or a reply is outstanding. */
bool client_is_waiting(const struct client *);
void client_destroy(struct client *);
