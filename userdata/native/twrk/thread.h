/* One thread's part of a run, from its first connection to its last reply. */
#pragma once

#include <pthread.h>

#include "twrk/client.h"
#include "twrk/udp/flows.h"

#define UNPINNED -1

/* A stretch of load. Its first two parts each go on until their requests have been answered. */
struct burst {
    int64_t start, settle_ns, measured_ns, tail_ns;
    _Atomic int unsettled, unfinished; /* the threads that still wait for such replies */
};

/* What the threads share. */
struct crew {
    const struct options *options;
    const atomic_bool *interrupted;
    struct tls_context *tls; /* or NULL */
    _Atomic int64_t last_connected;
    pthread_barrier_t all_connected;
    int64_t earliest_start, start;
    /* With --bursts, the main thread meets the others here before and after each one. */
    pthread_barrier_t between_bursts;
    struct burst *next_burst; /* NULL after the last */
};

struct thread {
    struct crew *crew;
    pthread_t id;
    int index, cpu, connections;
    struct loop *loop;
    struct thread_controls controls;
    struct script *script; /* or NULL */
    struct source source;
    struct client *client;
    struct flows *flows; /* for udp://, in place of the loop, the source and the client */
    struct window measured;
    struct results results;
};

/* Takes a struct thread. */
void *thread_run(void *);
