"""Makes a large recording of a small one of ours: as if its command had run again and again."""
import struct
from array import array
from pathlib import Path
from typing import Iterator, List, Tuple

from tools.bench import tally
from tools.bench.report import DATA_SECTION, append_records, feature_offset

ATTR_SECTION, SAMPLE_TYPE_AT = 24, 24
BEFORE_TIME = 1 << 16 | 1 << 1 | 1 << 0  # in a sample: IDENTIFIER, TID and IP
AFTER_TIME = 1 << 16 | 1 << 9 | 1 << 7 | 1 << 6  # in other records: IDENTIFIER, STREAM_ID, CPU, ID
LOW_HALF = KERNEL_PID = 2**32 - 1
TASK_TIME_WORD, NOTE_ADDRESS = 3, 1 << 62
SAMPLE_TIME_FEATURE = 21
PAUSE = 10**6


def is_of_the_run(record: "array[int]") -> bool:
    """The kernel's mappings, and the names of scripts' functions, are given only once in a file."""
    kind = record[0] & LOW_HALF
    if kind == tally.MMAP2:
        return record[1] & LOW_HALF != KERNEL_PID and record[2] != NOTE_ADDRESS
    return kind in (tally.SAMPLE, tally.FORK, tally.COMM, tally.EXIT)


def read_run(records: bytes, sample_type: int) -> Tuple["array[int]", List[int], List[int]]:
    """The run's words, and which are the times of samples and of other records."""
    before, after = ((sample_type & bits).bit_count() for bits in (BEFORE_TIME, AFTER_TIME))
    given, words, samples, others, at = array("Q", records), array("Q"), [], [], 0
    while at < len(given):
        record = given[at:at + (given[at] >> 48) // 8]
        kind, start, at = record[0] & LOW_HALF, len(words), at + len(record)
        if not is_of_the_run(record):
            continue
        words += record
        if kind == tally.SAMPLE:
            samples.append(start + 1 + before)
        else:
            others.append(len(words) - 1 - after)
            others += [start + TASK_TIME_WORD] * (kind in (tally.FORK, tally.EXIT))
    return words, samples, [at for at in others if words[at]]


def repeat_run(source: Path, path: Path, wanted: int) -> int:
    """Writes at least so many samples, and returns how many times the run is in the file."""
    data = source.read_bytes()
    (attr,) = struct.unpack_from("Q", data, ATTR_SECTION)
    start, size = struct.unpack_from("QQ", data, DATA_SECTION)
    (sample_type,) = struct.unpack_from("Q", data, attr + SAMPLE_TYPE_AT)
    words, samples, others = read_run(data[start:start + size], sample_type)
    times = samples + others
    step = max(words[at] for at in times) - min(words[at] for at in times) + PAUSE
    copies = (wanted - 1) // len(samples)

    def later_runs() -> Iterator[bytes]:
        for _ in range(copies):
            for at in times:
                words[at] += step
            yield words.tobytes()

    append_records(source, path, list(later_runs()))
    with open(path, "r+b") as file:
        file.seek(feature_offset(data, SAMPLE_TIME_FEATURE) + 8 * copies * len(words) + 8)
        file.write(struct.pack("Q", max(words[at] for at in samples)))
    return copies + 1
