/* Starts a thread that leaves every signal to the main one. */
#pragma once

#include <pthread.h>

/* A @stack_size of 0 is the default. 0 or a negative errno. */
int background__start(pthread_t *thread, size_t stack_size, void *(*run)(void *), void *argument);
