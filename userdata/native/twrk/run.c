#include "twrk/run.h"

#include <err.h>
#include <signal.h>
#include <stdlib.h>

#include "common/program.h"
#include "twrk/bursts.h"
#include "twrk/handshake.h"
#include "twrk/request.h"
#include "twrk/thread.h"
#include "twrk/udp/sockets.h"

struct run {
    struct crew crew;
    struct cpu_list cpus;
    struct buffer request;
    struct script *script; /* the copy that runs setup and done */
    struct tls_choice tls;
    struct thread *threads;
};

static atomic_bool interrupted;

static void interrupt(int signal_number) {
    interrupted = true;
    signal(signal_number, SIG_DFL); /* a second one ends even a script that never returns */
}

static void place_thread(struct run *run, int index) {
    const struct options *options = run->crew.options;
    struct thread *thread = &run->threads[index];
    int count = options->threads;
    thread->crew = &run->crew;
    thread->index = index;
    thread->cpu = options->pin_cpus ? run->cpus.ids[index % run->cpus.count] : UNPINNED;
    thread->connections = options->connections / count + (index < options->connections % count);
}

static void prepare_thread(struct run *run, int index, const struct address *address) {
    const struct options *options = run->crew.options;
    struct thread *thread = &run->threads[index];
    thread->controls.address = *address;
    if (run->script) {
        thread->script = script_open_for_thread(run->script, &thread->controls);
        if (options->rate && script_defines(thread->script, "delay"))
            errx(EXIT_USAGE, "--rate and the script's delay() both set the pace; drop one of them");
    }
    source_open(&thread->source, options, thread->script, buffer_content(&run->request));
}

/* So that a request that cannot be sent is refused before any connection is made. */
static void check_request(const struct run *run) {
    struct source source;
    source_open(&source, run->crew.options, NULL, buffer_content(&run->request));
    source_close(&source);
}

static void prepare_flows(struct run *run, struct options *options) {
    struct address address = udp_choose_address(options);
    struct wire **wires = allocate_zeroed(options->threads, sizeof *wires);
    wires_create_with_fallback(wires, options->threads, options->udp.size, &options->loop.engine);
    for (int i = 0; i < options->threads; i++) {
        struct thread *thread = &run->threads[i];
        thread->flows =
            flows_create(wires[i], options, &address, thread->connections, &thread->results);
    }
    free(wires);
}

struct run *run_prepare(struct options *options) {
    struct run *run = allocate_zeroed(1, sizeof *run);
    int count = options->threads;
    run->crew = (struct crew){.options = options, .interrupted = &interrupted};
    run->crew.earliest_start = monotonic_ns() + options->start_after_ns;
    run->cpus = allowed_cpus();
    run->threads = allocate_zeroed(count, sizeof *run->threads);
    for (int i = 0; i < count; i++)
        place_thread(run, i);
    if (options->url.is_udp) {
        prepare_flows(run, options);
        return run;
    }
    if (options->url.is_tls)
        run->crew.tls = tls_context_create(options->url.host);
    run->request = compose_request(options);
    if (options->script)
        run->script = script_open(options);
    else
        check_request(run);
    struct address address = choose_address(options);
    if (run->crew.tls)
        run->tls = try_handshake(run->crew.tls, &address, options);

    struct loop **loops = allocate_zeroed(count, sizeof *loops);
    loops_create_with_fallback(loops, count, &options->loop);
    for (int i = 0; i < count; i++) {
        run->threads[i].loop = loops[i];
        prepare_thread(run, i, &address);
    }
    free(loops);
    return run;
}

void run_load(struct run *run, struct results *total, int output) {
    int count = run->crew.options->threads;
    on_signal(SIGINT, interrupt);
    pthread_barrier_init(&run->crew.all_connected, NULL, count);
    pthread_barrier_init(&run->crew.between_bursts, NULL, count + 1);
    for (int i = 0; i < count; i++)
        run->threads[i].id = start_thread(thread_run, &run->threads[i]);
    if (run->crew.options->bursts)
        bursts_direct(&run->crew, run->threads, output);
    for (int i = 0; i < count; i++) {
        pthread_join(run->threads[i].id, NULL);
        results_merge(total, &run->threads[i].results);
    }
    total->usable_cpus = count < run->cpus.count ? count : run->cpus.count;
    total->tls = run->tls;
    total->interrupted = interrupted;
}

void run_finish(struct run *run, const struct results *total) {
    if (run->script) {
        script_done(run->script, total);
        script_close(run->script);
    }
    for (int i = 0; i < run->crew.options->threads; i++) {
        source_close(&run->threads[i].source);
        if (run->threads[i].script)
            script_close(run->threads[i].script);
    }
    if (run->crew.tls)
        tls_context_destroy(run->crew.tls);
    buffer_clear(&run->request);
    free(run->threads);
    free(run->cpus.ids);
    free(run);
}
