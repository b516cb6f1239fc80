#include "twrk/options.h"

#include <err.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/program.h"
#include "common/units.h"
#include "twrk/shape.h"
#include "twrk/tls.h"

#define MAX_THREADS 4096
#define MAX_CONNECTIONS 10000000
#define MAX_RATE 1000000000
#define MAX_PIPELINE 65536
#define MAX_FILE_MIB 64

static const char usage[] =
    "Usage: twrk [options] URL [-- SCRIPT-ARGUMENT...]\n"
    "Loads an HTTP or HTTPS server, or a UDP echo server, and reports its rate and latency.\n"
    "\n"
    "  -t, --threads N      threads (2)\n"
    "  -c, --connections N  connections, over all threads (10)\n"
    "  -d, --duration T     time to measure for (10s)\n"
    "  -D, --delay-stats T  time under full load before that (0s)\n"
    "      --start-after T  connect, but send nothing until T after twrk began (0s)\n"
    "  -R, --rate N         send N requests a second, and count latency from when each was due\n"
    "      --pipeline N     requests that a connection sends before it waits (1)\n"
    "      --method NAME    the request's method (GET, or POST with a body)\n"
    "  -H, --header H       add a request header; a Host header replaces the default\n"
    "      --body TEXT      the request's body\n"
    "      --body-file F    the same, from a file\n"
    "      --paths F        ask for a random line of F each time: PATH, or PATH FIRST-LAST\n"
    "  -s, --script F       a Lua script, as for wrk\n"
    "      --accept-status L\n"
    "                       count any status outside a list, such as 2xx,404, as an error\n"
    "      --expect-file F  compare a sample of the 2xx bodies with F\n"
    "      --expect-like F  the same, but numbers, times and ids may differ\n"
    "      --retry-closed   send a request again if a kept-alive connection closes before its "
    "reply\n"
    "  -P, --pin-cpus       pin each thread to one of the allowed CPUs\n"
    "  -L, --latency        print the latency percentiles\n"
    "  -T, --timeout T      time allowed for a connect, a reply, or each 64 KiB of one (2s)\n"
    "      --engine NAME    uring or epoll (uring)\n"
    "      --json           print one JSON object instead of the report\n"
    "      --announce       say on standard error when the measured time starts\n"
    "      --bursts         load only when a line of standard input asks for it; implies --json\n"
    "      --arguments-file F\n"
    "                       take more arguments from F, one on each line\n"
    "  -v, --version        print the version, and OpenSSL's if it has https://\n"
    "\n"
    "With udp://HOST:PORT, -c counts flows, and these replace the options that shape a request:\n"
    "      --size N         bytes in a request (100)\n"
    "      --in-flight N    requests that a flow keeps on their way, without --rate (1)\n"
    "\n"
    "N may end in k or M. T is in seconds, or ends in us, ms, s, m or h.\n";

enum {
    POSITIONAL = 1, /* getopt's code for it */
    OPTION_ENGINE = 256,
    OPTION_JSON,
    OPTION_PIPELINE,
    OPTION_METHOD,
    OPTION_BODY,
    OPTION_BODY_FILE,
    OPTION_PATHS,
    OPTION_ANNOUNCE,
    OPTION_SIZE,
    OPTION_IN_FLIGHT,
    OPTION_START_AFTER,
    OPTION_ACCEPT_STATUS,
    OPTION_EXPECT_FILE,
    OPTION_EXPECT_LIKE,
    OPTION_RETRY_CLOSED,
    OPTION_ARGUMENTS_FILE,
    OPTION_BURSTS,
};

