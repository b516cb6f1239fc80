#include "twrk/results.h"

#include <math.h>
#include <string.h>

#include "common/program.h"

#define SATURATED 0.9

static void raise_to(int64_t *value, int64_t least) {
    if (*value < least)
        *value = least;
}

void results_merge(struct results *into, const struct results *from) {
    into->requests += from->requests;
    into->uncounted_replies += from->uncounted_replies;
    into->edge_requests += from->edge_requests;
    into->bytes += from->bytes;
    into->cpu_ns += from->cpu_ns;
    raise_to(&into->duration_ns, from->duration_ns);
    raise_to(&into->busiest_thread_ns, from->busiest_thread_ns);
    into->errors.connect += from->errors.connect;
    into->errors.read += from->errors.read;
    into->errors.write += from->errors.write;
    into->errors.timeout += from->errors.timeout;
    into->errors.status += from->errors.status;
    into->missed_ranges += from->missed_ranges;
    into->retries += from->retries;
    into->connection_wait_us += from->connection_wait_us;
    into->has_delays |= from->has_delays;
    into->bodies.checked += from->bodies.checked;
    into->bodies.wrong += from->bodies.wrong;
    if (!into->first_wrong_status.status)
        into->first_wrong_status = from->first_wrong_status;
    if (!into->first_wrong_body.status)
        into->first_wrong_body = from->first_wrong_body;
    for (int status = 0; status < STATUS_LIMIT; status++)
        into->statuses[status] += from->statuses[status];
    datagram_counts_merge(&into->datagrams, &from->datagrams);
    histogram_merge(&into->latency_us, &from->latency_us);
    histogram_merge(&into->send_lag_us, &from->send_lag_us);
    histogram_merge(&into->thread_rate, &from->thread_rate);
}

void results_forget(struct results *results) {
    struct errors errors = results->errors;
    struct wrong_reply example = results->first_wrong_status; /* which is looked for only once */
    bool has_delays = results->has_delays;
    memset(results, 0, sizeof *results);
    errors.status = 0;
    results->errors = errors;
    results->first_wrong_status = example;
    results->has_delays = has_delays;
}

double results_per_second(const struct results *results, double amount) {
    return results->duration_ns > 0 ? amount * NS_PER_SECOND / results->duration_ns : 0;
}

double rate_of_bursts(int64_t asked, double requests, int64_t duration_ns, uint64_t timed) {
    /* How many requests of a schedule fall in a short time is chance, and no work of the server. */
    if (asked && timed > 0)
        return asked * requests / timed;
    return duration_ns > 0 ? requests * NS_PER_SECOND / duration_ns : 0;
}

double results_mean_depth(const struct results *results) {
    if (results->connection_wait_us == 0)
        return 0;
    return results->latency_us.sum / results->connection_wait_us;
}

double results_cpu_load(const struct results *results) {
    double busy_ns =
        fmax(results->busiest_thread_ns, (double)results->cpu_ns / results->usable_cpus);
    return fmin(1, results_per_second(results, busy_ns / NS_PER_SECOND));
}

bool results_are_cpu_limited(const struct results *results) {
    return results_cpu_load(results) >= SATURATED;
}
