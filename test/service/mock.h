/*
 * mock.h
 *	  How a test steers build/mock-service.
 *
 * Each knob is a file "mock.NAME" in the data directory, which holds one word.
 * It is read every time that it matters, so a test can turn it at any point.
 */
#ifndef GPUSORT_MOCK_H
#define GPUSORT_MOCK_H

extern bool knob_is(const char *name, const char *word);
extern long knob_number(const char *name, long otherwise);

/* Adds a line to the file "mock.trace", if the test has made one. */
[[gnu::format(printf, 1, 2)]] extern void mock_trace(const char *format, ...);

#endif
