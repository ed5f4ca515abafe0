"""Software that switches, rewrites or realigns its stack, as the distribution ships it."""
import os
import platform
import random
import re
from collections import Counter
from pathlib import Path

import pytest

from support.harness import need_program, run, synthtrace
from support.report import folded
from tools import pythons

pytestmark = [pytest.mark.privileged, pytest.mark.host_only]

GREENLET = """import greenlet, time
def worker():
    end = time.process_time() + 0.3
    while time.process_time() < end:
        sum(range(100000))
        main.switch()
def spawn(depth):
    if depth:
        return list(map(spawn, [depth - 1]))[0]
    child = greenlet.greenlet(worker)
    child.switch()
    return child
main = greenlet.getcurrent()
child = spawn(3)
while not child.dead:
    sorted([1], key=lambda _: child.switch())
"""
BURN = """#include <time.h>
#define KEEP extern "C" __attribute__((noinline))
volatile long total;
KEEP void burn() { while (clock() < CLOCKS_PER_SEC / 4) for (int i = 0; i < 99999; i++) total++; }
KEEP void task() { burn(); total++; }
"""
BOOST = BURN + """#include <boost/context/fiber.hpp>
using boost::context::fiber;
int main() { fiber{[](fiber &&back) { task(); return std::move(back); }}.resume(); }
"""
UCONTEXT = BURN + """#include <ucontext.h>
char stack[65536];
int main() { ucontext_t back, other; getcontext(&other); other.uc_link = &back;
    other.uc_stack = {stack, 0, sizeof(stack)}; makecontext(&other, task, 0);
    swapcontext(&back, &other); }
"""
THROW = BURN + """struct Guard { ~Guard() { total++; } };
KEEP void field() { Guard guard; if (total >= 0) throw 1; }
KEEP void row() { Guard guard; field(); }
KEEP void attempt() { try { row(); } catch (int) { total = 0; } total++; }
int main() { while (clock() < CLOCKS_PER_SEC / 2) for (int i = 0; i < 1000; i++) attempt(); }
"""
# As V8 enters its collector. Its 32 bytes could be taken for what aligns the next function.
SHORT_ASSEMBLY = BURN + r"""extern "C" void enter(void (*)());
asm(R"(.text; .p2align 7
    before: .cfi_startproc; .fill 96, 1, 0xc3; .cfi_endproc
    .globl enter; .type enter, @function
    enter: push %rbp; mov %rsp, %rbp; push %rbx; push %r12; push %r13; push %r14; call *%rdi
        add $32, %rsp; pop %rbp; ret
    .size enter, . - enter; .p2align 7
    after: .cfi_startproc; ret; .cfi_endproc)");
int main() { enter(task); return total < 0; }
"""
CGO = """package main
// void each(void);
import "C"
var total int
//go:noinline
func crunch() { for i := 0; i < 50000000; i++ { total += i } }
//export onItem
func onItem() { crunch() }
func main() { C.each() }
"""
DGEMM = """#include <time.h>
extern "C" void cblas_dgemm(int, int, int, int, int, int, double, double *, int, double *, int,
    double, double *, int);
double a[400 * 400], c[400 * 400];
int main() { while (clock() < CLOCKS_PER_SEC / 2)
    cblas_dgemm(101, 111, 111, 400, 400, 400, 1, a, 400, a, 400, 0, c, 400); }
"""
URING = """#include <fcntl.h>
#include <linux/io_uring.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
char data[4 << 20];
int main() { io_uring_params p = {}; int ring = syscall(SYS_io_uring_setup, 4, &p);
    if (ring < 0) return 77;
    int in = open("/dev/urandom", O_RDONLY);
    char *queue = (char *)mmap(0, 4096, 3, MAP_SHARED, ring, IORING_OFF_SQ_RING);
    auto entry = (io_uring_sqe *)mmap(0, 4096, 3, MAP_SHARED, ring, IORING_OFF_SQES);
    while (clock() < CLOCKS_PER_SEC / 5) {
        *entry = {}; entry->opcode = IORING_OP_READ; entry->flags = IOSQE_ASYNC; entry->fd = in;
        entry->addr = (long)data; entry->len = sizeof(data);
        ++*(unsigned *)(queue + p.sq_off.tail);
        syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, 0, 0);
        ++*(unsigned *)(queue + p.cq_off.head); } }
"""


def build(source, *flags):
    Path("app.cc").write_text(source)
    run(need_program("g++"), "-O2", "app.cc", "-o", "app", *flags)
    return "./app"


def need_library(name):
    if "/" not in run(need_program("g++"), f"-print-file-name={name}").stdout:
        pytest.skip(f"{name} is not installed")
    return f"-l:{name}"


def sampled(pattern, *command):
    """The stacks in which the pattern is found, as text, with their counts."""
    synthtrace("-o", "perf.data", "--finish-timeout", 60, "--", *command)
    found = Counter()
    for stack, count in folded("perf.data").items():
        text = ";".join(stack).replace(".cold", "")
        if re.search(pattern, text):
            found[text] += count
    assert found.total() > 50
    return found


