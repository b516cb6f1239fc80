#include "twrk/thread.h"

#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "common/program.h"

#define TICK_NS (100 * NS_PER_MS)
#define LOOK_AT_OTHERS_NS NS_PER_MS

static int64_t sooner(int64_t one, int64_t other) {
    return one < other ? one : other;
}

static bool must_stop(const struct thread *thread) {
    return *thread->crew->interrupted || thread->controls.stopped;
}

static bool is_waiting(const struct thread *thread) {
    return thread->flows ? flows_are_waiting(thread->flows) : client_is_waiting(thread->client);
}

/* Runs the loop for one tick, or up to `limit` if that is sooner, and returns the time. */
static int64_t run_tick(struct thread *thread, int64_t now, int64_t limit) {
    struct flows *flows = thread->flows;
    for (int64_t until = sooner(now + TICK_NS, limit); now < until; now = monotonic_ns()) {
        int64_t wake = sooner(
            flows ? flows_send_due(flows, now) : client_send_due(thread->client, now), until);
        if (must_stop(thread) || (now >= thread->measured.end && !is_waiting(thread)))
            break;
        /* Sending took time, which must not be slept again. */
        int64_t timeout_ns = wake - sooner(monotonic_ns(), wake);
        if (flows)
            flows_turn(flows, timeout_ns);
        else
            loop_turn(thread->loop, timeout_ns);
    }
    if (flows)
        flows_sweep(flows);
    else
        client_sweep(thread->client, now);
    return now;
}

/*
 * Keeps the load on until every thread has the replies to what was due before now. A burst that
 * ended by the clock would cut a server's stall short, and so hide most of it.
 */
static int64_t outlast_requests(struct thread *thread, int64_t now, _Atomic int *waiting) {
    int64_t edge = now, swept = now;
    int checked = 0;
    for (bool has_replies = false; !must_stop(thread); now = monotonic_ns()) {
        if (!has_replies && (has_replies = client_has_answered(thread->client, edge, &checked)))
            --*waiting;
        if (*waiting <= 0)
            return now;
        int64_t wake = sooner(client_send_due(thread->client, now), now + LOOK_AT_OTHERS_NS);
        loop_turn(thread->loop, wake - sooner(monotonic_ns(), wake));
        if (now - swept > TICK_NS)
            client_sweep(thread->client, swept = now);
    }
    *waiting = 0;
    return now;
}

static void set_window(struct thread *thread, struct window measured) {
    client_set_window(thread->client, thread->measured = measured);
}

/* One client's load would hold up the handshakes of another, which would then start late. */
static int64_t await_start(const struct crew *crew) {
    int64_t now = monotonic_ns();
    for (; now < crew->earliest_start && !*crew->interrupted; now = monotonic_ns())
        usleep(sooner(crew->earliest_start - now, TICK_NS) / 1000);
    return now;
}

/* The clock starts only when every thread is connected, so that no part of the load is missing. */
static int64_t connect_all(struct thread *thread) {
    struct crew *crew = thread->crew;
    while (thread->client && !must_stop(thread) &&
           client_connect_some(thread->client, monotonic_ns()))
        loop_turn(thread->loop, TICK_NS);
    if (pthread_barrier_wait(&crew->all_connected) == PTHREAD_BARRIER_SERIAL_THREAD)
        crew->start = await_start(crew);
    pthread_barrier_wait(&crew->all_connected);
    return crew->start;
}

static void start_sending(struct thread *thread, const struct schedule *schedule) {
    if (thread->flows)
        flows_start(thread->flows, thread->measured, schedule);
    else
        client_start(thread->client, thread->measured, schedule);
}

static void start_load(struct thread *thread, int64_t start) {
    const struct options *options = thread->crew->options;
    if (!options->rate) {
        start_sending(thread, NULL);
        return;
    }
    /* Each thread has its connections' share of the rate, and they take turns. */
    double step_ns = (double)NS_PER_SECOND / options->rate;
    struct schedule schedule = {
        .start = start + (int64_t)(step_ns * options->pipeline * thread->index),
        .step_ns = step_ns * options->connections / thread->connections,
    };
    prctl(PR_SET_TIMERSLACK, 1UL); /* or else each wake-up may come 50 us late */
    start_sending(thread, &schedule);
}

static void announce(const struct thread *thread, const char *what) {
    if (thread->index == 0 && thread->crew->options->announce)
        fprintf(stderr, "twrk: %s\n", what);
}

