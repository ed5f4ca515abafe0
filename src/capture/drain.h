/*
 * The thread that empties the rings. It only copies, so that neither a slow file nor the seed keeps
 * it from them. Its queue is bounded: when that is full the rings overflow, which is counted.
 */
#pragma once

#include "capture/programs.h"
#include "capture/sample_source.h"

struct drain;

/* @sources may be NULL. @unhurried is as in struct capture_config. */
int drain__start(struct programs *programs, struct sample_source *sources, bool unhurried,
		 struct drain **started);

/* Readable while a batch may be waiting. One comes at least five times a second. */
int drain__fd(const struct drain *drain);

/* Makes that descriptor readable. Any thread may call it. */
void drain__notify(struct drain *drain);

/*
 * The oldest batch, or NULL. Hand it back with drain__done(). A caller that has fallen behind gets
 * the thread's priority until it has caught up.
 */
struct batch *drain__next(struct drain *drain);
void drain__done(struct drain *drain, struct batch *batch);

/* False once the thread has been stopped. */
bool drain__risks_loss(struct drain *drain);

/* Ends the thread, if it runs, and queues a batch whose horizon is now. 0 or the thread's error. */
int drain__stop(struct drain *drain);

/* 0, or why the thread has given up. */
int drain__status(struct drain *drain);

void drain__free(struct drain *drain);
