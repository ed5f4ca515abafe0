# Runs the named shapes of stack on Ruby 3.1 or later. For each stretch of work it prints when that
# ran, in which thread, and the chain that Ruby itself gives.
require "json"

SECONDS = ENV.key?("SYNTHTRACE_GUEST") ? 0.5 : 0.05
SECRET = "a constant that must not be recorded"
$stdout.sync = true

def now = Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)
def cpu = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)
def tid = Integer(File.basename(File.readlink("/proc/thread-self")))

# `inner` lists the chains that the block may add, innermost first.
def burn(seconds = SECONDS, inner: [])
  chain = caller_locations(0).map { |frame| [frame.label, frame.path, frame.lineno] }
  deadline = cpu + seconds
  start, first = now, __LINE__
  while cpu < deadline
    i = 0
    i += 1 while i < 2000
    yield if block_given?
  end
  finish = now
  $stdout.write(JSON.generate({tid:, start:, end: finish, chain:, lines: [first, first + 6],
                               inner:}) + "\n")
  SECRET.size
end

module Shop
  module Audit
    def audited = burn
    def self.report = burn
  end

  class Service
    include Audit
    @first = SECRET

    def initialize = burn
    def self.build = new

    def handle
      [1].each do
        {a: 1}.each_pair do
          "a" =~ /a/ # This puts another object where the frame kept its method.
          burn
        end
      end
    end

    define_method(:defined) { burn }
    def method_missing(*) = burn
  end

  Late = Class.new do
    @first = SECRET
    def run = burn
  end
end

def plain
  service = Shop::Service.build
  service.handle
  service.audited
  service.defined
  service.missing
  Shop::Audit.report
  Shop::Late.new.run
  Class.new { def nameless = burn }.new.nameless
end

def warm_up
  deadline = cpu + 6 * SECONDS
  nil while cpu < deadline
end

def deep(depth = 500) = depth.zero? ? burn(4 * SECONDS) : deep(depth - 1)

def callbacks
  [2, 1].sort { |a, b| burn <=> a + b }
  ->(_) { "a".gsub(/a/) { burn.to_s } }.call(1)
  catch(:done) { instance_eval("burn", "/evaluated.rb", 7) }
end

def threads = Array.new(3) { Thread.new { burn } }.each(&:join)

def fibers
  Fiber.new { Fiber.new { burn }.resume }.resume
  Enumerator.new { |out| out << burn }.next
end

def forks
  Process.wait(fork { burn(2 * SECONDS) })
end

def größe = 処理
def 処理 = burn
def names = größe

# Its lines are found through several blocks of ranks.
eval("def long_method(x)\n#{"x += 1\n" * 700}burn\nend", nil, "/long.rb")
def long = long_method(0)

# Each method is collected, and another takes its memory.
def reuse
  120.times do |i|
    made = Class.new
    made.class_eval("def made_#{i} = burn(SECONDS / 25)", "/made_#{i}.rb")
    made.new.send(:"made_#{i}")
    GC.start if i % 4 == 0
  end
end

# The collector moves the code and the names of frames that are running.
def compaction
  inner = [["compact", "block (2 levels) in compaction"]]
  12.times do |i|
    waste = Array.new(20_000) { +"" }
    eval("class Moved#{i}; def moved_#{i}(...) = burn(...); end",
         TOPLEVEL_BINDING, "/moved_#{i}.rb")
    waste.clear
    Object.const_get("Moved#{i}").new.send(:"moved_#{i}", SECONDS / 5, inner:) { GC.compact }
  end
end

def left_leaf = nil
def right_leaf = nil
def left = left_leaf
def right = [1].each { right_leaf }

# Frames come and go all the time, and each lies where another has just been.
def short_calls
  block = ["block in short_calls"]
  inner = [["left_leaf", "left"], ["right_leaf", "block in right", "each", "right"]]
  burn(8 * SECONDS, inner: inner.map { |chain| chain + block }) do
    i = 0
    (left; right) while (i += 1) < 5000
  end
end

def napping(seconds) = sleep(seconds)
def naps = 5.times { napping(SECONDS / 2) }

def wait
  puts "null"
  $stdin.gets
end

until ARGV.empty?
  shape = ARGV.shift
  exec(ARGV.shift, __FILE__, *ARGV) if shape == "exec"
  send(shape)
end