/* `burst` is NULL in a load that is not in bursts. */
static int64_t measure(struct thread *thread, int64_t now, struct burst *burst) {
    struct results *results = &thread->results;
    int64_t cpu_before = thread_cpu_ns(), queued_before = thread_queued_ns();
    /* Only work, or a wait for a CPU, carries the warm-up's last turn into the measured time. */
    int64_t overrun_ns = now - thread->measured.from;
    int64_t end = burst ? thread->measured.from + burst->measured_ns : thread->measured.until;
    announce(thread, "measuring");
    for (bool is_first = true; now < end && !must_stop(thread); is_first = false) {
        int64_t started = now;
        uint64_t requests_before = results->requests;
        now = run_tick(thread, now, end);
        /* The first tick may hold the ramp-up, and the last may be too short to give a rate. */
        int64_t elapsed = sooner(now, end) - started;
        if (!is_first && elapsed >= TICK_NS / 2) {
            double rate = (double)(results->requests - requests_before) * NS_PER_SECOND / elapsed;
            histogram_record(&results->thread_rate, rate + 0.5);
        }
    }
    if (burst) {
        end = now = outlast_requests(thread, now, &burst->unfinished);
        set_window(thread, (struct window){thread->measured.from, end, end + burst->tail_ns});
    }
    if (now > thread->measured.from) {
        results->duration_ns += sooner(now, end) - thread->measured.from;
        int64_t cpu_ns = thread_cpu_ns() - cpu_before;
        int64_t queued_ns = thread_queued_ns() - queued_before;
        results->cpu_ns += cpu_ns;
        results->busiest_thread_ns += overrun_ns + cpu_ns + queued_ns;
    }
    return now;
}

static int64_t run_until(struct thread *thread, int64_t now, int64_t time) {
    while (now < time && !must_stop(thread))
        now = run_tick(thread, now, time);
    return now;
}

/* Only waiting tells a reply that is on its way from one that never comes. */
static void await_last_replies(struct thread *thread, int64_t now) {
    while (is_waiting(thread) && !must_stop(thread))
        now = run_tick(thread, now, INT64_MAX);
}

static void run_once(struct thread *thread, int64_t start) {
    const struct options *options = thread->crew->options;
    int64_t from = start + options->warm_up_ns, until = from + options->duration_ns;
    thread->measured = (struct window){from, until, until};
    start_load(thread, start);
    await_last_replies(thread, measure(thread, run_until(thread, monotonic_ns(), from), NULL));
}

static struct burst *await_burst(struct crew *crew) {
    pthread_barrier_wait(&crew->between_bursts); /* every thread is at rest */
    pthread_barrier_wait(&crew->between_bursts); /* the main thread has read a line */
    return crew->next_burst;
}

static void run_bursts(struct thread *thread) {
    bool is_first = true;
    for (struct burst *burst; (burst = await_burst(thread->crew)); is_first = false) {
        thread->measured = (struct window){INT64_MAX, INT64_MAX, INT64_MAX};
        if (is_first)
            start_load(thread, burst->start);
        else
            client_resume(thread->client, burst->start, thread->measured);
        int64_t now = run_until(thread, monotonic_ns(), burst->start + burst->settle_ns);
        now = outlast_requests(thread, now, &burst->unsettled);
        set_window(thread, (struct window){now, INT64_MAX, INT64_MAX});
        now = measure(thread, now, burst);
        await_last_replies(thread, run_until(thread, now, thread->measured.end));
    }
}

void *thread_run(void *argument) {
    struct thread *thread = argument;
    if (thread->cpu != UNPINNED)
        pin_this_thread(thread->cpu);
    struct client_plan plan = {
        .address = &thread->controls.address,
        .checks = &thread->crew->options->checks,
        .source = &thread->source,
        .script = thread->script,
        .tls = thread->crew->tls,
        .last_connected = &thread->crew->last_connected,
        .connections = thread->connections,
        .timeout_ns = thread->crew->options->timeout_ns,
        .retries_closed = thread->crew->options->retry_closed,
        .has_bursts = thread->crew->options->bursts,
    };
    if (thread->flows)
        flows_enter(thread->flows);
    else
        thread->client = client_create(thread->loop, &plan, &thread->results);
    int64_t start = connect_all(thread);
    if (thread->crew->options->bursts)
        run_bursts(thread);
    else
        run_once(thread, start);

    if (thread->flows)
        flows_destroy(thread->flows);
    else
        client_destroy(thread->client);
    return NULL;
}
