/*
 * Processes, their threads and one generation of maps per exec, built from events and looked up by
 * time. No I/O, clock or lock: once it stops changing, any number of threads may read it.
 */
#pragma once

#include "event/sink.h"
#include "model/generation.h"
#include "model/maps.h"

#define MODEL_NOW UINT64_MAX

enum model_memory {
	MODEL_HISTORY, /* keeps every state, for a reader */
	MODEL_PRESENT, /* keeps what is alive, for the recorder; every time means now */
};

struct model;
struct process;
struct thread;

/* In MODEL_PRESENT, which keeps no times of tasks, everything started at SEED_TIME. */
struct lifetime {
	uint64_t start; /* SEED_TIME if the task was there before the first word of it */
	uint64_t end; /* MODEL_NOW if it has not ended; a process ends with its last thread */
};

struct model *model__new(enum model_memory memory);
/* Each process has @extra bytes for the caller, zero at first, which process__extra() returns. */
struct model *model__new_extended(enum model_memory memory, size_t extra);
void *process__extra(const struct process *process);
/* The ->runtimes of its current generation, for the caller to set. */
struct generation_state **process__state(const struct process *process);
void model__free(struct model *model);

/*
 * Events come in order of time. 0 or -ENOMEM. A FORK or COMM for an unknown task creates it, as a
 * MAP does its process, and a FORK of a known id ends the old owner. An exec ends every thread but
 * the leader. Events other than these, UNMAP, ARGS and EXIT change nothing.
 *
 * In MODEL_PRESENT, a thread's EXIT forgets it and the leader's forgets the whole process. In
 * MODEL_HISTORY, the last state of each holds after its EXIT, until the id has a new owner.
 */
int model__apply(struct model *model, const struct event *event);

/*
 * For a MODEL_HISTORY that follows an endless stream: drops the tasks that ended before @time, and
 * the maps and names that were replaced before it. Takes as long as there are tasks. A generation
 * of the seed stays while it is held elsewhere, since only its PID leads its children to it.
 */
void model__forget(struct model *model, uint64_t time);

/* Writes all that a MODEL_PRESENT holds, as a seed would. */
int model__write_state(const struct model *model, struct sink *sink, struct error *err);

/* Who had the id at @time, or had it last before then. NULL if nobody. KERNEL_PID is a process. */
const struct process *model__process(const struct model *model, uint32_t pid, uint64_t time);
const struct thread *model__thread(const struct model *model, uint32_t tid, uint64_t time);

/* The space of process @pid at @time; empty if there was no such process. */
const struct maps *model__maps(const struct model *model, uint32_t pid, uint64_t time);

/* The mapping at @address in process @pid at @time, or NULL. */
const struct mapping *model__lookup(const struct model *model, uint32_t pid, uint64_t time,
				    uint64_t address);

/* Fills in a sample's generation, maps and names, as of its time. They last until the next change.
 */
void model__describe_sample(const struct model *model, struct event *event);
/* Fills in the generations of the FORK or MAP that was applied last. */
void model__describe_change(const struct model *model, struct event *event);

/* Every process, in the order in which they appeared: pass NULL for the first. */
const struct process *model__next_process(const struct model *model, const struct process *after);

/* How many processes have appeared. Each has an index below that, in the order of appearance. */
size_t model__process_count(const struct model *model);
size_t process__index(const struct process *process);

uint32_t process__pid(const struct process *process);
uint32_t process__ppid(const struct process *process);
const struct maps *process__maps(const struct process *process, uint64_t time);
struct lifetime process__lifetime(const struct process *process);
/* Its command line at @time, or NULL. */
const char *process__args(const struct process *process, uint64_t time);

/* In order of time; there is at least one, and in MODEL_PRESENT only the current one. */
size_t process__generation_count(const struct process *process);
const struct generation *process__generation(const struct process *process, size_t index);
/* The index of the generation that held at @time. */
size_t process__generation_at(const struct process *process, uint64_t time);
struct generation *process__generation_of(const struct process *process, uint64_t time);

/* Its threads, the leader first: pass NULL for the first. In MODEL_PRESENT, only living ones. */
const struct thread *process__next_thread(const struct process *process,
					  const struct thread *after);

uint32_t thread__tid(const struct thread *thread);
const struct process *thread__process(const struct thread *thread);
struct lifetime thread__lifetime(const struct thread *thread);
/* "" if it was never named. */
const char *thread__comm(const struct thread *thread, uint64_t time);
