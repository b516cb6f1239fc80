#include "common/http_head.h"

#include "common/http_scan.h"

#define MAX_LENGTH_DIGITS 18 /* so that a length cannot overflow */

/* clang-format off */
const bool http_token_bytes[256] = {
    ['0' ... '9'] = true, ['A' ... 'Z'] = true, ['a' ... 'z'] = true, ['#' ... '\''] = true,
    ['!'] = true, ['*'] = true, ['+'] = true, ['-'] = true, ['.'] = true,
    ['^'] = true, ['_'] = true, ['`'] = true, ['|'] = true, ['~'] = true,
};
/* clang-format on */

/* `word` has only small letters, digits and '-'; `text` has no control byte that folds to one. */
static inline bool is_word(struct cursor text, const char *word) {
    size_t length = strlen(word);
    if ((size_t)(text.end - text.at) != length)
        return false;
    unsigned char difference = 0;
    for (size_t i = 0; i < length; i++)
        difference |= (text.at[i] | 0x20) ^ word[i];
    return difference == 0;
}

static inline struct cursor trimmed(struct cursor text) {
    while (text.at < text.end && (*text.at == ' ' || *text.at == '\t'))
        text.at++;
    while (text.at < text.end && (text.end[-1] == ' ' || text.end[-1] == '\t'))
        text.end--;
    return text;
}

static struct cursor next_list_item(struct cursor *list) {
    const char *comma = memchr(list->at, ',', list->end - list->at);
    struct cursor item = {list->at, comma ? comma : list->end};
    list->at = comma ? comma + 1 : list->end;
    return trimmed(item);
}

static bool note_content_length(struct http_fields *fields, struct cursor value) {
    if (value.at == value.end || value.end - value.at > MAX_LENGTH_DIGITS)
        return false;
    uint64_t length = 0;
    for (; value.at < value.end; value.at++) {
        if (*value.at < '0' || *value.at > '9')
            return false;
        length = 10 * length + (*value.at - '0');
    }
    if (fields->has_content_length && fields->content_length != length)
        return false;
    fields->has_content_length = true;
    fields->content_length = length;
    return true;
}

static bool note_transfer_encoding(struct http_fields *fields, struct cursor codings) {
    fields->has_transfer_encoding = true;
    while (codings.at < codings.end) {
        struct cursor coding = next_list_item(&codings);
        if (coding.at == coding.end)
            continue;
        if (fields->chunked)
            return false; /* nothing may follow it */
        fields->chunked = is_word(coding, "chunked");
    }
    return true;
}

static void note_connection(struct http_fields *fields, struct cursor options) {
    while (options.at < options.end) {
        struct cursor option = next_list_item(&options);
        fields->close |= is_word(option, "close");
        fields->keep_alive |= is_word(option, "keep-alive");
    }
}

static bool note_field(struct http_fields *fields, struct cursor name, struct cursor value) {
    if (is_word(name, "host"))
        fields->host_count++;
    else if (is_word(name, "connection"))
        note_connection(fields, value);
    else if (is_word(name, "content-length"))
        return note_content_length(fields, trimmed(value));
    else if (is_word(name, "transfer-encoding"))
        return note_transfer_encoding(fields, value);
    else if (is_word(name, "expect"))
        fields->expects_continue = is_word(trimmed(value), "100-continue");
    return true;
}

/* RFC 9112 lets a bare LF end a line of the head. */
static inline enum http_result read_line_end(struct cursor *input) {
    if (input->at < input->end && *input->at == '\r')
        input->at++;
    return http_read_byte(input, '\n');
}

enum http_result http_read_version(struct cursor *input, int *minor_version) {
    static const char prefix[] = "HTTP/1.";
    const size_t prefix_length = sizeof prefix - 1;
    size_t available = input->end - input->at;
    if (available <= prefix_length)
        return memcmp(input->at, prefix, available) == 0 ? HTTP_INCOMPLETE : HTTP_MALFORMED;
    *minor_version = input->at[prefix_length] - '0';
    if (memcmp(input->at, prefix, prefix_length) != 0 || *minor_version < 0 || *minor_version > 9)
        return HTTP_MALFORMED;
    input->at += prefix_length + 1;
    return HTTP_DONE;
}

enum http_result http_read_fields(struct cursor *input, struct http_fields *fields) {
    *fields = (struct http_fields){0};
    struct cursor rest = *input;
    enum http_result result = read_line_end(&rest);
    while (result == HTTP_DONE) {
        struct cursor name = {rest.at, http_skip_token(rest.at, rest.end)};
        if (name.at == name.end) {
            result = read_line_end(&rest);
            break;
        }
        rest.at = name.end;
        if ((result = http_read_byte(&rest, ':')) != HTTP_DONE)
            break;
        struct cursor value = {rest.at, http_skip_text(rest.at, rest.end)};
        rest.at = value.end;
        result = read_line_end(&rest);
        if (result == HTTP_DONE && !note_field(fields, name, value))
            result = HTTP_MALFORMED;
    }
    input->at = rest.at;
    return result;
}
