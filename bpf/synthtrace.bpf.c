/* All the programs, in one object. The loader loads only those that a run needs. */
#include "bpf/track/exact.h"
#include "bpf/track/join.h"
#include "bpf/track/loader.h"
#include "bpf/track/portable.h"
#include "bpf/sample/samples.h"
#include "bpf/track/task_hooks.h"
#include "bpf/waits/waits.h"
#include "bpf/heap/heap.h"

char LICENSE[] SEC("license") = "GPL";
