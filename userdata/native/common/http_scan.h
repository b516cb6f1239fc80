/* The byte scanners under both HTTP parsers. Each returns the first byte that it does not skip. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

extern const bool http_token_bytes[256];

static inline const char *http_skip_token(const char *at, const char *end) {
    while (at < end && http_token_bytes[(unsigned char)*at])
        at++;
    return at;
}

static inline const char *http_skip_target(const char *at, const char *end) {
    while (at < end && (unsigned char)*at > ' ' && *at != 0x7f)
        at++;
    return at;
}

static inline bool http_is_text(unsigned char byte) {
    return byte >= ' ' ? byte != 0x7f : byte == '\t';
}

/* Skips a header's value or a reason phrase, eight bytes at a time while that is possible. */
static inline const char *http_skip_text(const char *at, const char *end) {
    _Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the first byte must be the lowest");
    const uint64_t each = 0x0101010101010101;
    while (end - at >= 8) {
        uint64_t word;
        memcpy(&word, at, sizeof word);
        /* Sets the top bit of each ASCII byte that is below a space, or is DEL. */
        uint64_t low = word & 0x7f * each;
        uint64_t controls = (~(low + 0x60 * each) | (low + each)) & ~word & 0x80 * each;
        if (!controls) {
            at += 8;
            continue;
        }
        at += __builtin_ctzll(controls) / 8;
        if (*at != '\t')
            return at;
        at++;
    }
    while (at < end && http_is_text(*at))
        at++;
    return at;
}
