#include "twrk/units.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define NEXT_UNIT_AT 0.85
#define LARGEST_INPUT 1e18 /* leaves room to add a few times in 64 bits */

struct unit {
    const char *name; /* NULL ends a table */
    double size;
};

static const struct unit counts[] = {{"", 1}, {"k", 1e3}, {"M", 1e6}, {"G", 1e9}, {0}};
static const struct unit sizes[] = {
    {"B", 1}, {"KB", 0x1p10}, {"MB", 0x1p20}, {"GB", 0x1p30}, {"TB", 0x1p40}, {"PB", 0x1p50}, {0},
};
static const struct unit times[] = {
    {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}, {"m", 60e9}, {"h", 3600e9}, {0},
};

static bool parse(const char *text, const struct unit *units, const char *default_unit,
                  double *value) {
    char *suffix;
    *value = strtod(text, &suffix);
    /* strtod alone would also take signs, exponents, hexadecimal and "nan". */
    if (suffix == text || suffix != text + strspn(text, "0123456789."))
        return false;
    for (const struct unit *unit = units; unit->name; unit++) {
        if (strcasecmp(*suffix ? suffix : default_unit, unit->name) == 0) {
            *value *= unit->size;
            return *value <= LARGEST_INPUT;
        }
    }
    return false;
}

bool parse_count(const char *text, int64_t *count) {
    double value;
    if (!parse(text, counts, "", &value))
        return false;
    *count = llround(value);
    return fabs(value - *count) < 1e-6;
}

bool parse_time(const char *text, int64_t *nanoseconds) {
    double value;
    if (!parse(text, times, "s", &value))
        return false;
    *nanoseconds = llround(value);
    return true;
}

static struct scaled scale(double value, const struct unit *unit) {
    while (unit[1].name && value >= NEXT_UNIT_AT * unit[1].size)
        unit++;
    return (struct scaled){value / unit->size, unit->name};
}

struct scaled scale_count(double count) {
    return scale(count, counts);
}

struct scaled scale_bytes(double bytes) {
    return scale(bytes, sizes);
}

struct scaled scale_microseconds(double microseconds) {
    return scale(microseconds * times[0].size, times);
}
