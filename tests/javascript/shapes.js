// node shapes.js MILLISECONDS SHAPE...
// Runs spin() below each shape of stack, and prints V8's own backtrace there and when it ran.
"use strict";
const fs = require("fs");
const { Worker, isMainThread, parentPort, workerData } = require("worker_threads");

const [milliseconds, ...wanted] = isMainThread ? process.argv.slice(2) : workerData;
const now = () => Number(process.hrtime.bigint());
let chain, rounds, sum = 0;

function backtrace() {
    Error.stackTraceLimit = Infinity;
    Error.prepareStackTrace = (_, sites) => sites;
    chain = new Error().stack.slice(1).filter(site => !site.isAsync()).map(
        site => [site.getFunctionName(), site.getFileName() ?? "", site.getLineNumber() ?? 0]);
}

function spin() {
    let value = sum;
    if (!chain)
        backtrace();
    for (let i = 0; i < rounds; i++)
        value = (value * 31 + i) | 0;
    return sum = value;
}

// Nanoseconds for which this thread has run, so that a loaded machine gives as many samples.
const ran = () => parseInt(fs.readFileSync("/proc/thread-self/schedstat", "latin1"));

function measure(name, body, calls = 1, work = 1e5) {
    const start = now(), until = ran() + milliseconds * 1e6;
    chain = null;
    rounds = work;
    do {
        for (let i = 0; i < calls; i++)
            body();
    } while (ran() < until);
    const tid = Number(fs.readlinkSync("/proc/thread-self").split("/").pop());
    fs.writeSync(1, JSON.stringify({ name, tid, start, end: now(), chain }) + "\n");
}

function inner() {
    return spin() + 1;
}

function outer() {
    sum++;
    return inner() + 1;
}

function descend(depth) {
    if (!depth)
        return spin();
    return descend(depth - 1) + 1;
}

class Service {
    constructor() {
        this.result = this.handle();
    }

    handle() {
        return this.#hidden();
    }

    #hidden() {
        return spin();
    }
}

class Fields {
    value = spin();
}

function* generate() {
    yield 1;
    yield spin();
}

const library = { parts: {} };
library.parts.assigned = function () {
    return spin();
};

// From 75 variables that closures use, V8 lays a function's scope out in another way.
function crowded(count) {
    const names = Array.from({ length: count }, (_, i) => `v${i}`);
    const source = `(function crowded${count}(spin) { let ${names}; (() => [${names}]);\nspin() })`;
    return require("vm").runInThisContext(source, { filename: `vm-${count}.js`, lineOffset: 9 });
}

function größe_函数_𝒳() {
    return spin();
}

function wait() {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 300);
}

function linger() {
    process.stdin.on("data", () => process.exit()).on("end", () => process.exit());
    setInterval(function lingering() {
        for (const until = ran() + 3e6; ran() < until;);
    }, 10);
}

function warming() {
    while (!fs.existsSync("warm"));
}

const shapes = {
    warm_up: warming,
    plain: () => measure("plain", outer),
    // Many short calls, so that the optimizers inline them.
    inlined: () => measure("inlined", outer, 2e4, 100),
    deep: () => measure("deep", () => descend(500), 1, 1e6),
    classes: () => measure("classes", () => new Service()),
    builtins: () => measure("builtins", () => [2, 1].sort(() => [1].map(outer))),
    through_cpp: () => measure("through_cpp", () => JSON.stringify({ toJSON: outer })),
    generator: () => measure("generator", () => [...generate()]),
    async resumed() {
        await null;
        measure("resumed", outer);
    },
    names() {
        const few = crowded(74), many = crowded(75);
        measure("assigned", library.parts.assigned);
        measure("fields", () => new Fields());
        measure("crowded", () => few(() => many(größe_函数_𝒳)));
    },
    async module() {
        fs.writeFileSync("a module.mjs", "export function run(f) {\r\n\r\n  f();\r\n}\r\n");
        const { run } = await import(`${process.cwd()}/a module.mjs`);
        measure("module", () => run(outer));
    },
    addon() {
        const addon = { exports: {} };
        process.dlopen(addon, process.env.ADDON);
        measure("addon", () => addon.exports.through(outer));
    },
    // Each numbers its scripts from the start.
    workers: () => Promise.all(["plain", "classes"].map(shape => new Promise(done => {
        const worker = new Worker(__filename, { workerData: [milliseconds, shape] });
        worker.on("message", () => done(worker.unref()));
    }))),
    wait: () => wait(),
    // The words that follow are the command.
    exec() {
        const command = wanted.slice(wanted.indexOf("exec") + 1);
        process.execve(command[0], command, process.env);
    },
    pause() {
        fs.writeSync(1, "null\n");
        fs.readSync(0, Buffer.alloc(1));
    },
    linger,
};

(async function main() {
    for (const name of wanted)
        await shapes[name]();
    // A worker stays, since its lines are read from its heap after the samples.
    parentPort?.on("message", () => {}).postMessage("done");
})();
