#include "twrk/options.h"

#include <err.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/program.h"
#include "twrk/units.h"

#define MAX_THREADS 4096
#define MAX_CONNECTIONS 10000000

static const char usage[] =
    "Usage: twrk [options] URL\n"
    "Loads an HTTP server, and reports its rate and latency.\n"
    "\n"
    "  -t, --threads N      threads (2)\n"
    "  -c, --connections N  connections, over all threads (10)\n"
    "  -d, --duration T     time to measure for (10s)\n"
    "  -D, --delay-stats T  time under full load before that (0s)\n"
    "  -H, --header H       add a request header; a Host header replaces the default\n"
    "  -P, --pin-cpus       pin each thread to one of the allowed CPUs\n"
    "  -L, --latency        print the latency percentiles\n"
    "  -T, --timeout T      time allowed for a connect or a reply (2s)\n"
    "      --engine NAME    uring or epoll (uring)\n"
    "      --json           print one JSON object instead of the report\n"
    "  -v, --version        print the version\n"
    "\n"
    "N may end in k or M. T is in seconds, or ends in us, ms, s, m or h.\n";

enum {
    POSITIONAL = 1, /* getopt's code for it */
    OPTION_ENGINE = 256,
    OPTION_JSON,
};

static const char short_options[] = "-:t:c:d:D:H:T:s:PLvh";
static const struct option long_options[] = {
    {"threads", required_argument, NULL, 't'},  {"connections", required_argument, NULL, 'c'},
    {"duration", required_argument, NULL, 'd'}, {"delay-stats", required_argument, NULL, 'D'},
    {"header", required_argument, NULL, 'H'},   {"timeout", required_argument, NULL, 'T'},
    {"script", required_argument, NULL, 's'},   {"pin-cpus", no_argument, NULL, 'P'},
    {"latency", no_argument, NULL, 'L'},        {"engine", required_argument, NULL, OPTION_ENGINE},
    {"json", no_argument, NULL, OPTION_JSON},   {"version", no_argument, NULL, 'v'},
    {"help", no_argument, NULL, 'h'},           {0},
};

static int count_option(const char *option, const char *text, int most) {
    int64_t count;
    if (!parse_count(text, &count) || count < 1 || count > most)
        errx(EXIT_USAGE, "%s must be a whole number from 1 to %d, not '%s'", option, most, text);
    return count;
}

static int64_t time_option(const char *option, const char *text, bool may_be_zero) {
    int64_t nanoseconds;
    if (!parse_time(text, &nanoseconds) || (nanoseconds == 0 && !may_be_zero))
        errx(EXIT_USAGE, "%s must be a time such as 10s, 1500ms or 2m, not '%s'", option, text);
    return nanoseconds;
}

static void take_url(struct options *options, const char *url) {
    if (options->url)
        errx(EXIT_USAGE, "expected one URL, but got both '%s' and '%s'", options->url, url);
    options->url = url;
}

static void take_option(struct options *options, int option, const char *argument) {
    switch (option) {
    case POSITIONAL:
        take_url(options, optarg);
        break;
    case 't':
        options->threads = count_option("-t", optarg, MAX_THREADS);
        break;
    case 'c':
        options->connections = count_option("-c", optarg, MAX_CONNECTIONS);
        break;
    case 'd':
        options->duration_ns = time_option("-d", optarg, false);
        break;
    case 'D':
        options->warm_up_ns = time_option("-D", optarg, true);
        break;
    case 'T':
        options->timeout_ns = time_option("--timeout", optarg, false);
        break;
    case 'H':
        options->headers[options->header_count++] = optarg;
        break;
    case 'P':
        options->pin_cpus = true;
        break;
    case 'L':
        options->print_latency = true;
        break;
    case OPTION_ENGINE:
        options->loop.engine = engine_named(optarg);
        break;
    case OPTION_JSON:
        options->json = true;
        break;
    case 's':
        errx(EXIT_USAGE, "scripts (-s) are not supported");
    case 'v':
        puts("twrk " PROGRAM_VERSION);
        exit(EXIT_SUCCESS);
    case 'h':
        fputs(usage, stdout);
        exit(EXIT_SUCCESS);
    default:
        refuse_option(option, argument);
    }
}

struct options parse_options(int argc, char **argv) {
    struct options options = {
        .threads = 2,
        .connections = 10,
        .duration_ns = 10 * NS_PER_SECOND,
        .timeout_ns = 2 * NS_PER_SECOND,
        .headers = allocate_zeroed(argc, sizeof(char *)),
        .loop.engine = ENGINE_URING,
    };
    for (;;) {
        const char *argument = argv[optind];
        int option = getopt_long(argc, argv, short_options, long_options, NULL);
        if (option == -1)
            break;
        take_option(&options, option, argument);
    }
    while (optind < argc)
        take_url(&options, argv[optind++]);
    if (!options.url)
        errx(EXIT_USAGE, "a URL is needed, such as http://localhost:8080/json; see twrk --help");
    if (options.connections < options.threads)
        errx(EXIT_USAGE, "-c %d leaves some of the %d threads without a connection; lower -t",
             options.connections, options.threads);
    return options;
}
