package main

// The benchmark rewrites this file to plant a slowdown.
const extraHashes = 0
