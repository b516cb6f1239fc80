/* Numbers with units: read from the command line, and scaled for the report. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Such as 256 or 1k. False unless it comes to a whole number. */
bool parse_count(const char *text, int64_t *count);
/* Such as 10, 0.5, 1500ms or 2m. */
bool parse_time(const char *text, int64_t *nanoseconds);

struct scaled {
    double value;
    const char *unit;
};

struct scaled scale_count(double count);
struct scaled scale_bytes(double bytes);
struct scaled scale_microseconds(double microseconds);
