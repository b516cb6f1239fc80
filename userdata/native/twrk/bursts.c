#include "twrk/bursts.h"

#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/program.h"
#include "common/units.h"

#define LONGEST_LINE 128

static void print_totals(const struct options *options, const struct thread *threads, int output) {
    uint64_t replies = 0, timed = 0, errors = 0;
    double requests = 0, latencies = 0, squares = 0;
    int64_t duration_ns = 0;
    for (int i = 0; i < options->threads; i++) {
        const struct results *each = &threads[i].results;
        replies += each->requests + each->uncounted_replies;
        requests += each->requests + each->edge_requests;
        errors += each->errors.connect + each->errors.read + each->errors.write;
        errors += each->errors.timeout;
        timed += each->latency_us.count;
        latencies += each->latency_us.sum;
        squares += each->latency_us.sum_of_squares;
        if (duration_ns < each->duration_ns)
            duration_ns = each->duration_ns;
    }
    dprintf(output,
            "{\"replies\":%" PRIu64 ",\"requests_per_second\":%.2f,\"socket_errors\":%" PRIu64
            ",\"weighted_latency_us\":%.0f,\"duration_seconds\":%.6f}\n",
            replies, rate_of_bursts(options->rate, requests, duration_ns, timed), errors,
            latencies > 0 ? squares / latencies : 0, (double)duration_ns / NS_PER_SECOND);
}

static struct burst parse_burst(const char *line, int threads) {
    char before[LONGEST_LINE], measured[LONGEST_LINE], after[LONGEST_LINE], more;
    if (sscanf(line, "%s %s %s %c", before, measured, after, &more) != 3)
        errx(EXIT_USAGE, "--bursts: a line must be forget, or three times such as 5ms 50ms 0s");
    return (struct burst){
        .start = monotonic_ns(),
        .settle_ns = time_option("--bursts", before, true),
        .measured_ns = time_option("--bursts", measured, false),
        .tail_ns = time_option("--bursts", after, true),
        .unsettled = threads,
        .unfinished = threads,
    };
}

void bursts_direct(struct crew *crew, struct thread *threads, int output) {
    char line[LONGEST_LINE];
    pthread_barrier_wait(&crew->between_bursts);
    print_totals(crew->options, threads, output);
    while (!*crew->interrupted && fgets(line, sizeof line, stdin)) {
        line[strcspn(line, "\r\n")] = '\0';
        if (strcmp(line, "forget") == 0) {
            for (int i = 0; i < crew->options->threads; i++)
                results_forget(&threads[i].results);
        } else {
            struct burst burst = parse_burst(line, crew->options->threads);
            crew->next_burst = &burst;
            pthread_barrier_wait(&crew->between_bursts);
            pthread_barrier_wait(&crew->between_bursts);
            crew->next_burst = NULL;
        }
        print_totals(crew->options, threads, output);
    }
    pthread_barrier_wait(&crew->between_bursts);
}
