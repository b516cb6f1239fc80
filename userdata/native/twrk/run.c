#include "twrk/run.h"

#include <err.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "common/program.h"
#include "twrk/client.h"

#define TICK_NS (100 * NS_PER_MS)
#define UNPINNED -1

struct thread {
    pthread_t id;
    struct loop *loop;
    const struct plan *plan;
    int cpu;
    int connections;
    struct client *client;
    struct results results;
};

/* Runs the loop for one tick, or up to `limit` if that is sooner, and returns the time. */
static int64_t run_tick(struct thread *thread, int64_t now, int64_t limit) {
    int64_t until = now + TICK_NS < limit ? now + TICK_NS : limit;
    for (; now < until; now = monotonic_ns()) {
        if (now >= thread->plan->measure_until && !client_is_waiting(thread->client))
            break;
        loop_turn(thread->loop, until - now);
    }
    client_sweep(thread->client, now);
    return now;
}

static int64_t measure(struct thread *thread, int64_t now) {
    struct results *results = &thread->results;
    int64_t cpu_before = thread_cpu_ns(), end = thread->plan->measure_until;
    for (bool is_first = true; now < end; is_first = false) {
        int64_t started = now;
        uint64_t requests_before = results->requests;
        now = run_tick(thread, now, end);
        /* The first tick may hold the ramp-up, and the last may be too short to give a rate. */
        int64_t elapsed = (now < end ? now : end) - started;
        if (!is_first && elapsed >= TICK_NS / 2) {
            double rate = (double)(results->requests - requests_before) * NS_PER_SECOND / elapsed;
            histogram_record(&results->thread_rate, rate + 0.5);
        }
    }
    results->cpu_ns = thread_cpu_ns() - cpu_before;
    return now;
}

static void *run_thread(void *argument) {
    struct thread *thread = argument;
    if (thread->cpu != UNPINNED)
        pin_this_thread(thread->cpu);
    thread->client =
        client_start(thread->loop, thread->plan, thread->connections, &thread->results);

    int64_t now = monotonic_ns();
    while (now < thread->plan->measure_from)
        now = run_tick(thread, now, thread->plan->measure_from);
    now = measure(thread, now);
    /* Only waiting tells a reply that is on its way from one that never comes. */
    while (client_is_waiting(thread->client))
        now = run_tick(thread, now, INT64_MAX);

    client_destroy(thread->client);
    return NULL;
}

void run_load(struct options *options, const struct target *target, struct results *total) {
    int count = options->threads;
    struct cpu_list cpus = allowed_cpus();
    struct thread *threads = allocate_zeroed(count, sizeof *threads);
    struct loop **loops = allocate_zeroed(count, sizeof *loops);
    loops_create_with_fallback(loops, count, &options->loop);

    struct plan plan = {.target = target, .timeout_ns = options->timeout_ns};
    plan.measure_from = monotonic_ns() + options->warm_up_ns;
    plan.measure_until = plan.measure_from + options->duration_ns;
    for (int i = 0; i < count; i++) {
        struct thread *thread = &threads[i];
        thread->loop = loops[i];
        thread->plan = &plan;
        thread->cpu = options->pin_cpus ? cpus.ids[i % cpus.count] : UNPINNED;
        thread->connections = options->connections / count + (i < options->connections % count);
        int error = pthread_create(&thread->id, NULL, run_thread, thread);
        if (error)
            errx(EXIT_FAILURE, "cannot start a thread: %s", strerror(error));
    }
    for (int i = 0; i < count; i++) {
        pthread_join(threads[i].id, NULL);
        results_merge(total, &threads[i].results);
    }
    free(loops);
    free(threads);
    free(cpus.ids);
}
