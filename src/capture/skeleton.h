/* The generated skeleton, after the types of the programs' globals, which it needs. */
#pragma once

#include "bpf/heap/heap_messages.h"
#include "bpf/messages.h"
#include "bpf/waits/wait_messages.h"

#include "synthtrace.skel.h"
