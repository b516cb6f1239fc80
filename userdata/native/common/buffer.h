/* Bytes that must outlive one event. An empty buffer owns no memory, so idle streams are small. */
#pragma once

#include <stddef.h>

struct buffer {
    char *data;
    size_t length;
    size_t capacity;
};

/* The part of some input that is still to be read. */
struct cursor {
    const char *at;
    const char *end;
};

void buffer_append(struct buffer *buffer, const char *data, size_t length);
void buffer_drop_front(struct buffer *buffer, size_t length);
void buffer_clear(struct buffer *buffer);

/* New input, joined to what the last call to buffer_suspend kept. Usually nothing is copied. */
static inline struct cursor buffer_resume(struct buffer *kept, const char *data, size_t length) {
    if (kept->length == 0)
        return (struct cursor){data, data + length};
    buffer_append(kept, data, length);
    return (struct cursor){kept->data, kept->data + kept->length};
}

/* Keeps the unread rest of a cursor that came from buffer_resume. */
static inline void buffer_suspend(struct buffer *kept, struct cursor rest) {
    if (kept->length > 0)
        buffer_drop_front(kept, rest.at - kept->data);
    else if (rest.at < rest.end)
        buffer_append(kept, rest.at, rest.end - rest.at);
}
