/*
 * Processes, their threads and one generation of maps per exec, built from events and looked up by
 * time. No I/O, clock or lock: once it stops changing, any number of threads may read it.
 */
#pragma once

#include "event/event.h"
#include "model/maps.h"

#define MODEL_NOW UINT64_MAX

enum model_memory {
	MODEL_HISTORY, /* keeps every state, for a reader */
	MODEL_PRESENT, /* keeps what is alive, for the recorder; every time means now */
};

struct model;
struct process;
struct thread;

struct model *model__new(enum model_memory memory);
void model__free(struct model *model);

/*
 * Events come in order of time. 0 or -ENOMEM. An event for an unknown task creates it, and a FORK
 * of a known id ends the old owner. In MODEL_PRESENT, the leader's EXIT forgets the whole process.
 */
int model__apply(struct model *model, const struct event *event);

/* Who had the id at @time, or had it last before then. NULL if nobody. KERNEL_PID is a process. */
const struct process *model__process(const struct model *model, uint32_t pid, uint64_t time);
const struct thread *model__thread(const struct model *model, uint32_t tid, uint64_t time);

/* The mapping at @address in process @pid at @time, or NULL. */
const struct mapping *model__lookup(const struct model *model, uint32_t pid, uint64_t time,
				    uint64_t address);

/* Every process, in the order in which they appeared: pass NULL for the first. */
const struct process *model__next_process(const struct model *model, const struct process *after);

uint32_t process__pid(const struct process *process);
uint32_t process__ppid(const struct process *process);
const struct maps *process__maps(const struct process *process, uint64_t time);

/* Its threads, the leader first: pass NULL for the first. */
const struct thread *process__next_thread(const struct process *process,
					  const struct thread *after);

uint32_t thread__tid(const struct thread *thread);
const struct process *thread__process(const struct thread *thread);
/* "" if it was never named. */
const char *thread__comm(const struct thread *thread, uint64_t time);
