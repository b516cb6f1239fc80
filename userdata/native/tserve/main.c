/* tserve: a small HTTP/1.1 server that spends its time in the kernel, where the tunings act. */
#include <err.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/program.h"
#include "tserve/listeners.h"
#include "tserve/steering.h"
#include "tserve/worker.h"

static struct {
    struct cpu_list cpus;
    int workers;
    struct loop **loops;
    int *listeners;
    volatile sig_atomic_t listening;
    pthread_barrier_t all_started;
} server;

/* An io_uring holds its sockets for a moment after exit, so the port is given up explicitly. */
static void stop(int signal_number) {
    (void)signal_number;
    for (int i = 0; server.listening && i < server.workers; i++)
        shutdown(server.listeners[i], SHUT_RDWR);
    _exit(EXIT_SUCCESS);
}

static struct worker *start_worker(int index) {
    pin_this_thread(worker_cpu(&server.cpus, index));
    struct worker *worker = worker_start(server.loops[index], server.listeners[index]);
    pthread_barrier_wait(&server.all_started);
    return worker;
}

static void *run_worker(void *index) {
    worker_serve(start_worker((intptr_t)index));
}

static void *run_idle_thread(void *unused) {
    for (;;)
        pause();
    return unused;
}

static void spawn(void *(*run)(void *), intptr_t argument) {
    pthread_t thread;
    int error = pthread_create(&thread, NULL, run, (void *)argument);
    if (error)
        errx(EXIT_FAILURE, "cannot start a thread: %s", strerror(error));
}

static void probe(const struct options *options) {
    struct loop_failure failure;
    if (!loops_create(server.loops, server.workers, &options->loop, &failure))
        errx(EXIT_FAILURE, "%s", failure.reason);
    int fd = open_trial_socket(options);
    if (options->steering && !steer_by_cpu(fd, &server.cpus, server.workers))
        err(EXIT_FAILURE, "cannot steer connections by CPU");
}

static _Noreturn void serve(struct options *options) {
    signal(SIGPIPE, SIG_IGN);
    signal(SIGTERM, stop);
    signal(SIGINT, stop);

    loops_create_with_fallback(server.loops, server.workers, &options->loop);
    int port = open_listeners(options, server.listeners, server.workers);
    server.listening = true;
    if (options->steering && !steer_by_cpu(server.listeners[0], &server.cpus, server.workers))
        warn("spreading connections by hash, as steering by CPU failed");

    /* The main thread is worker 0. It pins itself last, so that idle threads inherit no pin. */
    pthread_barrier_init(&server.all_started, NULL, server.workers);
    for (int i = 0; i < options->idle_threads; i++)
        spawn(run_idle_thread, 0);
    for (int i = 1; i < server.workers; i++)
        spawn(run_worker, i);
    struct worker *worker = start_worker(0);

    printf("tserve listening on %s port=%d workers=%d engine=%s\n", options->bind, port,
           server.workers, engine_name(options->loop.engine));
    fflush(stdout);
    worker_serve(worker);
}

int main(int argc, char **argv) {
    struct options options = parse_options(argc, argv);
    raise_limits();
    server.cpus = allowed_cpus();
    server.workers = options.workers ? options.workers : server.cpus.count;
    server.loops = allocate_zeroed(server.workers, sizeof *server.loops);
    server.listeners = allocate_zeroed(server.workers, sizeof *server.listeners);
    if (!options.probe)
        serve(&options);
    probe(&options);
    return EXIT_SUCCESS;
}
