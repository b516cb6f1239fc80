#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/json.h"
#include "common/program.h"
#include "twrk/report.h"
#include "twrk/udp/report.h"

static void print_string(const char *text) {
    char *padded = strcpy(allocate_zeroed(strlen(text) + 1 + JSON_PADDING, 1), text);
    char *quoted = allocate_zeroed(JSON_STRING_ROOM(strlen(text)), 1);
    fwrite(quoted, 1, json_write_string(quoted, padded) - quoted, stdout);
    free(padded);
    free(quoted);
}

static void print_latency(const struct histogram *latency) {
    printf("{\"mean\":%.2f,\"stdev\":%.2f", histogram_mean(latency), histogram_stdev(latency));
    printf(",\"min\":%" PRIu64 ",\"max\":%" PRIu64, latency->min, latency->max);
    printf(",\"p50\":%" PRIu64, histogram_percentile(latency, 50));
    printf(",\"p90\":%" PRIu64, histogram_percentile(latency, 90));
    printf(",\"p99\":%" PRIu64, histogram_percentile(latency, 99));
    printf(",\"p99_9\":%" PRIu64, histogram_percentile(latency, 99.9));
    printf(",\"p99_99\":%" PRIu64 "}", histogram_percentile(latency, 99.99));
}

static void print_histogram(const struct histogram *histogram) {
    struct histogram_bar bar = {0};
    putchar('[');
    for (const char *comma = ""; histogram_next_bar(histogram, &bar); comma = ",")
        printf("%s[%" PRIu64 ",%" PRIu64 "]", comma, bar.value, bar.count);
    putchar(']');
}

static void print_open_loop(const struct options *options, const struct results *results) {
    if (!options->rate) {
        printf(",\"rate\":null,\"send_lag_us\":null");
        return;
    }
    printf(",\"rate\":%" PRId64 ",\"send_lag_us\":", options->rate);
    print_latency(&results->send_lag_us);
}

static void print_errors(const struct errors *errors) {
    printf("{\"connect\":%" PRIu64 ",\"read\":%" PRIu64 ",\"write\":%" PRIu64
           ",\"timeout\":%" PRIu64 ",\"status\":%" PRIu64 "}",
           errors->connect, errors->read, errors->write, errors->timeout, errors->status);
}

static void print_tls(struct tls_choice tls) {
    if (tls.version)
        printf(",\"tls\":{\"version\":\"%s\",\"cipher\":\"%s\"}", tls.version, tls.cipher);
    else
        printf(",\"tls\":null");
}

static void print_statuses(const struct results *results) {
    const char *comma = "";
    printf(",\"statuses\":{");
    for (int status = 0; status < STATUS_LIMIT; status++) {
        if (results->statuses[status] > 0) {
            printf("%s\"%d\":%" PRIu64, comma, status, results->statuses[status]);
            comma = ",";
        }
    }
    putchar('}');
}

/* The length of the UTF-8 character at the start, or 0 if there is none. RFC 3629, section 4. */
static size_t character_length(const uint8_t *bytes, size_t available) {
    uint8_t first = bytes[0];
    if (first < 0x80)
        return 1;
    size_t length = first < 0xE0 ? 2 : first < 0xF0 ? 3 : 4;
    if (first < 0xC2 || first > 0xF4 || length > available)
        return 0;
    uint8_t least = first == 0xE0 ? 0xA0 : first == 0xF0 ? 0x90 : 0x80;
    uint8_t most = first == 0xED ? 0x9F : first == 0xF4 ? 0x8F : 0xBF;
    for (size_t i = 1; i < length; i++, least = 0x80, most = 0xBF)
        if (bytes[i] < least || bytes[i] > most)
            return 0;
    return length;
}

/* Each byte that is not UTF-8 becomes the replacement character. */
static void print_body_start(const struct body_start *start) {
    const uint8_t *at = (const uint8_t *)start->bytes, *end = at + start->length;
    putchar('"');
    while (at < end) {
        size_t length = character_length(at, end - at);
        if (length == 0)
            printf("\\ufffd");
        else if (*at < ' ' || *at == '"' || *at == '\\')
            printf("\\u%04x", *at);
        else
            fwrite(at, 1, length, stdout);
        at += length ?: 1;
    }
    putchar('"');
}

static void print_wrong_reply(const char *key, const struct wrong_reply *reply) {
    if (!reply->status) {
        printf(",\"%s\":null", key);
        return;
    }
    printf(",\"%s\":{\"status\":%d,\"body_start\":", key, reply->status);
    print_body_start(&reply->body_start);
    putchar('}');
}

static void print_checks(const struct results *results) {
    print_statuses(results);
    printf(",\"bodies\":{\"checked\":%" PRIu64 ",\"wrong\":%" PRIu64 "}", results->bodies.checked,
           results->bodies.wrong);
    print_wrong_reply("first_wrong_status", &results->first_wrong_status);
    print_wrong_reply("first_wrong_body", &results->first_wrong_body);
}

/* By Little's law the rate times the mean latency comes to this, if every connection kept busy. */
static void print_requests_in_flight(const struct options *options, const struct results *results) {
    if (options->rate || results->has_delays) {
        printf(",\"requests_in_flight\":null");
        return;
    }
    double depth = options->url.is_udp ? options->udp.in_flight : results_mean_depth(results);
    if (depth == 0)
        depth = options->pipeline;
    printf(",\"requests_in_flight\":%.10g", options->connections * depth);
}

static double requests_per_second(const struct options *options, const struct results *results) {
    if (!options->bursts)
        return results_per_second(results, results->requests);
    return rate_of_bursts(options->rate, results->requests + results->edge_requests,
                          results->duration_ns, results->latency_us.count);
}

void print_json_report(const struct options *options, const struct results *results) {
    printf("{\"version\":\"" PROGRAM_VERSION "\",\"url\":");
    print_string(options->url.text);
    printf(",\"engine\":\"%s\"", engine_name(options->loop.engine));
    printf(",\"threads\":%d,\"connections\":%d", options->threads, options->connections);
    printf(",\"duration_seconds\":%.6f", (double)results->duration_ns / NS_PER_SECOND);
    printf(",\"requests\":%" PRIu64 ",\"bytes\":%" PRIu64, results->requests, results->bytes);
    printf(",\"requests_per_second\":%.2f", requests_per_second(options, results));
    if (!options->rate && !options->url.is_udp)
        printf(",\"prorated_requests_per_second\":%.2f",
               results_per_second(results, results->requests + results->edge_requests));
    printf(",\"bytes_per_second\":%.2f", results_per_second(results, results->bytes));
    printf(",\"latency_us\":");
    print_latency(&results->latency_us);
    printf(",\"errors\":");
    print_errors(&results->errors);
    print_checks(results);
    printf(",\"retries\":%" PRIu64, results->retries);
    print_requests_in_flight(options, results);
    printf(",\"cpu_seconds\":%.6f", (double)results->cpu_ns / NS_PER_SECOND);
    printf(",\"cpu_limited\":%s", results_are_cpu_limited(results) ? "true" : "false");
    printf(",\"interrupted\":%s", results->interrupted ? "true" : "false");
    printf(",\"pipeline\":%d", options->pipeline);
    print_open_loop(options, results);
    print_tls(results->tls);
    if (options->url.is_udp)
        udp_print_json(options, results);
    printf(",\"latency_histogram_us\":");
    print_histogram(&results->latency_us);
    puts("}");
}