static const char short_options[] = "-:t:c:d:D:R:H:T:s:PLvh";
static const struct option long_options[] = {
    {"threads", required_argument, NULL, 't'},
    {"connections", required_argument, NULL, 'c'},
    {"duration", required_argument, NULL, 'd'},
    {"delay-stats", required_argument, NULL, 'D'},
    {"start-after", required_argument, NULL, OPTION_START_AFTER},
    {"rate", required_argument, NULL, 'R'},
    {"pipeline", required_argument, NULL, OPTION_PIPELINE},
    {"method", required_argument, NULL, OPTION_METHOD},
    {"header", required_argument, NULL, 'H'},
    {"body", required_argument, NULL, OPTION_BODY},
    {"body-file", required_argument, NULL, OPTION_BODY_FILE},
    {"paths", required_argument, NULL, OPTION_PATHS},
    {"script", required_argument, NULL, 's'},
    {"accept-status", required_argument, NULL, OPTION_ACCEPT_STATUS},
    {"expect-file", required_argument, NULL, OPTION_EXPECT_FILE},
    {"expect-like", required_argument, NULL, OPTION_EXPECT_LIKE},
    {"retry-closed", no_argument, NULL, OPTION_RETRY_CLOSED},
    {"arguments-file", required_argument, NULL, OPTION_ARGUMENTS_FILE},
    {"timeout", required_argument, NULL, 'T'},
    {"pin-cpus", no_argument, NULL, 'P'},
    {"latency", no_argument, NULL, 'L'},
    {"engine", required_argument, NULL, OPTION_ENGINE},
    {"json", no_argument, NULL, OPTION_JSON},
    {"announce", no_argument, NULL, OPTION_ANNOUNCE},
    {"bursts", no_argument, NULL, OPTION_BURSTS},
    {"size", required_argument, NULL, OPTION_SIZE},
    {"in-flight", required_argument, NULL, OPTION_IN_FLIGHT},
    {"version", no_argument, NULL, 'v'},
    {"help", no_argument, NULL, 'h'},
    {0},
};

static struct buffer read_file(const char *option, const char *path, size_t most_mib) {
    struct buffer content = {0};
    char block[16384];
    FILE *file = fopen(path, "rb");
    for (size_t length; file && (length = fread(block, 1, sizeof block, file)) > 0;) {
        buffer_append(&content, block, length);
        if (content.length > most_mib << 20)
            errx(EXIT_USAGE, "%s: '%s' is larger than %zu MiB", option, path, most_mib);
    }
    if (!file || ferror(file))
        err(EXIT_USAGE, "%s: cannot read '%s'", option, path);
    fclose(file);
    return content;
}

static void take_body(struct options *options, struct buffer body) {
    if (options->has_body)
        errx(EXIT_USAGE, "there can be only one --body or --body-file");
    options->has_body = true;
    options->body = body;
}

static void take_statuses(struct checks *checks, const char *list) {
    if (!statuses_add_list(&checks->accepted, list))
        errx(EXIT_USAGE,
             "--accept-status must be statuses or classes with commas between them, such as "
             "200,404 or 2xx,404, not '%s'",
             list);
    checks->has_status_list = true;
}

static void take_expected_body(struct checks *checks, const char *path, bool by_shape) {
    if (checks->has_expected_body)
        errx(EXIT_USAGE, "there can be only one --expect-file or --expect-like");
    checks->expected_body =
        read_file(by_shape ? "--expect-like" : "--expect-file", path, MAX_FILE_MIB);
    checks->expected_size = checks->expected_body.length;
    if (by_shape)
        reduce_to_shape(&checks->expected_body);
    checks->by_shape = by_shape;
    checks->has_expected_body = true;
}

/* Any of the arguments could be a header, or one for the script. */
static void make_room_for_arguments(struct options *options) {
    int count = options->arguments.count;
    options->headers = reallocate(options->headers, count, sizeof(char *));
    options->script_arguments = reallocate(options->script_arguments, count, sizeof(char *));
}

static void take_word(struct options *options, const char *word) {
    if (options->url.text)
        options->script_arguments[options->script_argument_count++] = word;
    else
        options->url = parse_url(word);
}