def assert_true_or_marked(found, expected, least=0.98):
    whole = Counter({stack: n for stack, n in found.items() if "[truncated]" not in stack})
    assert [stack for stack in whole if not re.match(expected, stack)] == []
    assert whole.total() + 2 >= least * found.total(), found - whole


@pytest.mark.parametrize("version", ["system", pytest.param("3.10", marks=pytest.mark.heavy)])
def test_a_greenlets_chain_begins_where_the_greenlet_does(version):
    """Before 3.11, Python's frames are paired with the interpreter's loops by their order alone."""
    python = "/usr/bin/python3"
    if version != "system":
        python = pythons.interpreter(f"{version}-greenlet") or pytest.skip("run make pythons")
    if run(python, "-c", "import greenlet", status=None).returncode:
        pytest.skip("greenlet is not installed")
    Path("app.py").write_text(GREENLET)
    assert_true_or_marked(sampled(r"worker \(", python, "app.py"),
                          r"python3?;[^;]*inner_bootstrap[^;]*;([^;]*;){0,3}worker \(")


@pytest.mark.parametrize("library", ["libboost_context.so", "libboost_context.a"])
def test_a_chain_is_whole_at_the_start_of_a_boost_fiber(library):
    found = sampled(";burn", build(BOOST, need_library(library)))
    assert_true_or_marked(found, r"app;[^;]+;[^;]*fiber_entry[^;]*;task;burn")


def test_a_chain_is_whole_at_the_start_of_a_ucontext():
    assert_true_or_marked(sampled(";burn", build(UCONTEXT)), r"app;[^;]+;task;burn")


def test_a_chain_is_whole_at_the_start_of_a_ruby_fiber():
    found = sampled(r"^ruby;", need_program("ruby"), "--disable-gems", "-e", "Fiber.new { "
                    "9999.times {} while Process.clock_gettime(2) < 0.3 }.resume")
    in_fiber = Counter({stack: n for stack, n in found.items() if "ruby_run_node" not in stack})
    assert in_fiber.total() > found.total() / 2
    assert_true_or_marked(in_fiber, "ruby;")


@pytest.mark.parametrize("flags", [[], ["-static-libgcc", "-static-libstdc++"]],
                         ids=["shared", "static"])
def test_a_throw_gives_no_wrong_caller(flags):
    ours = "(attempt|row|field|_Unwind_RaiseException)(;|$)"
    assert_true_or_marked(
        sampled(";_Unwind_(RaiseException|Resume)", build(THROW, *flags)),
        "app;_start;.*;main;attempt;row(;field(;__cxa_throw;_Unwind_RaiseException)?)?"
        f"(?!.*;{ours})",
        least=0.95)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the assembly is for x86-64")
def test_a_short_function_without_unwind_tables_is_not_taken_for_padding():
    assert_true_or_marked(sampled(";burn", build(SHORT_ASSEMBLY)),
                          r"app;_start;.*;main;enter;task;burn")


def test_a_go_function_that_c_calls_back_reaches_main():
    Path("go.mod").write_text("module app\ngo 1.18\n")
    Path("main.go").write_text(CGO)
    Path("each.c").write_text('#include "_cgo_export.h"\n'
                              "void each(void) { for (int i = 0; i < 8; i++) onItem(); }\n")
    run(need_program("go"), "build", "-buildvcs=false", "-o", "app", ".")
    assert_true_or_marked(
        sampled(r";main\.crunch", "./app"),
        r"app;runtime\.goexit[^;]*;runtime\.main;main\.main;main\._Cfunc_each[^;]*;"
        r"runtime\.cgocall;(runtime\.[^;]+;)+_cgoexp[^;]+;(main\.onItem;)?main\.crunch")


def test_openblas_kernels_have_their_callers():
    kernel = []
    if platform.machine() == "x86_64":  # newer ones are written in C
        avx2 = " avx2 " in Path("/proc/cpuinfo").read_text()
        kernel = ["OPENBLAS_CORETYPE=" + ("Haswell" if avx2 else "Nehalem")]
    found = sampled(";dgemm_kernel", "env", "OPENBLAS_NUM_THREADS=1", *kernel,
                    build(DGEMM, need_library("libopenblas.so.0")))
    assert_true_or_marked(found, r"app;_start;.*;main;cblas_dgemm;dgemm_nn;dgemm_kernel")


def test_x264s_assembly_has_its_callers():
    noise = bytes(byte % 64 for byte in random.Random(1).randbytes(100000)) * 2
    Path("in.yuv").write_bytes(b"".join(noise[3 * i:][:320 * 240 * 3 // 2] for i in range(60)))
    found = sampled("^x264;", need_program("x264"), "--threads", 1, "--preset", "slower",
                    "--input-res", "320x240", "-o", os.devnull, "in.yuv")
    assert_true_or_marked(found, r"x264;")


def test_a_worker_of_io_uring_has_a_kernel_chain_alone():
    if run(build(URING), status=None).returncode == 77:
        pytest.skip("io_uring is turned off")
    found = sampled("^(iou-wrk|io_wqe)", "./app")
    assert [stack for stack in found if re.search(r"\[truncated\]|^[^;]+;\[unknown\]", stack)] == []
