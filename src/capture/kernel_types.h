/*
 * The little of the kernel's BTF that loading needs, found in one pass. Left to itself, libbpf
 * searches all of the kernel's types once for each of ours, and that is most of the start-up time.
 */
#pragma once

#include <stdint.h>

struct btf;
struct kernel_types;

/* NULL if the kernel has no BTF, or kinds of types that are new to us: leave those to libbpf. */
struct kernel_types *kernel_types__open(void);

/* Writes to @fd a BTF file of the structures and members that @wanted names. 0 or an errno. */
int kernel_types__extract(const struct kernel_types *k, const struct btf *wanted, int fd);

/* The id of a function in the kernel's BTF, or 0. */
uint32_t kernel_types__function(const struct kernel_types *k, const char *name);

void kernel_types__free(struct kernel_types *k);
