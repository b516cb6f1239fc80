/* One SO_REUSEPORT group of listening sockets. Failures end the program with one line. */
#pragma once

#include "tserve/options.h"

/* Fills `fds` in the order that steering counts them, and returns the port. */
int open_listeners(const struct options *, int *fds, int count);

/* A socket that is bound as a listener would be, but takes no port from a running server. */
int open_trial_socket(const struct options *);
