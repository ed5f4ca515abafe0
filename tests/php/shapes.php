<?php
// Runs the named shapes of stack on PHP 8.0 or later. For each stretch of work it prints when that
// ran, in which process, and the chain that PHP itself gives.
namespace Shop;

\define('SECONDS', getenv('SYNTHTRACE_GUEST') === false ? 0.05 : 0.5);
const SECRET = 'a constant that must not be recorded';

function cpu() {
    $usage = getrusage();
    return $usage['ru_utime.tv_sec'] + $usage['ru_stime.tv_sec'] +
        ($usage['ru_utime.tv_usec'] + $usage['ru_stime.tv_usec']) / 1e6;
}

// PHP gives each function with the place that it was called from.
function chain() {
    $calls = debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS);
    foreach ($calls as $i => $call) {
        $caller = $calls[$i + 1] ?? ['function' => '{main}'];
        $name = \in_array($caller['function'], ['eval', 'require']) ? '{main}' : $caller['function'];
        $class = isset($caller['class']) ? explode("\0", $caller['class'])[0] . '::' : '';
        $chain[] = [$class . explode("\0", $name)[0], $call['file'] ?? '', $call['line'] ?? 0];
    }
    return $chain;
}

// $inner lists the chains that $work may add, innermost first.
function burn($seconds = SECONDS, $work = null, $inner = []) {
    $chain = chain();
    $deadline = cpu() + $seconds;
    [$start, $first] = [hrtime(true), __LINE__];
    while (cpu() < $deadline) {
        for ($i = 0; $i < 5000; $i++);
        $work && $work();
    }
    $end = hrtime(true);
    echo json_encode(['tid' => getmypid(), 'lines' => [$first, $first + 5]] +
                     compact('start', 'end', 'chain', 'inner')), "\n";
    return \strlen(SECRET);
}

trait Audit {
    function audited() { burn(); }
}

class Service {
    use Audit;

    function __construct() { burn(); }
    static function build() { return new self(); }
    function __call($name, $arguments) { burn(); }
    function __get($name) { return burn(); }

    function handle() {
        $closure = function () {
            return 1 +
                burn();
        };
        return $closure();
    }
}

function plain() {
    $service = Service::build();
    $service->handle();
    $service->audited();
    $service->missing();
    $service->value;
    (new class { function run() { burn(); } })->run();
}

function warm_up() {
    for ($deadline = cpu() + 6 * SECONDS; cpu() < $deadline;);
}

function deep($depth = 500) {
    return 1 + ($depth ? deep($depth - 1) : burn(4 * SECONDS));
}

function callbacks() {
    $pair = [2, 1];
    usort($pair, fn() => \count(array_filter([1], fn() => burn())));
    eval('Shop\burn();');
}

function leaf_generator() { yield burn(); yield burn(); }
function middle_generator() { yield from leaf_generator(); }
function outer_generator() { yield from middle_generator(); }
function outermost_generator() { yield from outer_generator(); }

function generators() {
    foreach (leaf_generator() as $_);
    foreach (outermost_generator() as $_);
}

function fibers() {
    if (class_exists('Fiber'))
        (new \Fiber(fn() => burn()))->start();
}

function größe() { burn(); }
function names() { größe(); }

// Each closure is freed, and the next takes its memory.
function reuse() {
    for ($i = 0; $i < 120; $i++)
        eval(str_repeat("\n", $i) . "return (new class { function made_$i() {" .
             'return (fn() => Shop\burn(SECONDS / 25))(); } })' . "->made_$i();");
}

function left_leaf($x) { return $x + 1; }
function right_leaf($x) { return $x + 2; }
function left($x) { return left_leaf($x); }
function right($x) { return array_filter([$x], 'Shop\right_leaf'); }

function alternate() {
    for ($i = 0; $i < 5000; $i++)
        right(left($i));
}

// Frames come and go all the time, and each lies where another has just been.
function short_calls() {
    burn(8 * SECONDS, 'Shop\alternate', [
        ['Shop\left_leaf', 'Shop\left', 'Shop\alternate'],
        ['Shop\right_leaf', 'array_filter', 'Shop\right', 'Shop\alternate']]);
}

function napping($seconds) { usleep((int)(1e6 * $seconds)); }

function naps() {
    for ($i = 0; $i < 5; $i++)
        napping(SECONDS / 2);
}

function wait() {
    echo "null\n";
    fgets(STDIN);
}

for ($shapes = \array_slice($argv ?? [], 1); $shape = array_shift($shapes);) {
    if ($shape == 'exec')
        pcntl_exec(array_shift($shapes), [__FILE__, ...$shapes]);
    ("Shop\\$shape")();
}
