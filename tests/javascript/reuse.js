// node --expose-gc reuse.js ROUNDS
// Each round makes two functions of the same shape, runs them and drops them, so that the next
// round's come to lie in the same places. It prints the round's number and when it began.
"use strict";
const fs = require("fs");
const vm = require("vm");

const ran = () => parseInt(fs.readFileSync("/proc/thread-self/schedstat", "latin1"));

function round(number) {
    const id = String(number).padStart(4, "0");
    const run = vm.runInThisContext(`(() => {
        function inner${id}(value) {
            for (let i = 0; i < 200; i++)
                value = (value * 31 + i) | 0;
            return value;
        }
        return function outer${id}(value) {
            for (let i = 0; i < 20; i++)
                value = inner${id}(value);
            return [value];
        };
    })()`, { filename: `round${id}.js` });
    for (const until = ran() + 12e6; ran() < until;)
        for (let i = 0; i < 50; i++)
            run(i);
}

fs.writeSync(1, "ready\n");
fs.readSync(0, Buffer.alloc(1));
for (let number = 0; number < Number(process.argv[2]); number++) {
    fs.writeSync(1, `${number} ${process.hrtime.bigint()}\n`);
    round(number);
    gc({ type: "major", execution: "sync", flavor: "last-resort" });
    gc();
}
fs.writeSync(1, "done\n");
fs.readSync(0, Buffer.alloc(1));
