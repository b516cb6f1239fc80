/* twrk: a load generator for HTTP and UDP. */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/program.h"
#include "twrk/report.h"
#include "twrk/run.h"

#define DESCRIPTORS_FOR_EACH_THREAD 3
#define SPARE_DESCRIPTORS 16

static void check_descriptor_limit(const struct options *options) {
    uint64_t needed =
        options->connections + DESCRIPTORS_FOR_EACH_THREAD * options->threads + SPARE_DESCRIPTORS;
    if (needed > descriptor_limit())
        errx(EXIT_USAGE,
             "-c %d needs %" PRIu64 " descriptors, but the hard limit is %" PRIu64
             "; lower -c or raise ulimit -Hn",
             options->connections, needed, descriptor_limit());
}

static void flush_output(void) {
    if (fflush(stdout) != 0)
        err(EXIT_FAILURE, "cannot write the report");
}

static void run_for_text(struct options *options, struct results *results) {
    struct run *run = run_prepare(options);
    print_text_heading(options);
    run_load(run, results, STDOUT_FILENO);
    print_text_report(options, results);
    flush_output();
    print_notes(options, results);
    run_finish(run, results);
}

/* Until the report, standard output is standard error, so that a script's print cannot spoil it. */
static void run_for_json(struct options *options, struct results *results) {
    setvbuf(stdout, NULL, _IOLBF, 0); /* or else a signal could lose what a script wrote */
    int output = dup(STDOUT_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    struct run *run = run_prepare(options);
    run_load(run, results, output);
    flush_output();
    dup2(output, STDOUT_FILENO);
    print_json_report(options, results);
    flush_output();
    dup2(STDERR_FILENO, STDOUT_FILENO);
    run_finish(run, results);
}

int main(int argc, char **argv) {
    static struct options options;
    static struct results results;

    options = parse_options(argc, argv);
    raise_limits();
    check_descriptor_limit(&options);
    if (options.json)
        run_for_json(&options, &results);
    else
        run_for_text(&options, &results);
    flush_output();
    return EXIT_SUCCESS;
}
