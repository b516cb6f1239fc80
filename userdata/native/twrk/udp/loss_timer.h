/*
 * How long a request keeps its place in a flow. Too long, and each loss idles the flow. Too short,
 * and a server that is only slow gets ever more requests.
 */
#pragma once

#include "common/program.h"

#define LEAST_WAIT_NS (5 * NS_PER_MS)
#define FIRST_WAIT_NS (50 * NS_PER_MS)

/* Starts zeroed, but for `last_heard`. */
struct loss_timer {
    int64_t last_heard;
    int64_t slowest_ns;        /* of the recent round trips */
    int64_t slowest_lately_ns; /* since loss_timer_fade */
};

static inline int64_t longer(int64_t one, int64_t other) {
    return one > other ? one : other;
}

static inline void loss_timer_learn(struct loss_timer *timer, int64_t round_trip_ns, int64_t now) {
    timer->last_heard = now;
    timer->slowest_lately_ns = longer(timer->slowest_lately_ns, longer(round_trip_ns, 1));
    timer->slowest_ns = longer(timer->slowest_ns, timer->slowest_lately_ns);
}

/* Call it regularly. Only faster replies make it forget slow ones; silence does not. */
static inline void loss_timer_fade(struct loss_timer *timer) {
    if (timer->slowest_lately_ns)
        timer->slowest_ns = longer(timer->slowest_lately_ns, timer->slowest_ns / 2);
    timer->slowest_lately_ns = 0;
}

/* It grows with the silence before the request, so a dead server is asked ever more rarely. */
static inline int64_t loss_timer_ns(const struct loss_timer *timer, int64_t sent) {
    int64_t usual =
        timer->slowest_ns ? longer(2 * timer->slowest_ns, LEAST_WAIT_NS) : FIRST_WAIT_NS;
    return longer(usual, (sent - timer->last_heard) / 2);
}
