/* What one thread, or the whole run, counted. */
#pragma once

#include <stdbool.h>

#include "twrk/body_check.h"
#include "twrk/histogram.h"
#include "twrk/statuses.h"
#include "twrk/tls.h"
#include "twrk/udp/counts.h"

struct errors {
    uint64_t connect, read, write, timeout, status;
};

struct wrong_reply {
    int status; /* 0 if there was no such reply */
    struct body_start body_start;
};

struct results {
    uint64_t requests;
    uint64_t uncounted_replies; /* outside the measured time, or too late */
    double edge_requests;       /* what to add to `requests`, to count by the share in that time */
    uint64_t bytes;
    uint64_t retries;
    uint64_t connection_wait_us; /* the latencies' sum, with a batch's overlap counted once */
    bool has_delays;             /* from a script */
    int64_t duration_ns;         /* less than was asked for, if the run was stopped */
    int64_t cpu_ns;
    int64_t busiest_thread_ns; /* on a CPU or waiting for one, and so not for the server */
    int usable_cpus;
    bool interrupted;
    struct errors errors;
    uint64_t missed_ranges; /* of the status errors, those with an accepted status */
    struct tls_choice tls;  /* of the trial handshake, or zeros */
    struct {
        uint64_t checked, wrong;
    } bodies;
    struct wrong_reply first_wrong_status, first_wrong_body;
    uint64_t statuses[STATUS_LIMIT];
    struct datagram_counts datagrams;
    struct histogram latency_us;
    struct histogram send_lag_us; /* from when a request was due and had a connection */
    struct histogram thread_rate; /* one thread's requests a second, sampled */
};

void results_merge(struct results *into, const struct results *from);
/* Forgets all but the socket errors, which count in a warm-up too. */
void results_forget(struct results *);
/* An amount for each second of the measured time, or 0 if there was none. */
double results_per_second(const struct results *, double amount);
/* `asked` is the fixed rate, or 0, and `timed` the number of latencies that were recorded. */
double rate_of_bursts(int64_t asked, double requests, int64_t duration_ns, uint64_t timed);
/* The mean number of replies that a waiting connection had still to get, or 0 if none came. */
double results_mean_depth(const struct results *);
/* From 0 to 1: how busy the busiest thread was, or all of twrk's CPUs if that is more. */
double results_cpu_load(const struct results *);
bool results_are_cpu_limited(const struct results *);
