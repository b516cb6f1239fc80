/* What one thread, or the whole run, counted. */
#pragma once

#include "twrk/histogram.h"

struct errors {
    uint64_t connect, read, write, timeout, status;
};

struct results {
    uint64_t requests;
    uint64_t bytes;
    int64_t cpu_ns;
    struct errors errors;
    struct histogram latency_us;
    struct histogram thread_rate; /* one thread's requests a second, sampled */
};

static inline void results_merge(struct results *into, const struct results *from) {
    into->requests += from->requests;
    into->bytes += from->bytes;
    into->cpu_ns += from->cpu_ns;
    into->errors.connect += from->errors.connect;
    into->errors.read += from->errors.read;
    into->errors.write += from->errors.write;
    into->errors.timeout += from->errors.timeout;
    into->errors.status += from->errors.status;
    histogram_merge(&into->latency_us, &from->latency_us);
    histogram_merge(&into->thread_rate, &from->thread_rate);
}
