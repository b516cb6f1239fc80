/* One thread's connections, each with at most one batch of requests in flight. */
#pragma once

#include "twrk/address.h"
#include "twrk/results.h"
#include "twrk/schedule.h"
#include "twrk/source.h"
#include "twrk/tls.h"

struct client_plan {
    const struct address *address;
    const struct checks *checks;
    struct source *source;
    struct script *script;           /* or NULL */
    struct tls_context *tls;         /* or NULL */
    _Atomic int64_t *last_connected; /* before the start, by any thread */
    int connections;
    int64_t timeout_ns;
    bool retries_closed, has_bursts;
};

/* On the monotonic clock, as all times here are. */
struct window {
    int64_t from, until; /* the measured time */
    int64_t end;         /* of the load, which a burst may keep up for longer */
};

struct client;

/* Takes over `loop` for the calling thread. */
struct client *client_create(struct loop *, const struct client_plan *, struct results *);
/* Opens some more connections. Returns false once there is no point in waiting for the rest. */
bool client_connect_some(struct client *, int64_t now);
/* Starts the load: an open loop if there is a schedule, and otherwise a closed one. */
void client_start(struct client *, struct window measured, const struct schedule *);
/* Starts another burst of the same load at `start`, as if no time had passed since the last. */
void client_resume(struct client *, int64_t start, struct window measured);
/* Moves an edge that was INT64_MAX to a time that has not passed. */
void client_set_window(struct client *, struct window measured);
/* Whether all that was due before `time` is answered. `checked` starts at 0 and saves searching. */
bool client_has_answered(const struct client *, int64_t time, int *checked);
/* Sends what is due, and returns when to call again at the latest. Call it before each turn. */
int64_t client_send_due(struct client *, int64_t now);
/* Gives up on what has timed out, and tries failed connections again. Call it regularly. */
void client_sweep(struct client *, int64_t now);
/* True while a request from before the end is unsent or unanswered, or a connect is under way. */
bool client_is_waiting(const struct client *);
void client_destroy(struct client *);