static void take_option(struct options *options, int option, const char *argument) {
    for (const struct option *known = long_options; known->name; known++)
        if (known->val == option)
            udp_take_option(&options->udp, known->name, optarg);
    switch (option) {
    case OPTION_SIZE:
    case OPTION_IN_FLIGHT:
        break;
    case POSITIONAL:
        take_word(options, optarg);
        break;
    case 't':
        options->threads = count_option("-t", optarg, 1, MAX_THREADS);
        break;
    case 'c':
        options->connections = count_option("-c", optarg, 1, MAX_CONNECTIONS);
        break;
    case 'd':
        options->duration_ns = time_option("-d", optarg, false);
        break;
    case 'D':
        options->warm_up_ns = time_option("-D", optarg, true);
        break;
    case OPTION_START_AFTER:
        options->start_after_ns = time_option("--start-after", optarg, true);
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
        options->script = optarg;
        break;
    case 'R':
        options->rate = count_option("--rate", optarg, 1, MAX_RATE);
        break;
    case OPTION_PIPELINE:
        options->pipeline = count_option("--pipeline", optarg, 1, MAX_PIPELINE);
        break;
    case OPTION_METHOD:
        options->method = optarg;
        break;
    case OPTION_BODY:
        take_body(options, (struct buffer){0});
        buffer_append_text(&options->body, optarg);
        break;
    case OPTION_BODY_FILE:
        take_body(options, read_file("--body-file", optarg, MAX_FILE_MIB));
        break;
    case OPTION_PATHS:
        if (options->paths.count > 0)
            errx(EXIT_USAGE, "there can be only one --paths; join the files");
        options->paths = parse_paths(optarg, read_file("--paths", optarg, MAX_PATHS_MIB));
        break;
    case OPTION_ACCEPT_STATUS:
        take_statuses(&options->checks, optarg);
        break;
    case OPTION_EXPECT_FILE:
    case OPTION_EXPECT_LIKE:
        take_expected_body(&options->checks, optarg, option == OPTION_EXPECT_LIKE);
        break;
    case OPTION_RETRY_CLOSED:
        options->retry_closed = true;
        break;
    case OPTION_ARGUMENTS_FILE:
        arguments_insert(&options->arguments, optind, optarg,
                         read_file("--arguments-file", optarg, MAX_FILE_MIB));
        make_room_for_arguments(options);
        break;
    case OPTION_ANNOUNCE:
        options->announce = true;
        break;
    case OPTION_BURSTS:
        options->bursts = options->json = true;
        break;
    case 'v':
        printf("twrk " PROGRAM_VERSION " (%s)\n", tls_library() ?: "without OpenSSL");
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
        .pipeline = 1,
        .arguments = arguments_from(argc, argv),
        .loop.engine = ENGINE_URING,
    };
    make_room_for_arguments(&options);
    const struct arguments *arguments = &options.arguments;
    for (;;) {
        const char *argument = arguments->words[optind];
        int option =
            getopt_long(arguments->count, arguments->words, short_options, long_options, NULL);
        if (option == -1)
            break;
        take_option(&options, option, argument);
    }
    while (optind < arguments->count)
        take_word(&options, arguments->words[optind++]);
    if (!options.url.text)
        errx(EXIT_USAGE, "a URL is needed, such as http://localhost:8080/json; see twrk --help");
    udp_finish_options(&options);
    if (options.connections < options.threads)
        errx(EXIT_USAGE, "-c %d leaves some of the %d threads without a connection; lower -t",
             options.connections, options.threads);
    if (options.script_argument_count > 0 && !options.script)
        errx(EXIT_USAGE, "expected one URL, but got both '%s' and '%s'", options.url.text,
             options.script_arguments[0]);
    /* Once, as every thread runs it and it may be a pipe. */
    if (options.script)
        options.script_text = read_file("-s", options.script, MAX_FILE_MIB);
    if (!options.method)
        options.method = options.has_body ? "POST" : "GET";
    if (!options.checks.has_status_list)
        statuses_add(&options.checks.accepted, 100, 399);
    return options;
}
