/* twrk: an HTTP load generator. */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/program.h"
#include "twrk/report.h"
#include "twrk/run.h"

#define SPARE_DESCRIPTORS 16

static void check_descriptor_limit(const struct options *options) {
    uint64_t needed = options->connections + options->threads + SPARE_DESCRIPTORS;
    if (needed > descriptor_limit())
        errx(EXIT_USAGE,
             "-c %d needs %" PRIu64 " descriptors, but the hard limit is %" PRIu64
             "; lower -c or raise ulimit -Hn",
             options->connections, needed, descriptor_limit());
}

int main(int argc, char **argv) {
    static struct options options;
    static struct target target;
    static struct results results;

    options = parse_options(argc, argv);
    raise_limits();
    check_descriptor_limit(&options);
    target = prepare_target(&options);

    if (!options.json)
        print_text_heading(&options);
    run_load(&options, &target, &results);
    if (options.json)
        print_json_report(&options, &results);
    else
        print_text_report(&options, &results);
    if (fflush(stdout) != 0)
        err(EXIT_FAILURE, "cannot write the report");
    return EXIT_SUCCESS;
}
